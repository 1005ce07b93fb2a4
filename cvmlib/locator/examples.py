"""What the locator learns from: traced necks in many framings, and pictures to refuse."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cvmlib.data.images import content_bounds
from cvmlib.locator import wear
from cvmlib.locator.boxes import Box, cut
from cvmlib.locator.network import GLANCE, STRIP
from cvmlib.locator.points import strip_around
from cvmlib.model.augment import standardise

# From one lower border to the next, in places along a strip.
_VERTEBRA = 0.48
_DECOYS = {"mirrored": 0.3, "upside down": 0.1, "sideways": 0.1, "negative": 0.1}
_DECOYS |= {"elsewhere": 0.3, "clutter": 0.1}


class Neck(NamedTuple):
    pixels: np.ndarray
    """Facing right."""
    points: np.ndarray


class Example(NamedTuple):
    image: np.ndarray
    places: np.ndarray
    in_view: np.ndarray
    is_neck: bool = True


type View = Callable[[Neck, np.random.Generator], Example]


def batch(
    view: View, necks: Sequence[Neck], decoys: int, random: np.random.Generator
) -> tuple[Tensor, ...]:
    """The fields of an `Example` a neck. The last few are made into pictures to refuse."""
    examples = [view(neck, random) for neck in necks[: len(necks) - decoys]]
    examples += [_decoy(view, neck, random) for neck in necks[len(examples) :]]
    images, *rest = (
        torch.from_numpy(np.array(field, "f")) for field in zip(*examples, strict=True)
    )
    return standardise(images[:, None]), *rest


def _seen(neck: Neck, box: Box, size: tuple[int, int], random: np.random.Generator) -> Example:
    places = box.to_places(neck.points)
    on_film = ((neck.points > 0) & (neck.points < neck.pixels.shape[::-1])).all(1)
    image = wear.exposed(cut(neck.pixels, box, *size) / np.float32(255), random)
    return Example(image, places, on_film & (abs(places) < 1).all(1))


def _worn(example: Example, random: np.random.Generator, crops: float) -> Example:
    image, places, in_view, _ = example
    if random.random() < 0.2:
        image = wear.scribbled(image, places, random)
    if random.random() < 0.12:
        image, uncovered = wear.collared(image, places, random)
        in_view = in_view & uncovered
    if random.random() < crops:
        image, framed = wear.cropped(image, places, random, too_tight=random.random() < 0.35)
        in_view = in_view & framed
    return Example(image, places, in_view)


def strip_view(neck: Neck, random: np.random.Generator) -> Example:
    """Half are placed as roughly as by a glance, and half as closely as by a first tracing."""
    slack = random.choice([0.35, 1])
    across, down, turn, size = slack * random.normal(0, (0.17, 0.17, 9, 0.13))
    # C3 to C5 look much like C2 to C4, so some strips start at the wrong vertebra on purpose.
    slip = random.choice([-1, 0, 1], p=[0.04, 0.81, 0.15])
    box = strip_around(neck.points).moved(across, down + slip * _VERTEBRA, turn).grown(np.exp(size))
    # A change of proportions makes the tracer measure a body, and not recall a usual one.
    box = box._replace(width=box.width * np.exp(random.normal(0, 0.08)))
    is_cropped = random.random() < (0.7 if slip == 1 else 0.25)
    if is_cropped:
        # Only the bone may tell the foot of C2 from that of C3, and not where the picture ends.
        above = random.uniform(-0.12, -0.01) if slip == 1 else random.uniform(0.06, 0.24)
        neck, box = _cropped(neck, box, neck.points[:3, 1].mean() - above * box.height, random)
    return _worn(_seen(neck, box, STRIP, random), random, crops=0 if is_cropped else 0.2)


def _cropped(neck: Neck, box: Box, top: float, random: np.random.Generator) -> tuple[Neck, Box]:
    """Along the film's own axes, as people crop, to what the box holds below `top`."""
    (pixels, points), margins = neck, (0.03 + random.exponential(0.15, 3)) * box.height
    lowest, size = max(points[:, 1].max(), box.y + 0.35 * box.height), np.array(pixels.shape[::-1])
    start = np.array([points[:, 0].min() - margins[0], top]).clip(0, size - 1)
    end = np.maximum([points[:, 0].max() + margins[1], lowest + margins[2]], start + 1)
    (x, y), (right, bottom) = start.astype(int), end.astype(int)
    kept = Neck(pixels[y:bottom, x:right], points - np.array([x, y]))
    return kept, box._replace(x=box.x - x, y=box.y - y)


def glance_view(neck: Neck, random: np.random.Generator) -> Example:
    """The whole picture or a crop of it, by itself or on a screen."""
    strip, window = strip_around(neck.points), Box.between(*content_bounds(neck.pixels))
    if random.random() < 0.5:
        margins = (random.exponential((0.2, 0.15), (2, 2)) + 0.03) * strip.height
        margins *= random.choice([0.5, 1, 3])
        if random.random() < 0.12:
            margins[:, 1] = random.uniform((-0.15, 0.15), (-0.03, 0.5)) * strip.height
        start = np.maximum(neck.points.min(0) - margins[0], window.corners[0])
        # In two steps, since mypy takes minutes over NumPy's overloads when they are nested.
        end = np.minimum(neck.points.max(0) + margins[1], window.corners[1])
        end = np.maximum(end, start + 8)
        window = Box(*(start + end) / 2, *(end - start))
    is_screenshot = random.random() < 0.22
    zoom = np.exp(random.uniform(0.1, 1.4) if is_screenshot else random.normal(0, 0.08))
    slide = random.uniform(-1, 1, 2) * max(0.08, 0.8 * (1 - 1 / zoom))
    frame = window.squared().grown(zoom).moved(*slide)
    example = _seen(neck, frame._replace(degrees=random.normal(0, 6)), GLANCE, random)
    image, places, in_view, _ = _worn(example, random, crops=0.08)
    (left, top), (right, bottom) = (
        ((frame.to_places(window.corners) + 1) / 2 * GLANCE).clip(0).astype(int)
    )
    film = np.zeros(GLANCE, bool)
    film[top : bottom + 1, left : right + 1] = True
    image = wear.on_a_screen(image, film, random) if is_screenshot else image * film
    return Example(image, places, in_view)


def _decoy(view: View, neck: Neck, random: np.random.Generator) -> Example:
    """A neck that is mirrored, turned over or in negative, another part of the film, or clutter."""
    kind = random.choice(list(_DECOYS), p=list(_DECOYS.values()))
    pixels, points = neck
    if kind == "sideways":
        # Turned points would turn the strip upright again, so they are only moved.
        pixels, points = pixels.T, points - points.mean(0) + points.mean(0)[::-1]
    elif kind == "elsewhere":
        right, top = points[:, 0].max() + 0.3 * np.ptp(points[:, 0]), points[:, 1].min()
        if 0 < right < 0.6 * pixels.shape[1] and random.random() < 0.7:
            pixels = pixels[:, int(right) :]
        else:
            pixels = pixels[: max(16, int(top - 0.2 * np.ptp(points[:, 1])))]
        points = points - points.mean(0) + random.uniform(0.2, 0.8, 2) * pixels.shape[::-1]
    elif kind == "negative":
        pixels = 255 - pixels
    image, places, in_view, _ = view(Neck(pixels, points), random)
    if kind == "mirrored":
        image = image[:, ::-1]
    elif kind == "upside down":
        image = image[::-1, :: random.choice([1, -1])]
    elif kind == "sideways":
        image = image[:: random.choice([1, -1]), :: random.choice([1, -1])]
    elif kind == "clutter":
        image = wear.exposed(wear.clutter(image.shape, random), random)
    return Example(image, places, np.zeros_like(in_view), is_neck=False)
