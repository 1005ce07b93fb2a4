"""Synthetic necks, whose 13 points are known exactly. They teach what no label says.

Places are complex numbers. A vertebra is shaped in its own frame, where its lower border runs from
0 at the back to 1 at the front, and 1j is one such length upwards.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFilter

from cvmlib.data.aariz import LANDMARKS
from cvmlib.data.phantom import draw_phantom

_SIZE, _PIXELS_A_BODY, _SAMPLES_A_SIDE = (288, 416), 54, 20
_HALF_A_CORTEX = 0.9
_STAGES = [1, 2, 3, 4, 5, 6]
# Medians by stage of people's points on CVM-900, of the data of ybupengwang/LM-PCVMNet.
_CONCAVITY = {2: [0.01, 0.07, 0.1, 0.13, 0.14, 0.14], 3: [0.01, 0.03, 0.06, 0.12, 0.14, 0.14]}
_FRONT_HEIGHT = [0.58, 0.62, 0.69, 0.8, 0.89, 0.98]
_BACK_HEIGHT = [0.7, 0.73, 0.8, 0.87, 0.93, 1.0]
_CIRCLE = np.exp(2j * np.pi * np.linspace(0, 1, 25))


class _Canvas:
    """X-rays add up what they cross, so each tissue has a layer, and the layers are summed."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._layers: dict[str, Image.Image] = defaultdict(lambda: Image.new("L", _SIZE))

    def fill(self, tissue: str, outline: ArrayLike) -> None:
        ImageDraw.Draw(self._layers[tissue]).polygon(_xy(outline).ravel().tolist(), self._grey())

    def stroke(self, tissue: str, line: ArrayLike, width: int = 1) -> None:
        ImageDraw.Draw(self._layers[tissue]).line(_xy(line).ravel().tolist(), self._grey(), width)

    def layer(self, tissue: str, blur: float) -> np.ndarray:
        return np.asarray(self._layers[tissue].filter(ImageFilter.GaussianBlur(blur)), "f") / 255

    def noise(self, cell: int) -> np.ndarray:
        coarse = self._random.standard_normal((_SIZE[1] // cell, _SIZE[0] // cell), np.float32)
        return np.asarray(Image.fromarray(coarse).resize(_SIZE, Image.Resampling.BICUBIC))

    def _grey(self) -> int:
        return int(self._random.uniform(130, 255))


def _xy(places: ArrayLike) -> np.ndarray:
    return np.column_stack([np.real(places), np.imag(places)])  # type: ignore[arg-type]


def _ellipse(across: float, up: float) -> np.ndarray:
    return across * _CIRCLE.real + 1j * up * _CIRCLE.imag


def _outline(corners: Sequence[complex], hollows: ArrayLike, rounding: ArrayLike) -> np.ndarray:
    """Anticlockwise from the first corner. Each side bows inwards, and each corner is rounded."""
    starts = np.array(corners)[:, None]
    sides = np.roll(starts, -1) - starts
    along = np.arange(_SAMPLES_A_SIDE) / _SAMPLES_A_SIDE
    bows = np.array(hollows)[:, None] * np.sin(np.pi * along) * 1j * sides / abs(sides)
    sharp = (starts + sides * along + bows).ravel()
    steps, size = np.arange(len(sharp)), len(sharp)
    reach = np.interp(steps, steps[::_SAMPLES_A_SIDE], np.array(rounding), period=size)
    apart = (steps[:, None] - steps + size // 2) % size - size // 2
    weights = np.exp(-0.5 * (apart / reach[:, None]) ** 2)
    return (weights * sharp).sum(1) / weights.sum(1)


def _body(level: int, maturity: float, random: np.random.Generator) -> tuple[np.ndarray, list[int]]:
    """A vertebra's outline, and where on it the points lie, in the order of `POINTS`."""
    between, normal = random.uniform, random.normal
    concavity = np.interp(maturity, _STAGES, _CONCAVITY[min(level, 3)]) + normal(0, 0.035)
    growth = normal(0, 0.08)
    front = np.interp(maturity, _STAGES, _FRONT_HEIGHT) + growth + normal(0.01, 0.045)
    back = np.interp(maturity, _STAGES, _BACK_HEIGHT) + growth + normal(0, 0.04)
    lean = normal(0.12, 0.07)
    top = [1 - front * (lean + between(-0.02, 0.14)) + 1j * front, (1j - lean) * back]
    hollows = [max(concavity, -0.01) * 1.1, between(-0.02, 0.08), between(-0.07, 0.03)]
    rounding = [between(0.5, 1.2), between(0.5, 1.4), between(1, 3.2), between(0.6, 1.5)]
    if level == 2:
        height = between(1.9, 2.5)
        top = [(1j - lean) * height + between(0.45, 0.7), (1j - lean) * height + between(-0.2, 0.1)]
        hollows[1], rounding[3] = between(-0.12, 0.06), 3
    outline = _outline([0, 1, *top], [*hollows, between(-0.01, 0.07)], rounding)
    # The border is seldom deepest at its very middle.
    outline += normal(0, 0.04) * np.sin(np.pi * outline.real.clip(0, 1)) * (outline.imag < 0.3)
    places = np.array([0, 0.5, 1, 3, 2][: 3 if level == 2 else 5]) * _SAMPLES_A_SIDE
    return outline, places.astype(int).tolist()


def _surroundings(level: int, corner: complex, random: np.random.Generator) -> list[tuple]:
    """What lies over and behind a body: (tissue, places, a line's width or 0 to fill)."""
    between, normal = random.uniform, random.normal
    slope, reach = -np.exp(1j * between(0.6, 1.15)), between(0.6, 1.0)
    facet = normal(-0.05, 0.08) + 1j * between(-0.15, 0.15)
    height = corner.imag
    pedicle = normal(0, 0.05) + corner * between(0.7, 1.05) * (0.4 if level == 2 else 1)
    corners = [facet + reach * slope, facet, pedicle, pedicle + reach * slope]
    pillar = _outline(corners, normal(0, 0.04, 4), between(1, 3, 4))
    tail = pillar[-5] + between(-0.8, -0.4) + _ellipse(0.6, 0.2) * -(slope**0.5) * 1j
    shapes: list[tuple] = [("arches", pillar, 0), ("lines", pillar, 2), ("arches", tail, 0)]
    shapes.append(
        ("joints", facet - 0.1 - 0.08j + slope * np.array([0, reach]), random.integers(2, 8))
    )
    if level == 2:
        ring = _ellipse(between(0.25, 0.42), between(0.4, 0.62))
        ring = ring * np.exp(1j * between(-0.3, 0.15)) + normal(0.2, 0.06) + 1j * between(0.85, 1.3)
        atlas = _ellipse(0.5, 0.13) + normal(-1.2, 0.2) + 1j * between(1.5, 2)
        shapes += [("knots", ring, random.integers(3, 7)), ("knots", ring + normal(0, 0.08), 2)]
        shapes += [("arches", ring, 0), ("arches", atlas, 0), ("joints", atlas - 0.35j, 0)]
        return [*shapes, ("lines", 0.2 * _CIRCLE + normal(0.8, 0.1) + 1j * between(1.9, 2.4), 3)]
    knot = between(0.05, 0.2) * _CIRCLE + pedicle + between(0, 0.2) - 0.1j
    # The transverse and uncinate processes rise over the upper border, into the disc.
    across, rise = between(0.3, 0.65), between(-0.1, 0.22)
    process = np.array(
        [0.1 + 0.6j, between(0.15, 0.3) + 0.45j, across + 0.55j, across + (1 + rise) * 1j]
    )
    process = process.real - 0.1 * process.imag + 1j * height * process.imag
    tip = corner + between(-0.03, 0.06) + 1j * between(0, 0.24)
    uncus = np.array(
        [
            corner - 0.1j,
            tip,
            tip + across * between(0.3, 1) - 1j * between(0, 0.1),
            corner + across - 0.2j,
        ]
    )
    shapes += [("knots", knot, random.choice([0, 3])), ("lines", process, 2), ("uncus", uncus, 0)]
    wall = np.array([between(0.1, 0.6) * corner, corner, corner + between(0, 1) * (tip - corner)])
    return [
        *shapes,
        ("knots", wall, random.integers(2, 7)),
        ("lines", uncus[:3], 1),
        ("lines", process + normal(0, 0.08), 1),
    ]


def draw_neck(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """8-bit pixels of a neck that faces right, and its 13 points."""
    between, normal, canvas = random.uniform, random.normal, _Canvas(random)
    maturity, turn, bend = between(0.5, 6.8), normal(0.25, 0.1), normal(0, 0.05)
    origin, points, fronts, above = complex(125, 150), [], [], None
    for level in range(2, 8):
        body, places = _body(level, maturity + normal(0, 0.3), random)
        turn += bend + normal(0, 0.035)
        axis = _PIXELS_A_BODY * between(0.95, 1.06) * np.exp(1j * turn)
        if above is not None:
            disc = (0.43 - 0.028 * maturity) * between(0.7, 1.25)
            ceiling = body[2 * _SAMPLES_A_SIDE : 3 * _SAMPLES_A_SIDE].mean()
            origin = above - np.conj(ceiling + normal(-0.02, 0.04) + 1j * disc) * axis
        outline = origin + np.conj(body) * axis
        canvas.fill("bodies", outline)
        canvas.stroke("cortex", [*outline, outline[0]], 3)
        if random.random() < 0.3:
            # A tilted endplate shows both of its rims.
            rim = outline[: _SAMPLES_A_SIDE + 1]
            canvas.stroke("uncus", (rim + np.linspace(rim[0], rim[-1], len(rim))) / 2 + 2j, 2)
        for tissue, shape, width in _surroundings(level, body[3 * _SAMPLES_A_SIDE], random):
            placed = origin + np.conj(shape) * axis
            canvas.stroke(tissue, placed, int(width)) if width else canvas.fill(tissue, placed)
        if level <= 4:
            # People mark the cortex's outer edge, and not its middle.
            along = np.roll(outline, -2) - np.roll(outline, 2)
            points += list((outline + 1j * _HALF_A_CORTEX * along / abs(along))[places])
        above = outline[:_SAMPLES_A_SIDE].mean()
        fronts.append(outline[_SAMPLES_A_SIDE])
    wall = np.array([fronts[0] - 200j, *fronts]) + _PIXELS_A_BODY * between(0.15, 0.6)
    wall[random.integers(3, 7) :] += between(0, 40)
    canvas.fill("air", [*wall, *(wall + between(25, 110))[::-1]])
    canvas.fill(
        "jaw", wall[1] + between(75, 130) - 1j * between(70, 150) + between(70, 90) * _CIRCLE
    )
    return _exposed(canvas, random), _xy(points)


def draw_head(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The same of a whole phantom, so that the demo's data can be traced too."""
    pixels, points = draw_phantom(int(random.integers(1, 7)), random)
    return pixels, points[len(LANDMARKS) :]


def _exposed(canvas: _Canvas, random: np.random.Generator) -> np.ndarray:
    between, blur = random.uniform, random.uniform(0.6, 1.8)
    bodies, arches = canvas.layer("bodies", blur), canvas.layer("arches", blur)
    image = between(0.08, 0.5) * bodies + between(0.05, 0.45) * arches
    for tissue, least, most in (("cortex", 0.08, 0.5), ("lines", 0, 0.35), ("knots", 0.1, 0.6)):
        patchy = (1 + 0.5 * canvas.noise(24)).clip(0)
        image += between(least, most) * canvas.layer(tissue, blur) * patchy
    uncus, jaw = canvas.layer("uncus", blur), canvas.layer("jaw", 2)
    image += between(0.03, 0.3) * uncus + between(0, 0.7) * jaw
    image -= between(0, 0.5) * canvas.layer("joints", blur)
    image -= between(0.1, 1) * canvas.layer("air", between(1, 7))
    image += between(0, 0.09) * canvas.noise(4) * (0.3 + bodies + arches)
    for cell, most in ((1, 0.1), (2, 0.07), (12, 0.04), (70, 0.14)):
        image += between(0.005, most) * canvas.noise(cell)
    image += np.linspace(0, between(-1.2, 0.6), _SIZE[1])[:, None]
    image += np.linspace(0, between(-0.9, 0.5), _SIZE[0])
    return (255 * (image - image.min()) / np.ptp(image)).astype(np.uint8)
