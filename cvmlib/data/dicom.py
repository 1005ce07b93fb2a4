"""DICOM files, through pydicom. This module is also pydicom's plugin for JPEG and JPEG-LS."""

from io import BytesIO
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import Dataset, dcmread, pixels, uid
from pydicom.multival import MultiValue
from pydicom.pixels.decoders.base import DecodeRunner

from cvmlib.data.decoding import (
    DAMAGED,
    RefusedError,
    check_size,
    pixel_aspect,
    several_images,
    to_8_bit,
    with_square_pixels,
)

# In order of trust. Each gives a pixel's height, then its width.
_SPACINGS = ["PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio"]
# pydicom's only decoder of 12-bit JPEG is under the GPL.
_JPEG_SYNTAXES = [*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes]
_PLUGIN = "cvmlib"


def read_dicom(stream: BinaryIO, start: bytes) -> Image.Image:
    # A file that has lost its preamble may have kept the mark that follows it.
    if start.startswith(b"DICM") and start[128:132] != b"DICM":
        stream = BytesIO(bytes(128) + stream.read())
    file = dcmread(stream, force=True)
    values = _stored_values(file)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, file)
    image = to_8_bit(values.mean(axis=2)) if values.ndim == 3 else _displayed(values, file)
    return with_square_pixels(image, pixel_aspect(file.get(name) for name in _SPACINGS))


def _stored_values(file: Dataset) -> np.ndarray:
    syntax = file.file_meta.get("TransferSyntaxUID") or _syntax_as_read(file)
    file.file_meta.TransferSyntaxUID = syntax
    if not any(f"{kind}PixelData" in file for kind in ("", "Float", "DoubleFloat")):
        if "Rows" in file or "SOPClassUID" not in file or "Image" in file.SOPClassUID.name:
            raise RefusedError(DAMAGED)
        raise RefusedError("a DICOM report or other record, with no image in it")
    if (frames := int(file.get("NumberOfFrames") or 1)) > 1:
        raise several_images(frames)
    check_size(file.Columns, file.Rows)
    if not _can_decode(syntax):
        raise RefusedError(f"DICOM compressed as {syntax.name}; export it uncompressed")
    file.pixel_array_options(decoding_plugin=_PLUGIN if syntax in _JPEG_SYNTAXES else "")
    values = file.pixel_array
    if values.ndim > (2 if file.SamplesPerPixel == 1 else 3):
        raise several_images(len(values))
    return values


def _syntax_as_read(file: Dataset) -> uid.UID:
    is_implicit, is_little_endian = file.original_encoding
    if is_implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian


def _can_decode(syntax: uid.UID) -> bool:
    try:
        return pixels.get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _displayed(values: np.ndarray, file: Dataset) -> Image.Image:
    """The standard's three steps: modality, values of interest, and presentation."""
    if _table(file, "PresentationLUTSequence"):
        return to_8_bit(pixels.apply_presentation_lut(_of_interest(values, file), file))
    # MONOCHROME1 with INVERSE states one inversion twice.
    is_inverse = file.get("PresentationLUTShape") == "INVERSE"
    invert = is_inverse or file.PhotometricInterpretation == "MONOCHROME1"
    return to_8_bit(values, invert, lambda levels: _of_interest(levels, file))


def _of_interest(values: np.ndarray, file: Dataset) -> np.ndarray:
    slope, intercept = file.get("RescaleSlope") or 1, file.get("RescaleIntercept") or 0
    if table := _table(file, "ModalityLUTSequence"):
        values = _look_up(values, table, file)
    elif (slope, intercept) != (1, 0):
        values = values * float(slope) + float(intercept)
    if table := _table(file, "VOILUTSequence"):
        values = _look_up(values, table, file)
    elif window := _window(file):
        values = pixels.apply_windowing(values, window)
    return values


def _table(file: Dataset, name: str) -> Dataset | None:
    tables = file.get(name) or []
    return next((t for t in tables if t.get("LUTDescriptor") and t.get("LUTData")), None)


def _look_up(values: np.ndarray, table: Dataset, file: Dataset) -> np.ndarray:
    """pydicom indexes a table in its entries' own type, which wraps around for 8 bits."""
    count, first = table.LUTDescriptor[0] or 2**16, table.LUTDescriptor[1]
    entries = table.LUTData
    if isinstance(entries, bytes):
        word = "<u2" if file.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
        entries = np.frombuffer(entries, "u1" if len(entries) < 2 * count else word)
    return np.asarray(entries, np.uint16)[:count].take(values.astype(np.intp) - first, mode="clip")


def _window(file: Dataset) -> Dataset | None:
    """The first usable window, on its own: pydicom would turn it over for a negative slope."""
    function = file.get("VOILUTFunction") or "LINEAR"
    centres, widths = (_listed(file.get(name)) for name in ("WindowCenter", "WindowWidth"))
    for centre, width in zip(centres, widths, strict=False):
        if centre not in (None, "") and width and width > (1 if function == "LINEAR" else 0):
            window = Dataset()
            window.WindowCenter, window.WindowWidth, window.VOILUTFunction = centre, width, function
            window.PhotometricInterpretation = "MONOCHROME2"
            window.BitsStored, window.PixelRepresentation = 16, 0
            return window
    return None


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, MultiValue) else [value]


def is_available(syntax: str) -> bool:
    """pydicom asks this of a plugin."""
    return syntax in _JPEG_SYNTAXES


def _decode_frame(content: bytes, runner: DecodeRunner) -> bytes:
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(content)
    else:
        # pydicom converts the colours, so the decoder must leave them as they are stored.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        values = imagecodecs.jpeg8_decode(content, colorspace=space, outcolorspace=space)
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * values.itemsize)
    return values.tobytes()


for _syntax in _JPEG_SYNTAXES:
    pixels.get_decoder(_syntax).add_plugin(_PLUGIN, (__name__, "_decode_frame"))
