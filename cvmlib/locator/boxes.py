"""The box around C2–C4, and cutting it out."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image


class Box(NamedTuple):
    """A centre and a size, in pixels, and a clockwise turn about the centre."""

    x: float
    y: float
    width: float
    height: float
    degrees: float = 0

    @classmethod
    def between(cls, rows: slice, columns: slice) -> "Box":
        width, height = columns.stop - columns.start, rows.stop - rows.start
        return cls(columns.start + width / 2, rows.start + height / 2, width, height)

    @property
    def corners(self) -> np.ndarray:
        """Top left and bottom right, each as (x, y), before any turn."""
        return np.array([self.x, self.y]) + np.outer([-0.5, 0.5], [self.width, self.height])

    @property
    def _axes(self) -> np.ndarray:
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        return np.array([[cos, sin], [-sin, cos]]) * [[self.width / 2], [self.height / 2]]

    def to_pixels(self, places: ArrayLike) -> np.ndarray:
        """From places that run from −1 to 1 across the box and down it."""
        return np.asarray(places) @ self._axes + (self.x, self.y)

    def to_places(self, points: np.ndarray) -> np.ndarray:
        return (points - (self.x, self.y)) @ np.linalg.inv(self._axes)

    @property
    def outline(self) -> np.ndarray:
        """The four corners, anticlockwise from the top left."""
        return self.to_pixels([(-1, -1), (-1, 1), (1, 1), (1, -1)])

    def moved(self, across: float, down: float, degrees: float = 0) -> "Box":
        """To that place within it, and turned further."""
        x, y = self.to_pixels((across, down)).tolist()
        return self._replace(x=x, y=y, degrees=self.degrees + degrees)

    def grown(self, factor: float) -> "Box":
        return self._replace(width=self.width * factor, height=self.height * factor)

    def squared(self) -> "Box":
        side = max(self.width, self.height)
        return self._replace(width=side, height=side)


def cut(pixels: np.ndarray, box: Box, height: int, width: int) -> np.ndarray:
    """The box's content at this size, antialiased. What lies outside the image is black."""
    outline, size = box.outline, np.array(pixels.shape[::-1])
    start = (np.floor(outline.min(0)).astype(int) - 2).clip(0, size - 1)
    end = (np.ceil(outline.max(0)).astype(int) + 2).clip(start + 1, size)
    # Averaging blocks is quick, and leaves little for the two exact steps to do.
    block = max(1, int(min(box.height / height, box.width / width)))
    region = Image.fromarray(pixels[start[1] : end[1], start[0] : end[0]]).reduce(block)
    steps = (box.width / block, box.height / block)
    fine = max(width, round(steps[0])), max(height, round(steps[1]))
    top_left, bottom_left, _, top_right = (outline - start) / block
    columns = [(top_right - top_left) / fine[0], (bottom_left - top_left) / fine[1], top_left]
    mapping = np.column_stack(columns).ravel().tolist()
    upright = region.transform(fine, Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR)
    return np.array(upright.resize((width, height), Image.Resampling.BILINEAR))
