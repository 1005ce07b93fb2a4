import os
import zipfile
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from formats import RAMP, RAMP_AS_HEIC, save_dicom, save_losslessly
from PIL import Image, features

from cvmlib.data import decoding
from cvmlib.data.images import may_be_image, read_radiograph, read_with_size
from cvmlib.data.phantom import draw_phantom
from cvmlib.errors import InputError

PIXELS = draw_phantom(4, np.random.default_rng(0))[0]
DICOM_SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
IMAGE = Image.fromarray(PIXELS)
TWELVE_BIT = np.rint(PIXELS * (4095 / 255)).astype(np.uint16)
# Each pixel is 1.25 times as tall as it is wide.
SQUAT = IMAGE.resize((384, 358))


def exif_of(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif


def distance(path):
    """The mean difference from the phantom, in grey levels."""
    return np.abs(read_radiograph(path) - PIXELS.astype(int)).mean()


def table_of(entries, first, bits, word=None):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first, bits])
    if word:
        table.add_new("LUTData", "OW", np.rint(entries).astype(word).tobytes())
    else:
        table.add_new("LUTData", "US", np.rint(entries).astype(int).tolist())
    return [table]


def test_every_lossless_format_gives_the_same_pixels(tmp_path):
    paths = save_losslessly(PIXELS, tmp_path)
    assert len(paths) == 17
    assert [path.name for path in paths if not np.array_equal(read_radiograph(path), PIXELS)] == []


def test_a_jpeg_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert np.abs(read_radiograph(tmp_path / "a.jpg") - PIXELS.astype(int)).mean() < 3


@pytest.mark.parametrize(
    "name", ["MR_small_jpeg_ls_lossless", "MR_small_jp2klossless", "MR_small_bigendian"]
)
def test_other_programs_dicom_encodings(name):
    plain = read_radiograph(DICOM_SAMPLES / "MR_small.dcm")
    assert np.array_equal(read_radiograph(DICOM_SAMPLES / f"{name}.dcm"), plain)
    assert plain.std() > 20


@pytest.mark.parametrize("name", ["SC_rgb_jpeg_gdcm", "JPGExtended", "SC_rgb_jpeg_dcmtk"])
def test_lossless_12_bit_and_baseline_jpeg_in_dicom(name):
    assert np.ptp(read_radiograph(DICOM_SAMPLES / f"{name}.dcm")) > 100


def test_a_narrow_band_of_16_bit_values_keeps_its_grey_levels(tmp_path):
    Image.fromarray(PIXELS.astype(np.uint16) + 40_000).save(tmp_path / "a.png")
    assert len(np.unique(read_radiograph(tmp_path / "a.png"))) == len(np.unique(PIXELS))


def test_too_many_pixels_are_refused(tmp_path, monkeypatch):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    monkeypatch.setattr(decoding, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match=r"a.png: 384×448 pixels; the limit is 1,000"):
        read_radiograph(tmp_path / "a.png")


def test_a_bright_marker_does_not_flatten_a_12_bit_image(tmp_path):
    values = PIXELS.astype(np.uint16) * 16
    values[:10, :10] = 65535
    Image.fromarray(values).save(tmp_path / "a.png")
    assert np.abs(read_radiograph(tmp_path / "a.png") - PIXELS.astype(int)).mean() < 1


@pytest.mark.parametrize(
    "fields",
    [
        {"PixelSpacing": [0.125, 0.1]},
        {"ImagerPixelSpacing": [0.125, 0.1]},
        {"NominalScannedPixelSpacing": [0.125, 0.1]},
        {"PixelAspectRatio": [5, 4]},
        {"PixelSpacing": [0, 0], "ImagerPixelSpacing": None, "PixelAspectRatio": [5, 4]},
    ],
)
def test_a_dicoms_pixels_are_made_square(tmp_path, fields):
    save_dicom(tmp_path / "a", np.array(SQUAT), **fields)
    assert distance(tmp_path / "a") < 3


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tif"])
def test_unequal_resolutions_are_evened_out(tmp_path, suffix):
    IMAGE.resize((384, 320)).save(tall := tmp_path / f"tall.{suffix}", dpi=(280, 200), quality=95)
    IMAGE.resize((256, 448)).save(wide := tmp_path / f"wide.{suffix}", dpi=(200, 300), quality=95)
    assert max(distance(tall), distance(wide)) < 4


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
@pytest.mark.parametrize(("orientation", "degrees"), [(3, 180), (6, 90), (8, 270)])
def test_a_resolution_turns_with_its_image(tmp_path, suffix, orientation, degrees):
    across, down = (300, 240) if degrees == 180 else (240, 300)
    exif = exif_of({274: orientation, 282: across, 283: down, 296: 2})
    SQUAT.rotate(degrees, expand=True).save(path := tmp_path / f"a.{suffix}", exif=exif, quality=95)
    assert distance(path) < 4


def test_a_jpegs_density_may_have_no_unit(tmp_path):
    SQUAT.save(path := tmp_path / "a.jpg", dpi=(5, 4), quality=95)
    path.write_bytes(path.read_bytes().replace(b"JFIF\0\1\1\1", b"JFIF\0\1\1\0"))
    assert "dpi" not in Image.open(path).info
    assert distance(path) < 4


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
@pytest.mark.parametrize("dpi", [(0, 0), (300, 0), (1, 300), (75.36, 75.39)])
def test_junk_and_rounding_in_a_resolution_change_nothing(tmp_path, suffix, dpi):
    IMAGE.save(tmp_path / f"a.{suffix}", dpi=dpi)
    assert distance(tmp_path / f"a.{suffix}") == 0


def test_the_size_is_upright_square_and_unshrunk(tmp_path):
    Image.new("L", (2000, 1500)).save(tmp_path / "a.png", dpi=(254, 317.5), exif=exif_of({274: 6}))
    pixels, size = read_with_size(tmp_path / "a.png")
    assert (size, pixels.shape) == ((1500, 2500), (1250, 750))


def test_a_mirror_image_of_any_width_is_shrunk_to_the_mirror_image(tmp_path):
    large = IMAGE.resize((1001, 2100))
    large.save(tmp_path / "a.bmp")
    large.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "b.bmp")
    ours, mirrored = (read_radiograph(tmp_path / name) for name in ("a.bmp", "b.bmp"))
    assert ours.shape == (1050, 500)
    assert np.array_equal(ours, mirrored[:, ::-1])


@pytest.mark.parametrize(
    ("bits", "word"), [(8, None), (8, "u1"), (8, "<u2"), (10, None), (12, "<u2"), (16, "<u2")]
)
@pytest.mark.parametrize("name", ["VOILUTSequence", "ModalityLUTSequence"])
def test_a_table_of_each_depth(tmp_path, name, bits, word):
    falling = table_of(np.linspace(2**bits - 1, 0, 4096), 100, bits, word)
    save_dicom(tmp_path / "a", 4195 - TWELVE_BIT, 16, **{name: falling})
    assert distance(tmp_path / "a") < 0.5


WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}
DISPLAYS = {
    "negative slope": (True, {"RescaleSlope": -1, "RescaleIntercept": 4095}),
    "and a window": (True, {"RescaleSlope": -1, "RescaleIntercept": 4095, **WINDOW}),
    "no intercept": (True, {"RescaleSlope": -1, "WindowCenter": -2047, "WindowWidth": 4096}),
    "inverse": (True, {"PresentationLUTShape": "INVERSE"}),
    "said twice": (
        True,
        {"PresentationLUTShape": "INVERSE", "PhotometricInterpretation": "MONOCHROME1", **WINDOW},
    ),
    "empty slope": (False, {"RescaleSlope": None, "RescaleIntercept": None, **WINDOW}),
    "zero slope": (False, {"RescaleSlope": 0, "RescaleIntercept": 0}),
    "no width": (False, {"WindowCenter": 0, "WindowWidth": 0}),
    "empty window": (False, {"WindowCenter": None, "WindowWidth": None, "VOILUTSequence": []}),
    "second window": (False, {"WindowCenter": [0, 2048], "WindowWidth": [0, 4096]}),
    "empty function": (False, {"VOILUTFunction": "", **WINDOW}),
    "lossless JPEG": (False, {"syntax": pydicom.uid.JPEGLosslessSV1}),
}


@pytest.mark.parametrize("case", DISPLAYS)
def test_dicom_is_shown_as_its_fields_say(tmp_path, case):
    is_stored_negative, fields = DISPLAYS[case]
    save_dicom(
        tmp_path / "a", 4095 - TWELVE_BIT if is_stored_negative else TWELVE_BIT, 12, **fields
    )
    assert distance(tmp_path / "a") < 0.1


def test_a_presentation_table(tmp_path):
    falling = table_of(np.arange(255, -1, -1), 0, 8, "u1")
    save_dicom(tmp_path / "a", PIXELS, inverted=True, PresentationLUTSequence=falling)
    assert np.corrcoef(read_radiograph(tmp_path / "a").ravel(), PIXELS.ravel())[0, 1] > 0.999


def test_dicom_without_its_preamble_or_its_header(tmp_path):
    save_dicom(whole := tmp_path / "whole", PIXELS)
    (tmp_path / "marked.1").write_bytes(whole.read_bytes()[128:])
    (tmp_path / "unmarked.2").write_bytes(whole.read_bytes()[132:])
    for implicit in (True, False):
        bare = pydicom.Dataset(dict(pydicom.dcmread(whole).items()))
        bare.save_as(tmp_path / f"bare.{implicit}", implicit_vr=implicit, little_endian=True)
    assert [(may_be_image(path), distance(path)) for path in tmp_path.iterdir()] == [(True, 0)] * 5


def test_more_lossless_forms(tmp_path):
    colour, opaque = np.dstack([TWELVE_BIT] * 3), np.full_like(TWELVE_BIT, 65535)
    turned = exif_of({274: 6})
    contents = {
        "colour.png": imagecodecs.png_encode(colour),
        "alpha.png": imagecodecs.png_encode(np.dstack([colour, opaque])),
        "grey-alpha.png": imagecodecs.png_encode(np.dstack([TWELVE_BIT, opaque])),
        "colour.tif": imagecodecs.tiff_encode(colour, photometric="rgb"),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    for name in ("a.jp2", "a.j2k", "a.webp", "a.gif"):
        IMAGE.save(tmp_path / name, lossless=True)
    Image.fromarray(TWELVE_BIT).save(tmp_path / "12-bit.jp2")
    IMAGE.rotate(90, expand=True).save(tmp_path / "turned.tif", exif=turned)
    Image.fromarray(np.rot90(TWELVE_BIT)).save(tmp_path / "turned-12-bit.tif", exif=turned)
    assert [path.name for path in tmp_path.iterdir() if distance(path) > 0] == []


def test_deep_colour_is_turned_upright(tmp_path):
    IMAGE.save(path := tmp_path / "a.png", exif=exif_of({274: 6}))
    content, header_end = path.read_bytes(), 33
    deep = imagecodecs.png_encode(np.dstack([np.rot90(TWELVE_BIT)] * 3).copy())
    path.write_bytes(
        deep[:header_end] + content[header_end : content.index(b"IDAT") - 4] + deep[header_end:]
    )
    assert distance(path) == 0


@pytest.mark.skipif(not features.check("avif"), reason="this build of Pillow has no AVIF")
def test_avif(tmp_path):
    IMAGE.save(tmp_path / "a.avif", quality=95)
    assert distance(tmp_path / "a.avif") < 3


def test_a_phones_heic_is_read_upright(tmp_path):
    (tmp_path / "a.heic").write_bytes(RAMP_AS_HEIC)
    assert np.abs(read_radiograph(tmp_path / "a.heic") - RAMP).mean() < 3


@pytest.mark.parametrize("preview", [(96, 112), (160, 120)])
def test_a_preview_is_not_the_image(tmp_path, preview):
    small = IMAGE.resize(preview).convert("RGB")
    small.save(tmp_path / "first.tif", save_all=True, append_images=[IMAGE.copy()])
    IMAGE.copy().save(tmp_path / "last.tif", save_all=True, append_images=[small])
    IMAGE.copy().save(
        tmp_path / "phone.jpg", "MPO", save_all=True, append_images=[small], quality=95
    )
    assert max(map(distance, tmp_path.iterdir())) < 3


@pytest.mark.parametrize("suffix", ["tif", "png", "webp", "gif", "mpo"])
def test_several_full_size_pages_are_refused(tmp_path, suffix):
    second = IMAGE.resize((300, 380)) if suffix == "tif" else IMAGE.rotate(180)
    IMAGE.copy().save(tmp_path / f"a.{suffix}", save_all=True, append_images=[second])
    with pytest.raises(InputError, match=f"a.{suffix}: holds 2 images"):
        read_radiograph(tmp_path / f"a.{suffix}")


@pytest.mark.filterwarnings("ignore:End of file")
def test_a_refusal_names_its_cause(tmp_path):
    IMAGE.save(tmp_path / "a.pdf")
    for name in ("a.zip", "a.docx"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("a", "b")
    (tmp_path / "a.txt").write_text("notes")
    (tmp_path / "empty.png").touch()
    save_dicom(tmp_path / "frames.dcm", np.stack([PIXELS] * 3))
    IMAGE.save(tmp_path / "cut.png")
    save_dicom(tmp_path / "cut.dcm", PIXELS)
    save_dicom(tmp_path / "cut-rle.dcm", PIXELS, syntax=pydicom.uid.RLELossless)
    for path in tmp_path.glob("cut*"):
        os.truncate(path, 5000)
    os.mkfifo(tmp_path / "pipe")
    causes = {
        "a.pdf": "a PDF document",
        "a.zip": "a ZIP archive; unpack",
        "a.docx": "an office document",
        "a.txt": "not a PNG",
        "empty.png": "an empty file",
        "frames.dcm": "holds 3 images",
        **dict.fromkeys(["cut.png", "cut.dcm", "cut-rle.dcm"], "truncated or damaged"),
        "pipe": "a pipe",
        "absent.png": "No such file",
        DICOM_SAMPLES / "reportsi.dcm": "a DICOM report",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_radiograph(tmp_path / name)
