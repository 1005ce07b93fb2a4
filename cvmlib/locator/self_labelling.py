"""Turn a tracer's own tracings of real films into its next lesson. They are model-labelled."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from cvmlib.data.aariz import read_landmarks
from cvmlib.data.images import read_with_size
from cvmlib.errors import InputError
from cvmlib.locator.boxes import Box
from cvmlib.locator.examples import Neck
from cvmlib.locator.locate import Locator, settle, trace
from cvmlib.locator.network import Tracer
from cvmlib.locator.points import POINTS, strip_around, strip_below_skull

# Shifts across and down, a turn and a scale, for each of the views that must agree.
_VIEWS = [(0, 0, 0, 1), (0.08, 0.1, 5, 1), (-0.08, -0.1, -5, 1), (0.06, -0.06, -4, 0.9)]
_VIEWS += [(-0.06, 0.06, 4, 1.1)]
# Forwards and (as j) downwards, in lengths of the lower border. They were set by eye on enlarged
# development images, and by the medians of people's points on CVM-900.
_NUDGES = {"C2_lower_back": 0.02 + 0.04j, "C2_lower_front": -0.015 + 0.025j}
_NUDGES |= {"C3_upper_back": 0.045j, "C3_upper_front": 0.035j}
_NUDGES |= {"C4_upper_back": 0.05j, "C4_upper_front": 0.025j}
# The spine is then still finer than the tracer's input, and views are quick to cut.
_LONGEST_SIDE = 1100


class Film(NamedTuple):
    pixels: np.ndarray
    first_guess: Box | None
    """From the skull's landmarks, where it has them."""


class Traced(NamedTuple):
    neck: Neck
    spread: float
    """The views' mean distance from their median, in heights of the strip."""
    in_view: float
    """The chance that the least visible point is."""


def load_film(path: Path) -> Film:
    pixels, (width, _) = read_with_size(path)
    image = Image.fromarray(pixels)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    with suppress(FileNotFoundError):
        return Film(np.array(image), strip_below_skull(read_landmarks(path) * image.width / width))
    return Film(np.array(image), None)


def _retrace(tracer: Tracer, pixels: np.ndarray, strip: Box) -> Traced:
    strip = strip_around(settle(tracer, pixels, strip).points)
    views = trace(tracer, pixels, [strip.moved(*view[:3]).grown(view[3]) for view in _VIEWS])
    points, in_view, _ = (np.stack(field) for field in zip(*views, strict=True))
    median = np.median(points, 0)
    spread = np.linalg.norm(points - median, axis=2).mean() / strip.height
    return Traced(Neck(pixels, median), float(spread), float(np.median(in_view, 0).min()))


def trace_below_skull(tracer: Tracer, films: Iterable[Film]) -> list[Traced]:
    """Before there is a finder, the skull's landmarks say roughly where to look."""
    if traced := [_retrace(tracer, pixels, guess) for pixels, guess in films if guess]:
        return traced
    raise InputError("No image has the landmarks S, N, Ar and Go, in Aariz's format.")


def trace_anywhere(locator: Locator, films: Iterable[Film]) -> list[Traced]:
    glances = (locator.find(film.pixels) for film in films)
    return [_retrace(locator.tracer, glance.facing, glance.strip) for glance in glances]


def most_agreed(traced: Sequence[Traced], share: float) -> list[Neck]:
    """Views that disagree, or a point out of sight, mark the tracings that are wrong."""
    ranked = sorted(traced, key=lambda each: (each.in_view < 0.5, each.spread))
    return [each.neck for each in ranked[: max(1, round(share * len(ranked)))]]


def corrected(neck: Neck) -> Neck:
    """Take out what a tracer gets wrong on every film while it knows only drawings."""
    points = neck.points @ [1, 1j]
    for name, nudge in _NUDGES.items():
        back, front = (POINTS.index(f"{name[:2]}_lower_{side}") for side in ("back", "front"))
        points[POINTS.index(name)] += nudge * (points[front] - points[back])
    return neck._replace(points=np.column_stack([points.real, points.imag]))
