"""Write reports/results/shapes.csv: the mean of each stage's traced vertebrae.

The points are model-labelled, by the shipped locator, on the train and valid images that it does
not refuse. Each body is averaged on its own lower border, so that the neck's lean does not blur it.

Usage: python reports/scripts/mean_shapes.py DATA
"""

import sys

import numpy as np
import pandas as pd

from cvmlib.data.dataset import load_dataset
from cvmlib.files import results_folder
from cvmlib.locator.located import map_located
from cvmlib.locator.points import LEVELS, POINTS
from cvmlib.locator.registry import register

# From one lower border to the next, in widths of a vertebra. It leaves room for the tallest.
SPACING = 1.25


def on_own_borders(points: np.ndarray) -> np.ndarray:
    """As complex numbers, with each lower border running from −0.5 to 0.5."""
    placed = points @ [1, 1j]
    for level in (2, 3, 4):
        body = placed[level == LEVELS]
        placed[level == LEVELS] = (body - body[0]) / (body[2] - body[0]) - 0.5
    return placed + 1j * SPACING * (LEVELS - 2)


images = load_dataset(sys.argv[1]).images.query("split != 'test' and refusal == ''")
traced = np.array(
    map_located(
        lambda found, _: on_own_borders(found.points), list(images["path"]), register("shipped")
    )
)
rows = [
    {"stage": stage, "images": count, "point": name, "x": mean.real, "y": mean.imag}
    for stage, count in images["stage"].value_counts().sort_index().items()
    for name, mean in zip(POINTS, traced[images["stage"] == stage].mean(0), strict=True)
]
pd.DataFrame(rows).round(3).to_csv(results_folder() / "shapes.csv", index=False)
