"""A researcher's own loss or network, from one Python file in a study folder."""

import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from support import command, made_up_dataset, made_up_results, store_results, train

from cvmlib.errors import InputError
from cvmlib.model.weights import load_weights, save_weights
from cvmlib.runs import schedule
from cvmlib.runs.publish import publish
from cvmlib.runs.store import run_name
from cvmlib.runs.study import Study
from cvmlib.runs.workflow import Options, check_study, run_study
from cvmlib.stager.model import SHIPPED_STAGER, Stager
from cvmlib.training.settings import Settings

IDEAS = '''
from torch import nn
from torch.nn import functional


def smooth(logits, targets):
    """Label smoothing."""
    return functional.cross_entropy(logits, targets, label_smoothing=0.1)


def tiny(outputs):
    return nn.Sequential(nn.AdaptiveAvgPool2d(8), nn.Flatten(), nn.Linear(64, outputs))
'''
BOTH = {"loss": "ideas.smooth", "backbone": "ideas.tiny"}
TRAP = "open('it ran', 'w').close()\n"


@pytest.fixture
def ideas(project):
    (project / "ideas.py").write_text(IDEAS)
    return project / "ideas.py"


def name(**values):
    return run_name(Settings.parse(values), made_up_dataset())


def check(project, data, **arm):
    study = {"seeds": [0], "settings": {"image_size": 64, "epochs": 1}, "arms": {"mine": arm}}
    (project / "mine.yml").write_text(json.dumps(study))
    return check_study(project / "mine.yml", Options({"data": str(data)}))


def test_a_study_and_papermill_train_the_same_run(project, ideas, phantoms, tmp_path):
    (job,) = check(project, phantoms, **BOTH).jobs
    runs = tmp_path / "outside the study"
    outcome = command("cvm", "study", "mine.yml", "--data", phantoms, "--runs", runs, "--no-render")
    assert "mine, seed 0: done" in outcome.stdout, outcome.stderr
    stored = json.loads((runs / job.run / "run.json").read_text())["settings"]
    assert BOTH.items() < stored.items()
    shown = job.notebook(runs).read_text()
    assert (shown.count('"image/jpeg": "'), "label_smoothing=0.1" in shown) == (4, True)

    values = BOTH | {"image_size": 64, "epochs": 1, "learning_rate": 1e-4}
    values |= {"data": str(phantoms), "runs": str(runs)}
    options = "-y", json.dumps(values), "--log-output"
    outcome = command("papermill", "train.ipynb", "out.ipynb", *options, cwd=project / "notebooks")
    assert f"Already stored: {job.run}" in outcome.stderr


def test_the_loss_that_is_named_is_the_one_that_trains(ideas, phantoms):
    values = {"backbone": "ideas.tiny", "learning_rate": 0.01, "epochs": 3}
    plain, smooth = (train(phantoms, loss=loss, **values) for loss in ("ce", "ideas.smooth"))
    assert (plain["p1"] - smooth["p1"]).abs().max() > 1e-3
    ideas.write_text(IDEAS.replace("0.1", "0.0"))
    pd.testing.assert_frame_equal(train(phantoms, loss="ideas.smooth", **values), plain, atol=1e-5)


@pytest.mark.parametrize("loss", ["coral", "corn"])
def test_an_own_network_takes_any_head(ideas, phantoms, loss):
    predictions = train(phantoms, backbone="ideas.tiny", loss=loss, task="six")
    assert list(predictions.filter(regex=r"^p\d").sum(axis=1)) == pytest.approx([1] * 16)


def test_an_edit_renames_only_the_runs_that_use_the_file(project, ideas):
    (project / "other.py").write_text(IDEAS)
    arms = [{"loss": "ideas.smooth"}, {"backbone": "ideas.tiny"}, {"loss": "other.smooth"}, {}]
    before = [name(**arm) for arm in arms]
    reworded = "# Café\n" + IDEAS.replace("Label smoothing", "Softer").replace("(64,", "(\n64,")
    ideas.write_text(reworded, "utf-8-sig", newline="\r\n")
    assert [name(**arm) for arm in arms] == before
    ideas.write_text(IDEAS.replace("0.1", "0.2"))
    assert [name(**arm) in before for arm in arms] == [False, False, True, True]


def test_a_timm_name_with_a_dot_stays_timms_beside_a_file_of_its_name(project):
    before = name(backbone="resnet18.tv_in1k", stages=3)
    for content in (IDEAS, "not Python ("):
        (project / "resnet18.py").write_text(content)
        assert name(backbone="resnet18.tv_in1k", stages=3) == before


def test_an_edit_in_mid_study_stops_it(project, ideas, phantoms, monkeypatch):
    def edit_while_a_job_runs(jobs, work, process):
        ideas.write_text(IDEAS.replace("0.1", "0.2"))
        yield jobs[0]

    monkeypatch.setattr(schedule, "_ended", edit_while_a_job_runs)
    with pytest.raises(InputError, match="of arm 'mine' changed while the study ran"):
        run_study(check(project, phantoms, **BOTH), project / "runs")


def test_edited_code_never_trains_under_the_earlier_name(ideas, phantoms):
    ideas.write_text(IDEAS.replace("0.1", "0.3"))
    earlier = Settings.parse(BOTH).changes()
    ideas.write_text(IDEAS)
    with pytest.raises(InputError, match=r"ideas\.py: changed after the settings were read"):
        train(phantoms, **earlier)


@pytest.mark.parametrize(
    ("arm", "old", "new", "message"),
    [
        ({"loss": "smooth"}, "", "", "unknown loss 'smooth'.*ideas.smooth"),
        ({"loss": "idea.smooth"}, "", "", r"idea\.py: No such file"),
        ({"loss": "../ideas.smooth"}, "", "", "unknown loss"),
        ({"loss": "ideas.smoth"}, "", "", r"ideas\.py: unknown name.*Did you mean 'smooth'"),
        ({"backbone": "idea.tiny"}, "", "", r"neither timm's nor your own.*idea\.py: No such"),
        ({"backbone": "ideas.tinny"}, "", "", "Did you mean 'tiny'"),
        ({"backbone": "ideas.tiny"}, "(outputs):", "(outputs)", r"ideas\.py, line 11: expected"),
        (BOTH | {"stages": 2}, "", "", "stages needs a timm backbone"),
        (BOTH, "import nn", "import nn, absent", r"ideas\.py, line 2: .*ImportError"),
        (BOTH, "import nn", "import nn\nimport os, helpers", "line 3: imports helpers from the"),
        (BOTH, "logits, targets)", "logits)", "ideas.smooth failed.*1 positional argument"),
        (BOTH, "0.1)", "0.1, reduction='none')", r"shape \(\), and gave \(7,\)"),
        (BOTH, "0.1)", "0.1).item()", "and gave <class 'float'>"),
        (BOTH, "0.1)", "0.1).detach()", "ideas.smooth failed.*does not require grad"),
        (BOTH, "64, outputs", "64, 6", r"ideas.tiny failed.*shape \(7, 3\), and gave \(7, 6\)"),
        (BOTH, "64, outputs", "32, outputs", "ideas.tiny failed.*cannot be multiplied"),
        (BOTH, "return nn.", "nn.", "should return a torch.nn.Module"),
    ],
)
def test_a_mistake_is_named_before_anything_trains(
    project, ideas, phantoms, arm, old, new, message
):
    ideas.write_text(IDEAS.replace(old, new))
    (project / "helpers.py").touch()
    with pytest.raises(InputError, match=rf"mine\.yml: arm 'mine': .*{message}"):
        check(project, phantoms, **arm)


def test_a_wrong_shape_is_named_outside_a_study_too(ideas, phantoms):
    ideas.write_text(IDEAS.replace("64, outputs", "64, 6"))
    with pytest.raises(InputError, match=r"shape \(7, 3\), and gave \(7, 6\)"):
        train(phantoms, **BOTH)


def test_runs_open_without_torch_and_without_running_or_having_the_file(project, ideas):
    ideas.write_text(TRAP + IDEAS)
    results = made_up_results(Study(seeds=[0, 1], arms={"ce": {}, "mine": BOTH}))
    store_results(results, project / "runs")
    publish(results, project / "published")
    code = """
import sys
from pathlib import Path
from cvmlib.runs.publish import read_published
from cvmlib.runs.survey import survey_runs

for _ in ("with the file", "without it"):
    (stored,), _ = survey_runs(Path("runs"))
    for results in (stored, read_published(Path("published"))):
        print(len(results.counts("mine", "test")), results.runs["mine"][0].record.settings.loss)
    Path("ideas.py").unlink(missing_ok=True)
print("torch" in sys.modules)
"""
    outcome = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert outcome.stdout.splitlines() == ["2 ideas.smooth"] * 4 + ["False"], outcome.stderr
    assert not (project / "it ran").exists()


def test_a_model_file_never_runs_the_code_that_it_names(project, ideas):
    ideas.write_text(TRAP + IDEAS)
    weights, about = load_weights(SHIPPED_STAGER, "stager")
    own_loss = Settings.parse(about["settings"] | {"loss": "ideas.smooth", "stretch": 0})
    save_weights(weights, about | {"settings": own_loss.changes()}, project / "loss.safetensors")
    own_network = Settings.parse(BOTH | {"folds": 2})
    save_weights({}, about | {"settings": own_network.changes()}, project / "net.safetensors")
    with pytest.raises(InputError, match=r"net\.safetensors: .*ideas\.tiny"):
        Stager.load(project / "net.safetensors")
    assert not (project / "it ran").exists()
    ideas.unlink()
    assert Stager.load(project / "loss.safetensors").settings == own_loss


@pytest.mark.parametrize("notebook", ["train", "losses", "audit", "locator"])
def test_a_new_studys_notebooks_have_no_outputs_and_cite_only_what_it_has(project, notebook):
    cells = json.loads((project / "notebooks" / f"{notebook}.ipynb").read_bytes())["cells"]
    assert not any(cell.get("outputs") for cell in cells)
    text = "".join(line for cell in cells for line in cell["source"])
    cited = set(re.findall(r"\w+\.(?:ipynb|md)\b|docs/", text)) - {"out.ipynb"}
    assert cited <= {path.name for path in project.glob("notebooks/*")}
