import shutil

import pytest
from support import ROOT, command, made_up_results

from cvmlib.errors import InputError
from cvmlib.runs.publish import read_published
from cvmlib.runs.ranking import best_trial, rank_trials
from cvmlib.runs.search import cost_of
from cvmlib.runs.study import read_study

PAPERS = (ROOT / "params" / "search.yml").read_text("utf-8")


def read(tmp_path, content):
    shutil.copy(ROOT / "params" / "oversampling.yml", tmp_path)
    (tmp_path / "search.yml").write_text(content, "utf-8")
    return read_study(tmp_path / "search.yml")


def test_draws_are_seeded_and_more_trials_keep_the_earlier_ones(tmp_path):
    few, many = read(tmp_path, PAPERS), read(tmp_path, PAPERS.replace("trials: 8", "trials: 200"))
    assert list(many.arms.items())[:8] == list(few.arms.items())
    assert read(tmp_path, PAPERS.replace("seed: 0", "seed: 1")).arms != few.arms
    drawn = [many.settings_of(arm) for arm in many.arms]
    rates = sorted(settings.learning_rate for settings in drawn)
    assert 1e-4 <= rates[0] < 2e-4 < 1e-3 < rates[100] < 1e-2 < 0.05 < rates[-1] <= 0.1
    assert {settings.batch_size for settings in drawn} == set(range(16, 129, 16))
    assert {settings.dropout for settings in drawn} == {0.2, 0.3, 0.4, 0.5}
    assert not any(settings.score_test for settings in drawn)
    assert max(map(cost_of, drawn)) <= 200 < min(skipped.cost for skipped in many.skipped)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs: 40", "score_test: true", "neither scores test images"),
        ("kernel_size: [3, 5]", "oversample: [none, before_split]", "oversamples before"),
        ("kernel_size: [3, 5]", "validation_share: [0.2, 0.3]", "fixed setting"),
        ("kernel_size: [3, 5]", "kernal_size: [3]", "Did you mean 'kernel_size'"),
        ("low: 16, high: 128", "low: 128, high: 16", "`low` below `high`"),
        ("max_cost: 200", "max_cost: 1", "allow 0 different trials"),
        ("seeds: [0]", "seeds: [0]\narms: {a: {}}", "not both"),
    ],
)
def test_a_wrong_search_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"search.yml.*{message}"):
        read(tmp_path, PAPERS.replace(old, new))


def test_the_best_trial_is_the_best_on_validation(tmp_path):
    study = read(tmp_path, PAPERS)
    _, best, _, second, *_ = study.arms
    results = made_up_results(study, {second: 0.3, best: 0.1})
    assert best_trial(results) == best
    assert best_trial(results.without([best])) == second


def test_a_trial_that_diverges_is_recorded_and_not_tried_again(project, phantoms):
    (project / "wild.yml").write_text(
        "seeds: [0]\n"
        "settings: {backbone: four_block, image_size: 64, epochs: 3}\n"
        "search: {trials: 2, ranges: {learning_rate: [1.0e-3, 1.0e+30]}}\n"
    )
    study = ["study", "wild.yml", "--data", phantoms, "--no-render"]
    first = command("cvm", *study)
    assert first.returncode == 0, first.stderr
    assert "diverged in epoch" in first.stdout
    assert '{"learning_rate": 0.001}' in first.stdout
    assert "2 of 2 are done" in command("cvm", *study).stdout
    assert command("cvm", "publish", "wild.yml").returncode == 0
    results = read_published(project / "reports" / "results" / "wild")
    assert set(results.all_runs[0].predictions["split"]) == {"valid"}
    assert [outcome[:8] for outcome in rank_trials(results)["outcome"]] == ["finished", "diverged"]
    assert "2 of 2 are done" in command("cvm", *study, "--runs", "new", "--reuse-published").stdout
