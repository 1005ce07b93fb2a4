"""The conclusions of a study of losses. Each sentence is chosen by the numbers."""

from itertools import combinations, permutations
from math import comb, isnan

from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import THREE_GROUPS, Task
from cvmlib.report import design, loss_figures, loss_tables, paper1, text
from cvmlib.report.text import Markdown, count, listing, literal, number
from cvmlib.stats import metrics
from cvmlib.stats.inference import ALPHA, smallest_p


def _name(analysis: Analysis, arm: str) -> str:
    return f"*{literal(analysis.results.title(arm))}*"


def _span(values: list[float]) -> str:
    low, high = number(min(values)), number(max(values))
    return low if low == high else f"{low} to {high}"


def level(analysis: Analysis, task: Task) -> str:
    """The task's scores against guessing."""
    arms = analysis.main_arms(task)
    scores = _span([analysis.estimate(arm, "Macro-F1").value for arm in arms])
    return (
        f"In {task.title}, test macro-F1 was {scores}, where guessing scores "
        f"{number(analysis.chance(task))}. The 95% interval lay wholly above guessing for "
        f"{sum(map(analysis.has_learnt, arms))} of {count(len(arms), 'arm')}."
    )


def against_majority(analysis: Analysis, task: Task) -> str:
    arms = analysis.main_arms(task)
    majority = float(metrics.accuracy(metrics.majority_classifier(analysis.class_counts(task))))
    ahead = sum(analysis.scores(arm, "Accuracy").mean() > majority + 1e-9 for arm in arms)
    return (
        f"Always answering with the commonest class is right for {text.percent(majority)} of the "
        f"test images, and {ahead} of {count(len(arms), 'arm')} had a higher mean accuracy."
    )


def _clear_wins(analysis: Analysis, arms: list[str]) -> list[tuple[str, str]]:
    """(winner, loser) on macro-F1, with the intervals widened for the number of pairs."""
    among = comb(len(arms), 2)
    return [
        pair for pair in permutations(arms, 2) if analysis.difference(*pair).direction(among) > 0
    ]


def _are_equivalent(analysis: Analysis, arms: list[str]) -> bool:
    """Models that all learnt nothing are alike too, but that says nothing about their losses."""
    gaps = [analysis.difference(*pair) for pair in combinations(arms, 2)]
    return all(map(analysis.has_learnt, arms)) and all(
        g.is_within(analysis.study.margin) for g in gaps
    )


def ranking(analysis: Analysis, task: Task) -> str:
    """Whether any strategy wins, by the bootstrap of macro-F1."""
    everyone = analysis.main_arms(task)
    arms = list(filter(analysis.has_repeats, everyone))
    undecided = f"Whether the strategy matters in {task.title} is **inconclusive**:"
    if len(everyone) < 2:
        return f"Only one strategy has run in {task.title}, so there is nothing to compare."
    if len(arms) < 2:
        return f"{undecided} a single run cannot separate a strategy from its seed."
    scope = f"In {task.title}," + " among the strategies with several seeds," * (arms != everyone)
    margin, wins = f"±{analysis.study.margin:g}", _clear_wins(analysis, arms)
    if _are_equivalent(analysis, arms):
        return (
            f"{scope} **the strategies were equivalent**: every paired 95% interval of macro-F1 "
            f"lies within {margin}."
        )
    for arm in arms:
        if sum(winner == arm for winner, _ in wins) == len(arms) - 1:
            return f"{scope} **{_name(analysis, arm)} beat every other strategy** on macro-F1."
    if wins:
        beaten = listing(f"{_name(analysis, a)} beat {_name(analysis, b)}" for a, b in wins)
        return f"{scope} no strategy beat all the others on macro-F1, but **{beaten}**."
    ends = [end for pair in combinations(arms, 2) for end in analysis.difference(*pair).interval]
    if (widest := max(map(abs, ends))) <= analysis.study.margin:
        return f"{undecided} the scores are alike, but not all of them beat guessing."
    return (
        f"{undecided} no pair{' with several seeds' * (arms != everyone)} clearly differed on "
        "macro-F1, but the intervals allow a gap of up to "
        f"{number(widest)}, beyond the {margin} that would show equivalence."
    )


def omnibus(analysis: Analysis, task: Task) -> str:
    sizes = [len(analysis.results.runs[arm]) for arm in analysis.main_arms(task)]
    if len(sizes) < 2:
        return ""
    tests = {metric: analysis.omnibus(task, metric)[1] for metric in metrics.METRICS}
    if all(map(isnan, tests.values())):
        return "No Kruskal–Wallis test is possible: it needs two seeds an arm, and unequal scores."
    table = f"(@tbl-omnibus-{loss_tables.slug(task)})"
    if smallest_p(sizes) >= ALPHA:
        return f"These are too few seeds for the Kruskal–Wallis test to reach {ALPHA} {table}."
    found = [metric for metric, p in tests.items() if p < ALPHA]
    outcome = f"a difference in {listing(found)}" if found else "no difference in any metric"
    return f"Across seeds alone, the Kruskal–Wallis test found {outcome} {table}."


def formulation(analysis: Analysis) -> Markdown:
    """Whether training on groups helps, once both models are scored in those groups."""
    readings = {
        "higher": "training on groups **helped**",
        "lower": "training on groups **hurt**",
        "equivalent": "the two formulations were **equivalent**",
        "inconclusive": "the effect of the formulation is **inconclusive**",
    }
    parts = []
    for fine, coarse in analysis.formulation_pairs():
        task = analysis.results.task(coarse)
        native, merged, direct = (
            number(analysis.estimate(*scored).value)
            for scored in ((fine, "Macro-F1"), (fine, "Macro-F1", task), (coarse, "Macro-F1"))
        )
        gap = text.estimate(analysis.difference(coarse, fine, task=task), signed=True)
        single = "" if analysis.has_repeats(fine, coarse) else " that rests on a single run"
        parts.append(
            f"For {_name(analysis, coarse)}, merging the predictions from "
            f"{analysis.results.task(fine).title} into {task.title}, with no new training, took "
            f"macro-F1 from {native} to {merged}. Training on {task.title} gave {direct}, a "
            f"difference of {gap}{single}: {readings[analysis.verdict(coarse, fine, task)]}."
        )
    return text.blocks(*parts) or Markdown(
        "The formulations cannot be compared, since no strategy has finished runs in both."
    )


def _main_task(analysis: Analysis) -> Task:
    return max(
        analysis.tasks, key=lambda task: (len(analysis.main_arms(task)), task == THREE_GROUPS)
    )


def abstract(analysis: Analysis) -> Markdown:
    results = analysis.results
    return text.blocks(
        f"**Methods.** For paper 1 we trained {count(len(results.all_runs), 'model')} in "
        f"{count(len(results.runs), 'arm')}, at {design.seeds(results)}. {design.source(analysis)}",
        text.sentences(
            "**Results.**",
            *(level(analysis, task) for task in analysis.tasks),
            ranking(analysis, _main_task(analysis)),
        ),
    )


def task_results(analysis: Analysis) -> Markdown:
    """A subsection for each task."""
    parts: list[str] = []
    for task in analysis.tasks:
        parts += [
            f"### {task.title[0].upper()}{task.title[1:]}",
            text.sentences(
                f"@tbl-scores-{loss_tables.slug(task)} gives the scores.",
                level(analysis, task),
                against_majority(analysis, task),
            ),
            loss_tables.scores(analysis, task),
            text.sentences(ranking(analysis, task), omnibus(analysis, task)),
            loss_tables.omnibus(analysis, task),
            loss_figures.seed_scores(analysis, task) if task == _main_task(analysis) else "",
        ]
    return text.blocks(*parts)


def loss_claim(analysis: Analysis) -> Markdown:
    """Paper 1's claim that no loss wins in three groups."""
    repeated = filter(analysis.has_repeats, analysis.main_arms(THREE_GROUPS))
    losses = {arm: analysis.study.settings_of(arm).loss for arm in repeated}
    arms = [arm for arm, loss in losses.items() if loss in paper1.LOSSES]
    alike = _are_equivalent(analysis, arms)
    holds = alike and set(losses.values()) >= set(paper1.LOSSES)
    return _claim(analysis, against=not alike and bool(_clear_wins(analysis, arms)), holds=holds)


def formulation_claim(analysis: Analysis) -> Markdown:
    """Its claim that three groups make a better model than six stages."""
    pairs = [
        pair
        for pair in analysis.formulation_pairs()
        if analysis.results.task(pair[1]) == THREE_GROUPS
    ]
    verdicts = {analysis.verdict(coarse, fine, THREE_GROUPS) for fine, coarse in pairs}
    against = bool(verdicts) and verdicts <= {"lower", "equivalent"}
    return _claim(analysis, against=against, holds=verdicts == {"higher"})


def _claim(analysis: Analysis, against: bool, holds: bool) -> Markdown:
    verdict = "not supported" if against else "supported" if holds else "inconclusive"
    return Markdown(
        f"On {analysis.dataset.title}, with the runs so far, this claim is **{verdict}**."
    )


def missed_peaks(analysis: Analysis) -> Markdown:
    """The costliest clinical error."""
    arms, at_peak = analysis.main_arms(THREE_GROUPS), int(analysis.class_counts(THREE_GROUPS)[1])
    if not arms or not at_peak:
        return Markdown()
    late = [analysis.resampled(arm).counts[:, 1, 2].mean() / at_peak for arm in arms]
    low, high = text.percent(min(late)), text.percent(max(late))
    return Markdown(
        f"Of the {count(at_peak, 'test image')} at peak, the three-group models called "
        f"{low if low == high else f'{low} to {high}'} post-peak."
    )
