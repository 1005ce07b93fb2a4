"""What 0.1.0 stored still opens: its model files, and its runs under their own names."""

import json
import subprocess

import numpy as np
import pytest
from support import ROOT, train

from cvmlib.analysis.copies import LEAKED
from cvmlib.data.dataset import load_dataset
from cvmlib.errors import InputError
from cvmlib.report.page import Page
from cvmlib.runs.publish import published_studies
from cvmlib.runs.store import read_table, save_run
from cvmlib.runs.survey import survey_runs
from cvmlib.stager.files import stage_files

RESULTS = ROOT / "reports" / "results"
FIRST = {name: each for name, each in published_studies(RESULTS).items() if not each.is_traced}


def released_file(name, folder):
    shown = subprocess.run(
        ["git", "show", f"aad7425:cvmlib/shipped/{name}"], cwd=ROOT, capture_output=True
    )
    if shown.returncode:
        pytest.skip("needs the repository's history")
    (folder / name).write_bytes(shown.stdout)
    return folder / name


def test_its_stager_stages_and_now_measures(phantoms, tmp_path):
    model = released_file("stager.safetensors", tmp_path)
    table = stage_files(phantoms / "test" / "Cephalograms", model)
    assert (table["status"] == "ok").all()
    assert table["stage"].corr(table["c3_front_height"]) > 0.6
    with pytest.raises(InputError, match="does not record its own mix"):
        stage_files([], model, mix=[1] * 6)


def test_its_stager_gives_much_the_answers_that_it_gave(real_data, tmp_path):
    then = FIRST["stager"].rows("best")[0]
    paths = load_dataset(real_data).found.set_index("id")["path"][then["id"]]
    now = stage_files(paths, released_file("stager.safetensors", tmp_path))
    before, after = (table.filter(regex=r"^p(_cs)?\d") @ np.arange(1, 7) for table in (then, now))
    assert (np.abs(before.to_numpy() - after.to_numpy()) < 0.5).mean() > 0.95


def test_its_locator_crops_for_training(phantoms, tmp_path):
    locator = released_file("locator.safetensors", tmp_path)
    rows = train(phantoms, input="crop", locator=str(locator), backbone="four_block")
    assert (len(rows), rows["refused"].sum()) == (16, 0)


def test_its_studies_find_their_runs(tmp_path):
    stored = json.loads((RESULTS / "stager" / "study.json").read_bytes())
    assert "names" not in stored
    (tmp_path / "studies").mkdir()
    name = f"stager-{stored['dataset']['fingerprint'][:12]}.json"
    (tmp_path / "studies" / name).write_text(json.dumps(stored))
    for runs in FIRST["stager"].runs.values():
        save_run(runs[0], tmp_path)
    (study,), damaged = survey_runs(tmp_path)
    assert (list(study.runs), damaged) == (list(FIRST["stager"].runs), [])
    for results in FIRST.values():
        for arm, runs in results.runs.items():
            assert {run.record.run for run in runs} <= set(results.plan.run_names(arm))


def test_the_report_scores_no_leaked_image():
    leaked, page = set(read_table(RESULTS / LEAKED)["id"]), Page.published()
    whole = FIRST["formulation"].rows("ce")[0]
    assert leaked < set(whole["id"])
    for analysis in page.scored:
        for arm in analysis.results.runs:
            for rows in analysis.results.rows(arm):
                assert list(rows["id"]) == [name for name in whole["id"] if name not in leaked]
                assert list(rows["true"]) == list(
                    analysis.results.task(arm).classes_of(analysis.stages)
                )
    devices = page.losses.subgroups("device").values()
    assert sum(members.sum() for members in devices) == len(whole) - len(leaked)


def test_the_leaked_images_are_those_that_the_audit_finds(real_data):
    found = load_dataset(real_data).found.set_index("id")
    test, used = (found.loc[FIRST["stager"].rows("best", s)[0]["id"]] for s in ("test", "fold"))
    leaked = test.index[test["radiograph"].isin(used["radiograph"])]
    assert sorted(leaked) == sorted(read_table(RESULTS / LEAKED)["id"])
