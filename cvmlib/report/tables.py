"""The tables that any study can have, as rows of numbers, estimates and names."""

from collections.abc import Iterable, Iterator

import altair as alt
import numpy as np

from cvmlib.analysis.arms import Analysis
from cvmlib.analysis.validation import LEAST_PATIENTS
from cvmlib.data.summary import DatasetSummary
from cvmlib.report import charts, text
from cvmlib.stats import bootstrap, metrics

type Table = Iterator[dict[str, object]]

STAGES = [f"CS{stage}" for stage in range(1, 7)]


def name(study: Analysis, arm: str) -> str:
    """With its task, where the study has several."""
    title, task = study.results.title(arm), study.results.task(arm).title
    if len(study.tasks) > 1 and task not in title.lower():
        return f"{title}, {task}"
    is_shared = sum(study.results.title(other) == title for other in study.arms) > 1
    return f"{title} ({arm})" if is_shared else title


def cohort(dataset: DatasetSummary) -> Table:
    for split, counts in dataset.stage_counts.items():
        by_stage = dict(zip(STAGES, counts, strict=True))
        yield {"Split": split.capitalize(), **by_stage, "All": sum(counts)}
    if known := {STAGES[k - 1]: text.plus_minus(*age, 1) for k, age in dataset.ages.items()}:
        yield {"Split": "Age, years", **dict.fromkeys([*STAGES, "All"], ""), **known}


def agreement(dataset: DatasetSummary) -> Table:
    for kind, counts in dataset.agreement.items():
        pairs = bootstrap.resample_pairs(np.array(counts))
        scores = {"Agreement": metrics.accuracy, "κ": metrics.kappa, "QWK": metrics.qwk}
        estimates = {score: pairs.estimate(metric) for score, metric in scores.items()}
        yield {"Readings": f"Two {kind}", "Pairs": int(np.sum(counts)), **estimates}


def arms(study: Analysis) -> Table:
    """The first arm's settings where they are not the defaults, and the others' against it."""
    first, *_ = study.results.runs
    for arm, runs in study.results.runs.items():
        settings, base = runs[0].record.settings, dict(study.results.runs[first][0].record.settings)
        differing = {key: value for key, value in settings if value != base.get(key)}
        shown = (settings.changes() if arm == first else differing).items()
        values = "; ".join(f"{key} = {value}" for key, value in shown)
        yield {"Arm": name(study, arm), "Seeds": len(runs), "Settings": values}


def scores(study: Analysis) -> Table:
    for arm in study.arms:
        yield {"Arm": name(study, arm)} | {m: study.estimate(arm, m) for m in metrics.METRICS}


def contrasts(study: Analysis, pairs: Iterable[tuple[str, str]] = ()) -> Table:
    """Unless others are given: every arm against the first, and the study's planned pairs."""
    planned = [pair for family in study.study.contrasts.values() for pair in family.pairs]
    primary = study.study.primary_metric
    other = "Macro-F1" if primary == "QWK" else "QWK"
    for pair in dict.fromkeys(pairs or [*((a, study.arms[0]) for a in study.arms[1:]), *planned]):
        first, second = map(study.results.task, pair)
        if set(pair) <= set(study.arms) and (task := first.shared_with(second)):
            gap = study.difference(*pair, primary)
            row: dict[str, object] = {"Contrast": " − ".join(name(study, arm) for arm in pair)}
            row |= {"Scored in": task.title} if len(study.tasks) > 1 else {}
            row |= {primary: gap, "Verdict": gap.verdict, "Detectable": gap.detectable}
            yield row | {other: study.difference(*pair, other)}


def classes(study: Analysis, shown: Iterable[str]) -> Table:
    for arm in shown:
        counts, labels = study.resampled(arm).counts.sum(0), study.results.task(arm).labels
        for row in metrics.class_scores(counts, labels).to_dict("records"):
            yield {"Arm": name(study, arm), **row}


def within(study: Analysis, arm: str, members: np.ndarray, metric: str) -> object:
    """A subgroup's score, without its interval where that would be far too narrow."""
    score = study.resampled(arm, members=members).estimate(metrics.METRICS[metric])
    return score if members.sum() >= LEAST_PATIENTS and score.low < score.high else score.value


def subgroups(study: Analysis, arm: str) -> Table:
    for kind in ("device", "sex", "age"):
        for group, members in study.subgroups(kind).items():
            found = {m: within(study, arm, members, m) for m in ("Accuracy", "MAE", "QWK")}
            yield {"Subgroup": f"{kind.capitalize()}: {group}", "Images": members.sum(), **found}


def confusions(study: Analysis, shown: Iterable[str]) -> charts.Picture:
    """Mean counts over seeds."""
    panels = []
    for arm in shown:
        counts, task = study.resampled(arm).counts.mean(0), study.results.task(arm)
        panels.append(charts.confusion_matrix(counts, task.labels, name(study, arm), side=210))
    return alt.concat(*panels, columns=2)


def machines(studies: Iterable[Analysis]) -> Table:
    made = {run.record.run: run.record.provenance for s in studies for run in s.results.all_runs}
    kinds = [(each.processor, each.threads, each.versions) for each in made.values()]
    for kind in dict.fromkeys(kinds):
        row = dict(zip(("Processor", "Threads", "Software"), kind, strict=True))
        yield row | {"Runs": kinds.count(kind)}
