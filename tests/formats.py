"""One radiograph, saved in the ways that clinics save them."""

import base64
import io

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.encaps import encapsulate
from pydicom.uid import (
    JPEG2000Lossless,
    JPEGLosslessSV1,
    RLELossless,
    SecondaryCaptureImageStorage,
    generate_uid,
)

PATIENT = "Roe^Secret"
RAMP = np.add.outer(np.arange(64), 2 * np.arange(96))
# That ramp, stored on its side by pillow-heif, whose encoder is under the GPL.
RAMP_AS_HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWl4AAAAAG1pZjFoZWl4bWlhZgAAAZltZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAABvQABAAAAAAAAAGYAAgAAAAACIwABAAAAAAAAACQAAAA4aWluZgAAAAAA"
    "AgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAAA2GlwcnAAAAC4"
    "aXBjbwAAAHJodmNDAQQIAAAAn/gAAAAAHvAA/Pz4+AAADwNgAAEAF0ABDAH//wQIAAADAJ/4AAADAAAeugJAYQABACZC"
    "AQEECAAAAwCf+AAAAwAAHsCCBhZbqSSmubAgAAADAyAAAAMAIWIAAQAHRAHBcrAiQAAAABNjb2xybmNseAABAA0ABoAA"
    "AAAUaXNwZQAAAAAAAABAAAAAYAAAAA5waXhpAAAAAAEIAAAACWlyb3QDAAAAGGlwbWEAAAAAAAAAAQABBYECAwSFAAAA"
    "GmlyZWYAAAAAAAAADmNkc2MAAgABAAEAAACSbWRhdAAAAGIoAa4TwMupb7R1Qlcnzsr7G6NwdUs7tLI/4NwURfCf9TyR"
    "dXqiz7n+ihd/QLc8L8ev3/gJHOCXbjcCnbW49o9RT56V6K4FDK3sNDRk+DDjwNzQZY9me1k0Y60bGCKTzs46sAAAAAZF"
    "eGlmAABNTQAqAAAACAABARIAAwAAAAEABgAAAAAAAA=="
)


def save_dicom(path, values, bits=8, inverted=False, syntax=None, **fields):
    file = Dataset()
    file.SOPClassUID, file.SOPInstanceUID = SecondaryCaptureImageStorage, generate_uid()
    file.PatientName = file.PatientID = PATIENT
    values = 2**bits - 1 - values if inverted else values
    values = values.astype(np.uint8 if bits == 8 else np.uint16)
    file.set_pixel_data(values, "MONOCHROME1" if inverted else "MONOCHROME2", bits)
    file.update(fields)
    if syntax in (JPEG2000Lossless, JPEGLosslessSV1):
        content = io.BytesIO()
        if syntax == JPEG2000Lossless:
            Image.fromarray(values).save(content, "JPEG2000", no_jp2=True)
        else:
            content.write(imagecodecs.ljpeg_encode(values, bitspersample=bits))
        file.PixelData, file.file_meta.TransferSyntaxUID = encapsulate([content.getvalue()]), syntax
        file["PixelData"].VR = "OB"
    elif syntax:
        file.compress(syntax)
    file.save_as(path, enforce_file_format=True)


def save_losslessly(pixels, folder):
    image, wide = Image.fromarray(pixels), pixels.astype(np.uint16)
    twelve_bit = np.rint(pixels * (4095 / 255)).astype(np.uint16)
    turned = Image.Exif()
    turned[0x0112] = 6
    for name in ("grey.png", "grey.bmp", "grey.tif"):
        image.save(folder / name)
    for mode in ("P", "LA", "RGB", "RGBA"):
        image.convert(mode).save(folder / f"{mode}.PNG")
    image.rotate(90, expand=True).save(folder / "exif.png", exif=turned)
    image.save(folder / "really-a-png.jpg", "PNG")
    Image.fromarray(wide * 257).save(folder / "16-bit.png")
    Image.fromarray(twelve_bit).save(folder / "12-bit.tiff", compression="tiff_lzw")
    Image.fromarray(65535 - wide * 257).save(folder / "white-is-zero.tif", tiffinfo={262: 0})
    save_dicom(folder / "IM0001", pixels)
    save_dicom(folder / "1.2.840.7", twelve_bit, 12, inverted=True)
    save_dicom(folder / "rle.dcm", wide * 257, 16, syntax=RLELossless)
    save_dicom(folder / "j2k.dcm", pixels, syntax=JPEG2000Lossless)
    save_dicom(folder / "window.dcm", 4 * wide + 1000, 12, WindowCenter=1510.5, WindowWidth=1021)
    return sorted(folder.iterdir())
