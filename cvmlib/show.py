"""What the notebooks show. Pictures are small, since every run of a study keeps its notebook."""

import inspect
import io
from collections.abc import Iterable
from importlib.util import decode_source

import numpy as np
import pandas as pd
from IPython import display
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

from cvmlib.locator.boxes import Box, cut
from cvmlib.locator.examples import Neck
from cvmlib.locator.located import map_located
from cvmlib.locator.points import strip_around
from cvmlib.locator.registry import register
from cvmlib.model import ideas
from cvmlib.model.losses import LOSSES

_WIDTH, _HEIGHT, _GAP, _LINE = 150, 180, 6, 18
_ORANGE = (230, 159, 0)


def sheet(images: Iterable[ArrayLike], captions: Iterable[str], source: str) -> display.Image:
    """Six to a row, above the name of their `source`."""
    tiles, font = list(zip(map(_tile, images), captions, strict=True)), ImageFont.load_default(12)
    across, down = _WIDTH + _GAP, _HEIGHT + _LINE + _GAP
    page = Image.new("RGB", (6 * across, -(-len(tiles) // 6) * down + _LINE), "white")
    pen = ImageDraw.Draw(page)
    for position, (tile, caption) in enumerate(tiles):
        x, y = position % 6 * across, position // 6 * down
        page.paste(tile, (x, y + _HEIGHT - tile.height))
        # Pillow's own font has no en dash.
        pen.text((x, y + _HEIGHT + 2), caption.replace("–", "-")[:26], "black", font)
    pen.text((0, page.height - _LINE), source, "dimgrey", font)
    page.save(content := io.BytesIO(), "JPEG", quality=80)
    return display.Image(content.getvalue(), alt=f"{len(tiles)} images: {source}")


def in_grey(batch: Tensor) -> np.ndarray:
    """A network's inputs as pixels, on one scale, so that a change of brightness shows."""
    values = batch.cpu().numpy()
    return np.interp(values, np.percentile(values, [1, 99.5]), (0, 255)).astype(np.uint8)


def _tile(image: ArrayLike) -> Image.Image:
    pixels = np.asarray(image).squeeze()
    blocks = Image.fromarray(pixels).reduce(max(1, len(pixels) // _HEIGHT))
    return ImageOps.contain(blocks, (_WIDTH, _HEIGHT))


def traced(neck: Neck, box: Box | None = None) -> np.ndarray:
    """The spine from close up, with its 13 points and any box."""
    frame = (box or strip_around(neck.points))._replace(degrees=0)
    frame = frame._replace(width=frame.height * _WIDTH / _HEIGHT).grown(1.25 if box else 1)
    pixels = cut(neck.pixels, frame, 2 * _HEIGHT, 2 * _WIDTH)
    image = ImageOps.autocontrast(Image.fromarray(pixels), cutoff=2).convert("RGB")
    pen, centre = ImageDraw.Draw(image), (_WIDTH, _HEIGHT)
    for point in (frame.to_places(neck.points) + 1) * centre:
        pen.circle(point.tolist(), 4, _ORANGE)
    if box:
        corners = (frame.to_places(box.outline) + 1) * centre
        pen.polygon(corners.ravel().tolist(), outline=_ORANGE, width=2)
    return np.array(image)


def necks(rows: pd.DataFrame, locator: str = "shipped") -> list[Neck]:
    """These images of a dataset, facing right, with the points that the locator finds."""
    paths, checksum = list(rows["path"]), register(locator)
    return map_located(lambda found, _: Neck(found.pixels, found.points), paths, checksum)


def loss(name: str) -> display.Markdown | display.Code:
    """A built-in loss's description and formula, or the file of a researcher's own."""
    if name in LOSSES:
        return display.Markdown(f"`{name}`: {inspect.getdoc(LOSSES[name].function)}")
    return display.Code(decode_source(ideas.file_of(name).read_bytes()), language="python")
