"""Every image format but DICOM, through Pillow."""

import math
import re
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageOps, ImageSequence
from PIL.ExifTags import Base as Tag

from cvmlib.data.decoding import (
    check_size,
    pixel_aspect,
    several_images,
    to_8_bit,
    with_square_pixels,
)

_FORMATS = ["PNG", "JPEG", "BMP", "TIFF", "WEBP", "JPEG2000", "GIF", "AVIF"]
_HEIC = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1(?!.*avif))", re.DOTALL)
_SIDEWAYS = {5, 6, 7, 8}
_THUMBNAIL_SIDE = 256


def read_picture(stream: BinaryIO, start: bytes) -> Image.Image:
    """From an open file: given a path, Pillow scrambles a turned, uncompressed TIFF."""
    with _open_heic(stream) if _HEIC.match(start) else Image.open(stream, formats=_FORMATS) as file:
        if getattr(file, "n_frames", 1) > 1:
            file.seek(_main_page(file))
        check_size(*file.size)
        # Loading forgets the depth, and a TIFF's orientation.
        is_deep_colour = _is_deep_colour(file)
        tags = dict(file.getexif())
        aspect = pixel_aspect(_resolutions(file, tags))
        if is_deep_colour:
            image = _read_deep_colour(file, stream, tags)
        else:
            ImageOps.exif_transpose(file, in_place=True)
            white_is_zero = file.format == "TIFF" and tags.get(Tag.PhotometricInterpretation) == 0
            image = _grey(file, white_is_zero)
    # A resolution is along the stored rows and columns.
    is_sideways = tags.get(Tag.Orientation) in _SIDEWAYS
    return with_square_pixels(image, 1 / aspect if is_sideways else aspect)


def _open_heic(stream: BinaryIO) -> Image.Image:
    import pi_heif  # Seldom needed.

    return pi_heif.HeifImageFile(stream)


def _main_page(file: Image.Image) -> int:
    """The largest page, if all others are previews."""
    pages = [
        (page.size, page.format == "TIFF" and page.getexif().get(Tag.NewSubfileType, 0) & 1)
        for page in ImageSequence.Iterator(file)
    ]
    sizes = [size for size, _ in pages]
    largest = max(sizes, key=math.prod)

    def is_preview(size: tuple[int, int], is_marked: bool) -> bool:
        across, down = np.divide(size, largest)
        is_reduced_copy = across < 0.51 and math.isclose(across, down, rel_tol=0.02)
        is_thumbnail = max(size) <= min(_THUMBNAIL_SIDE, max(largest) / 2)
        # A camera's JPEG carries smaller previews and depth maps of any shape.
        is_extra = is_marked or file.format == "MPO"
        return size != largest and (is_reduced_copy or is_thumbnail or is_extra)

    if (count := sum(not is_preview(*page) for page in pages)) > 1:
        raise several_images(count)
    return sizes.index(largest)


def _resolutions(file: Image.Image, tags: dict[int, Any]) -> list[Any]:
    """Pixels to a unit, across and down, which are as a pixel's height is to its width."""
    tagged = tags.get(Tag.XResolution), tags.get(Tag.YResolution)
    # For these formats Pillow's "dpi" makes up what the file does not say.
    if file.format == "TIFF":
        return [tagged]
    if file.format in {"JPEG", "MPO"}:
        density = file.info.get("jfif_density")
        return [tagged] if density == (1, 1) else [density, tagged]
    return [file.info.get("dpi"), file.info.get("aspect"), tagged]


def _is_deep_colour(file: Any) -> bool:
    if file.mode not in {"RGB", "RGBA"}:
        return False
    if file.format == "TIFF":
        return 16 in file.tag_v2[Tag.BitsPerSample]
    return file.format == "PNG" and file.tile[0].args.endswith(";16B")


def _read_deep_colour(file: Image.Image, stream: BinaryIO, tags: dict[int, Any]) -> Image.Image:
    """Pillow keeps only each value's high byte, which leaves a 12-bit image 16 grey levels."""
    import imagecodecs

    stream.seek(0)
    if file.format == "PNG":
        values = imagecodecs.png_decode(stream.read())
    else:
        values = imagecodecs.tiff_decode(stream.read(), index=file.tell())
        if tags.get(Tag.PlanarConfiguration) == 2:
            values = np.moveaxis(values, 0, 2)
    grey = values[..., :3].mean(axis=2) if values.shape[2] > 2 else values[..., 0]
    if file.mode == "RGBA":
        grey = grey * (values[..., -1] / max(1, values[..., -1].max()))
    image = to_8_bit(grey)
    image.getexif()[Tag.Orientation] = tags.get(Tag.Orientation, 1)
    return ImageOps.exif_transpose(image)


def _grey(image: Image.Image, white_is_zero: bool) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these to white, and inverts only TIFFs of 8 bits or fewer.
        return to_8_bit(np.asarray(image), invert=white_is_zero)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image.convert("L")
