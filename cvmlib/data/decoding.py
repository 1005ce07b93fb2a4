"""What the readers of pictures and of DICOM files have in common."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

MAX_PIXELS = 80_000_000
DAMAGED = "cannot be read (the file is truncated or damaged)"
# Sides this close differ by rounding, and no device has pixels beyond the longest.
_SQUARE_PIXEL, _LONGEST_PIXEL = 1.005, 4


class RefusedError(Exception):
    """Its message is the cause, in a user's words."""


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise RefusedError(f"{width}×{height} pixels; the limit is {MAX_PIXELS:,}")


def several_images(count: int) -> RefusedError:
    return RefusedError(f"holds {count} images; save the radiograph in a file of its own")


def pixel_aspect(claims: Iterable[Sequence[Any]]) -> float:
    """A pixel's height over its width, by the first such pair that is not junk."""
    for claim in claims:
        with suppress(TypeError, ValueError):
            height, width = map(float, claim)
            if width > 0 and 1 / _LONGEST_PIXEL <= height / width <= _LONGEST_PIXEL:
                return height / width
    return 1


def with_square_pixels(image: Image.Image, aspect: float) -> Image.Image:
    """The coarser direction is stretched, so that no detail is lost."""
    if 1 / _SQUARE_PIXEL < aspect < _SQUARE_PIXEL:
        return image
    size = round(image.width * max(1, 1 / aspect)), round(image.height * max(1, aspect))
    return image.resize(size, Image.Resampling.BICUBIC)


def to_8_bit(
    stored: np.ndarray, invert: bool = False, shown: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> Image.Image:
    """Scale by the bit depth in use, so that 8-, 12- and 16-bit copies give the same pixels.

    `shown` turns stored values into those to scale, each by itself.
    """
    sample = shown(stored[::4, ::4])
    if stored.dtype.kind == "f" or stored.itemsize > 2:
        return Image.fromarray(_scaled(shown(stored), sample, invert))
    # A film has millions of pixels but only thousands of levels, so each level is worked out once.
    levels = np.arange(int(stored.min()), int(stored.max()) + 1)
    table = np.zeros(2**16, np.uint8)
    table[levels] = _scaled(shown(levels.astype(stored.dtype)), sample, invert)
    return Image.fromarray(table[stored])


def _scaled(values: np.ndarray, sample: np.ndarray, invert: bool) -> np.ndarray:
    darkest, brightest = float(values.min()), float(values.max())
    bone = float(np.percentile(sample, 99.5))
    if brightest > 255 and brightest - darkest > 4 * (bone - darkest) > 0:
        # A burnt-in marker far above the anatomy must not set the scale.
        brightest, values = bone, np.minimum(values, bone)
    black, white = 0.0, 2.0 ** max(8, round(brightest).bit_length()) - 1
    if darkest < 0 or brightest - darkest < white / 4:
        # A narrow band of raw detector values would keep too few grey levels.
        black, white = darkest, max(brightest, darkest + 1e-6)
    grey = np.rint((values.astype(np.float32) - black) * (255 / (white - black))).astype(np.uint8)
    return 255 - grey if invert else grey
