"""Only an arm that asks for the leak has one, and the report measures it."""

import shutil

import pytest
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score
from support import ROOT, made_up_dataset, made_up_results, made_up_run, train

from cvmlib.analysis import paper2
from cvmlib.data.dataset import load_dataset
from cvmlib.errors import InputError
from cvmlib.runs.publish import publish, published_studies, read_published
from cvmlib.runs.store import save_run
from cvmlib.runs.study import Study, read_study
from cvmlib.runs.survey import survey_runs
from cvmlib.stats import metrics
from cvmlib.training.partitions import partition
from cvmlib.training.settings import Settings

STUDY = read_study(ROOT / "params" / "oversampling.yml")
EVERY_ARM = {
    study.settings_of(arm, seed)
    for study in map(read_study, (ROOT / "params").glob("*.yml"))
    for arm in study.arms
    for seed in study.seeds[:2]
    # The tiny dataset cannot be made that uneven.
    if study.settings_of(arm).imbalance <= 1
}


def test_no_arm_shares_a_radiograph_between_training_and_evaluation_unless_it_asks(folder):
    files = sorted(folder.glob("train/Cephalograms/*"))
    for source, copy in zip(files[:5], files[5:10], strict=True):
        shutil.copy(source, copy)
    shutil.copy(next(folder.glob("test/Cephalograms/*")), files[10])
    images, leaky = load_dataset(folder).images, 0
    images["device"] = images.index % 2
    for settings in EVERY_ARM | {Settings(oversample=True, folds=3), Settings(oversample=True)}:
        for parts, _ in partition(images, settings):
            seen = {split: set(rows["sha256"]) for split, rows in parts.items()}
            assert bool(seen["train"] & seen["valid"]) == (settings.oversample == "before_split")
            assert "test" not in {*parts["train"]["split"], *parts["valid"]["split"]}
            if settings.score_test:
                assert not seen["test"] & (seen["train"] | seen["valid"])
                assert list(parts["test"]["id"]) == list(images["id"][images["split"] == "test"])
        leaky += settings.leaks
    assert leaky == 5


def test_oversampling_tops_up_to_the_largest_stage_and_leaves_validation_alone():
    images = load_dataset("phantom").images
    none, after, before, other_seed = (
        partition(images, STUDY.settings_of(*arm))[0].rows
        for arm in (["none"], ["after"], ["before"], ["none", 1])
    )
    seventy = read_study(ROOT / "params" / "rivals.yml").settings_of("after_70")
    wider = partition(images, seventy)[0].rows
    assert after["valid"].equals(none["valid"])
    assert set(other_seed["valid"]["id"]) != set(none["valid"]["id"])
    assert set(after["train"]["id"]) == set(none["train"]["id"])
    assert (
        list(after["train"]["stage"].value_counts())
        == [none["train"]["stage"].value_counts().max()] * 6
    )
    development = images[images["split"] != "test"]["stage"].value_counts()
    assert len(before["train"]) + len(before["valid"]) == 6 * development.max()
    for parts, share in ((none, 0.2), (wider, 0.3)):
        assert (parts["valid"]["stage"].value_counts() - share * development).abs().max() <= 0.5


def test_a_leaky_run_says_which_rows_it_trained_on(phantoms):
    values = {"backbone": "four_block", "task": "six", "validation_share": 0.3}
    rows = train(phantoms, oversample="before_split", **values).groupby("split")["in_training"]
    assert rows.sum()["test"] == 0 < rows.sum()["valid"] < rows.size()["valid"]
    assert not train(phantoms, oversample=True, **values)["in_training"].any()


def test_the_leak_is_never_a_default_or_shared():
    assert Settings.parse({"oversample": True}).oversample == "after_split"
    with pytest.raises(InputError, match="needs a validation_share"):
        Settings.parse({"oversample": "before_split"})
    with pytest.raises(ValueError, match="each arm must ask for it"):
        Study(seeds=[0], settings=STUDY.settings | STUDY.arms["before"], arms={"a": {}})


def test_the_papers_counts_imply_the_known_shares_of_copies():
    by_stage, overall = paper2.copied_shares()
    assert by_stage == pytest.approx([1, 1, 0.91, 0.51, 0, 0.22], abs=0.015)
    assert overall == pytest.approx(0.61, abs=0.01)


def test_kappa_and_balanced_accuracy_match_scikit_learn():
    first, second = [1, 1, 2, 3, 3, 3, 5, 6], [1, 2, 2, 3, 3, 5, 5, 5]
    counts = metrics.confusion(first, second, 6)
    assert metrics.kappa(counts) == pytest.approx(cohen_kappa_score(first, second))
    assert metrics.balanced_accuracy(counts) == pytest.approx(
        balanced_accuracy_score(first, second)
    )


def test_a_leaky_run_made_by_hand_is_reported_and_marked(tmp_path):
    save_run(made_up_run(STUDY.settings_of("before"), made_up_dataset()), tmp_path)
    (results,), _ = survey_runs(tmp_path)
    assert [results.title(arm) for arm in results.runs] == ["ce (leaky)"]
    assert "-leaky-" in results.all_runs[0].record.run


def test_runs_with_their_own_validation_images_are_published_whole(tmp_path):
    results = made_up_results(STUDY)
    publish(results, tmp_path)
    assert [r.record for r in read_published(tmp_path).all_runs] == [
        r.record for r in results.all_runs
    ]


def test_in_the_published_runs_only_leaky_validation_rows_were_trained_on():
    for run in published_studies(ROOT / "reports" / "results")["oversampling"].all_runs:
        copied = run.predictions.groupby("split")["in_training"].any()
        assert copied.to_dict() == {"valid": run.record.settings.leaks, "test": False}
