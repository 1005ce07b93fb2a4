"""Figures that explain, and hold no result: the six stages, and the flow of cases."""

import altair as alt
import pandas as pd

from cvmlib.data.phantom import vertebra_outline
from cvmlib.data.splits import SPLITS
from cvmlib.data.summary import DatasetSummary
from cvmlib.data.tasks import GROUP_NAMES, THREE_GROUPS
from cvmlib.report import charts
from cvmlib.report.text import Markdown

_SIGNS = [
    ["Flat lower", "borders"],
    ["C2 turns", "concave"],
    ["C3 turns", "concave"],
    ["C4 turns", "concave"],
    ["Square", "bodies"],
    ["Tall", "bodies"],
]


def _spine(stage: int) -> charts.Picture:
    bodies, floor = [], 0.0
    for level in (2, 3, 4):
        outline = vertebra_outline(stage, level)
        floor += 0.14 - outline[:, 1].min()
        bodies.append(pd.DataFrame({"x": outline[:, 0], "y": outline[:, 1] + floor, "C": level}))
    points = pd.concat(bodies, ignore_index=True).reset_index()
    group = int(THREE_GROUPS.classes_of(stage)) - 1
    y = alt.Y("y:Q").scale(domain=[4.4, 0], nice=False).axis(None)
    x = alt.X("x:Q").scale(domain=[-1.05, 0.75], nice=False).axis(None)
    drawing = alt.Chart(points).mark_line(
        interpolate="linear-closed", stroke="#333", strokeWidth=1, fill=charts.COLOURS[group]
    )
    names = (
        points.groupby("C", as_index=False)["y"].max().assign(x=-0.75, y=lambda t: t["y"] - 0.25)
    )
    labels = alt.Chart(names.assign(name="C" + names["C"].astype(str))).mark_text(color="#333")
    return alt.layer(
        drawing.encode(x, y, order="index:Q", detail="C:N"),
        labels.encode(x, y, text="name:N"),
        title=alt.Title(
            f"CS{stage}", subtitle=[GROUP_NAMES[group].capitalize(), "", *_SIGNS[stage - 1]]
        ),
    ).properties(width=1.8 * 48, height=4.4 * 48)


def stages() -> Markdown:
    note = charts.footnote("Synthetic drawings, with the face to the right")
    return charts.figure(
        alt.hconcat(*map(_spine, range(1, 7)), spacing=4, title=note),
        "stages",
        "The six stages of C2, C3 and C4, coloured by paper 1's three groups. These are synthetic "
        "outlines from our phantoms, with the signs exaggerated.",
        "Six drawings of three vertebrae. Their lower borders turn concave one after another, and "
        "then the bodies grow from wide to square to tall.",
    )


def flow(dataset: DatasetSummary) -> Markdown:
    used, absent = dataset.used, dataset.listed - dataset.found
    removed = f"{dataset.dropped:,} copies dropped"
    if dataset.left_out:
        removed = f"{dataset.found - dataset.fit:,} unfit, {dataset.dropped:,} copies"
    # Each box has its place, and the point from which a line leads to it.
    boxes = [
        (1, 0, 1, 0, f"{dataset.listed:,} listed"),
        (2, 0.5, 1, 0.5, f"{absent:,} not available"),
        (1, 1, 1, 0, f"{dataset.found:,} available"),
        (2, 1.5, 1, 1.5, removed),
        (1, 2, 1, 1, f"{used:,} used"),
        *([(0, 2, 1, 2, f"{dataset.unscored} test, unscored")] if dataset.unscored else []),
        *((k, 3, 1, 2.3, f"{len(dataset.stages[name]):,} {name}") for k, name in enumerate(SPLITS)),
    ]
    base = alt.Chart(pd.DataFrame(boxes, columns=["x", "y", "from_x", "from_y", "words"])).encode(
        alt.X("x:Q").scale(domain=[-0.5, 2.5], nice=False).axis(None),
        alt.Y("y:Q").scale(domain=[3.4, -0.4], nice=False).axis(None),
    )
    chart = alt.layer(
        base.mark_rule(color="#555").encode(x2="from_x:Q", y2="from_y:Q"),
        base.mark_rect(width=124, height=24, fill="#eaf2f8", stroke="#555", cornerRadius=3),
        base.mark_text(fontSize=12).encode(text="words:N"),
        title=charts.footnote(f"Images of {dataset.title}"),
    )
    return charts.figure(
        chart.properties(width=420, height=170),
        "flow",
        "The flow of images.",
        f"Of {dataset.listed} listed images, {used} are used, in three splits.",
    )
