"""Training on fewer images, on another mix of classes, or without a device changes only that."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
from support import ROOT, command, train

from cvmlib.data import aariz
from cvmlib.data.dataset import load_dataset
from cvmlib.errors import InputError
from cvmlib.model.optimiser import Optimiser
from cvmlib.runs.store import run_name
from cvmlib.runs.study import read_study
from cvmlib.training import inputs, loop, scoring
from cvmlib.training.partitions import partition
from cvmlib.training.settings import Settings

TINY = {"backbone": "two_layer", "filters": [2, 2], "image_size": 64}


def trained_on(**values):
    return partition(load_dataset("phantom").images, Settings(**values))[0].rows["train"]


def name_devices(folder, names):
    ids = pd.read_csv(folder / aariz.DEVICE_TABLE)["cephalogram_id"]
    table = pd.DataFrame({"cephalogram_id": ids, "machine": np.resize(names, len(ids))})
    table.to_csv(folder / aariz.DEVICE_TABLE, index=False)
    return load_dataset(folder)


def test_subsets_are_nested_keep_the_mix_and_follow_the_seed_but_not_the_task():
    whole, half, quarter = (trained_on(train_share=share) for share in (1, 0.5, 0.25))
    assert set(quarter["id"]) < set(half["id"]) < set(whole["id"])
    assert (len(half), len(quarter)) == (104, 52)
    assert (half["stage"].value_counts() - whole["stage"].value_counts() / 2).abs().max() <= 0.5
    assert set(trained_on(train_share=0.5, task="six")["id"]) == set(half["id"])
    other = trained_on(train_share=0.5, seed=1)
    assert set(other["id"]) != set(half["id"])
    assert sorted(other["stage"]) == sorted(half["stage"])


@pytest.mark.parametrize(("ratio", "sizes"), [(1, [21, 21, 20]), (17, [3, 9, 50])])
def test_the_imbalance_changes_at_a_fixed_size(ratio, sizes):
    rows = trained_on(train_share=0.3, imbalance=ratio)
    assert list(rows.groupby("class").size()) == sizes
    assert rows["id"].is_unique


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"imbalance": 1}, r"would have \[70, 69, 69\] of their .* Lower train_share"),
        ({"imbalance": 900, "train_share": 0.1}, "Raise train_share"),
        ({"train_share": 0.001}, "too small for 208 training images"),
        ({"leave_device_out": True}, "two or more devices"),
    ],
)
def test_a_design_that_the_data_cannot_fill_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        trained_on(**values)


@pytest.mark.parametrize("sampler", ["shuffle", "weighted"])
def test_fewer_images_get_as_many_steps(phantoms, monkeypatch, sampler):
    steps = []
    monkeypatch.setattr(Optimiser, "descend", lambda self, loss: steps.append(loss))
    train(phantoms, **TINY, batch_size=3, epochs=2, train_share=0.25, sampler=sampler)
    assert len(steps) == 2 * 18 // 3


def test_shuffled_rounds_draw_every_image_about_equally():
    order = loop.epoch_order(torch.zeros(10), Settings(), torch.Generator().manual_seed(0), 25)
    assert sorted(order.bincount().tolist()) == [2] * 5 + [3] * 5


def test_each_image_is_scored_by_the_network_that_never_saw_its_device(folder):
    dataset = name_devices(folder, ["A", "B", "C"])
    settings, devices = (
        Settings(**TINY, leave_device_out=True),
        dataset.images.set_index("id")["device"],
    )
    partitions = inputs.load_partitions(dataset, settings, torch.device("cpu"))
    networks, left_out = [], {}
    for answer, parts in enumerate(partitions):
        (left_out[answer + 1],) = {"A", "B", "C"} - set(devices[parts["train"].ids])
        assert set(devices[parts["valid"].ids]) == {left_out[answer + 1]}
        assert parts["train"].draws == len(parts["train"].ids) == 25 - len(parts["valid"].ids)
        # This network always gives its own number.
        layer = torch.nn.Linear(64 * 64, 3)
        layer.weight.data.zero_()
        layer.bias.data = torch.eye(3)[answer]
        networks.append(torch.nn.Sequential(torch.nn.Flatten(), layer))
    predictions, _ = scoring.predict(networks, partitions, settings, dataset)
    assert sorted(predictions["id"]) == sorted(dataset.images["id"])
    assert set(predictions["split"]) == {"fold1", "fold2", "fold3", "test"}
    assert list(predictions["predicted"].map(left_out)) == list(devices[predictions["id"]])


def test_a_patients_images_from_other_devices_are_left_out_too(folder):
    images = name_devices(folder, ["A", "B", "C"]).images
    visits = images.query("split == 'train'").drop_duplicates("device").sort_values("device").index
    images.loc[visits[:2], "group"] = -1
    folds = partition(images, Settings(leave_device_out=True))
    trained_on = [list(visits.isin(fold.rows["train"].index)) for fold in folds]
    assert trained_on == [[False, False, True], [False, False, True], [True, True, False]]
    with pytest.raises(InputError, match="every patient has an image from 'A'"):
        partition(images.assign(group=0), Settings(leave_device_out=True))


def test_a_device_that_only_test_images_have_is_scored_once(folder):
    images = name_devices(folder, ["A", "B"]).images
    images.loc[images["split"] == "test", "device"] = "C"
    folds = partition(images, Settings(leave_device_out=True))
    assert [fold.rows["test"]["scored"].sum() for fold in folds] == [9, 0]


def test_an_image_without_a_device_could_be_from_the_one_left_out(folder):
    images = name_devices(folder, ["A", "B", None]).images
    with pytest.raises(InputError, match="11 images name none"):
        partition(images, Settings(leave_device_out=True))


def test_an_arm_that_the_data_cannot_fill_stops_every_study_before_it_trains(project, phantoms):
    for name, arm in {"seen": {}, "unseen": {"leave_device_out": True}}.items():
        (project / f"{name}.yml").write_text(json.dumps({"seeds": [0], "arms": {name: TINY | arm}}))
    outcome = command("cvm", "study", "seen.yml", "unseen.yml", "--data", phantoms)
    assert re.search("unseen.yml: arm 'unseen': .*two or more devices", outcome.stderr)
    assert not (project / "runs").exists()


def test_correcting_a_device_renames_only_the_runs_that_depend_on_it(folder):
    before, after = (name_devices(folder, list(names)).summary for names in ("AB", "AAB"))
    assert run_name(Settings(), before) == run_name(Settings(), after)
    settings = Settings(leave_device_out=True)
    assert run_name(settings, before) != run_name(settings, after)


def test_a_study_starts_from_another_files_arm(tmp_path):
    (tmp_path / "base.yml").write_text(
        "seeds: [0]\nsettings: {task: six, epochs: 2}\narms: {a: {}, b: {loss: soft, folds: 4}}"
    )
    (tmp_path / "mine.yml").write_text(
        "seeds: [0]\nbased_on: {file: base.yml, arm: b}\nsettings: {epochs: 3}\n"
        "arms: {half: {train_share: 0.5}}"
    )
    expected = Settings(task="six", epochs=3, loss="soft", folds=4, train_share=0.5)
    assert read_study(tmp_path / "mine.yml").settings_of("half").changes() == expected.changes()


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("stager.yml", "based_on: should be like"),
        ("{file: absent.yml, arm: a}", "absent.yml: No such file"),
        ("{file: mine.yml, arm: a}", "cannot have `based_on` itself"),
        (f"{{file: '{ROOT}/params/stager.yml', arm: fats}}", "Did you mean 'fast'"),
    ],
    ids=["form", "file", "circle", "arm"],
)
def test_a_wrong_base_is_named(tmp_path, base, message):
    (tmp_path / "mine.yml").write_text(f"seeds: [0]\narms: {{a: {{}}}}\nbased_on: {base}\n")
    with pytest.raises(InputError, match=f"mine.yml: .*{message}"):
        read_study(tmp_path / "mine.yml")
