"""Altair charts, drawn beforehand so that no page needs a script or a network."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd
import vl_convert

from cvmlib.report.text import number

type Picture = alt.typing.ChartType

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
            "legend": {"labelFontSize": 12, "orient": "bottom", "labelLimit": 300, "title": None},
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
        colour, shape = _told_apart(means, "split")
        base = alt.Chart(means, width=260, height=170).encode(
            alt.X("epoch:Q").axis(tickMinStep=1), alt.Y(f"{measure}:Q"), colour
        )
        panels.append(base.mark_line() + base.mark_point(filled=True, opacity=1).encode(shape))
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


def _told_apart(rows: pd.DataFrame, column: str) -> tuple[alt.Color, alt.Shape]:
    """By colour and by shape, in the rows' order and under one legend."""
    kinds = list(rows[column].unique())
    legend = alt.Legend(columns=2 if len(kinds) > 3 else 3)
    return (
        alt.Color(f"{column}:N", legend=legend).scale(domain=kinds),
        alt.Shape(f"{column}:N", legend=legend).scale(domain=kinds),
    )


def seed_scores(points: pd.DataFrame) -> Picture:
    """A panel for each `metric`, with a dot for each `score` of an `arm`, marked by its `kind`."""
    dots = alt.Chart(points, width=330, height=alt.Step(24)).mark_point(filled=True, size=70)
    return dots.encode(
        alt.X("score:Q").title(None).scale(zero=False, padding=12),
        alt.Y("arm:N").sort(None).title(None),
        *_told_apart(points, "kind"),
        alt.Row("metric:N").sort(None).title(None).header(labelFontSize=13, labelOrient="top"),
    ).resolve_scale(x="independent")


def _with_bounds(rows: pd.DataFrame) -> pd.DataFrame:
    """A `value` may be an estimate, or a plain number."""
    parts = ("value", "low", "high")
    return rows.assign(**{part: [getattr(v, part, v) for v in rows["value"]] for part in parts})


def intervals(rows: pd.DataFrame, axis: str, margin: float = 0) -> Picture:
    """A line for each `name` with its `value`, coloured by `kind`. A band shows any ± `margin`."""
    x, y = alt.X("value:Q").title(axis), alt.Y("name:N").sort(None).title(None)
    colour, shape = _told_apart(rows, "kind")
    base = alt.Chart(_with_bounds(rows)).encode(y, colour)
    band = alt.Chart(pd.DataFrame({"low": [-margin], "high": [margin], "value": [0]}))
    return alt.layer(
        band.mark_rect(color="#eee").encode(alt.X("low:Q").title(axis), x2="high:Q"),
        band.mark_rule(color="#555").encode(x),
        base.mark_rule(strokeWidth=2).encode(alt.X("low:Q").title(axis), x2="high:Q"),
        base.mark_point(filled=True, size=80, opacity=1).encode(x, shape),
    ).properties(width=330, height=alt.Step(26))


def trend(rows: pd.DataFrame, axis: str, steps: str | None = None) -> Picture:
    """A line for each `name` through the `value` at each `step`, in the rows' order."""
    colour, shape = _told_apart(rows, "name")
    base = alt.Chart(_with_bounds(rows), width=400, height=250).encode(
        alt.X("step:N").sort(None).title(steps).axis(labelAngle=0).scale(paddingInner=0.85),
        # Side by side, so that no interval hides another.
        alt.XOffset("name:N").sort(None),
        alt.Y("value:Q").title(axis).scale(zero=False),
        colour,
    )
    return alt.layer(
        base.mark_line(),
        base.mark_rule(strokeWidth=2).encode(alt.Y("low:Q").title(axis), y2="high:Q"),
        base.mark_point(filled=True, size=80, opacity=1).encode(shape),
    )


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
    return vl_convert.vegalite_to_svg(chart.to_dict(validate=False))


def footnote(source: str | list[str]) -> alt.Title:
    """The data's name inside the picture, so that a copied figure keeps it."""
    return alt.Title(
        source, orient="bottom", anchor="start", fontWeight="normal", fontSize=11, color="#555"
    )
