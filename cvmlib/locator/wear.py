"""What befalls a radiograph in a clinic, done on purpose so that networks learn to expect it.

Images are floats from 0 to 1. Places run from −1 to 1 across an image and down it.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from cvmlib.locator.points import LEVELS

_AROUND_A_BODY = [0, 1, 2, 4, 3, 0]


def _grid(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) for side in image.shape)
    return across, down[:, None]


def exposed(image: np.ndarray, random: np.random.Generator, amount: float = 1) -> np.ndarray:
    """As on another device: other contrast, uneven light, sharpening or blur, and noise."""
    across, down = _grid(image)
    grey = Image.fromarray((255 * image).astype(np.uint8))
    detail = image - np.asarray(grey.filter(ImageFilter.GaussianBlur(random.uniform(0.6, 2)))) / 255
    gamma, sharpness, *light = amount * random.uniform(-1, 1, 4)
    image = (image + sharpness * detail).clip(0, 1) ** np.exp(0.6 * gamma)
    image = image * (1 + 0.25 * light[0] * across + 0.25 * light[1] * down)
    noise = random.exponential(0.06 * amount) * image.std() * random.standard_normal(image.shape)
    return (image + noise).clip(0, 1).astype(np.float32)


def cropped(
    image: np.ndarray, places: np.ndarray, random: np.random.Generator, too_tight: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Blanked beyond a frame around the places. Also returns which of them are left in view."""
    across, down = _grid(image)
    low, high = places.min(0), places.max(0)
    margins = random.exponential((0.9, 0.3), (2, 2)) + np.array([0.1, 0.04])
    if too_tight:
        margins[random.integers(2), int(random.random() < 0.8)] = -random.uniform(0, 0.7)
    start, end = low - margins[0] * (high - low), high + margins[1] * (high - low)
    inside = (start[0] < across) & (across < end[0]) & (start[1] < down) & (down < end[1])
    blank = np.float32(random.choice([0, 0, 0, 1, random.random()]))
    return np.where(inside, image, blank), ((start < places) & (places < end)).all(1)


def collared(
    image: np.ndarray, places: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Under a thyroid collar, whose edge is near C4. Also returns which places are left in view."""
    across, down = _grid(image)
    height, slope = np.ptp(places[:, 1]), random.normal(0.1, 0.25) * image.shape[1] / len(image)
    x, y = places[LEVELS == 4][:3].mean(0)
    edge = y + height * random.uniform(-0.6, 0.35) + slope * (across - x)
    lead = 0.5 + 0.5 * np.tanh((down - edge) / (height * random.uniform(0.005, 0.06)))
    grey = random.uniform(image.mean(), 1.05) if random.random() < 0.85 else random.random() / 3
    shade = grey + random.normal(0, 0.05) * down
    shade = shade + random.normal(0, random.exponential(0.01), image.shape)
    image = image + lead * min(1, random.uniform(0.85, 1.3)) * (shade - image)
    in_view = places[:, 1] < np.interp(places[:, 0], across, edge)
    return image.clip(0, 1).astype(np.float32), in_view


def scribbled(image: np.ndarray, places: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With what people draw over vertebrae: tracings, measuring lines, marks or a ruler."""
    size = 3 * np.array(image.shape[::-1])
    ink = Image.new("L", tuple(size))
    pen, points = ImageDraw.Draw(ink), (places + 1) / 2 * size
    reach = np.ptp(points[:, 1])
    width = max(1, round(reach * np.exp(random.uniform(-5.4, -3.5))))
    points = points + random.normal(0, random.exponential(0.015) * reach, points.shape)
    for _ in range(random.integers(1, 3)):
        for stroke in _strokes(points, reach, random):
            pen.line(stroke.ravel().tolist(), 255, width)
    shade = random.choice([1, 1, 0, random.random(), random.random()])
    return (image + np.asarray(ink.reduce(3)) / 255 * (shade - image)).astype(np.float32)


def _strokes(points: np.ndarray, reach: float, random: np.random.Generator) -> list[np.ndarray]:
    bodies, kind = [points[level == LEVELS] for level in (2, 3, 4)], random.integers(6)

    def through(point: np.ndarray, angle: float, length: float) -> np.ndarray:
        return point + np.outer([-length, length], [np.cos(angle), np.sin(angle)]) * reach

    def anywhere() -> np.ndarray:
        return random.choice(points) + random.normal(0, 0.12 * reach, 2)

    if kind == 0:
        return [bodies[0], *(body[_AROUND_A_BODY] for body in bodies[1:])]
    if kind == 1:
        further = random.uniform(0, 0.8)
        return [body[[0, 2]] + further * (body[[0, 2]] - body[[2, 0]]) for body in bodies]
    if kind == 2:
        return [through(point, angle, 0.02) for point in points for angle in (0.8, -0.8)]
    if kind == 3:
        centre, steps = anywhere(), np.arange(-0.6, 0.6, random.uniform(0.03, 0.14))
        ticks = [through(centre + np.array([0, step * reach]), 0, 0.04) for step in steps]
        return [through(centre, np.pi / 2, 0.6), *ticks]
    angles = random.normal(0, 0.25 if kind == 4 else 2, random.integers(1, 6))
    return [through(anywhere(), angle, random.uniform(0.2, 0.8)) for angle in angles]


def clutter(size: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """Overlapping shapes of all sizes, which have much the statistics of photographs."""
    picture = Image.new("L", size[::-1], int(random.integers(256)))
    pen = ImageDraw.Draw(picture)
    for radius in np.sort(random.pareto(1.2, int(10 ** random.uniform(0, 2.4))) * 4 + 1)[::-1]:
        centre, grey = random.uniform(0, size[::-1]), int(random.integers(256))
        reach = min(radius, 60) * random.uniform(0.4, 1.6, 2)
        shape = (pen.ellipse, pen.rectangle, pen.line)[random.integers(3)]
        shape([*(centre - reach), *(centre + reach)], fill=grey)
    return np.asarray(picture.filter(ImageFilter.GaussianBlur(random.exponential(1))), "f") / 255


def on_a_screen(image: np.ndarray, film: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A viewer's panels and text, wherever the mask `film` is false."""
    height, width = image.shape
    background = int(random.choice([0, 30, 60, 255, random.integers(256)]))
    screen = Image.new("L", (width, height), background)
    pen = ImageDraw.Draw(screen)
    for _ in range(random.integers(8)):
        corners = np.sort(random.uniform(-0.5, 1.5, (2, 2))).T * (width, height)
        pen.rectangle(corners.ravel().tolist(), int(random.integers(256)))
    for x, y in random.uniform(0, (width, height), (random.integers(25), 2)):
        word = [x, y, x + random.exponential(6), y + random.exponential(1.5)]
        pen.rectangle(word, int(random.integers(256)))
    panels = np.asarray(screen, np.float32) / 255
    # A screen is wider than it is tall, and a glance is square.
    bar = int(height * random.uniform(0, 0.25))
    panels[:bar] = panels[height - bar :] = 0
    return np.where(film, image, panels)
