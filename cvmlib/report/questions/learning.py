"""Would more data help?"""

import altair as alt
import numpy as np
import pandas as pd

from cvmlib.analysis.arms import Analysis, Effect
from cvmlib.report import charts, comparisons, design, text
from cvmlib.report.text import Markdown
from cvmlib.stats.bootstrap import Estimate, combine

_METRICS = ("Macro-F1", "QWK")


def _sizes(analysis: Analysis) -> dict[str, int]:
    sizes = {arm: sum(analysis.training_counts(arm)) for arm in analysis.results.runs}
    return dict(sorted(sizes.items(), key=lambda item: item[1]))


def _score(analysis: Analysis, arm: str, metric: str) -> Estimate:
    return analysis.estimate(arm, metric, analysis.results.task(analysis.study.reference))


def gain(analysis: Analysis, metric: str) -> Effect:
    """For each doubling of the images: the least-squares slope against log₂ of their number."""
    sizes = _sizes(analysis)
    doublings = np.log2(list(sizes.values()))
    offsets = doublings - doublings.mean()
    scores = [_score(analysis, arm, metric) for arm in sizes]
    return Effect(combine(scores, offsets / (offsets @ offsets)), analysis.fewest_seeds(*sizes))


def helps(analysis: Analysis) -> list[str]:
    """The metrics that clearly rise with the number of images."""
    varies = len(set(_sizes(analysis).values())) > 1
    return [m for m in _METRICS if varies and gain(analysis, m).verdict == "higher"]


def _chart(analysis: Analysis) -> charts.Picture:
    sizes, panels = _sizes(analysis), []
    for metric in _METRICS:
        scores = {arm: _score(analysis, arm, metric) for arm in sizes}
        rows = [(sizes[arm], score.value, *score.interval) for arm, score in scores.items()]
        base = alt.Chart(pd.DataFrame(rows, columns=["images", "value", "low", "high"])).encode(
            alt.X("images:Q")
            .scale(type="log", nice=False, padding=12)
            .axis(values=list(sizes.values()))
            .title("Training images, on a log scale")
        )
        y = alt.Y("low:Q").title(metric).scale(domainMin=min(0, *(row[2] for row in rows)))
        band = base.mark_area(opacity=0.2, color=charts.COLOURS[0]).encode(y, y2="high:Q")
        line = base.mark_line(color=charts.COLOURS[0], point=True).encode(y="value:Q")
        panels.append((band + line).properties(width=240, height=170))
    return alt.hconcat(*panels, title=charts.footnote(analysis.dataset.coverage))


def section(analysis: Analysis) -> Markdown:
    sizes = _sizes(analysis)
    smallest, *_, largest = sizes
    if sizes[smallest] == sizes[largest]:
        return Markdown("The finished arms all have the same number of training images.")
    gains = {metric: gain(analysis, metric) for metric in _METRICS}
    task = analysis.results.task(analysis.study.reference)
    rising = helps(analysis)
    reading = (
        f"**More data helped** on {text.listing(map(text.in_prose, rising))}."
        if rising
        else "Whether more data helps is **inconclusive**."
    )
    slopes = [
        f"{text.in_prose(m)} by {text.estimate(effect.estimate, signed=True)}"
        for m, effect in gains.items()
    ]
    halves = [arm for arm in sizes if abs(2 * sizes[arm] - sizes[largest]) <= 1][:1]
    last = [comparisons.compare(analysis, (largest, half), task) for half in halves]
    return text.blocks(
        text.sentences(
            f"From {sizes[smallest]:,} to {sizes[largest]:,} training images, by a fitted line, "
            f"each doubling changed {' and '.join(slopes)} in {task.title} (@fig-learning).",
            reading,
            "The last doubling alone says whether the curve still rises." * bool(last),
            comparisons.answer(last),
            "The curve says nothing beyond its end, and a larger set would also allow more steps.",
        ),
        charts.figure(
            _chart(analysis),
            "learning",
            f"Test scores in {task.title} against the size of the training set, with 95% "
            f"intervals, at {design.seeds(analysis.results)}. {design.source(analysis)}",
            "Macro-F1 and QWK against the number of training images, each with a band.",
        ),
        comparisons.table(analysis, last, f"The last doubling, in {task.title}."),
    )
