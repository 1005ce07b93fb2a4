"""Altair charts, drawn to SVG so that no page needs a script or a network."""

import base64
from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd
import vl_convert

from cvmlib.report.text import Markdown, number

type Picture = (
    alt.Chart
    | alt.LayerChart
    | alt.FacetChart
    | alt.ConcatChart
    | alt.HConcatChart
    | alt.VConcatChart
)

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]

alt.renderers.enable("svg")
alt.data_transformers.disable_max_rows()


@alt.theme.register("cvm", enable=True)
def _theme() -> alt.theme.ThemeConfig:
    return {
        "config": {
            "font": "Liberation Sans, Arial, Helvetica, sans-serif",
            # Room for the wider font that a browser takes when it has none of those.
            "padding": {"left": 24, "right": 16, "top": 5, "bottom": 5},
            "axis": {"labelFontSize": 12, "titleFontSize": 12, "labelLimit": 260},
            "axisX": {"tickCount": 6},
            "legend": {
                "labelFontSize": 12,
                "orient": "bottom",
                "labelLimit": 300,
                "columnPadding": 24,
            },
            "range": {"category": COLOURS},
            "title": {"fontSize": 13, "subtitleFontSize": 11},
            "view": {"stroke": None},
        }
    }


def learning_curves(history: pd.DataFrame, source: str) -> Picture:
    """Loss and accuracy by epoch."""
    panels = []
    for measure in ("loss", "accuracy"):
        names = {f"train_{measure}": "training", f"valid_{measure}": "validation"}
        lines = history.rename(columns=names).melt("epoch", list(names.values()), "split", measure)
        means = lines.dropna().groupby(["epoch", "split"], as_index=False).mean()
        panels.append(
            alt.Chart(means, width=260, height=170)
            .mark_line(point=True)
            .encode(
                alt.X("epoch:Q").axis(tickMinStep=1),
                alt.Y(f"{measure}:Q"),
                alt.Color("split:N").title(None),
                alt.Shape("split:N").title(None),
            )
        )
    return alt.hconcat(*panels, title=footnote(source))


def confusion_matrix(
    counts: np.ndarray, labels: list[str], title: str | list[str], side: int = 230
) -> Picture:
    """Cells give counts, and their shade gives the share of the row."""
    digits = 0 if np.allclose(counts, counts.round()) else 1
    cells = pd.DataFrame(
        {
            "Reference": labels[row],
            "Predicted": labels[column],
            "count": number(value, digits),
            "share": value / max(counts[row].sum(), 1),
        }
        for (row, column), value in np.ndenumerate(counts)
    )
    grid = alt.Chart(cells, width=side, height=side).encode(
        alt.X("Predicted:N").sort(labels).axis(labelAngle=0), alt.Y("Reference:N").sort(labels)
    )
    shade = alt.Color("share:Q").scale(scheme="blues", domain=[0, 1]).legend(None)
    ink = alt.when(alt.datum.share > 0.55).then(alt.value("white")).otherwise(alt.value("black"))
    return alt.layer(
        grid.mark_rect().encode(shade),
        grid.mark_text(fontSize=12).encode(text="count:N", color=ink),
        title=title,
    )


def stage_counts(counts: Mapping[str, list[int]], source: str) -> Picture:
    bars = pd.DataFrame(
        {"Split": split, "Stage": f"CS{stage}", "Images": images}
        for split, row in counts.items()
        for stage, images in enumerate(row, start=1)
    )
    return (
        alt.Chart(bars, width=420, height=180, title=footnote(source))
        .mark_bar()
        .encode(
            alt.X("Stage:N").axis(labelAngle=0),
            alt.XOffset("Split:N").sort(list(counts)),
            alt.Y("Images:Q"),
            alt.Color("Split:N").sort(list(counts)).title(None),
        )
    )


def seed_scores(scores: pd.DataFrame, paper: pd.DataFrame, source: str) -> Picture:
    """A panel a metric. Both tables have `arm`, `metric` and `score`; `paper` may be empty."""
    arms = list(scores["arm"].unique())
    points = pd.concat([scores.assign(kind="one seed"), paper.assign(kind="paper 1's mean")])
    kinds = list(points["kind"].unique())
    panels = []
    for metric, rows in points.dropna().groupby("metric", sort=False):
        base = alt.Chart(rows, width=430, height=30 * len(arms)).encode(
            alt.X("score:Q").title(str(metric)).scale(zero=False, padding=12),
            alt.Y("arm:N").scale(domain=arms).title(None),
        )
        # Quartiles of fewer than four seeds would say more than is known.
        boxes = (
            base.transform_filter(alt.datum.kind == "one seed")
            .transform_aggregate(
                score="q1(score)", high="q3(score)", seeds="count()", groupby=["arm"]
            )
            .transform_filter(alt.datum.seeds >= 4)
            .mark_bar(size=18, color="#d5e3ee")
            .encode(x2="high:Q")
        )
        dots = base.mark_point(filled=True, size=70, opacity=0.8).encode(
            alt.Color("kind:N").scale(domain=kinds).title(None),
            alt.Shape("kind:N").scale(domain=kinds, range=["circle", "diamond"]).title(None),
        )
        panels.append(boxes + dots)
    return alt.vconcat(*panels, title=footnote(source))


def intervals(rows: pd.DataFrame, axis: str, source: str) -> Picture:
    """A line for each `name`, with `value`, `low` and `high`, and any `chance` and `paper`."""
    names = {"value": "ours, with 95% interval", "paper": "paper 1's mean", "chance": "chance"}
    present = [column for column in names if column in rows and rows[column].notna().any()]
    kinds = [names[column] for column in present]
    marks = rows.rename(columns=names).melt("name", kinds, "kind", "score").dropna()
    y = alt.Y("name:N").scale(domain=list(rows["name"])).title(None)
    colours = dict(zip(names, [*COLOURS[:2], "#555"], strict=True))
    shapes = dict(zip(names, ["circle", "diamond", "cross"], strict=True))
    lines = alt.Chart(rows).mark_rule(color=COLOURS[0], strokeWidth=2)
    dots = alt.Chart(marks).mark_point(filled=True, size=80, opacity=1)
    return alt.layer(
        lines.encode(alt.X("low:Q").title(axis), alt.X2("high:Q"), y),
        dots.encode(
            alt.X("score:Q").title(axis),
            y,
            alt.Color("kind:N")
            .scale(domain=kinds, range=[colours[c] for c in present])
            .title(None),
            alt.Shape("kind:N").scale(domain=kinds, range=[shapes[c] for c in present]).title(None),
        ),
        title=footnote(source),
    ).properties(width=360, height=28 * len(rows))


def reliability(bins: pd.DataFrame) -> Picture:
    """`stated` against `observed` probability, a line for each `split`."""
    x = alt.X("stated:Q").title("Stated probability").scale(domain=[0, 1])
    y = alt.Y("observed:Q").title("Observed frequency").scale(domain=[0, 1])
    diagonal = alt.Chart(pd.DataFrame({"stated": [0, 1], "observed": [0, 1]}))
    lines = alt.Chart(bins).mark_line(point=alt.OverlayMarkDef(size=60))
    return alt.layer(
        diagonal.mark_line(color="#999", strokeDash=[4, 4]).encode(x, y),
        lines.encode(x, y, alt.Color("split:N").title(None)),
        title="Reliability",
    ).properties(width=230, height=230)


def svg(chart: Picture) -> str:
    return vl_convert.vegalite_to_svg(chart.to_json())


def figure(chart: Picture, label: str, caption: str, description: str) -> Markdown:
    """A numbered figure, cited as @fig-label, with `description` as its alt text."""
    encoded = base64.b64encode(svg(chart).encode()).decode()
    image = f"![{caption}](data:image/svg+xml;base64,{encoded})"
    return Markdown(f'{image}{{#fig-{label} fig-alt="{description}"}}')


def footnote(source: str | list[str]) -> alt.Title:
    """The data's name inside the picture, so that a copied figure keeps it."""
    return alt.Title(
        source, orient="bottom", anchor="start", fontWeight="normal", fontSize=11, color="#555"
    )
