"""`cvm predict` and its parts, on the shipped model."""

import shutil

import numpy as np
import pandas as pd
import pytest
from alterations import MARKING
from formats import PATIENT, save_losslessly
from PIL import Image, ImageOps
from robustness import expected_stage
from support import ROOT, command

from cvmlib.data.dataset import load_dataset, open_manifest
from cvmlib.data.images import read_radiograph
from cvmlib.errors import InputError
from cvmlib.files import SHIPPED
from cvmlib.locator.drawings import draw_head
from cvmlib.locator.points import MEASURES, POINTS, measure
from cvmlib.locator.registry import SHIPPED_LOCATOR
from cvmlib.runs.publish import read_published
from cvmlib.stager.files import COLUMNS, stage_files, write_stages
from cvmlib.stager.model import Stager
from cvmlib.stats.calibration import probability_columns

PROBABILITIES = [f"p_cs{k}" for k in range(1, 7)]


@pytest.fixture(params=["phantoms", "real_data"])
def head(request):
    images = load_dataset(request.getfixturevalue(request.param)).images
    return read_radiograph(images.query("split == 'valid'")["path"].iloc[3])


def test_every_format_and_the_mirror_image_get_the_same_answer(head, tmp_path):
    save_losslessly(head, tmp_path)
    Image.fromarray(head[:, ::-1]).save(tmp_path / "mirrored.png")
    table = stage_files(tmp_path)
    assert list(table["status"]) == ["ok"] * 18
    assert len(table.drop(columns="file").drop_duplicates()) == 1
    row = table.iloc[0]
    assert row[PROBABILITIES].sum() == pytest.approx(1, abs=1e-6)
    assert row["stage_low"] <= row["stage"] == row[PROBABILITIES].argmax() + 1 <= row["stage_high"]


def test_points_are_in_the_files_own_pixels_and_give_the_measures(tmp_path):
    pixels, true = draw_head(np.random.default_rng(3))
    image, scale = Image.fromarray(pixels), 5
    ImageOps.mirror(image.resize((scale * 384, scale * 448))).save(tmp_path / "large, left.png")
    image.crop((50, 150, 200, 420)).save(tmp_path / "neck.png")
    image.crop((0, 0, 384, 200)).save(tmp_path / "skull.png")
    outcome = command("cvm", "predict", ".", "--points", "points.csv", cwd=tmp_path)
    assert "assume this mix of stages: CS1 " in outcome.stdout
    table, points = (pd.read_csv(tmp_path / n, index_col=0) for n in ("stages.csv", "points.csv"))
    assert list(points["point"]) == POINTS * 2
    large, neck = (points.loc[name, ["x", "y"]].to_numpy() for name in table.index[:2])
    np.testing.assert_allclose(large / scale * (-1, 1) + (384, 0), true, atol=2.5)
    np.testing.assert_allclose(neck + np.array([50, 150]), true, atol=2.5)
    assert dict(table.loc["neck.png", MEASURES]) == pytest.approx(measure(neck), abs=0.01)
    assert table.loc["skull.png"].drop("status").isna().all()


def test_a_range_that_holds_the_peak_is_never_plainly_post_peak(phantoms):
    late = [1, 1, 1, 1, 1e4, 1e4]
    table = stage_files(phantoms / "train" / "Cephalograms", mix=late).query("stage > 4")
    assert list(table["may_be_at_peak"]) == list(table["stage_low"] <= 4)
    groups = table.groupby("may_be_at_peak")["group"].agg(set).to_dict()
    assert groups == {False: {"post-peak"}, True: {"peak or post-peak"}}


def test_a_clinics_mix_reweights_the_probabilities(phantoms):
    path = phantoms / "test" / "Cephalograms" / "phantom-test-00000.bmp"
    even, doubled = (
        stage_files(path, mix=mix)[PROBABILITIES].to_numpy()[0]
        for mix in ([5] * 6, [1, 2, 1, 2, 1, 2])
    )
    weighted = even * [1, 2, 1, 2, 1, 2]
    assert doubled == pytest.approx(weighted / weighted.sum(), abs=1e-5)
    for wrong in ([1] * 5, [0, 1, 1, 1, 1, 1], [np.nan] * 6):
        with pytest.raises(InputError, match="six counts or shares above zero"):
            stage_files(path, mix=wrong)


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
    assert (page.count('"path":'), page.count('"attention":['), page.count("=<b>")) == (21, 18, 0)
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


def test_a_model_built_from_crops_alone_gives_its_runs_predictions(project, folder):
    for path in folder.glob("*/Cephalograms/*"):
        Image.open(path).crop((50, 150, 200, 420)).save(path)
    (project / "own.yml").write_text(
        "seeds: [0]\narms:\n  mine: {task: six, input: crop, straighten: true, image_size: 64, "
        "loss: coral, stages: 2, epochs: 1, folds: 2, calibrate: true}"
    )
    outcome = command("cvm", "build", "own.yml", "--data", folder, "--out", "mine.safetensors")
    assert outcome.returncode == 0, outcome.stderr
    stored = pd.read_csv(next(project.glob("runs/*/predictions.csv"))).query("split == 'test'")
    staged = stage_files(folder / "test" / "Cephalograms", "mine.safetensors")
    np.testing.assert_allclose(staged[PROBABILITIES], probability_columns(stored), atol=1e-4)


def test_the_shipped_files_fit_in_25_mb():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 25e6


def test_drawn_lines_seldom_move_a_real_films_stage(real_data):
    stager, random, moves = Stager.load(), np.random.default_rng(0), []
    for path in load_dataset(real_data).images.query("split == 'valid'")["path"].head(20):
        clean = stager.locator.locate(read_radiograph(path))
        for mark in MARKING:
            marked = mark(Image.fromarray(clean.pixels), clean.points, random).convert("L")
            if not (found := stager.locator.locate(np.array(marked))).refusal:
                moves.append(expected_stage(stager, found) - expected_stage(stager, clean))
    assert len(moves) > 10
    assert (np.abs(moves) >= 0.5).sum() <= 3


def test_the_shipped_model_gives_the_published_test_predictions(real_data):
    if not (sheet := real_data.with_name("aariz-929.csv")).exists():
        pytest.skip("needs the sheet of whole films and necks")
    published = read_published(ROOT / "reports" / "results" / "shipped").rows("best")[0]
    staged = stage_files(open_manifest(sheet, {}).table.query("split == 'test'")["path"])
    accepted = (staged["status"] == "ok").to_numpy()
    assert (accepted != published["refused"]).mean() > 0.99
    errors = np.abs(staged[PROBABILITIES].to_numpy() - probability_columns(published))[accepted]
    assert (errors.max(1) < 0.01).mean() > 0.95
