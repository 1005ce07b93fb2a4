"""The page of `cvm predict --report`: for each image, where the stager looked and what it said."""

import base64
import io
from html import escape
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from cvmlib.locator.boxes import Box, cut
from cvmlib.locator.locate import Location
from cvmlib.stager.model import Stager
from cvmlib.stats.calibration import COVERAGE
from cvmlib.training.inputs import crop_box

_HEIGHT, _ORANGE = 360, (230, 159, 0)
_STYLE = """
body {font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem}
section {border-top: 1px solid #ccc; padding-bottom: 1.5rem; break-inside: avoid}
h2 {font-size: 1rem; overflow-wrap: anywhere}
.row {display: flex; flex-wrap: wrap; gap: .75rem; align-items: start}
img {max-width: 100%}
p {margin-top: 0}
th, td {font-weight: normal; padding-right: .5rem; text-align: right}
.in-range th, .in-range td {font-weight: bold}
.bar {height: .9rem; background: #bbb}
.in-range .bar {background: #0072b2}
"""


def opening(stager: Stager) -> str:
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>CVM stages</title><style>{_STYLE}</style><h1>CVM stages</h1>
<p><strong>For research only. This is no medical device.</strong>
Training data: {escape(stager.data)}.
The probabilities assume this mix of stages: {stager.assumed_mix}.
<p>Check that the box holds C2 to C4. Orange on the crop marks what raised the stage's probability
(Grad-CAM). The range, in bold, is set to hold the reference stage for {COVERAGE:.0%} of images like
the training data. This page contains the radiographs, so share it only as you would share them.
"""


def section(row: dict[str, Any], location: Location | None, stager: Stager) -> str:
    parts = []
    if location and row["status"] == "ok":
        box = crop_box(location, stager.settings)
        crop = _crop(location, box)
        parts += [
            _picture(_radiograph(location, box), "The radiograph, with a box around C2 to C4"),
            _picture(crop, "The crop"),
            _picture(
                _overlay(crop, stager.attention(location, row["stage"])), "The crop, with Grad-CAM"
            ),
            _answer(row),
        ]
    else:
        parts += [_picture(_radiograph(location, None), "The refused image")] if location else []
        parts.append(f"<p><strong>Not staged:</strong> {escape(row['status'])}.</p>")
    heading = f"<h2>{escape(row['file'])}</h2>"
    return f'<section>{heading}<div class="row">{"".join(parts)}</div></section>\n'


def _answer(row: dict[str, Any]) -> str:
    low, high = row["stage_low"], row["stage_high"]
    bars = "".join(
        f'<tr class="{"in-range" if low <= k <= high else ""}"><th>CS{k}<td>{row[f"p_cs{k}"]:.0%}'
        f'<td><div class="bar" style="width: {140 * row[f"p_cs{k}"]:.0f}px"></div>'
        for k in range(1, 7)
    )
    span = f"CS{low}" if low == high else f"CS{low} to CS{high}"
    headline = f"<strong>CS{row['stage']}, {row['group']}</strong><br>Range: {span}"
    return f"<div><p>{headline}</p><table>{bars}</table></div>"


def _radiograph(location: Location, box: Box | None) -> Image.Image:
    """Facing as it does in its file."""
    image = Image.fromarray(location.pixels).convert("RGB")
    if box:
        ImageDraw.Draw(image).polygon(
            box.outline.ravel().tolist(), outline=_ORANGE, width=max(2, image.height // 150)
        )
    image.thumbnail((_HEIGHT, _HEIGHT))
    return ImageOps.mirror(image) if location.mirrored else image


def _crop(location: Location, box: Box) -> Image.Image:
    pixels = cut(location.pixels, box, _HEIGHT, round(_HEIGHT * box.width / box.height))
    return ImageOps.autocontrast(Image.fromarray(pixels), 0.5).convert("RGB")


def _overlay(crop: Image.Image, attention: np.ndarray) -> Image.Image:
    opacity = Image.fromarray((170 * attention).astype(np.uint8)).resize(crop.size)
    return Image.composite(Image.new("RGB", crop.size, _ORANGE), crop, opacity)


def _picture(image: Image.Image, description: str) -> str:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=85)
    encoded = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/jpeg;base64,{encoded}">'
