"""Pictures of the vertebrae that show no radiograph."""

import base64
import io

import altair as alt
import numpy as np
import pandas as pd
from PIL import Image

from cvmlib.data.tasks import GROUP_NAMES, THREE_GROUPS
from cvmlib.locator.points import LEVELS
from cvmlib.report import charts


def _outline(points: np.ndarray) -> np.ndarray:
    """A curve through the lower border's three points, then any upper corners."""
    back, deepest, front, *upper = points
    along = np.linspace(0, 1, 13)[:, None]
    bow = 4 * along * (1 - along) * (deepest - (back + front) / 2)
    border = back + along * (front - back) + bow
    return np.vstack([border, *upper[::-1], back]) if upper else border


def stages(shapes: pd.DataFrame) -> charts.Picture:
    """From each `stage`'s 13 points, whose `x` and `y` are in widths of a vertebra."""
    panels, top, bottom = [], shapes["y"].min() - 0.1, shapes["y"].max() + 0.1
    for stage, rows in shapes.groupby("stage"):
        points, group = rows[["x", "y"]].to_numpy(), int(THREE_GROUPS.classes_of(stage)) - 1
        bodies = {
            k: pd.DataFrame(_outline(points[k == LEVELS]), columns=["x", "y"]) for k in LEVELS
        }
        title = alt.Title(
            f"CS{stage}", subtitle=[GROUP_NAMES[group], f"n = {rows['images'].max()}"]
        )
        lines = pd.concat(bodies, names=["level", "order"]).reset_index()
        panel = alt.Chart(lines, title=title, width=1.5 * 52, height=(bottom - top) * 52)
        panels.append(
            panel.mark_line(color=charts.COLOURS[group], strokeJoin="round").encode(
                alt.X("x:Q").scale(domain=[-0.75, 0.75], nice=False).axis(None),
                alt.Y("y:Q").scale(domain=[bottom, top], nice=False).axis(None),
                order="order:Q",
                detail="level:N",
            )
        )
    return alt.hconcat(*panels, spacing=4)


def pictures(images: dict[str, np.ndarray], side: int = 168) -> charts.Picture:
    """Side by side at one height, with their pixels left visible."""
    panels = []
    for title, pixels in images.items():
        height, width = pixels.shape
        file, size = io.BytesIO(), {"width": side * width / height, "height": side}
        Image.fromarray(pixels.repeat(3, 0).repeat(3, 1)).save(file, "png")
        url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        heading = alt.Title(title, subtitle=f"{height} × {width} pixels")
        panel = alt.Chart(pd.DataFrame({"url": [url]}), title=heading).properties(**size)
        panels.append(
            panel.mark_image(x=0, y=0, align="left", baseline="top", **size).encode(url="url:N")
        )
    return alt.hconcat(*panels, spacing=14)
