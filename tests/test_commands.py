"""papermill and `cvm study`, as users call them."""

import json
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from support import OTHER_FOLD, ROOT, command, edit_notebook

from cvmlib.code_digest import training_cells
from cvmlib.errors import InputError
from cvmlib.runs.study import read_study
from cvmlib.training.parameters import PARAMETERS, SETTINGS, edited_code, training_settings
from cvmlib.training.settings import Settings

TINY = """
seeds: [0, 1]
settings: {image_size: 64, epochs: 1, stages: 1}
arms:
  ce: {}
  broken: {locator: 'sha256:0000000000000000', input: crop}
"""


def test_the_notebook_offers_every_setting_at_its_default():
    cells = nbformat.read(ROOT / "notebooks" / "train.ipynb", 4).cells
    (cell,) = [cell for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    values = {}
    exec(cell.source, values)
    defaults = dict(Settings(), epochs=None, learning_rate=None, filters=[])
    assert [values[name] for name in SETTINGS] == [defaults[name] for name in SETTINGS]


def test_only_phantoms_get_the_short_schedule():
    unset = dict.fromkeys(PARAMETERS) | dict(Settings(), epochs=None, learning_rate=None)
    assert training_settings(unset | {"data": "aariz"}) == Settings()
    assert training_settings(unset | {"data": "phantom"}) == Settings(epochs=8, learning_rate=1e-3)


def test_papermill_stores_one_run_from_either_folder(project, phantoms):
    options = ["-p", "seed", 4, "-p", "data", phantoms, "-p", "epochs", 1, "-p", "image_size", 64]
    first = command("papermill", "train.ipynb", "out.ipynb", *options, cwd=project / "notebooks")
    assert first.returncode == 0, first.stderr
    (path,) = project.glob("runs/*/run.json")
    stored = path.read_text()
    assert json.loads(stored)["settings"]["seed"] == 4
    predictions = pd.read_csv(path.with_name("predictions.csv"))
    assert list(predictions) == ["id", "split", "true", "predicted", "p1", "p2", "p3"]
    assert predictions["split"].value_counts().to_dict() == {"valid": 7, "test": 9}
    assert command("papermill", "notebooks/train.ipynb", "out.ipynb", *options).returncode == 0
    assert "Already stored" in (project / "out.ipynb").read_text()
    assert [path.read_text() for path in project.glob("runs/*/run.json")] == [stored]

    edit_notebook(project / "notebooks" / "train.ipynb", project / "mine.ipynb", *OTHER_FOLD)
    assert command("papermill", "mine.ipynb", "out.ipynb", *options).returncode == 0
    (other,) = set(project.glob("runs/*/run.json")) - {path}
    expected = edited_code(training_cells(project / "mine.ipynb"))
    assert json.loads(other.read_text())["code"] == expected != json.loads(stored)["code"]


def test_papermill_stops_on_a_misspelt_parameter(project):
    outcome = command("papermill", "notebooks/train.ipynb", "out.ipynb", "-p", "sead", 4)
    assert outcome.returncode != 0
    assert "Did you mean 'seed'" in outcome.stderr
    assert not (project / "runs").exists()


def test_a_study_survives_a_failed_run_then_carries_on_from_published(project, phantoms):
    (project / "tiny.yml").write_text(TINY)
    study = ["study", "tiny.yml", "--data", phantoms, "--no-render", "--device", "cpu"]
    assert command("cvm", *study, "--arms", "ce", "--seeds", "0").returncode == 0
    (first,) = project.glob("runs/phantom-*")
    assert '"device": "cpu"' in (project / "runs" / "notebooks" / f"{first.name}.ipynb").read_text()

    outcome = command("cvm", *study)
    assert outcome.returncode == 1
    assert "1 of 4 are done" in outcome.stdout
    assert "ce, seed 1: done; about" in outcome.stdout
    error = "The locator sha256:0000000000000000 is not in the cache"
    assert f"InputError: {error}" in outcome.stderr
    notebook = outcome.stderr.splitlines()[-1].partition("Its notebook is ")[2]
    assert error in Path(notebook).read_text()

    assert command("cvm", "publish", "tiny.yml").returncode == 0
    again = command("cvm", *study, "--arms", "ce", "--runs", "fresh", "--reuse-published")
    assert "2 of 2 are done" in again.stdout
    restored = project / "fresh" / first.name / "predictions.csv"
    assert restored.read_text() == (first / "predictions.csv").read_text()


def test_a_dry_run_lists_the_grid_seed_by_seed_and_stores_nothing(project, phantoms):
    study = ["study", "params/formulation.yml", "--data", phantoms, "--dry-run"]
    assert "72 to train" in command("cvm", *study).stdout
    lines = command("cvm", *study, "--seeds", "2-3", "--arms", "ce,focal").stdout.splitlines()
    listed = [line.strip().partition(":")[0] for line in lines[2:]]
    assert listed == ["ce, seed 2", "focal, seed 2", "ce, seed 3", "focal, seed 3"]
    assert not (project / "runs").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TINY + "seed: 3", "Did you mean 'seeds'"),
        (TINY + "  ce: {loss: focal}", "duplicate key"),
        (TINY + "  twin: {gamma: 3}", "same effective settings"),
        (TINY + "  other: {los: focal}", "arm 'other'.*Did you mean 'loss'"),
        (TINY + "contrasts: {planned: {pairs: [[ce, focal]]}}", "unknown arm 'focal'"),
        (TINY + "  six: {task: six}\ncontrasts: {planned: {pairs: [[ce, six]]}}", "one task"),
        ("", "dictionary"),
    ],
)
def test_a_wrong_params_file_is_named_with_the_cause(tmp_path, content, message):
    (tmp_path / "wrong.yml").write_text(content)
    with pytest.raises(InputError, match=f"(?s)wrong.yml.*{message}"):
        read_study(tmp_path / "wrong.yml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_params_file_saved_on_windows_is_the_same_study(tmp_path, encoding):
    original = ROOT / "params" / "formulation.yml"
    (tmp_path / "copy.yml").write_text(original.read_text("utf-8"), encoding, newline="\r\n")
    assert read_study(tmp_path / "copy.yml") == read_study(original)
