"""The one reader of radiographs, for training and for staging."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from cvmlib.data.decoding import DAMAGED, MAX_PIXELS, RefusedError
from cvmlib.data.pictures import read_picture
from cvmlib.errors import InputError

_SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".gif", ".webp"}
_SUFFIXES |= {".jp2", ".j2k", ".j2c", ".jpf", ".jpx", ".heic", ".heif", ".hif", ".avif"}
_SUFFIXES |= {"", ".dcm", ".dicom", ".ima"}
_OFFICE_SUFFIXES = {".docx", ".xlsx", ".xlsm", ".pptx", ".odt", ".ods", ".odp"}
_STRAYS = {"thumbs.db", "desktop.ini", "__macosx", "icon\r"}
_START_BYTES = 132
# The mark after the preamble or, without a preamble, an early tag of group 2 or 8.
_DICOM = re.compile(rb"(.{128})?DICM|[\x02\x08]\0[\0-\x20]\0|\0\x08\0[\0-\x20]", re.DOTALL)
# Why a file with this start is unknown to Pillow.
_CAUSES = {
    rb"\Z": "an empty file",
    rb"%PDF": "a PDF document; save its radiograph as an image",
    rb"PK\x03\x04": "a ZIP archive; unpack it first",
    rb"\x1f\x8b|7z\xbc\xaf|Rar!": "a compressed archive; unpack it first",
    rb"....ftypavi": "an AVIF image that cannot be read here; save it as PNG",
    rb"\x89PNG": DAMAGED,
    rb"\xff\xd8|II\*\0|MM\0\*": "cannot be read (a damaged image, or a rare kind of JPEG or TIFF)",
}
# A film keeps over half of this, and a screenshot all of its pixels. No recipe needs more.
WORKING_SIDE = 2048


class UnreadableImageError(InputError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path, self.cause = path, cause


def read_radiograph(path: Path) -> np.ndarray:
    """Upright, square, 8-bit grey pixels, bone bright, at most `WORKING_SIDE` on a side."""
    return read_with_size(path)[0]


def read_with_size(path: Path) -> tuple[np.ndarray, tuple[int, int]]:
    """Those pixels, and the width and height at which a viewer shows the file, unshrunk."""
    try:
        image = _read(path)
    except RefusedError as error:
        raise UnreadableImageError(path, str(error)) from error
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(path, f"too many pixels; the limit is {MAX_PIXELS:,}") from error
    except (ImportError, MemoryError):
        raise  # No fault of the file's.
    except Exception as error:  # Decoders raise many kinds of error on a damaged file.
        reason = getattr(error, "strerror", None)
        cause = f"cannot be read ({reason})" if reason else DAMAGED
        raise UnreadableImageError(path, cause) from error
    return np.array(_shrunk(image)), image.size


def _shrunk(image: Image.Image) -> Image.Image:
    """By the mean of whole blocks, which is ten times as quick as resampling."""
    if (block := math.ceil(max(image.size) / WORKING_SIDE)) == 1:
        return image
    (width, height), spare = image.size, image.width % block
    if width < block:
        return image.reduce(block)
    left = image.reduce(block, (0, 0, width - spare, height))
    # Blocks are counted from both sides, so that a mirror image stays one.
    return Image.blend(left, image.reduce(block, (spare, 0, width, height)), 0.5) if spare else left


def _read(path: Path) -> Image.Image:
    if path.is_fifo():
        raise RefusedError("a pipe, and not a file")  # Opening it would wait for ever.
    with path.open("rb") as stream:
        start = stream.read(_START_BYTES)
        stream.seek(0)
        if _DICOM.match(start):
            from cvmlib.data.dicom import read_dicom  # Slow to import, and seldom needed.

            return read_dicom(stream, start)
        try:
            return read_picture(stream, start)
        except UnidentifiedImageError as error:
            raise RefusedError(_why_unknown(path, start)) from error


def _why_unknown(path: Path, start: bytes) -> str:
    # These are ZIP archives too, but not to their owners.
    if path.suffix.lower() in _OFFICE_SUFFIXES:
        return "an office document, and not an image"
    causes = (cause for pattern, cause in _CAUSES.items() if re.match(pattern, start))
    return next(causes, "not a PNG, JPEG, BMP, TIFF, DICOM or other known image")


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_DICOM.match(file.read(_START_BYTES)))


def is_stray(path: Path) -> bool:
    """Whether this is one of the files that macOS and Windows leave in folders."""
    return path.name.startswith((".", "~$")) or path.name.lower() in _STRAYS


def needs_answer(path: Path) -> bool:
    """Whether this entry of a folder must be read or refused, and never passed over."""
    is_searchable = path.is_dir() and os.access(path, os.R_OK)
    return not (is_stray(path) or path.name.upper() == "DICOMDIR" or is_searchable)


def may_be_image(path: Path) -> bool:
    """By its name, or as DICOM, whose files often have no extension."""
    try:
        return needs_answer(path) and (
            path.suffix.lower() in _SUFFIXES or (not path.is_fifo() and is_dicom(path))
        )
    except OSError:
        return True


def walk_files(root: Path) -> Iterator[Path]:
    """Every file below this folder, through links, and every folder that cannot be listed."""
    unlisted: list[OSError] = []
    seen = {root.resolve()}
    for folder, folders, names in root.walk(on_error=unlisted.append, follow_symlinks=True):
        targets = {(folder / n).resolve(): n for n in sorted(folders) if not is_stray(Path(n))}
        folders[:] = [name for target, name in targets.items() if target not in seen]
        seen |= set(targets)
        yield from (folder / name for name in sorted(names))
    yield from (Path(error.filename) for error in unlisted)


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Antialiased, and without keeping the aspect."""
    return np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))


def content_bounds(pixels: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns inside any flat border, black or white."""

    def varied(axis: int) -> slice:
        lines = np.flatnonzero(np.ptp(pixels, axis=axis) > 16)
        return slice(lines[0], lines[-1] + 1) if len(lines) else slice(0, pixels.shape[1 - axis])

    return varied(1), varied(0)
