"""The one reader of radiographs, for training and for staging."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from cvmlib.errors import InputError

_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".dcm", ".dicom"}
# These cannot be read, but may well be radiographs: they get a reason, and are not passed over.
_SUFFIXES |= {"", ".gif", ".webp", ".heic", ".avif", ".jp2"}
_STRAYS = {"thumbs.db", "desktop.ini", "__macosx", "icon\r"}
MAX_PIXELS = 80_000_000
# C2–C4 are then still 250 pixels tall or more, above what any recipe uses.
WORKING_SIDE = 1280


class UnreadableImageError(InputError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path, self.cause = path, cause


def read_radiograph(path: Path) -> np.ndarray:
    """Upright 8-bit grey pixels, bone bright, at most `WORKING_SIDE` on the longer side."""
    try:
        image = _read_dicom(path) if is_dicom(path) else _read_picture(path)
    except UnreadableImageError:
        raise
    except UnidentifiedImageError as error:
        raise UnreadableImageError(path, "not a PNG, JPEG, BMP, TIFF or DICOM image") from error
    except Exception as error:  # Decoders raise many kinds of error on a damaged file.
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise UnreadableImageError(path, f"cannot be read ({cause})") from error
    image.thumbnail((WORKING_SIDE, WORKING_SIDE), Image.Resampling.BICUBIC, reducing_gap=None)
    return np.array(image)


def original_width(path: Path) -> int:
    """The upright image's width before it is shrunk, which is the scale of its landmarks."""
    return (_read_dicom(path) if is_dicom(path) else _read_picture(path)).width


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def is_stray(path: Path) -> bool:
    """Whether this is one of the files that macOS and Windows leave in folders."""
    return path.name.startswith((".", "~$")) or path.name.lower() in _STRAYS


def may_be_image(path: Path) -> bool:
    """By its name, or as DICOM, whose files often have no extension."""
    if (
        is_stray(path)
        or path.name.upper() == "DICOMDIR"
        or (path.is_dir() and os.access(path, os.R_OK))
    ):
        return False
    try:
        return path.suffix.lower() in _SUFFIXES or is_dicom(path)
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


def _check_size(path: Path, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise UnreadableImageError(path, f"{width}×{height} pixels; the limit is {MAX_PIXELS:,}")


def _read_picture(path: Path) -> Image.Image:
    with Image.open(path, formats=["PNG", "JPEG", "BMP", "TIFF"]) as file:
        _check_size(path, file.height, file.width)
        white_is_zero = file.format == "TIFF" and file.getexif().get(262) == 0
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these to white, and inverts only TIFFs of 8 bits or fewer.
        return _to_8_bit(np.asarray(image), invert=white_is_zero)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image.convert("L")


def _read_dicom(path: Path) -> Image.Image:
    import pydicom  # Slow to import, and most folders have no DICOM file.

    file = pydicom.dcmread(path)
    if "PixelData" not in file or int(file.get("NumberOfFrames") or 1) > 1:
        raise UnreadableImageError(path, "a DICOM file that does not hold exactly one image")
    _check_size(path, file.Rows, file.Columns)
    values = file.pixel_array
    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = pydicom.pixels.apply_color_lut(values, file)
    if values.ndim == 3:
        return _to_8_bit(values.mean(axis=2), invert=False)
    values = pydicom.pixels.apply_voi_lut(pydicom.pixels.apply_modality_lut(values, file), file)
    return _to_8_bit(values, invert=file.PhotometricInterpretation == "MONOCHROME1")


def _to_8_bit(values: np.ndarray, invert: bool) -> Image.Image:
    """Scale by the bit depth in use, so that 8-, 12- and 16-bit copies give the same pixels."""
    darkest, brightest = float(values.min()), float(values.max())
    bone = float(np.percentile(values[::4, ::4], 99.5))
    if brightest > 255 and brightest - darkest > 4 * (bone - darkest) > 0:
        # A burnt-in marker far above the anatomy must not set the scale.
        brightest, values = bone, np.minimum(values, bone)
    black, white = 0.0, 2.0 ** max(8, round(brightest).bit_length()) - 1
    if darkest < 0 or brightest - darkest < white / 4:
        # A narrow band of raw detector values would keep too few grey levels.
        black, white = darkest, max(brightest, darkest + 1e-6)
    grey = np.rint((values.astype(np.float32) - black) * (255 / (white - black))).astype(np.uint8)
    return Image.fromarray(255 - grey if invert else grey)
