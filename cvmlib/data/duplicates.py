"""Find the same radiograph saved twice, whatever its format, size, facing or framing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cvmlib.data.images import content_bounds, resize
from cvmlib.data.splits import IN_ORDER
from cvmlib.locator.boxes import cut
from cvmlib.locator.points import bodies_box

# In Aariz, copies correlate above 0.9 and different radiographs below 0.7.
SAME_RADIOGRAPH = 0.85
_FLAT_ON_A_SCREEN = 0.35
_SIZE, _BLOCK = (96, 48), 1024


def _local_mean(values: np.ndarray, side: int) -> np.ndarray:
    for _ in range(2):
        sums = np.pad(values, [(side // 2 + 1, side // 2), (0, 0)], "reflect").cumsum(0)
        values = ((sums[side:] - sums[:-side]) / side).T
    return values


def signatures(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Three. Within a dataset either of the first two may match, and in `seen` the last two.

    The vertebrae, lined up by their points, survive any framing. The whole picture survives a
    change of proportions, and needs no neck, but a viewer's window makes all pictures alike.
    The vertebrae in a box as wide as themselves survive a crop that is a little stretched.
    """
    whole = resize(pixels[content_bounds(pixels)], *_SIZE)
    is_screenshot = (np.diff(whole, axis=0) == 0).mean() > _FLAT_ON_A_SCREEN
    box = bodies_box(points)
    fitted = box._replace(width=max(1, 2 * box.width * box.to_places(points)[:, 0].std()))
    vertebrae, evened = (_grain(cut(pixels, each, *_SIZE)) for each in (box, fitted))
    return np.stack([vertebrae, 0 * vertebrae if is_screenshot else _grain(whole), evened])


def _grain(picture: np.ndarray) -> np.ndarray:
    strip = picture.astype(float)
    grain = _local_mean(strip, 3) - _local_mean(strip, 7)
    # Outlines are much alike from neck to neck, so strong edges count for less than the texture.
    energy = _local_mean(grain**2, 5) + 0.02
    evened = grain / np.sqrt(energy) / np.maximum(energy / np.median(energy), 1) ** 0.3
    return (40 * evened).clip(-127, 127).astype(np.int8)


def _unit(signatures: Sequence[np.ndarray]) -> np.ndarray:
    """As (kind, image, value)."""
    rows = np.array(signatures, np.float32)[:, :2].reshape(len(signatures), 2, -1).swapaxes(0, 1)
    return rows / np.linalg.norm(rows, axis=2, keepdims=True).clip(1e-6)


def group_copies(signatures: Sequence[np.ndarray]) -> np.ndarray:
    """Number the radiographs: copies, and copies of copies, share a number."""
    numbers = np.arange(len(signatures))
    for start in range(0, len(signatures), _BLOCK):
        ours = _unit(signatures[start : start + _BLOCK])
        for other in range(start, len(signatures), _BLOCK):
            alike = ours @ _unit(signatures[other : other + _BLOCK]).mT
            same = alike.max(0) >= SAME_RADIOGRAPH
            for first, second in np.argwhere(same) + np.array([start, other]):
                if numbers[first] != numbers[second]:
                    numbers[numbers == numbers[second]] = numbers[first]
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
