"""Edited code or labels never pass for a stored run, and stored runs outlive the code."""

import json
import shutil

import pytest
from support import OTHER_FOLD, ROOT, edit_notebook, made_up_results, store_results

from cvmlib import code_digest
from cvmlib.code_digest import source_digest, training_cells
from cvmlib.errors import InputError
from cvmlib.model.losses import LOSSES
from cvmlib.runs import schedule, store
from cvmlib.runs.publish import publish, read_published
from cvmlib.runs.study import Study
from cvmlib.runs.survey import survey_runs
from cvmlib.runs.workflow import Options, check_study, run_study
from cvmlib.training.parameters import edited_code, training_settings
from cvmlib.training.settings import Settings

NOTEBOOK = ROOT / "notebooks" / "train.ipynb"
TINY = "seeds: [0, 1]\narms: {ce: {backbone: four_block, image_size: 64, epochs: 1}}\n"
STUDY = Study(seeds=[0, 1], arms={"ce": {}, "focal": {"loss": "focal"}})


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        (*OTHER_FOLD, True),
        ("threads = 1 ", "threads = 1; mixup = 0.1 ", True),
        ("partitions = inputs", "%env MIXUP=1\\npartitions = inputs", True),
        ("partitions = inputs", "gamma = 1\\npartitions = inputs", True),
        ("part.pixels[rows], settings)", "part.pixels.zero_(), settings)", True),
        ("train_once(train, settings,", "train_once(train, other,", True),
        ("Adam lowers", "Adam minimises", False),
        (
            "folds = list(enumerate(partitions))",
            "folds = (list(enumerate(partitions)))  # !",
            False,
        ),
        ("seed = 0", "seed: int = 4", False),
        ("charts.learning_curves(", "charts.other_curves(", False),
    ],
)
def test_only_code_that_can_affect_training_counts_in_the_notebook(tmp_path, old, new, counts):
    edit_notebook(NOTEBOOK, tmp_path / "mine.ipynb", old, new)
    before, after = (edited_code(training_cells(p)) for p in (NOTEBOOK, tmp_path / "mine.ipynb"))
    assert (before != after) == counts


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("min=1e-12", "min=1e-6", True),
        ("gamma: float = 0", "gamma: float = 0.0", True),
        ("Lin et al.", "Lin and others", False),
        ("# The floor keeps", "# This keeps", False),
        ('"ce": Loss(cross_entropy),', "'ce': Loss(\r\n cross_entropy,\r\n),", False),
    ],
)
def test_only_code_counts_in_the_library(tmp_path, old, new, counts):
    losses = shutil.copytree(ROOT / "cvmlib" / "model", tmp_path / "model") / "losses.py"
    edit_notebook(losses, losses, old, new)
    shutil.copytree(losses.parent, losses.parent / ".ipynb_checkpoints")
    assert (source_digest("model", root=tmp_path) != source_digest("model")) == counts


def test_a_study_plans_other_runs_after_an_edit_to_a_loss(project, phantoms, monkeypatch):
    (project / "tiny.yml").write_text(TINY)
    before = check_study(project / "tiny.yml", Options({"data": str(phantoms)})).plan
    monkeypatch.setattr(code_digest, "library_digest", lambda: "edited")
    after = check_study(project / "tiny.yml", Options({"data": str(phantoms)})).plan
    assert after.code not in {"", before.code}
    assert not set(before.run_names("ce")) & set(after.run_names("ce"))


def test_a_notebook_of_an_earlier_release_gets_the_upgrade_step(tmp_path):
    edit_notebook(NOTEBOOK, tmp_path / "old.ipynb", "train_once(", "str(")
    with pytest.raises(InputError, match=r"earlier release\. Replace it with .*train\.ipynb"):
        training_cells(tmp_path / "old.ipynb")
    with pytest.raises(InputError, match="earlier release"):
        training_settings(dict(Settings(), data="phantom"))


@pytest.mark.parametrize("edited", ["labels or images", "training code"])
def test_an_edit_in_mid_study_is_reported_as_that(project, folder, monkeypatch, capsys, edited):
    def edit_while_a_job_runs(jobs, work, process):
        if edited == "training code":
            edit_notebook(NOTEBOOK, project / "notebooks" / "train.ipynb", *OTHER_FOLD)
        else:
            label = min(folder.glob("train/Annotations/CVM Stages/*"))
            stage = json.loads(label.read_text())["cvm_stage"]["value"] % 6 + 1
            label.write_text(json.dumps({"cvm_stage": {"value": stage}}))
        yield jobs[0]

    monkeypatch.setattr(schedule, "_ended", edit_while_a_job_runs)
    (project / "tiny.yml").write_text(TINY)
    checked = check_study(project / "tiny.yml", Options({"data": str(folder)}))
    with pytest.raises(InputError, match=f"The {edited} .*changed while the study ran"):
        run_study(checked, project / "runs")
    assert "FAILED" not in capsys.readouterr().out


def test_runs_of_different_code_are_kept_apart(tmp_path):
    for code in ("", "abc123"):
        store_results(made_up_results(STUDY, code=code), tmp_path)
    for _ in ("with their plans", "as if made by hand"):
        studies, _ = survey_runs(tmp_path)
        assert {r.plan.code: len(r.all_runs) for r in studies} == {"": 4, "abc123": 4}
        shutil.rmtree(tmp_path / "studies", ignore_errors=True)
    publish(made_up_results(STUDY, code="abc123"), tmp_path / "out")
    assert {run.record.code for run in read_published(tmp_path / "out").all_runs} == {"abc123"}
    with pytest.raises(InputError, match="other training code"):
        publish(made_up_results(STUDY), tmp_path / "out")


def test_a_run_whose_loss_is_unknown_here_is_whole(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(LOSSES, "mine", LOSSES["ce"])
        # This loss takes no γ, which only the code that ran can know.
        study = Study(seeds=[0, 1], arms={"ce": {}, "mine": {"loss": "mine", "gamma": 3}})
        results = made_up_results(study, code="abc123")
        store_results(results, tmp_path)
        publish(results, tmp_path / "out")
    run = results.runs["mine"][0]
    store.save_run(run, tmp_path)
    assert not (tmp_path / ".replaced").exists()
    (found,), damaged = survey_runs(tmp_path)
    assert (found.plan.name, len(found.all_runs), damaged) == ("made-up", 4, [])
    assert len(read_published(tmp_path / "out").all_runs) == 4

    shutil.rmtree(tmp_path / "studies")
    path = tmp_path / run.record.run / "run.json"
    content = json.loads(path.read_text())
    content["settings"] |= {"mixup": 0.2, "schedule": "cosine"}
    path.write_text(json.dumps(content))
    studies, damaged = survey_runs(tmp_path)
    assert (sorted(len(each.all_runs) for each in studies), damaged) == ([1, 3], [])
    assert store.load_run(path.parent).record.settings.changes()["mixup"] == 0.2
