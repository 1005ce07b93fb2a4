import json
from dataclasses import replace

import pandas as pd
import pytest
from support import made_up_dataset, made_up_results, made_up_run

from cvmlib.errors import InputError
from cvmlib.runs import store
from cvmlib.runs.publish import publish, read_published
from cvmlib.runs.study import Study
from cvmlib.training.settings import Settings

DATASET = made_up_dataset()
STUDY = Study(seeds=[0, 1], arms={"ce": {}, "six": {"task": "six", "epochs": 2}})


def name(**values):
    return store.run_name(Settings.parse(values), DATASET)


def test_identity_follows_what_has_an_effect():
    same = [{"gamma": 3}, {"sampler": "shuffle"}, {"task": "1-3,4,5-6"}, {"pretrained": "true"}]
    assert {name(**values) for values in same} == {name()}
    others = [
        {"seed": 1},
        {"sampler": "weighted"},
        {"loss": "focal"},
        {"loss": "focal", "gamma": 3},
    ]
    assert len({name(), *(name(**values) for values in others)}) == 5
    assert store.run_name(Settings(), made_up_dataset(fingerprint="b" * 32)) != name()


def test_a_setting_added_later_keeps_the_identity():
    class Later(Settings):
        mixup: float = 0

    assert store.run_name(Later(), DATASET) == name() != store.run_name(Later(mixup=0.1), DATASET)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"los": "ce"}, "Did you mean 'loss'"),
        ({"loss": "focul"}, "Did you mean 'focal'.*ce, weighted"),
        ({"sampler": "random"}, "'shuffle' or 'weighted'"),
        ({"epochs": 0}, "epochs = 0"),
        ({"seed": True}, "not a number"),
        ({"learning_rate": "inf"}, "finite"),
        ({"folds": 1}, "at least 2"),
    ],
)
def test_invalid_settings_are_refused_with_the_choices(values, message):
    with pytest.raises(InputError, match=message):
        Settings.parse(values)


def test_a_stored_run_is_never_overwritten(tmp_path):
    first = store.save_run(made_up_run(Settings(), DATASET), tmp_path)
    second = store.save_run(made_up_run(Settings(), DATASET, noise=0), tmp_path)
    pd.testing.assert_frame_equal(second.predictions, first.predictions)


def test_a_failed_write_leaves_no_run(tmp_path, monkeypatch):
    def fill_disk(table, path):
        path.write_text("id,")
        raise OSError("No space left on device")

    monkeypatch.setattr(store, "write_table", fill_disk)
    with pytest.raises(OSError, match="No space"):
        store.save_run(made_up_run(Settings(), DATASET), tmp_path)
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_a_damaged_run_is_not_counted_and_is_set_aside(tmp_path):
    run = store.save_run(made_up_run(Settings(), DATASET), tmp_path)
    table = tmp_path / name() / "predictions.csv"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    assert not store.is_finished(table.parent)
    store.save_run(run, tmp_path)
    assert store.is_finished(table.parent)
    assert len(list(tmp_path.glob(".replaced/*/run.json"))) == 1


def test_damaged_weights_are_damage_too(tmp_path):
    store.save_run(made_up_run(Settings(), DATASET), tmp_path, b"weights")
    (tmp_path / name() / store.WEIGHTS).write_bytes(b"weigh")
    assert not store.is_finished(tmp_path / name())


def test_a_run_from_a_newer_release_is_refused_and_not_taken_for_damage(tmp_path):
    store.save_run(made_up_run(Settings(), DATASET), tmp_path)
    path = tmp_path / name() / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": store.FORMAT + 1}))
    with pytest.raises(InputError, match="newer"):
        store.is_finished(path.parent)


def test_publishing_keeps_runs_whole_and_adds_to_earlier_ones(tmp_path):
    results = made_up_results(STUDY)
    for arm in results.runs:
        publish(replace(results, runs={arm: results.runs[arm]}), tmp_path)
    for ours, stored in zip(results.all_runs, read_published(tmp_path).all_runs, strict=True):
        assert stored.record == ours.record
        pd.testing.assert_frame_equal(stored.predictions, ours.predictions)


def test_publishing_never_mixes_datasets_or_drops_runs(tmp_path):
    publish(made_up_results(STUDY), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for other in (
        made_up_results(STUDY, dataset=made_up_dataset(fingerprint="b" * 32)),
        made_up_results(Study(seeds=[0], arms=STUDY.arms)),
    ):
        with pytest.raises(InputError, match="holds runs on other data"):
            publish(other, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_labs_file_names_and_path_are_not_published(tmp_path):
    study = STUDY.model_copy(update={"data": "/patients/Doe"})
    publish(made_up_results(study, dataset=made_up_dataset("own")), tmp_path)
    assert not any("Doe" in path.read_text() for path in tmp_path.iterdir())
    assert read_published(tmp_path).all_runs[0].predictions["id"].is_unique


def test_published_rows_that_were_sorted_are_refused(tmp_path):
    publish(made_up_results(STUDY), tmp_path)
    path = tmp_path / "predictions.csv"
    pd.read_csv(path).sort_values(["run", "id"]).to_csv(path, index=False)
    with pytest.raises(InputError, match="reordered or missing"):
        read_published(tmp_path)
