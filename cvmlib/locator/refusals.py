"""Why a picture cannot be staged, in a user's words."""

from collections.abc import Iterator

import numpy as np

from cvmlib.locator.boxes import cut
from cvmlib.locator.points import LEVELS, bodies_box, measure, strip_around

BLANK = "the image is blank"
UNRECOGNISED = "not recognised as a lateral view of the neck"
_UPSIDE_DOWN, _SIDEWAYS = "the film is upside down", "the film lies on its side"
_NEGATIVE = "the film is a negative, with dark bone"
UNFIT = {BLANK, UNRECOGNISED, _UPSIDE_DOWN, _SIDEWAYS, _NEGATIVE}
"""After any other refusal, the picture is still an upright radiograph of a neck."""

RECOGNISED = 0.5
_IN_VIEW, _LEAST_AGREEMENT = 0.5, 0.9
# In pixels. A vertebral body is then 12 wide.
_LEAST_STRIP = 60
# Beyond these shares of its width, what was traced is no vertebral body.
_HEIGHTS, _CONCAVITIES = (0.2, 1.7), (-0.1, 0.4)
# Datasets are often resized to squares. Under 1% of Aariz's necks are this squat by nature.
_LEAST_PITCH = 0.92
# The stager sees through fainter lines. No unmarked development image of Aariz has this much.
_INK_REACH, _INK_CONTRAST, _MOST_INK = 4, 5, 0.015


def is_a_neck(presence: float, in_view: np.ndarray) -> bool:
    """The finder sees one, and the tracer at least one lower border."""
    return presence > RECOGNISED and int((in_view > _IN_VIEW).sum()) >= 3


def corrections(pixels: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each fault that a film may have, and the film without it."""
    yield _UPSIDE_DOWN, pixels[::-1]
    yield _SIDEWAYS, np.rot90(pixels, 1)
    yield _SIDEWAYS, np.rot90(pixels, -1)
    yield _NEGATIVE, 255 - pixels


def why_untraced(
    pixels: np.ndarray, points: np.ndarray, in_view: np.ndarray, agreement: float
) -> str:
    """Of a picture that shows a neck. Empty if its tracing can be trusted."""
    if strip_around(points).height < _LEAST_STRIP:
        return "the resolution is too low to show the vertebrae"
    on_film = ((points >= 0) & (points <= pixels.shape[::-1])).all(1)
    if missing := sorted(set(LEVELS[~on_film | (in_view < _IN_VIEW)])):
        vertebrae = " and ".join(f"C{level}" for level in missing)
        return f"the neck is cut off or hidden at {vertebrae}, as by the film's edge or a collar"
    if pixels.shape[0] == pixels.shape[1] and _pitch(points) < _LEAST_PITCH:
        return "the picture seems stretched to a square; use one in its own proportions"
    if _ink(pixels, points) > _MOST_INK:
        return "lines are drawn over the vertebrae; use a copy without them"
    if agreement < _LEAST_AGREEMENT or not _is_plausible(points):
        return "the neck is too unclear to tell C2, C3 and C4 apart"
    return ""


def _pitch(points: np.ndarray) -> float:
    """The step from one lower border to the next, in their own lengths."""
    borders = np.array([points[level == LEVELS][[0, 2]] for level in (2, 3, 4)])
    steps = np.linalg.norm(np.diff(borders.mean(1), axis=0), axis=1)
    return float(steps.mean() / np.linalg.norm(np.diff(borders, axis=1), axis=2).mean())


def _ink(pixels: np.ndarray, points: np.ndarray) -> float:
    """The share of C2–C4 that lies on a thin line, far brighter or darker than bone's own lines."""
    strip, step = cut(pixels, bodies_box(points), 224, 112).astype(np.int16), _INK_REACH
    centre, ridges = strip[step:-step, step:-step], np.zeros(1)
    for one, other in (
        (strip[: -2 * step, step:-step], strip[2 * step :, step:-step]),
        (strip[step:-step, : -2 * step], strip[step:-step, 2 * step :]),
    ):
        stands_out = np.maximum(centre - np.maximum(one, other), np.minimum(one, other) - centre)
        ridges = np.maximum(ridges, stands_out)
    return float((ridges > _INK_CONTRAST * (np.percentile(ridges, 75) + 1)).mean())


def _is_plausible(points: np.ndarray) -> bool:
    for name, value in measure(points).items():
        low, high = _HEIGHTS if name.endswith("height") else _CONCAVITIES
        if not low < value < high:
            return False
    return True
