"""The wheel, outside the checkout, as a lab would use it."""

import ast
import csv
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from support import ROOT, command, words

from cvmlib.data.dataset import load_dataset
from cvmlib.errors import InputError
from cvmlib.report.render import render_own_runs
from cvmlib.template import create_study, sources

DEVICE = "<b>A</b> | *x* {{< var y >}} $1$ @me"
STUDY = """
seeds: [0]
settings: {backbone: four_block, image_size: 64, epochs: 1, task: "1-2,3-4,5-6"}
arms: {"soft <i>": {loss: soft}}
"""


def run(*arguments, cwd):
    outcome = subprocess.run(list(map(str, arguments)), cwd=cwd, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


def write_lab(folder, phantoms):
    """Names that a shell, a spreadsheet or Markdown would act on."""
    folder.mkdir()
    with (folder / "labels.csv").open("w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["file", "stage", "split", "patient", "device", "sex", "age", "rater 2"])
        for k, row in enumerate(load_dataset(phantoms).images.itertuples()):
            name = shutil.copy(row.path, folder / f"=Doe {k} $(touch x).bmp").name
            extra = [f"MRN{k}", [DEVICE, "B"][k % 2], "FM"[k % 3 > 0], 8 + k % 9, row.stage]
            sheet.writerow([name, row.stage, row.split, *extra])
    return folder / "labels.csv"


def test_a_lab_gets_from_the_wheel_to_its_own_report(tmp_path, phantoms, monkeypatch):
    monkeypatch.delenv("CVM_RUNS")
    pip = "-m", "pip", "--quiet", "--disable-pip-version-check"
    run(sys.executable, *pip, "wheel", "--no-deps", "--no-build-isolation", ROOT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert [n for n in names if n.endswith("train.ipynb")] == [
        "cvmlib/sources/notebooks/train.ipynb"
    ]
    assert not [name for name in names if "results/" in name]
    run(
        sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "env", cwd=tmp_path
    )
    python, cvm = tmp_path / "env" / "bin" / "python", tmp_path / "env" / "bin" / "cvm"
    run(python, *pip, "install", "--no-deps", "--ignore-installed", wheel, cwd=tmp_path)
    assert str(tmp_path) in run(python, "-c", "import cvmlib; print(cvmlib.__file__)", cwd=tmp_path)

    run(cvm, "init", "my study", cwd=tmp_path)
    study = tmp_path / "my study"
    assert all((study / name).read_bytes() == path.read_bytes() for name, path in sources().items())
    (study / "params" / "ours.yml").write_text(STUDY)
    labels = write_lab(tmp_path / "St. Mary's $(touch x); `id` é", phantoms)
    options = "--data", labels, "--external", "phantom"
    assert "Report:" in run(cvm, "study", "params/ours.yml", *options, cwd=study)
    page = study / "_output" / "reports" / "own.html"
    text = words(page).replace("&lt;", "<").replace("&gt;", ">")
    shown = [DEVICE, "soft <i>", "CS1–2 / CS3–4 / CS5–6", "Sex: female", "Age: under 10"]
    shown += ["Two raters 34", "34 patients", "352 images from synthetic phantoms"]
    assert [part for part in shown if part not in text] == []
    assert not re.search("Aariz|Focal|[Pp]aper [12]", text)
    assert not list(tmp_path.rglob("x"))

    run(cvm, "publish", "params/ours.yml", cwd=study)
    published = [path.read_text() for path in study.glob("reports/results/ours/*")]
    assert len(published) == 4
    assert not re.search(
        f"(?i)Doe |MRN|St. Mary|{re.escape(tmp_path.name)}", " ".join([*published, text])
    )


def test_every_import_is_a_declared_dependency():
    def normal(name):
        return re.split("[<>=]", name)[0].lower().replace("_", "-").replace(".", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"]
    imported = {
        (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
        for path in (ROOT / "cvmlib").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    providers = packages_distributions()
    undeclared = [
        name
        for name in imported - set(sys.stdlib_module_names) - {"cvmlib"}
        if not {*map(normal, providers.get(name, [name]))} & {*map(normal, declared)}
    ]
    assert undeclared == []


def test_every_file_names_the_same_python():
    version = (ROOT / ".python-version").read_text().strip()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["requires-python"] == f">={version}"
    assert f"- python={version}\n" in (ROOT / "environment.yml").read_text()


def test_a_build_takes_the_weights_notice_and_no_data(project):
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, project)
    shutil.copytree(ROOT / "cvmlib", project / "cvmlib")
    (project / "patients.csv").write_text("Doe")
    run(sys.executable, "-m", "hatchling", "build", cwd=project)
    with tarfile.open(next(project.glob("dist/*.tar.gz"))) as source:
        packed = {name.partition("/")[2] for name in source.getnames()}
    assert {*sources(), "hatch_build.py"} <= packed
    with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
        assert b"Copyright (c) Soumith Chintala" in wheel.read("cvmlib/shipped/NOTICE.txt")
        assert not re.search("patients|pycache", " ".join([*packed, *wheel.namelist()]))


def test_git_takes_a_studys_sources_and_nothing_else(project):
    own = ["ideas.py", "own.yml", "params/ours.yml", "reports/_ours.qmd"]
    own += [f"reports/results/ours/{p.name}" for p in ROOT.glob("reports/results/crop/*")]
    private = ["stages.html", "stages.csv", ".stages.csv.cvm-predict", "out.ipynb", "IM0001"]
    private += ["notebooks/executed.ipynb", "cephs/A.JPG", "cephs/1.2.840", "cephs/labels.csv"]
    private += ["params/labels.xlsx", "reports/film.PNG", "reports/results/ours/labels.csv"]
    private += ["cephs/notes.txt", "runs/a/predictions.csv", ".venv/a.py", "x/site-packages/a.py"]
    for name in own + private:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    run("git", "init", cwd=project)
    run("git", "add", ".", cwd=project)
    assert set(run("git", "ls-files", cwd=project).splitlines()) == {*sources(), *own}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_git_ignores_none_of_the_checkouts_sources():
    assert run("git", "ls-files", "--cached", "--ignored", "--exclude-standard", cwd=ROOT) == ""


def test_init_can_be_repeated_but_replaces_nothing(project):
    (project / "Snakefile").unlink()
    create_study(project)
    assert (project / "Snakefile").exists()
    (project / "params" / "demo.yml").write_text("mine")
    with pytest.raises(InputError, match=r"own params/demo\.yml, so nothing was written"):
        create_study(project)
    assert (project / "params" / "demo.yml").read_text() == "mine"


def test_outside_a_study_the_message_says_how_to_make_one(tmp_path):
    outcome = command("cvm", "study", cwd=tmp_path)
    assert (outcome.returncode, "cvm init" in outcome.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_missing_quarto_gets_the_way_to_install_it(project, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(InputError, match=r"quarto\.org.*conda install"):
        render_own_runs(project / "runs")
