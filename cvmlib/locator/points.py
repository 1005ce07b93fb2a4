"""The field's 13 points on C2–C4, and what is measured from them.

Points are (13, 2) arrays of x and y, in pixels of a picture that faces right.
"""

import math

import numpy as np

from cvmlib.locator.boxes import Box

_LOWER, _UPPER = ("lower_back", "deepest", "lower_front"), ("upper_back", "upper_front")
POINTS = [
    f"C{level}_{name}" for level in (2, 3, 4) for name in _LOWER + (_UPPER if level > 2 else ())
]
LEVELS = np.array([int(name[1]) for name in POINTS])
MEASURES = [f"c{level}_concavity" for level in (2, 3, 4)]
MEASURES += [f"c{level}_{side}_height" for level in (3, 4) for side in ("front", "back")]

# A strip along the spine, in lengths from C2's lower border to C4's.
_ABOVE_C2, _BELOW_C4, STRIP_ASPECT = 0.75, 0.35, 0.6
_USUAL_LEAN = 8
# A body is square when its height is within this share of its width (PMC8964471).
_SQUARE_WITHIN = 0.1
# A low body tapers when its front is under this share of its back.
_TAPERED_BELOW = 0.87

_BORDERS = [[name.startswith(f"C{level}_lower") / 2 for name in POINTS] for level in (2, 4)]
STRIP_ENDS = np.array([[1 + _ABOVE_C2, -_ABOVE_C2], [-_BELOW_C4, 1 + _BELOW_C4]]) @ _BORDERS
"""Times the points, this gives the middle of the strip's top and of its bottom."""


def strip_around(points: np.ndarray) -> Box:
    """What the tracer reads: from the dens to the top of C5, turned to run along the spine."""
    return strip_between(*STRIP_ENDS @ points)


def strip_between(top: np.ndarray, bottom: np.ndarray) -> Box:
    (x, y), (across, down) = ((top + bottom) / 2).tolist(), (bottom - top).tolist()
    height = max(math.hypot(across, down), 8)
    return Box(x, y, STRIP_ASPECT * height, height, math.degrees(math.atan2(-across, down)))


def spine_box(points: np.ndarray) -> Box:
    """The strip without the dens: what a stager reads."""
    return strip_around(points).moved(0.02, 0.16).grown(0.85)


def bodies_box(points: np.ndarray) -> Box:
    """Just the bodies, twice as tall as wide."""
    box = spine_box(points).grown(0.72)
    return box._replace(width=box.height / 2)


def upright_box(points: np.ndarray) -> Box:
    """C1 to C4, along the picture's own axes."""
    strip = strip_around(points).moved(-0.05, -0.12).grown(0.93)
    return Box(strip.x, strip.y, strip.height * 2 / 3, strip.height)


def strip_below_skull(landmarks: np.ndarray) -> Box:
    """A first guess from S, N, Ar and Go, as a rule within one vertebra."""
    sella, nasion, articulare, gonion = landmarks
    unit = float(np.linalg.norm(nasion - sella))
    x, y = (articulare[0] + gonion[0]) / 2 - 0.227 * unit, articulare[1] + 0.797 * unit
    return Box(float(x), float(y), STRIP_ASPECT * 0.93 * unit, 0.93 * unit, _USUAL_LEAN)


def measure(points: np.ndarray) -> dict[str, float]:
    """`MEASURES`, each as a share of the length of that vertebra's lower border."""
    found = {}
    for level in (2, 3, 4):
        back, deepest, front, *upper = points[level == LEVELS] @ [1, 1j]
        border = (front - back) or 1
        found[f"c{level}_concavity"] = -((deepest - back) / border).imag
        if upper:
            found[f"c{level}_back_height"] = abs((upper[0] - back) / border)
            found[f"c{level}_front_height"] = abs((upper[1] - front) / border)
    return {name: float(found[name]) for name in MEASURES}


def body_shape(front_height: float, back_height: float) -> str:
    """In the words of the CVM method."""
    height = (front_height + back_height) / 2
    if height > 1 + _SQUARE_WITHIN:
        return "vertical rectangle"
    if height >= 1 - _SQUARE_WITHIN:
        return "square"
    return "trapezoid" if front_height < _TAPERED_BELOW * back_height else "horizontal rectangle"
