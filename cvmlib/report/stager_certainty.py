"""How sure the stager is, and the search that chose its recipe."""

from itertools import product

import altair as alt
import numpy as np
import pandas as pd

from cvmlib.analysis.arms import Analysis
from cvmlib.report import charts, design, text
from cvmlib.report.design import title
from cvmlib.report.stager_findings import MEASURES, calibrated_arms
from cvmlib.report.text import Markdown, count, number, percent
from cvmlib.stats import calibration, inference

_SPLITS = {"fold": "Out of fold", "test": "Test"}
_LEAST_IN_A_BIN = 5


def _share(hits: pd.Series, seeds: int) -> str:
    """Seeds score the same images, so the interval counts each image once."""
    if hits.empty:
        return "undefined"
    low, high = inference.wilson_interval(hits.mean(), len(hits) // seeds)
    return f"{percent(hits.mean())} [{percent(low)},\N{NO-BREAK SPACE}{percent(high)}]"


def certainty(analysis: Analysis) -> Markdown:
    """For the first calibrated arm."""
    if not (arms := calibrated_arms(analysis)):
        return Markdown("No calibrated arm has a finished run.")
    seeds = len(analysis.results.runs[arms[0]])
    pooled = {
        name: pd.concat(analysis.results.rows(arms[0], split)) for split, name in _SPLITS.items()
    }
    columns = {}
    for name, rows in pooled.items():
        at_peak = rows[rows["true"] == 4]
        columns[name] = {
            "Images": str(len(rows) // seeds),
            "The range holds the reference stage": _share(
                rows["true"].between(rows["low"], rows["high"]), seeds
            ),
            "Mean width of the range, in stages": number(
                (rows["high"] - rows["low"] + 1).mean(), 2
            ),
            "Within one stage of the reference": _share(
                (rows["true"] - rows["predicted"]).abs() <= 1, seeds
            ),
            "Images at peak (CS4)": str(len(at_peak) // seeds),
            "Of those, called post-peak": _share(at_peak["predicted"] > 4, seeds),
            "Of those, with a range wholly post-peak": _share(at_peak["low"] > 4, seeds),
        }
        if "refused" in rows:
            columns[name]["Would be refused, but scored"] = _share(rows["refused"], seeds)
    _, covered, width, _, peaks, called_late, wholly_late, *_ = columns["Test"].values()
    return text.blocks(
        f"On the test images the range, set for {percent(calibration.COVERAGE)}, held the "
        f"reference stage for {covered}, at a mean width of {width} stages (@tbl-certainty). The "
        f"costliest error is to call a patient at peak post-peak. Of {peaks} test images at peak, "
        f"{called_late} were called so, and for {wholly_late} the whole range lay past the peak.",
        text.table(
            pd.DataFrame(columns).reset_index(names="Measure"),
            f"Certainty and errors of {design.with_runs(analysis, arms[0])}, with Wilson's 95% "
            f"intervals. Each fold is calibrated on the other folds. {design.source(analysis)}",
            "certainty",
        ),
        _figure(analysis, arms[0], pooled),
    )


def _figure(analysis: Analysis, arm: str, pooled: dict[str, pd.DataFrame]) -> Markdown:
    # Stated probabilities assume a flatter mix of stages than these images have.
    fitted = np.bincount(analysis.on("fold").stages, minlength=7)[1:]
    ratios = np.sqrt(fitted.clip(1)) if analysis.results.is_traced else 1
    bins = pd.concat(
        calibration.reliability(rows, ratios).assign(split=name) for name, rows in pooled.items()
    )
    bins = bins[bins["claims"] >= _LEAST_IN_A_BIN * len(analysis.results.runs[arm])]
    counts = analysis.resampled(arm).counts.mean(0)
    panels = [
        charts.reliability(bins),
        charts.confusion_matrix(counts, analysis.results.task(arm).labels, "Test images"),
    ]
    return charts.figure(
        alt.hconcat(*panels, title=charts.footnote(analysis.dataset.coverage)).resolve_scale(
            color="independent"
        ),
        "certainty",
        "Left: how often a stage was the reference, against the probability given to it at the "
        "data's own mix of stages; a "
        f"calibrated model follows the diagonal. Bins of under {_LEAST_IN_A_BIN} probabilities a "
        "seed are left out. Right: the confusion matrix. "
        f"{design.source(analysis)}",
        "A reliability plot beside a six-stage confusion matrix.",
    )


def _cross_fitted_loss(analysis: Analysis, arm: str) -> float:
    calibrated = [
        calibration.calibrate(rows, own_mix=True)[0] for rows in analysis.results.rows(arm, "fold")
    ]
    return calibration.log_loss(pd.concat(calibrated))


def search_summary(search: Analysis) -> Markdown:
    return Markdown(
        f"We compared {count(len(search.results.runs), 'recipe')} by cross-validation over train "
        "plus valid, without scoring the test images (@tbl-recipes)."
    )


def chosen(search: Analysis, stager: Analysis) -> Markdown:
    """Which of the search's rows the recipes are, and how much of a pick's score was luck."""

    def recipe(analysis: Analysis, arm: str) -> dict:
        return analysis.study.settings_of(arm).changes("folds", "score_test", "calibrate")

    said, out_of_fold = [], stager.on("fold")
    for arm, row in product(stager.results.runs, search.results.runs):
        if recipe(stager, arm) != recipe(search, row):
            continue
        said.append(f"*{title(stager, arm)}* is the row *{title(search, row)}*.")
        if arm in out_of_fold.results.runs:
            first, again = search.estimate(row, "Macro-F1"), out_of_fold.estimate(arm, "Macro-F1")
            said.append(
                f"Its macro-F1 was {number(first.value)} there, and {text.estimate(again)} out of "
                "fold when trained again and scored as in @tbl-stager."
                + " So the search flattered it."
                * bool(first.value > again.interval[1])
            )
    return text.sentences(*said)


def search_table(search: Analysis) -> Markdown:
    losses = {arm: _cross_fitted_loss(search, arm) for arm in search.results.runs}
    rows = [
        {
            "Recipe": title(search, arm),
            "Log loss": loss,
            **{name: search.estimate(arm, *how).value for name, how in MEASURES.items()},
        }
        for arm, loss in sorted(losses.items(), key=lambda item: item[1])
    ]
    caption = (
        f"The recipes compared, out of fold, at {design.seeds(search.results)}, best first. Log "
        "loss is taken after cross-fitted calibration, and the other scores before it. The best "
        f"figures are optimistic, since they were picked. {design.source(search)}"
    )
    return text.table(rows, caption, "recipes")
