"""`cvm evaluate`, and what a model file keeps for it."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from alterations import HARMLESS
from PIL import Image, ImageOps
from safetensors import safe_open
from safetensors.numpy import save_file
from sklearn.metrics import cohen_kappa_score
from support import command, made_up_dataset, made_up_run, words

from cvmlib.analysis import validation
from cvmlib.data.dataset import load_dataset
from cvmlib.data.duplicates import signatures
from cvmlib.data.images import read_radiograph
from cvmlib.data.seen import among, marks_of
from cvmlib.errors import InputError
from cvmlib.evaluate import evaluate
from cvmlib.locator.points import MEASURES
from cvmlib.stager.build import describe_training
from cvmlib.stager.files import stage_files
from cvmlib.stager.model import SHIPPED_STAGER, Stager
from cvmlib.training.settings import Settings


def shipped_with(path, **changes):
    with safe_open(SHIPPED_STAGER, "numpy") as file:
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        about = json.loads(file.metadata()["cvm"])
    del about["record"], about["seen"]
    save_file(weights, path, {"cvm": json.dumps(about | changes)})
    return path


@pytest.fixture(scope="module")
def images(phantoms):
    return load_dataset(phantoms).images


@pytest.fixture(scope="module")
def described(images):
    run = made_up_run(Settings.parse({"task": "six", "input": "crop"}), made_up_dataset())
    return describe_training(run, images)


@pytest.fixture(scope="module")
def lab(images, described, tmp_path_factory):
    """A sheet with every kind of row, and its evaluation by a model that saw the train split."""
    root = tmp_path_factory.mktemp("lab")
    old, new = (list(images.query("split == @s")["path"]) for s in ("train", "test"))
    for k in range(4):
        shutil.copy(new[k], root / f"new{k}.bmp")
    Image.open(new[0]).save(root / "copy.png")
    ImageOps.mirror(Image.open(old[0]).resize((576, 672))).save(root / "mirrored.jpg", quality=90)
    Image.open(old[1]).crop((50, 150, 200, 420)).save(root / "cropped.png")
    Image.new("L", (99, 99)).save(root / "=<b>blank.png")
    (root / "broken.png").write_text("no image")
    (root / "labels.csv").write_text(
        "file;Dr K;patient;split;device;rater 2\n"
        "new0;1;Ann;train;=<b>;1\nnew1;4;Bob;;NA;5\nnew2;5;Bob;test;007;\nnew3;2;Cy;;007;2\n"
        "copy;2;Di;;007;2\nmirrored;3;Cy;;007;3\ncropped;3;Ed;;007;3\n"
        "=<b>blank;4;Flo;;007;4\nbroken;6;Gus;;007;6\n"
    )
    model = shipped_with(root / "own.safetensors", **described)
    arguments = "labels.csv", "--out", "out", "--model", model, "--column", "stage=Dr K"
    outcome = command("cvm", "evaluate", *arguments, cwd=root)
    assert outcome.returncode == 0, outcome.stderr
    return root, outcome.stdout


def test_every_image_is_scored_or_says_why_not(lab):
    root, printed = lab
    predictions = validation.read_predictions(root / "out" / "predictions.csv").set_index("file")
    assert dict(validation.outcomes(predictions)) == {
        **dict.fromkeys(["new0.bmp", "new1.bmp", "new2.bmp", "copy.png"], validation.SCORED),
        **dict.fromkeys(["mirrored.jpg", "cropped.png"], validation.SEEN_FILM),
        "new3.bmp": validation.SEEN_PATIENT,
        "./=<b>blank.png": "the image is blank",
        "broken.png": "not a PNG, JPEG, BMP, TIFF, DICOM or other known image",
    }
    assert f"2 of 9: {validation.SEEN_FILM}" in printed
    page = words(root / "out" / "report.html")
    assert "trained on 2 of your 9 images" in page
    assert "On 4 images of 2 patients" in page
    assert "No image of CS3, CS6 was scored" in page
    assert "broken.png" in page
    metrics = pd.read_csv(root / "out" / "metrics.csv").set_index(["subgroup", "metric"])
    assert list(metrics) == ["value", "low", "high", "images"]
    assert metrics.loc[("all", "QWK"), "images"] == 4
    assert metrics.loc[("all", "Refused"), "value"] == pytest.approx(2 / 6)
    assert metrics.loc[("device: 007", "Refused"), "images"] == 4


def test_the_answers_are_those_of_predict(lab):
    predictions = pd.read_csv(lab[0] / "out" / "predictions.csv")
    staged = stage_files([lab[0] / name for name in predictions["file"]]).drop(columns="file")
    pd.testing.assert_frame_equal(predictions[list(staged)].astype(staged.dtypes), staged)


def test_users_text_stays_text_and_no_patient_is_named(lab):
    written = "".join(path.read_text("utf-8") for path in (lab[0] / "out").iterdir())
    assert "<b>" not in (lab[0] / "out" / "report.html").read_text("utf-8")
    assert not re.search(r"(?im)(^|,)\"?=|\bbob\b", written)


def test_an_older_model_on_folders_of_one_image(images, tmp_path, monkeypatch):
    monkeypatch.setenv("CVM_CACHE", str(tmp_path / "cache"))
    (data := tmp_path / "data" / "CS4").mkdir(parents=True)
    shutil.copy(images["path"][0], data)
    model, out = shipped_with(tmp_path / "old.safetensors"), tmp_path / "out"
    assert Stager.load(model).record == {}
    evaluate(data.parent, out, model)
    assert "It could not be checked whether" in words(out / "report.html")
    assert not (tmp_path / "cache").exists()
    (out / "metrics.csv").write_text("mine")
    with pytest.raises(InputError, match=r"metrics\.csv: was changed"):
        evaluate(data.parent, out, model)
    assert (out / "metrics.csv").read_text() == "mine"


def test_training_data_alone_gets_no_score(folder, described, tmp_path):
    shutil.rmtree(folder / "test")
    for path in sorted(folder.glob("*/Cephalograms/*"))[2:]:
        path.unlink()
    model = shipped_with(tmp_path / "own.safetensors", **described)
    predictions, metrics = evaluate(folder, tmp_path / "out", model)
    outcomes = validation.outcomes(predictions).value_counts()
    assert dict(outcomes) == {validation.ABSENT: 23, validation.SEEN_FILM: 2}
    assert metrics.empty
    page = words(tmp_path / "out" / "report.html")
    assert "No image could be scored" in page
    assert "synthetic phantoms" in page


@pytest.mark.parametrize(
    ("out", "columns", "message"),
    [
        ("out", [], r"row 2 \(a.png\): '7' is not a stage"),
        ("out", ["stage"], "should be like stage=HEADER"),
        ("a.png", [], "is a file"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, out, columns, message):
    (tmp_path / "a.png").write_text("")
    (tmp_path / "labels.csv").write_text("file,stage\na.png,7\n")
    with pytest.raises(InputError, match=message):
        evaluate(tmp_path / "labels.csv", tmp_path / out, columns=columns)
    assert not (tmp_path / "out").exists()


def made_up_predictions(size=120):
    random = np.random.default_rng(0)
    reference = random.integers(1, 7, size)
    stage, second = (reference + random.integers(-1, 2, (2, size))).clip(1, 6)
    columns = {"reference": reference, "status": "ok", "stage": stage, "second_rater": second}
    columns |= {f"p_cs{k}": np.where(stage == k, 0.5, 0.1) for k in range(1, 7)}
    columns |= {"stage_low": stage - 1, "stage_high": stage, "patient": range(size)}
    columns |= {"age": 8 + reference, "sex": random.choice(["female", "male"], size)}
    return pd.DataFrame(columns | dict.fromkeys(["left_out", "first_rater", "device"], np.nan))


def scores_of(predictions):
    return validation.metrics(predictions).set_index(["subgroup", "metric"])


def test_the_metrics_are_what_they_are_called():
    rows = made_up_predictions()
    true, stage, second = rows["reference"], rows["stage"], rows["second_rater"]

    def qwk(one, other):
        return cohen_kappa_score(one, other, weights="quadratic")

    is_male = rows["sex"] == "male"
    expected = {
        ("all", "QWK"): qwk(true, stage),
        ("all", "CS4 called earlier"): (stage[true == 4] < 4).mean(),
        ("all", "CS4 called later"): (stage[true == 4] == 5).mean(),
        ("all", "Range holds"): (true <= stage).mean(),
        ("all", "Overconfidence"): 0.5 - (true == stage).mean(),
        ("sex: male", "QWK"): qwk(true[is_male], stage[is_male]),
        ("age: under 10", "Accuracy"): (stage[true == 1] == 1).mean(),
        ("raters: model with rater 2, less rater 1 with rater 2", "QWK"): (
            qwk(stage, second) - qwk(true, second)
        ),
    }
    scores = scores_of(rows).loc[list(expected)]
    assert dict(scores["value"]) == pytest.approx(expected)
    assert (scores["low"] < scores["value"]).all() and (scores["value"] < scores["high"]).all()
    never = scores_of(rows).loc["all", "Refused"]
    assert (never["low"], never["high"]) == pytest.approx((0, 0.0303), abs=1e-4)


def test_more_films_of_the_same_patients_narrow_no_interval():
    rows = made_up_predictions(60)
    once, thrice = scores_of(rows), scores_of(pd.concat([rows] * 3, ignore_index=True))
    np.testing.assert_allclose(once[["low", "high"]], thrice[["low", "high"]], atol=1e-4)


def test_a_model_records_its_development_images_and_no_others(images, described):
    assert list(among(images["mark"], described["seen"])) == list(images["split"] != "test")
    assert described["seen"] == sorted(described["seen"])
    assert np.sum(described["record"]["counts"]) == len(made_up_dataset().stages["valid"])
    sizes = np.bincount(images.query("split != 'test'")["stage"], minlength=7)[1:]
    assert list(described["record"]["measures"]) == MEASURES
    for usual in described["record"]["measures"].values():
        assert [row is not None for row in usual] == list(sizes >= 5)
        assert all(row == sorted(row) for row in usual if row)


def test_the_shipped_model_has_its_record():
    stager = Stager.load()
    assert np.sum(stager.record["counts"], 1).tolist() == stager.calibration.counts
    assert 0.95 < len(stager.seen) / sum(stager.calibration.counts) <= 1


def test_marks_stay_as_model_files_hold_them():
    """If this fails, every released model has stopped recognising its films."""
    down, across = np.mgrid[:400, :300]
    pixels = ((down // 5) ** 3 * 7 + (across // 5) ** 3 * 11 + down // 5 * (across // 5)) % 251
    points = [(120, 120), (145, 116), (170, 124), (115, 180), (140, 176), (165, 184), (118, 135)]
    points += [(168, 140), (110, 240), (135, 236), (160, 244), (113, 195), (163, 200)]
    (mark,) = marks_of([signatures(pixels.astype(np.uint8), np.array(points, float))])
    for start, stored in (
        (0, "f46e8e304cab422a6dfe3269cbbd0a13"),
        (256, "55344c058d2bbacb6ecf5be1e3f3ab76"),
    ):
        assert (int(mark[start : start + 32], 16) ^ int(stored, 16)).bit_count() < 20, mark


def test_a_blank_picture_matches_nothing():
    marks = marks_of([np.zeros((3, 96, 48), np.int8)])
    assert not among(marks, marks).any()


def test_the_shipped_model_knows_its_real_films_however_they_are_framed(real_data):
    stager, random = Stager.load(), np.random.default_rng(0)
    for split in ("valid", "test"):
        for path in sorted((real_data / split / "Cephalograms").iterdir())[:3]:
            film = stager.locator.locate(read_radiograph(path))
            altered = [f(Image.fromarray(film.pixels), film.points, random) for f in HARMLESS]
            found = [stager.locator.locate(np.array(each.convert("L"))) for each in altered]
            marks = marks_of(signatures(each.pixels, each.points) for each in found)
            assert list(among(marks, stager.seen)) == [split == "valid"] * len(HARMLESS)
