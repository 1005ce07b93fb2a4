"""What clinics do to a film. None of it uses the code that imitates such things in training.

Each function takes a film that faces right, its 13 points and a random generator.
"""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

type Random = np.random.Generator
type Alteration = Callable[[Image.Image, np.ndarray, Random], Image.Image]

_INKS = ["white", "black", "red", "yellow", "lime", "cyan"]
_C2, _C3, _C4 = slice(0, 3), slice(3, 8), slice(8, 13)


def _span(points: np.ndarray) -> float:
    return float(np.ptp(points[:, 1]))


def _crop(film: Image.Image, start: np.ndarray, end: np.ndarray) -> Image.Image:
    return film.crop((*start.clip(0).tolist(), *np.minimum(end, film.size).tolist()))


def tight_crop(film: Image.Image, points: np.ndarray, random: Random) -> Image.Image:
    before, after = random.uniform([(0.1, 0.25), (0.1, 0.07)], [(0.3, 0.6), (0.3, 0.25)])
    return _crop(
        film, points.min(0) - before * _span(points), points.max(0) + after * _span(points)
    )


def loose_crop(film: Image.Image, points: np.ndarray, random: Random) -> Image.Image:
    before, after = random.uniform(0.4, 1.5, (2, 2)) * _span(points)
    return ImageOps.mirror(_crop(film, points.min(0) - before, points.max(0) + after))


def screenshot(film: Image.Image, _: np.ndarray, random: Random) -> Image.Image:
    screen = Image.new("RGB", (1920, 1080), str(random.choice(["#1e1e1e", "black", "#e8e8f0"])))
    pen = ImageDraw.Draw(screen)
    pen.rectangle((0, 0, 1920, 70), "#dcdcdc")
    pen.rectangle((0, 70, 260, 1080), "#444444")
    for row in range(14):
        pen.text((12, 100 + 40 * row), f"Series {row}: lateral", "white", font_size=20)
    shown = ImageOps.contain(film, (1600, int(random.uniform(600, 1000))))
    screen.paste(shown, (int(random.uniform(280, 1920 - shown.width)), 75))
    return screen


def _drawn(
    film: Image.Image, strokes: list[np.ndarray], span: float, random: Random
) -> Image.Image:
    film, ink = film.convert("RGB"), str(random.choice(_INKS))
    width = max(1, round(span * random.uniform(0.005, 0.02)))
    for stroke in strokes:
        ImageDraw.Draw(film).line(stroke.ravel().tolist(), ink, width)
    return film


def lines(film: Image.Image, points: np.ndarray, random: Random) -> Image.Image:
    span, slope = _span(points), random.uniform(0, 0.3)
    centres = [
        points[body][:3].mean(0) + random.normal(0, 0.06 * span, 2) for body in (_C2, _C3, _C4)
    ]
    return _drawn(
        film, [c + np.outer([-0.5, 0.5], (span, slope * span)) for c in centres], span, random
    )


def tracing(film: Image.Image, points: np.ndarray, random: Random) -> Image.Image:
    shaky = points + random.normal(0, 0.012 * _span(points), points.shape)
    bodies = [shaky[body][[0, 1, 2, 4, 3, 0]] for body in (_C3, _C4)]
    return _drawn(film, [shaky[_C2], *bodies], _span(points), random)


def ruler(film: Image.Image, points: np.ndarray, random: Random) -> Image.Image:
    span = _span(points)
    x, y = points.mean(0) + random.normal(0, 0.1 * span, 2)
    ticks = [
        np.array([(x, y + k * span), (x + 0.1 * span, y + k * span)])
        for k in np.arange(-1, 1, 0.125)
    ]
    return _drawn(film, [np.array([(x, y - span), (x, y + span)]), *ticks], span, random)


def collar(film: Image.Image, points: np.ndarray, random: Random) -> Image.Image:
    (x, y), slope = points[_C4][[0, 2, 3, 4]].mean(0), random.uniform(-0.1, 0.4)
    across, down = np.arange(film.width), np.arange(film.height)[:, None]
    lead = Image.fromarray(down > y + slope * (across - x)).convert("L")
    edge = ImageFilter.GaussianBlur(_span(points) * random.uniform(0.005, 0.04))
    shade = random.normal(random.uniform(170, 250), 2, film.size[::-1]).clip(0, 255)
    return Image.composite(Image.fromarray(shade.astype(np.uint8)), film, lead.filter(edge))


def cut_at_c4(film: Image.Image, points: np.ndarray, _: Random) -> Image.Image:
    return film.crop((0, 0, film.width, float(points[_C4][[0, 2, 3, 4], 1].mean())))


def without_c2(film: Image.Image, points: np.ndarray, _: Random) -> Image.Image:
    """C3 to C5, which could pass for C2 to C4."""
    start = points[:, 0].min() - 0.5 * _span(points), points[_C2][:, 1].max() + 0.03 * _span(points)
    return _crop(film, np.array(start), points.max(0) + 0.7 * _span(points))


def teeth(film: Image.Image, points: np.ndarray, random: Random) -> Image.Image:
    start = points[_C2].mean(0) + _span(points) * random.uniform((0.9, -1.2), (1.5, -0.6))
    return _crop(film, start, start + _span(points) * random.uniform(1.2, 2, 2))


def skull(film: Image.Image, points: np.ndarray, _: Random) -> Image.Image:
    return film.crop((0, 0, film.width, float(points[:, 1].min()) - _span(points)))


HARMLESS: list[Alteration] = [tight_crop, loose_crop, screenshot]
MARKING: list[Alteration] = [lines, tracing, ruler]
RUINOUS: list[Alteration] = [collar, cut_at_c4, without_c2, teeth, skull]
