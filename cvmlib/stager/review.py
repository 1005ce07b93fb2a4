"""The page of `cvm predict --report`: the sources in page/, then each case as data for them."""

import base64
import io
import json
import os
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from cvmlib.files import digest, file_digest
from cvmlib.locator.locate import Location
from cvmlib.locator.points import MEASURES, POINTS, strip_around
from cvmlib.stager.answers import Answer
from cvmlib.stager.model import Stager
from cvmlib.stats.calibration import COVERAGE
from cvmlib.training.inputs import crop_box

_SOURCES = Path(__file__).parent / "page"
_SCRIPTS = ["cases", "work", "sheet", "table", "pictures", "measures", "case", "main"]
# The longest sides, in pixels. A refused film has no close-up, so it must show the detail itself.
_FILM, _NECK, _REFUSED = 640, 560, 1400


def opening(stager: Stager, blind: bool) -> str:
    model = {"data": stager.data, "mix": stager.assumed_mix, "ownMix": stager.mix is not None}
    model |= {"coverage": COVERAGE, "measures": MEASURES, "record": stager.record, "blind": blind}
    script = "\n".join(_source(f"{name}.js") for name in _SCRIPTS)
    page = Template(_source("page.html"))
    return page.substitute(style=_source("style.css"), script=script, model=_json(model))


def case(path: Path, found: Answer, stager: Stager, blind: bool) -> str:
    # From the root, so that the saved sheet finds its images from any folder.
    whole_path = str(Path(os.path.realpath(path.parent), path.name))
    data = {"file": found.row["file"], "path": whole_path, "status": found.row["status"]}
    if location := found.location:
        film = Image.fromarray(location.pixels[:, ::-1] if location.mirrored else location.pixels)
        data["checksum"] = f"sha256:{file_digest(path)[:16]}"
        # The browser keeps a reader's work by this, so another film of the same name starts anew.
        data["key"] = digest(whole_path, data["checksum"])
        data["film"] = _picture(film, [0, 0], _REFUSED if location.refusal else _FILM, quality=60)
        if not location.refusal:
            data |= {"neck": _neck(film, location), "names": _name_places(location)}
            if not blind:
                data["answer"] = found.row | _traced(location, found.row["stage"], stager)
    return f'<script type="application/json" class="case">{_json(data)}</script>\n'


def _on_film(places: np.ndarray, location: Location) -> np.ndarray:
    """The locator turns every film to face right, and the page shows it as the file does."""
    width = location.pixels.shape[1]
    return (places * (-1, 1) + (width, 0) if location.mirrored else places).round(1)


def _neck(film: Image.Image, location: Location) -> dict[str, Any]:
    outline = _on_film(strip_around(location.points).outline, location).astype(int)
    start, end = outline.min(0).clip(0).tolist(), outline.max(0).clip(0, film.size).tolist()
    neck = ImageOps.autocontrast(film.crop((*start, *end)), 0.5)
    return _picture(neck, start, _NECK, quality=80)


def _name_places(location: Location) -> list[list[float]]:
    """In front of each body and a little above its lower border, where a name hides no bone."""
    back, front = (
        location.points[[name.endswith(corner) for name in POINTS]]
        for corner in ("lower_back", "lower_front")
    )
    lengths = np.linalg.norm(front - back, axis=1, keepdims=True)
    return list(_on_film(front + lengths * (0.42, -0.2), location).tolist())


def _traced(location: Location, stage: int, stager: Stager) -> dict[str, Any]:
    return {
        "points": _on_film(location.points, location).tolist(),
        "box": _on_film(crop_box(location, stager.settings).outline, location).tolist(),
        "attention": (255 * stager.attention(location, stage)).astype(int).tolist(),
    }


def _picture(image: Image.Image, corner: list[int], side: int, quality: int) -> dict[str, Any]:
    """With its place on the film: x, y, width and height."""
    small, content = image.copy(), io.BytesIO()
    small.thumbnail((side, side), Image.Resampling.BOX)
    small.save(content, "JPEG", quality=quality, optimize=True)
    return {"place": [*corner, *image.size], "jpeg": base64.b64encode(content.getvalue()).decode()}


def _source(name: str) -> str:
    return (_SOURCES / name).read_text("utf-8")


def _json(data: dict[str, Any]) -> str:
    # Without any "<", no file's name can end the script that holds it.
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
