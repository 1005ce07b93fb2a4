"""The tables of a study of losses."""

import pandas as pd

from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import THREE_GROUPS, Task
from cvmlib.report import paper1, text
from cvmlib.report.design import arm_name, recipe, seeds, source
from cvmlib.report.text import Markdown, literal, number, p_value
from cvmlib.stats import inference, metrics
from cvmlib.stats.metrics import METRICS


def _has_paper(analysis: Analysis) -> bool:
    return analysis.dataset.name == "aariz" and not analysis.study.is_question


def _source(analysis: Analysis) -> str:
    note = "Rows in italics are paper 1's, on all of Aariz at eight seeds. "
    return note * _has_paper(analysis) + source(analysis)


def slug(analysis: Analysis, task: Task) -> str:
    return f"{analysis.study.section}-{task.name.replace(',', '_')}"


def score_rows(analysis: Analysis, arms: list[str], with_paper: bool = True) -> list[dict]:
    rows, results = [], analysis.results
    with_task = not with_paper or any(arm in analysis.study.sensitivity for arm in arms)
    for arm in arms:
        cells = {metric: text.mean_sd(analysis.scores(arm, metric)) for metric in METRICS}
        name = arm_name(results, arm) if with_task else literal(results.title(arm))
        rows.append({"Strategy": name, "Seeds": str(len(analysis.results.runs[arm])), **cells})
        paper = paper1.reported(analysis.study.settings_of(arm), analysis.dataset)
        if paper and with_paper and _has_paper(analysis):
            cells = {m: f"*{text.plus_minus(*paper[m])}*" if m in paper else "" for m in METRICS}
            rows.append({"Strategy": "*… paper\N{NO-BREAK SPACE}1*", "Seeds": "*8*", **cells})
    return rows


def scores(analysis: Analysis, task: Task) -> Markdown:
    """Paper 1's Table 1 or 2."""
    rows, counts = score_rows(analysis, analysis.main_arms(task)), analysis.class_counts(task)
    for name, reference in (
        ("Commonest class", metrics.majority_classifier),
        ("Guessing", metrics.random_classifier),
    ):
        rows.append({"Strategy": name, "Seeds": "", **metrics.scores(reference(counts))})
    caption = f"{recipe(analysis)}: test scores in {task.title}, as mean ± SD over seeds."
    return text.table(rows, f"{caption} {_source(analysis)}", f"scores-{slug(analysis, task)}")


def sensitivity(analysis: Analysis) -> Markdown:
    arms = [arm for arm in analysis.study.sensitivity if arm in analysis.results.runs]
    if not arms:
        return Markdown("No arm of a sensitivity analysis has a finished run.")
    caption = f"The sensitivity arms, as mean ± SD over seeds. {_source(analysis)}"
    return text.table(score_rows(analysis, arms), caption, "sensitivity")


def omnibus(analysis: Analysis, task: Task) -> Markdown:
    if len(analysis.main_arms(task)) < 2 or not analysis.has_repeats(*analysis.main_arms(task)):
        return Markdown()
    tests = {metric: analysis.omnibus(task, metric) for metric in METRICS}
    rows = [{"Metric": m, "H": number(h, 2), "p": p_value(p)} for m, (h, p) in tests.items()]
    for row in rows if task == THREE_GROUPS and _has_paper(analysis) else []:
        h, p = paper1.KRUSKAL_WALLIS[row["Metric"]]
        row |= {"Paper 1's H": number(h, 2), "Paper 1's p": number(p, 2)}
    others = set(analysis.results.runs) - set(analysis.main_arms(task))
    caption = (
        f"{recipe(analysis)}: Kruskal–Wallis tests in {task.title}, at "
        f"{seeds(analysis.results.without(others))}. {source(analysis)}"
    )
    return text.table(rows, caption, f"omnibus-{slug(analysis, task)}")


def contrasts(analysis: Analysis) -> Markdown:
    """A table for each planned family, or the reason why it cannot be tested."""
    parts, title = [], analysis.results.title
    for index, (family, plan) in enumerate(analysis.study.contrasts.items()):
        tests = analysis.contrasts(family)
        if tests["p"].isna().all():
            parts.append(
                f"**{literal(family)}.** Not testable: a test needs two or more seeds of both "
                "arms, and scores that are not all tied."
            )
            continue
        names = [
            literal(f"{title(a)} against {title(b)}")
            for a, b in zip(tests["first"], tests["second"], strict=True)
        ]
        tests = tests.assign(name=names)
        found = [
            f"{row.name} on {row.metric}"
            for row in tests.itertuples()
            if row.holm < inference.ALPHA
        ]
        outcome = (
            f"these are significant: {'; '.join(found)}" if found else "no test is significant"
        )
        sizes = [[len(analysis.results.runs.get(arm, [])) for arm in pair] for pair in plan.pairs]
        least = min(inference.smallest_p(pair, plan.alternative == "better") for pair in sizes)
        if least * len(plan.pairs) >= inference.ALPHA:
            outcome = f"no test could reach {inference.ALPHA} with so few seeds"
        counts = ["{} and {}".format(*pair) for pair in sizes] * len(plan.metrics)
        shown = {
            "Contrast": names,
            "Seeds": counts,
            "Metric": tests["metric"],
            "p": tests["p"].map(p_value),
        }
        shown |= {name.title(): tests[name].map(p_value) for name in ("holm", "bonferroni")}
        sides = "One-sided" if plan.alternative == "better" else "Two-sided"
        caption = f"{literal(family)}. {sides} Mann–Whitney tests. {source(analysis)}"
        parts += [
            f"**{literal(family)}.** After Holm's correction, {outcome} (@tbl-contrast-{index}).",
            text.table(pd.DataFrame(shown), caption, f"contrast-{index}"),
        ]
    return text.blocks(*parts) or Markdown("The study plans no contrast.")


def differences(analysis: Analysis) -> Markdown:
    """Every pair of main arms and every planned pair, on every metric."""
    pairs = [pair for task in analysis.tasks for pair in analysis.pairs(task)]
    for plan in analysis.study.contrasts.values():
        finished = [pair for pair in plan.pairs if set(pair) <= set(analysis.results.runs)]
        pairs += [pair for pair in finished if pair not in pairs and pair[::-1] not in pairs]
    rows = [
        {
            "Difference": f"{literal(analysis.results.title(a))} − {arm_name(analysis.results, b)}",
            "Seeds": analysis.fewest_seeds(a, b),
            **{m: text.estimate(analysis.difference(a, b, m), signed=True) for m in METRICS},
        }
        for a, b in pairs
    ]
    caption = (
        "Paired differences, with 95% bootstrap intervals. These are not widened for their number, "
        f"so one may exclude zero by luck. {source(analysis)}"
    )
    return text.table(rows, caption, "differences") if rows else Markdown()


def arm_intervals(analysis: Analysis) -> Markdown:
    bootstrapped, classic = [], []
    for arm in analysis.results.runs:
        name = {"Strategy": arm_name(analysis.results, arm), "Seeds": analysis.fewest_seeds(arm)}
        bootstrapped.append(name | {m: text.estimate(analysis.estimate(arm, m)) for m in METRICS})
        wilson = inference.wilson_interval(
            analysis.scores(arm, "Accuracy").mean(), len(analysis.stages)
        )
        by_seed = inference.t_interval(analysis.scores(arm, "Macro-F1"))
        classic.append(
            name
            | {"Accuracy (Wilson)": text.bounds(*wilson), "Macro-F1 (t)": text.bounds(*by_seed)}
        )
    return text.blocks(
        text.table(
            bootstrapped,
            f"Mean scores, with 95% bootstrap intervals. {source(analysis)}",
            "bootstrap",
        ),
        text.table(
            classic,
            "Our 95% intervals by paper 1's methods: Wilson's for one run's accuracy, and "
            f"Student's for the mean over seeds, which needs two seeds. {source(analysis)}",
            "classic",
        ),
    )


def classes(analysis: Analysis) -> Markdown:
    rows = [
        {
            "Strategy": arm_name(analysis.results, arm) if index == 0 else "",
            "Seeds": analysis.fewest_seeds(arm) if index == 0 else "",
            **row,
        }
        for task in analysis.tasks
        for arm in analysis.main_arms(task)
        for index, row in enumerate(
            metrics.class_scores(analysis.resampled(arm).counts.sum(0), task.labels).to_dict(
                "records"
            )
        )
    ]
    caption = "Scores for each class, from the seeds' pooled predictions. Precision is undefined "
    return text.table(
        rows, f"{caption}for a class that is never predicted. {source(analysis)}", "classes"
    )
