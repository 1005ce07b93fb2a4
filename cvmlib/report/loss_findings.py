"""The conclusions of a study of losses. Each sentence is chosen by the numbers."""

from math import comb, isnan

from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import THREE_GROUPS, Task
from cvmlib.report import design, loss_figures, loss_tables, paper1, text
from cvmlib.report.text import Markdown, count, listing, number
from cvmlib.stats import metrics
from cvmlib.stats.inference import ALPHA, smallest_p


def _name(analysis: Analysis, arm: str) -> str:
    return f"*{design.title(analysis, arm)}*"


def level(analysis: Analysis, task: Task) -> str:
    """The task's scores against guessing."""
    arms = analysis.main_arms(task)
    scores = {arm: analysis.estimate(arm, "Macro-F1").value for arm in arms}
    top = f", highest for {_name(analysis, max(arms, key=lambda arm: scores[arm]))}"
    return (
        f"In {task.title}, test macro-F1 was {text.span(scores.values())}{top * (len(arms) > 1)}. "
        f"Guessing scores {number(analysis.chance(task))}, and "
        f"{sum(map(analysis.has_learnt, arms)) or 'none'} of {count(len(arms), 'arm')} clearly "
        "beat that."
    )


def against_majority(analysis: Analysis, task: Task) -> str:
    arms = analysis.main_arms(task)
    majority = float(metrics.accuracy(metrics.majority_classifier(analysis.class_counts(task))))
    ahead = sum(analysis.scores(arm, "Accuracy").mean() > majority + 1e-9 for arm in arms)
    return (
        f"Always answering with the commonest class is right for {text.percent(majority)} of the "
        f"test images, and {ahead or 'none'} of {count(len(arms), 'arm')} did better."
    )


def missed_peaks(analysis: Analysis, task: Task) -> str:
    """The costliest clinical error."""
    if task != THREE_GROUPS or not (at_peak := int(analysis.class_counts(task)[1])):
        return ""
    late = [analysis.resampled(arm).counts[:, 1, 2].mean() for arm in analysis.main_arms(task)]
    shares = dict.fromkeys(text.percent(end(late) / at_peak) for end in (min, max))
    return (
        f"Of the {count(at_peak, 'test image')} at peak, the arm{'s' * (len(late) > 1)} "
        f"called {' to '.join(shares)} post-peak."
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
    margin, wins = f"±{analysis.study.margin:g}", analysis.clear_wins(arms)
    if analysis.are_equivalent(arms):
        return (
            f"{scope} **the strategies were equivalent**: every paired 95% interval of macro-F1 "
            f"lies within {margin}."
        )
    for arm in arms:
        if sum(winner == arm for winner, _ in wins) == len(arms) - 1:
            return f"{scope} **{_name(analysis, arm)} beat every other strategy** on macro-F1."
    widened = f", widened for {comb(len(arms), 2)} pairs" * (len(arms) > 2)
    if wins:
        beaten = listing(
            f"**{_name(analysis, a)} beat {_name(analysis, b)}** by "
            + text.estimate(gap.estimate, signed=True)
            for (a, b), gap in wins.items()
        )
        return f"{scope} no strategy beat all the others on macro-F1, but {beaten}{widened}."
    gaps = analysis.gaps(arms)
    ends = [end for gap in gaps.values() for end in gap.estimate.interval]
    if max(map(abs, ends)) <= analysis.study.margin:
        return f"{undecided} the scores are alike, but not all of them beat guessing."
    (best, worst), widest = max(gaps.items(), key=lambda item: item[1].estimate.value)
    return (
        f"{undecided} no pair{' with several seeds' * (arms != everyone)} clearly differed on "
        f"macro-F1, but the intervals reach beyond the {margin} that would show equivalence. The "
        f"widest gap, {_name(analysis, best)} over {_name(analysis, worst)}, was "
        f"{text.estimate(widest.widened(len(gaps)).estimate, signed=True)}{widened}."
    )


def omnibus(analysis: Analysis, task: Task) -> str:
    sizes = [len(analysis.results.runs[arm]) for arm in analysis.main_arms(task)]
    if len(sizes) < 2:
        return ""
    tests = {metric: analysis.omnibus(task, metric)[1] for metric in metrics.METRICS}
    if all(map(isnan, tests.values())):
        return "No Kruskal–Wallis test is possible: it needs two seeds an arm, and unequal scores."
    table = f"(@tbl-omnibus-{loss_tables.slug(analysis, task)})"
    if smallest_p(sizes) >= ALPHA:
        return f"These are too few seeds for the Kruskal–Wallis test to reach {ALPHA} {table}."
    found = [text.in_prose(metric) for metric, p in tests.items() if p < ALPHA]
    outcome = f"a difference in {listing(found)}" if found else "no difference in any metric"
    return (
        "The Kruskal–Wallis test, which paper 1 uses, counts only seeds. On these runs it found "
        f"{outcome} {table}."
    )


def _main_task(analysis: Analysis) -> Task:
    return max(
        analysis.tasks, key=lambda task: (len(analysis.main_arms(task)), task == THREE_GROUPS)
    )


def abstract(analysis: Analysis) -> Markdown:
    arms = [arm for task in analysis.tasks for arm in analysis.main_arms(task)]
    return Markdown(
        f"{design.recipe(analysis)}{design.caveat(analysis)}, at "
        f"{design.seeds(analysis.results.without(analysis.study.sensitivity))}, "
        f"{sum(map(analysis.has_learnt, arms)) or 'none'} of {count(len(arms), 'arm')} clearly "
        "beat guessing on macro-F1."
    )


def task_results(analysis: Analysis) -> Markdown:
    """A paragraph and a table for each task."""
    parts: list[str] = []
    for task in analysis.tasks:
        pointer = f"@tbl-scores-{loss_tables.slug(analysis, task)} gives the scores."
        said = [part(analysis, task) for part in (level, against_majority, missed_peaks)]
        parts += [
            text.sentences(*said, pointer),
            loss_tables.scores(analysis, task),
            text.sentences(ranking(analysis, task), omnibus(analysis, task)),
        ]
    return text.blocks(*parts)


def shortfall(analysis: Analysis) -> Markdown:
    """Why our scores on a part of Aariz may lie below the paper's."""
    images, dataset = len(analysis.dataset.stages["train"]), analysis.dataset
    return Markdown(
        f"These models learnt from {images} images, where the paper's had "
        f"{paper1.TRAINING_IMAGES}, so the same number of epochs is also "
        f"{text.percent(1 - images / paper1.TRAINING_IMAGES)} fewer steps. A lower score here does "
        "not show that the paper's figures are wrong."
        * (dataset.name == "aariz" and dataset.found < dataset.listed)
    )


def seed_tests(analysis: Analysis) -> Markdown:
    """Paper 1's own test, which counts seeds and not images."""
    tables = [loss_tables.omnibus(analysis, task) for task in analysis.tasks]
    return text.blocks(*tables, loss_figures.seed_scores(analysis, _main_task(analysis)))
