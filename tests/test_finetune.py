"""Arms that start from a model file, the films that it has seen, and the choice among them."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from support import ROOT, made_up_dataset, made_up_results, train, words

from cvmlib.analysis.choice import choose_arm
from cvmlib.data.dataset import SEEN_FILM, SEEN_PATIENT, load_dataset
from cvmlib.errors import InputError
from cvmlib.evaluate import evaluate
from cvmlib.locator.locate import Locator
from cvmlib.locator.registry import SHIPPED_LOCATOR, SHIPPED_STAGER, locator_file
from cvmlib.runs.publish import publish, read_published
from cvmlib.runs.results import collect
from cvmlib.runs.store import WEIGHTS, run_name
from cvmlib.runs.study import Study, read_study
from cvmlib.runs.workflow import Options, check_study
from cvmlib.stager.build import build_stager, pack
from cvmlib.stager.files import stage_files
from cvmlib.stager.model import Stager
from cvmlib.stats.calibration import probability_columns
from cvmlib.training import inputs, loop
from cvmlib.training.parameters import PARAMETERS, data_choice, training_settings
from cvmlib.training.screening import DataChoice, open_dataset
from cvmlib.training.settings import Settings

FOLDS = {"folds": 2, "calibrate": True}


def shipped_with(path, settings=(), **changes):
    """A change to None removes the key."""
    with safe_open(SHIPPED_STAGER, "numpy") as file:
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        about = json.loads(file.metadata()["cvm"]) | changes
    about["settings"].update(settings)
    save_file(weights, path, {"cvm": json.dumps({k: v for k, v in about.items() if v})})
    return str(path)


def notebook(**given):
    """The variables of train.ipynb."""
    defaults = dict(Settings()) | dict(DataChoice()) | given
    return {name: defaults.get(name) for name in PARAMETERS}


def probabilities(table):
    return table.filter(regex=r"^p(_cs)?\d$").to_numpy(float)


@pytest.fixture(scope="module")
def images(phantoms):
    return load_dataset(phantoms).images


def test_an_untrained_arm_gives_the_answers_of_predict(phantoms, images):
    values = {"start_from": "shipped", "refit": "nothing", "image_size": 128}
    rows = train(phantoms, **values, **FOLDS)
    staged = stage_files(images.set_index("id")["path"][rows["id"]])
    assert set(rows["split"]) == {"fold1", "fold2", "test"}
    answers = staged[["stage", "stage_low", "stage_high"]].to_numpy(int)
    assert (rows[["predicted", "low", "high"]].to_numpy() == answers).all()
    np.testing.assert_allclose(probabilities(rows), probabilities(staged), atol=1e-5)


def test_a_model_of_the_first_release_can_be_a_start(phantoms, images, tmp_path):
    name = "aad7425:cvmlib/shipped/stager.safetensors"
    shown = subprocess.run(["git", "show", name], cwd=ROOT, capture_output=True)
    if shown.returncode:
        pytest.skip("needs the repository's history")
    (model := tmp_path / "first").write_bytes(shown.stdout)
    start = Settings.inherited(str(model))
    rows = train(phantoms, **start, refit="nothing", **FOLDS).tail(3)
    staged = stage_files(images.set_index("id")["path"][rows["id"]], model)
    np.testing.assert_allclose(probabilities(rows), probabilities(staged), atol=1e-5)


def test_each_fold_starts_from_its_own_network_and_learns(phantoms):
    settings = Settings.parse({"start_from": "shipped", "epochs": 1, "fixed_stages": 1} | FOLDS)
    parts = inputs.load_partitions(load_dataset(phantoms), settings, torch.device("cpu"))[1]
    network, parent = loop.build_network(settings, parts["train"], 1), Stager.load().networks[1]
    torch.testing.assert_close(network.state_dict(), parent.state_dict(), rtol=0, atol=0)
    loop.fit(network, parts, settings, 1)
    assert torch.equal(network.features.conv1.weight, parent.features.conv1.weight)
    assert not torch.equal(network.head.weight, parent.head.weight)


def test_a_run_is_named_by_the_files_content_and_not_its_path(tmp_path):
    def name(path):
        return run_name(Settings.parse({"start_from": str(path)}), made_up_dataset())

    model = shutil.copy(SHIPPED_STAGER, tmp_path / "model")
    assert name(model) == name("shipped")
    assert name(shipped_with(model, data="other")) != name("shipped")


def test_the_file_decides_the_network_and_the_input(tmp_path):
    model = shipped_with(tmp_path / "m", {"box_scale": 1.1, "locator": "sha256:" + "0" * 16})
    settings = training_settings(notebook(start_from=model))
    assert (settings.task, settings.size, settings.box_scale) == ("six", (128, 80), 1.1)
    # Its locator is in no cache, so it comes out of the file.
    tracer = Locator.load(locator_file(settings.locator)).tracer
    torch.testing.assert_close(tracer.state_dict(), Stager.load().locator.tracer.state_dict())
    assert training_settings(notebook(**dict(settings))) == settings


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"start_from": "shipped", "task": "three"}, "task: start_from sets it to 'six'"),
        ({"start_from": "absent.safetensors"}, "absent.safetensors: no such file"),
        ({"start_from": str(SHIPPED_LOCATOR)}, "locator.safetensors: not a model file"),
        ({"start_from": str(ROOT / "README.md")}, "README.md: not a model file"),
        ({"refit": "nothing", **FOLDS}, "needs start_from"),
    ],
)
def test_a_wrong_start_is_named(values, message, tmp_path):
    (params := tmp_path / "p.yml").write_text(json.dumps({"seeds": [0], "arms": {"a": values}}))
    with pytest.raises(InputError, match=message):
        read_study(params)


def test_seen_films_and_their_patients_are_left_out_of_every_arm(project, images, tmp_path):
    sheet = images[["path", "stage"]].rename(columns={"path": "file"})
    sheet.assign(patient=[0, *range(len(images) - 1)]).to_csv("labels.csv", index=False)
    model = shipped_with(tmp_path / "m", seen=[images["mark"][0], images["mark"][5]])
    arms = {"own": {"backbone": "two_layer"}, "tuned": {"start_from": model}}
    (params := project / "p.yml").write_text(json.dumps({"seeds": [0], "arms": arms}))
    checked = check_study(params, Options({"data": "labels.csv"}, arms=["own"]))
    assert checked.plan.dataset.left_out == {SEEN_FILM: 2, SEEN_PATIENT: 1}
    assert f"{SEEN_FILM} (2)" in str(checked.plan.dataset)
    assert str(tmp_path) not in checked.plan.model_dump_json()
    for variables in (
        notebook(**dict(checked.data)),
        notebook(data="labels.csv", start_from=model),
    ):
        dataset = open_dataset(data_choice(variables))
        assert set(dataset.images["sha256"]) == set(images["sha256"].drop([0, 1, 5]))
        assert dataset.summary.fingerprint == checked.plan.dataset.fingerprint


def test_a_model_that_does_not_record_its_films_needs_the_labs_word(phantoms, tmp_path):
    variables = notebook(data=str(phantoms), start_from=shipped_with(tmp_path / "m", seen=None))
    with pytest.raises(InputError, match="does not record every film"):
        open_dataset(data_choice(variables))
    assert open_dataset(data_choice(variables | {"assume_unseen": True})).summary.used == 34


@pytest.mark.parametrize("metric", ["QWK", "MAE"])
def test_the_first_arm_stays_unless_it_is_beaten_out_of_fold_beyond_noise(metric):
    arms = {arm: {"epochs": k} for k, arm in enumerate(["first", "near", "far"], start=1)}
    study = Study(seeds=[0, 1], settings={"task": "six", "folds": 2}, arms=arms, choose_by=metric)
    results = made_up_results(study, {"first": 1.5, "near": 0.7, "far": 0.3})
    assert choose_arm(results)[0] == "far"

    def ahead(run, rows):
        table = run.predictions
        is_right = table.index.isin(rows) | (table["split"] == "test")
        return replace(
            run,
            predictions=table.assign(predicted=table["predicted"].mask(is_right, table["true"])),
        )

    # A rival that is perfect on test, and out of fold is ahead by three images.
    runs = results.runs["first"]
    wrong = runs[0].predictions.query("predicted != true").index[:3]
    results = replace(results, runs={"first": runs, "near": [ahead(run, wrong) for run in runs]})
    arm, why = choose_arm(results)
    assert arm == "first"
    assert f"near: {'+' if metric == 'QWK' else '−'}" in why


def test_the_shipped_params_compare_four_arms_and_the_stagers_choose_nothing():
    study = read_study(ROOT / "params" / "finetune.yml")
    shipped, recalibrated, tuned, own = map(study.settings_of, study.arms)
    assert shipped.start_from == recalibrated.start_from == tuned.start_from != own.start_from
    assert shipped.epochs == Settings().epochs, "an untrained arm keeps no recipe"
    stager = read_study(ROOT / "params" / "stager.yml")
    assert own == stager.settings_of("best")
    assert not stager.choose_by


def test_a_recalibrated_model_is_packed_and_published_without_its_parent(
    project, phantoms, images, monkeypatch, tmp_path
):
    parent = shipped_with(tmp_path / "parent", data="another clinic")
    settings = {"start_from": parent, **FOLDS}
    arms = {"kept": {"refit": "nothing"}, "again": {"refit": "calibration"}}
    content = {"seeds": [0], "settings": settings, "arms": arms, "choose_by": "QWK"}
    (params := project / "p.yml").write_text(json.dumps(content))
    options, runs = Options({"data": str(phantoms)}, arms=["again"]), project / "runs"
    build_stager(params, options, runs, project / "child", choose_arm)
    results = collect(check_study(params, options).plan, runs)
    publish(results, project / "published")
    assert list(results.runs) == ["again"]

    # The same run, had its parent not recorded its films.
    (run,) = results.all_runs
    start = Settings.inherited(shipped_with(tmp_path / "older", seen=None))
    record = run.record.model_copy(
        update={"settings": run.record.settings.model_copy(update=start)}
    )
    pack(replace(run, record=record), runs / record.run / WEIGHTS, images, project / "unsure")
    predictions, _ = evaluate(phantoms, project / "scores", project / "unsure")
    is_test = predictions["file"].str.startswith("test")
    assert predictions["in_training"][~is_test].eq(True).all()
    assert predictions["left_out"].isna().equals(is_test)
    assert predictions["in_training"].isna().equals(is_test) and is_test.sum() == 9
    page = words(project / "scores" / "report.html")
    assert "could not be checked" in page and "trained on 25 of your 34 images" in page
    with pytest.raises(InputError, match="does not record every film"):
        open_dataset(DataChoice(data=str(phantoms), unseen_by=["unsure"]))

    monkeypatch.setenv("CVM_CACHE", str(tmp_path / "another cache"))
    child, shipped = Stager.load("child"), Stager.load()
    for ours, theirs in zip(child.networks, shipped.networks, strict=True):
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    learnt = images.query("split != 'test'")
    assert sum(child.calibration.counts) == len(learnt)
    assert set(child.seen) == {*shipped.seen, *learnt["mark"]} and not child.saw_more
    published = read_published(project / "published")
    assert published.plan.study.settings_of("again").size == (128, 80)
    (test,) = published.rows("again")
    staged = stage_files(images.query("split == 'test'")["path"], "child")
    np.testing.assert_allclose(probabilities(staged), probability_columns(test), atol=1e-4)
