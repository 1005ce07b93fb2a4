"""After any mishap no finished run is lost, no partial one counts, and the command completes."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import ROOT, command

from cvmlib.data.dataset import load_dataset
from cvmlib.data.phantom import phantom_folder
from cvmlib.runs.survey import survey_runs

TINY = "seeds: [0, 1]\narms: {ce: {backbone: four_block, image_size: 64, epochs: 2}}\n"


def predictions(runs):
    return {path.parent.name: path.read_text() for path in runs.glob("[!.]*/predictions.csv")}


def counted(runs):
    return sum(len(results.all_runs) for results in survey_runs(runs)[0])


@pytest.fixture(scope="module")
def study(tmp_path_factory, phantoms):
    params = tmp_path_factory.mktemp("params") / "tiny.yml"
    params.write_text(TINY)

    def run(runs, *options):
        arguments = "study", params, "--data", phantoms, "--runs", runs, "--no-render", *options
        return command("cvm", *arguments, cwd=ROOT)

    return run


@pytest.fixture(scope="module")
def undisturbed(study, tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    assert study(runs).returncode == 0
    assert counted(runs) == 2
    return runs


def test_one_mishap_after_another(study, undisturbed, tmp_path, monkeypatch):
    runs, (first,) = tmp_path / "runs", undisturbed.glob("*-seed0-*")
    shutil.copytree(first, runs / first.name)
    before = predictions(runs)
    shutil.copy(Path(__file__).with_name("faults.py"), tmp_path / "sitecustomize.py")
    for fault, exit_code, trace in (
        ("kill in mid-run", -9, ""),
        ("kill in mid-write", -9, ""),
        ("full disk", 1, "File too large"),
        ("NaN loss", 1, "diverged in epoch 1"),
    ):
        with monkeypatch.context() as patch:
            patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
            patch.setenv("FAULT", fault)
            outcome = study(runs)
        assert outcome.returncode == exit_code, fault
        assert "1 of 2 are done" in outcome.stdout
        assert trace in (runs / "snakemake.log").read_text()
        assert (predictions(runs), counted(runs)) == (before, 1)
    assert len(list(runs.glob(".partial-*/*/history.csv"))) == 1, "the kill missed the write"
    outcome = study(runs)
    assert (outcome.returncode, "seed 1: done" in outcome.stdout) == (0, True)
    assert predictions(runs) == predictions(undisturbed)


def test_two_studies_at_once_on_one_cache_then_damage_everywhere(
    study, undisturbed, tmp_path, monkeypatch
):
    monkeypatch.setenv("CVM_CACHE", str(tmp_path / "cache"))
    runs = tmp_path / "runs"
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(lambda subset: study(runs, *subset), [[], ["--seeds", "0"]]))
    assert [outcome.returncode for outcome in outcomes] == [0, 0]
    assert predictions(runs) == predictions(undisturbed)

    (damaged,) = runs.glob("*-seed1-*/predictions.csv")
    for path in [damaged, *runs.glob("studies/*"), *tmp_path.glob("cache/*/*.npz")]:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert counted(runs) == 1
    assert "1 of 2 are done" in study(runs).stdout
    assert predictions(runs) == predictions(undisturbed)


def test_damaged_phantoms_are_drawn_again():
    before = load_dataset("phantom").summary
    next(phantom_folder().glob("test/Cephalograms/*")).unlink()
    assert load_dataset("phantom").summary == before
