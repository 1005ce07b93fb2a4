"""Find the same radiograph saved twice, whatever its format, size or border."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cvmlib.data.images import content_bounds, resize
from cvmlib.data.splits import IN_ORDER

# In Aariz, copies correlate above 0.99 and different radiographs below 0.8.
SAME_RADIOGRAPH = 0.9
# Pairs are screened on a random projection, which errs by an SD of 0.012 at that threshold.
_SKETCH_SIZE, _WORTH_CHECKING = 256, 0.82
_BLOCK = 256


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    # The outermost pixels are left out: a frame is alike in all of one device's images.
    return resize(pixels[content_bounds(pixels)], 96, 96)[4:-4, 4:-4]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6)


def signatures(thumbnails: Sequence[np.ndarray], facing: int = 1) -> np.ndarray:
    """Gradients, as unit vectors. Edges tell heads apart; brightness does not."""
    pictures = np.array(thumbnails, dtype=np.float32)[..., ::facing]
    return _unit(np.stack(list(np.gradient(pictures, axis=(1, 2))), 1).reshape(len(pictures), -1))


def group_copies(thumbnails: Sequence[np.ndarray]) -> np.ndarray:
    """Number the radiographs: copies, mirrored or not, and copies of copies share a number."""
    numbers, starts = np.arange(len(thumbnails)), range(0, len(thumbnails), _BLOCK)
    shape = 2 * thumbnails[0].size, _SKETCH_SIZE
    projection = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    sketches = {
        facing: _unit(
            np.concatenate(
                [signatures(thumbnails[k : k + _BLOCK], facing) @ projection for k in starts]
            )
        )
        for facing in (1, -1)
    }
    for start in starts:
        for facing in (1, -1):
            close = sketches[facing][start : start + _BLOCK] @ sketches[1][start:].T
            for image, row in enumerate(close >= _WORTH_CHECKING, start):
                others = start + np.flatnonzero(row)
                if len(others := others[numbers[others] != numbers[image]]):
                    theirs = signatures([thumbnails[other] for other in others])
                    same = theirs @ signatures([thumbnails[image]], facing)[0] >= SAME_RADIOGRAPH
                    numbers[np.isin(numbers, numbers[others[same]])] = numbers[image]
    return pd.factorize(numbers)[0]


def join(radiographs: pd.Series, patients: pd.Series) -> pd.Series:
    """Number the groups that stay together: linked by a copy or by a patient, at any remove."""
    groups = radiographs
    while True:
        by_patient = groups.groupby(patients).transform("min").fillna(groups).astype(int)
        joined = by_patient.groupby(radiographs).transform("min")
        if (joined == groups).all():
            return joined
        groups = joined


def leaks(images: pd.DataFrame) -> pd.Series:
    """Which images have one of their group in a later split."""
    order = images["split"].map(IN_ORDER.index)
    return order < order.groupby(images["group"]).transform("max")
