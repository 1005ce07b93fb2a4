"""What 0.1.0 stored still opens: its model files, and its runs under their own names."""

import io
import shutil
import subprocess
import tarfile

import numpy as np
import pytest
from support import ROOT, render, train, words

from cvmlib.analysis.arms import Analysis
from cvmlib.analysis.copies import without_test_images
from cvmlib.data.dataset import load_dataset, open_manifest
from cvmlib.errors import InputError
from cvmlib.runs.publish import published_studies, read_published
from cvmlib.runs.store import read_table, save_run
from cvmlib.runs.survey import survey_runs
from cvmlib.stager.files import stage_files

RESULTS = ROOT / "reports" / "results"
LEAKED = set(read_table(RESULTS / "leaked.csv")["id"])


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    command = ["git", "archive", "aad7425", "cvmlib/shipped", "reports/results"]
    packed, folder = (
        subprocess.run(command, cwd=ROOT, capture_output=True),
        tmp_path_factory.mktemp("0.1.0"),
    )
    if packed.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def first(release):
    return published_studies(release / "reports" / "results")


def test_its_stager_stages_and_now_measures(phantoms, release):
    model = release / "cvmlib/shipped/stager.safetensors"
    table = stage_files(phantoms / "test" / "Cephalograms", model)
    assert (table["status"] == "ok").all()
    assert table["stage"].corr(table["c3_front_height"]) > 0.6
    with pytest.raises(InputError, match="does not record its own mix"):
        stage_files([], model, mix=[1] * 6)


def test_its_stager_gives_much_the_answers_that_it_gave(real_data, release, first):
    then = first["stager"].rows("best")[0]
    paths = open_manifest(real_data, {}).table.set_index("id")["path"][then["id"]]
    now = stage_files(paths, release / "cvmlib/shipped/stager.safetensors")
    before, after = (table.filter(regex=r"^p(_cs)?\d") @ np.arange(1, 7) for table in (then, now))
    assert (np.abs(before.to_numpy() - after.to_numpy()) < 0.5).mean() > 0.95


def test_its_locator_crops_for_training(phantoms, release):
    locator = release / "cvmlib/shipped/locator.safetensors"
    rows = train(phantoms, input="crop", locator=str(locator), backbone="four_block")
    assert (len(rows), rows["refused"].sum()) == (16, 0)


def test_its_studies_find_their_runs_and_are_reported(release, first, project):
    assert len(first) == 10
    for results in first.values():
        for arm, runs in results.runs.items():
            assert {run.record.run for run in runs} <= set(results.plan.run_names(arm))
    (project / "runs" / "studies").mkdir(parents=True)
    for name in ("stager", "devices"):
        stored = release / "reports" / "results" / name / "study.json"
        assert '"names": {' not in stored.read_text()
        fingerprint = first[name].plan.dataset.fingerprint[:12]
        shutil.copy(stored, project / "runs" / "studies" / f"{name}-{fingerprint}.json")
        for runs in first[name].runs.values():
            save_run(runs[0], project / "runs")
    studies, damaged = survey_runs(project / "runs")
    found = {each.plan.name: list(each.runs) for each in studies}
    assert (found, damaged) == ({name: list(first[name].runs) for name in found}, [])
    text = words(render(project) / "own.html")
    assert all(part in text for part in ("Device left out", "Range holds, CS4"))


def test_leaked_images_can_be_left_unscored():
    results = read_published(RESULTS / "formulation")
    whole, study = results.rows("ce")[0], Analysis(without_test_images(results, LEAKED))
    assert set(whole["id"]) > LEAKED
    for arm in study.arms:
        for rows in study.results.rows(arm):
            assert list(rows["id"]) == [name for name in whole["id"] if name not in LEAKED]
            assert list(rows["true"]) == list(study.results.task(arm).classes_of(study.stages))
    assert sum(map(sum, study.subgroups("device").values())) == len(whole) - len(LEAKED)


def test_the_leaked_images_are_those_that_the_audit_finds(real_data, first):
    found = load_dataset(real_data).found.set_index("id")
    test, used = (found.loc[first["stager"].rows("best", s)[0]["id"]] for s in ("test", "fold"))
    leaked = test.index[test["radiograph"].isin(used["radiograph"])]
    assert set(leaked) == LEAKED
