"""What the locator learns from: cephalograms in many framings, and pictures to refuse."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor

from cvmlib.data.aariz import read_landmarks
from cvmlib.data.images import read_with_size
from cvmlib.locator.boxes import cut
from cvmlib.locator.locate import content_frame
from cvmlib.locator.network import SIDE
from cvmlib.model import augment

# Larger than the network's input, so that zooming in stays sharp.
_STORED_SIDE = 176
_CLUTTER_PICTURES = 400


@dataclass(frozen=True)
class Examples:
    pixels: Tensor
    points: Tensor
    """(image, landmark, xy), from −1 to 1."""
    clutter: Tensor


def annotated(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """An image's pixels, and the annotators' landmarks in them."""
    pixels, (width, _) = read_with_size(path)
    return pixels, read_landmarks(path) * pixels.shape[1] / width


def load_examples(images: pd.DataFrame, seed: int) -> Examples:
    pictures, points = [], []
    for pixels, landmarks in map(annotated, images["path"]):
        frame = content_frame(pixels)
        pictures.append(cut(pixels, frame, _STORED_SIDE, _STORED_SIDE))
        points.append((landmarks - (frame.x, frame.y)) / (frame.width / 2))
    random = np.random.default_rng(seed)
    clutter = [draw_clutter(random) for _ in range(_CLUTTER_PICTURES)]
    return Examples(
        torch.from_numpy(np.stack(pictures))[:, None],
        torch.from_numpy(np.stack(points)).float(),
        torch.from_numpy(np.stack(clutter))[:, None],
    )


def draw_clutter(random: np.random.Generator) -> np.ndarray:
    """Overlapping shapes of all sizes, which have much the statistics of photographs."""
    picture = Image.new("L", (_STORED_SIDE, _STORED_SIDE), int(random.integers(256)))
    pen = ImageDraw.Draw(picture)
    for radius in np.sort(random.pareto(1.2, int(10 ** random.uniform(0, 2.7))) * 5 + 1)[::-1]:
        centre, grey = random.uniform(0, _STORED_SIDE, 2), int(random.integers(256))
        reach = min(radius, 80) * random.uniform(0.4, 1.6, 2)
        shape = (pen.ellipse, pen.rectangle, pen.line)[random.integers(3)]
        shape([*(centre - reach), *(centre + reach)], fill=grey)
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(random.exponential(1))))
    noise = random.normal(0, random.exponential(12), pixels.shape)
    return (pixels + noise).clip(0, 255).astype(np.uint8)


def draw_batch(examples: Examples, heads: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """Images, and the points of the first `heads` of them. The other five are to be refused."""
    chosen = torch.randint(len(examples.pixels), (heads + 3,), generator=random)
    clutter = examples.clutter[torch.randint(len(examples.clutter), (2,), generator=random)]
    sources = torch.cat([examples.pixels[chosen], clutter]) / 255
    count = len(sources)
    scale = (0.42 * augment.uniform(random, count) - 0.03).exp()
    shift = 0.22 * augment.uniform(random, count, 2)
    shift[: heads + 3] += 0.5 * examples.points[chosen].mean(1)
    maps = augment.poses(scale, 13 * augment.uniform(random, count), shift)
    # A patch of a radiograph is no cephalogram either.
    maps[heads + 2, :, :2] *= 0.35 if torch.rand((), generator=random) < 0.3 else -1
    images = augment.warp(augment.vary_contrast(sources, 0.8, random), maps, (SIDE, SIDE))
    images = _vary_exposure(images, random)
    images[heads] = images[heads].flip(2)
    images[heads + 1] = _misorient(images[heads + 1], random)
    images[heads + 2] = images[heads + 2].flip(2) if chosen[0] % 2 else images[heads + 2]
    offsets = examples.points[chosen[:heads]] - shift[:heads, None]
    return augment.standardise(images), offsets @ maps[:heads, :, :2].inverse().mT


def _misorient(image: Tensor, random: torch.Generator) -> Tensor:
    """Mirrored, on its side, or in negative."""
    options = [
        image.flip(2),
        image.mT.clone(),
        image.rot90(1, (1, 2)),
        image.rot90(3, (1, 2)),
        1 - image,
    ]
    return options[int(torch.randint(len(options), (), generator=random))]


def _vary_exposure(images: Tensor, random: torch.Generator) -> Tensor:
    """Imitate other devices: uneven light, sharpening or blur, and a collimator's edges."""
    count = len(images)
    amounts = augment.uniform(random, 4, count, 1, 1, 1)
    across = torch.linspace(-1, 1, SIDE)
    blurred = torch.nn.functional.avg_pool2d(images, 5, 1, 2)
    images = images + (0.3 + 1.1 * amounts[0]) * (images - blurred)
    images = images * (1 + 0.3 * amounts[1] * across + 0.3 * amounts[2] * across[:, None])
    left, right, top, bottom = 1.2 + 0.65 * augment.uniform(random, 4, count, 1, 1, 1)
    inside = (
        (-left < across) & (across < right) & (-top < across[:, None]) & (across[:, None] < bottom)
    )
    return torch.where(inside, images, (amounts[3] > 0.7).float()).clamp(0, 1)
