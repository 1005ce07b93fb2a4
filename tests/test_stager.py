"""`cvm predict` and its parts, on the shipped model."""

import shutil

import numpy as np
import pandas as pd
import pytest
from formats import PATIENT, save_losslessly
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_images
from support import ROOT, command

from cvmlib.data.dataset import load_dataset
from cvmlib.data.images import read_radiograph
from cvmlib.errors import InputError
from cvmlib.files import SHIPPED
from cvmlib.locator.boxes import Box, cut
from cvmlib.locator.locate import Locator
from cvmlib.locator.registry import SHIPPED_LOCATOR
from cvmlib.locator.training import measure
from cvmlib.runs.publish import read_published
from cvmlib.stager.files import COLUMNS, stage_files, write_stages
from cvmlib.stager.model import Stager
from cvmlib.stats.calibration import probability_columns

PROBABILITIES = [f"p_cs{k}" for k in range(1, 7)]


@pytest.fixture(params=["phantoms", "real_data"])
def head(request):
    images = load_dataset(request.getfixturevalue(request.param)).images
    return read_radiograph(images.query("split == 'valid'")["path"].iloc[3])


def test_boxes():
    assert Box(5, 5, 10, 10).iou(Box(10, 5, 10, 10)) == pytest.approx(1 / 3)
    pixels = np.arange(100, dtype=np.uint8).reshape(10, 10)
    assert np.array_equal(cut(pixels, Box(4, 5, 4, 2), 2, 4), pixels[4:6, 2:6])
    assert np.allclose(cut(pixels, Box(5, 5, 10, 10, degrees=90), 10, 10), np.rot90(pixels), atol=1)
    assert not cut(pixels, Box(-5, 5, 4, 4), 2, 2).any()


def test_every_format_and_the_mirror_image_get_the_same_answer(head, tmp_path):
    save_losslessly(head, tmp_path)
    Image.fromarray(head[:, ::-1]).save(tmp_path / "mirrored.png")
    table = stage_files(tmp_path)
    assert list(table["status"]) == ["ok"] * 18
    assert len(table.drop(columns="file").drop_duplicates()) == 1
    row = table.iloc[0]
    assert row[PROBABILITIES].sum() == pytest.approx(1, abs=1e-6)
    assert row["stage_low"] <= row["stage"] == row[PROBABILITIES].argmax() + 1 <= row["stage_high"]


def test_borders_and_resolution_leave_the_box_in_place(head):
    locator = Locator.load(SHIPPED_LOCATOR)
    box = locator.locate(head).box
    for colour in (0, 255):
        moved = locator.locate(
            np.array(ImageOps.expand(Image.fromarray(head), (300, 40, 10, 200), colour))
        ).box
        assert box.iou(moved._replace(x=moved.x - 300, y=moved.y - 40)) > 0.85
    halved = locator.locate(np.array(Image.fromarray(head).reduce(2))).box
    assert box.iou(Box(*(2 * value for value in halved))) > 0.85


def test_what_cannot_be_staged_gets_a_reason_and_no_stage(head, tmp_path):
    box = Locator.load(SHIPPED_LOCATOR).locate(head).box
    masked = head.copy()
    masked[round(box.y) :] = 0
    shade = np.linspace(190, 240, head.shape[1]) + np.random.default_rng(0).normal(0, 2, head.shape)
    collar = np.where(np.arange(len(head))[:, None] > box.y, shade, head)
    temple, flower = load_sample_images().images
    cases = {
        "blank": (np.full_like(head, 90), "blank"),
        "one pixel": (head[:1, :1], "blank"),
        "noise": (
            np.random.default_rng(0).integers(256, size=head.shape, dtype=np.uint8),
            "not recognised",
        ),
        "temple": (temple, "not recognised"),
        "flower": (flower, "not recognised"),
        "upside down": (head[::-1, ::-1], "upside down"),
        "sideways": (np.rot90(head), "on its side"),
        "negative": (255 - head, "negative"),
        "cut": (head[: round(box.y + 0.1 * box.height)], "neck is cut off"),
        "masked": (masked, "neck is cut off"),
        "collar": (collar.astype(np.uint8), "hidden"),
    }
    for name, (pixels, _) in cases.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    table = stage_files([tmp_path / f"{name}.png" for name in cases])
    found = dict(zip(cases, table["status"], strict=True))
    assert {name: found[name] for name, (_, why) in cases.items() if why not in found[name]} == {}
    assert table[COLUMNS[2:]].isna().all(axis=None)


def test_the_command_carries_on_past_bad_files_and_keeps_names_as_text(phantoms, tmp_path):
    source = phantoms / "test" / "Cephalograms" / "phantom-test-00000.bmp"
    for name in ("in", "empty"):
        (tmp_path / name).mkdir()
    save_losslessly(read_radiograph(source), tmp_path / "in")
    (tmp_path / "in" / "cut.bmp").write_bytes(source.read_bytes()[:2000])
    (tmp_path / "in" / "Thumbs.db").write_text("stray")
    shutil.copy(source, tmp_path / "=<b>é.bmp")
    arguments = ["predict", "in", "=<b>é.bmp", "absent.png", "empty", "--report", "r.html"]
    outcome = command("cvm", *arguments, "--out", "s.csv", cwd=tmp_path)
    assert outcome.returncode == 1, outcome.stderr
    table, page = pd.read_csv(tmp_path / "s.csv"), (tmp_path / "r.html").read_text()
    assert list(table) == COLUMNS
    assert set(table.query("status != 'ok'")["file"]) == {"in/cut.bmp", "absent.png", "empty"}
    assert "./=<b>é.bmp" in set(table["file"])
    assert (page.count("<section>"), page.count("with Grad-CAM"), page.count("<b>")) == (21, 18, 0)
    assert PATIENT not in page + table.to_csv() + outcome.stdout + outcome.stderr


def test_it_replaces_its_own_table_and_nothing_else(phantoms, tmp_path):
    image, out = phantoms / "test" / "Cephalograms" / "phantom-test-00000.bmp", tmp_path / "a.csv"
    assert [write_stages(image, out, None, None)["ok"] for _ in range(2)] == [1, 1]
    with pytest.raises(InputError, match="typo: no image found"):
        write_stages(tmp_path / "typo", out, None, None)
    assert image.name in out.read_text()
    out.write_text("file,stage\nx,3\n")
    with pytest.raises(InputError, match="did not write it"):
        write_stages(image, out, None, None)
    assert out.read_text() == "file,stage\nx,3\n"


@pytest.fixture
def films(phantoms, tmp_path):
    shutil.copy(phantoms / "test" / "Cephalograms" / "phantom-test-00000.bmp", tmp_path / "a.bmp")
    return tmp_path


def test_every_file_in_a_folder_gets_a_row_but_its_own_outputs(films):
    Image.new("L", (9, 9)).save(films / "b.pdf")
    (films / "c.txt").write_text("notes")
    for _ in range(2):
        write_stages(films, films / "s.csv", None, films / "s.html")
        statuses = pd.read_csv(films / "s.csv")["status"]
        assert [status[:9] for status in statuses] == ["ok", "a PDF doc", "not a PNG"]


@pytest.mark.parametrize("name", ["s.csv", "s.html"])
def test_an_output_that_was_edited_is_kept(films, name):
    arguments = films / "a.bmp", films / "s.csv", None, films / "s.html"
    write_stages(*arguments)
    corrected = (films / name).read_bytes().replace(b"a.bmp", b"b.bmp")
    (films / name).write_bytes(corrected)
    with pytest.raises(InputError, match=f"{name}: was changed after it was written"):
        write_stages(*arguments)
    assert (films / name).read_bytes() == corrected


def test_an_edit_during_the_run_loses_neither_side(films, monkeypatch):
    arguments = films / "a.bmp", films / "s.csv", None, films / "s.html"
    write_stages(*arguments)
    table, stage = (films / "s.csv").read_text(), Stager.stage
    (films / "s-2.csv").write_text("also mine")

    def edit_and_stage(*arguments):
        (films / "s.csv").write_text("mine")
        return stage(*arguments)

    monkeypatch.setattr(Stager, "stage", edit_and_stage)
    with pytest.raises(InputError, match=r"s\.csv: changed during.*s-3\.csv and .*s-2\.html"):
        write_stages(*arguments)
    tables = [(films / name).read_text() for name in ("s.csv", "s-2.csv", "s-3.csv")]
    assert tables == ["mine", "also mine", table]


@pytest.mark.parametrize(
    ("model", "message"),
    [(ROOT / "README.md", "not a model"), (SHIPPED_LOCATOR, "holds a locator")],
)
def test_a_wrong_model_is_named(model, message):
    with pytest.raises(InputError, match=f"{model.name}: {message}"):
        stage_files([], model)


def test_a_built_model_gives_its_runs_predictions(project, phantoms):
    (project / "own.yml").write_text(
        "seeds: [0]\narms:\n  mine: {task: six, input: crop, straighten: true, image_size: 64, "
        "loss: coral, stages: 2, epochs: 1, folds: 2, calibrate: true}"
    )
    outcome = command("cvm", "build", "own.yml", "--data", phantoms, "--out", "mine.safetensors")
    assert outcome.returncode == 0, outcome.stderr
    stored = pd.read_csv(next(project.glob("runs/*/predictions.csv"))).query("split == 'test'")
    staged = stage_files(phantoms / "test" / "Cephalograms", "mine.safetensors")
    np.testing.assert_allclose(staged[PROBABILITIES], probability_columns(stored), atol=1e-4)


def test_the_shipped_files_fit_in_25_mb():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 25e6


def test_the_shipped_model_gives_the_published_test_predictions(real_data):
    published = read_published(ROOT / "reports" / "results" / "stager").rows("best")[0]
    paths = load_dataset(real_data).images.set_index("id")["path"][published["id"]]
    staged = stage_files(paths)
    accepted = (staged["status"] == "ok").to_numpy()
    assert accepted.mean() >= 0.98
    errors = np.abs(staged[PROBABILITIES].to_numpy() - probability_columns(published))[accepted]
    # On another processor a near tie can move a crop by one step.
    assert (errors.max(1) < 0.01).mean() > 0.95


def test_the_shipped_locator_finds_the_landmarks_box(real_data):
    test = load_dataset(real_data).images.query("split == 'test'")
    assert measure(Locator.load(SHIPPED_LOCATOR), test)["iou"].min() >= 0.7
