"""Verdicts follow the predictions, here made up with known effects."""

import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, made_up_dataset, made_up_results, made_up_run

from cvmlib.analysis import leakage
from cvmlib.analysis.arms import Analysis
from cvmlib.analysis.priors import with_adjusted
from cvmlib.analysis.scorecard import scorecard
from cvmlib.data.summary import Subgroups
from cvmlib.data.tasks import THREE_GROUPS, Task
from cvmlib.report import tables
from cvmlib.runs.publish import published_studies
from cvmlib.runs.ranking import best_trial
from cvmlib.runs.store import save_run
from cvmlib.runs.study import Study, read_study
from cvmlib.runs.survey import survey_runs
from cvmlib.training.settings import Settings

LOSSES = ["ce", "weighted", "focal", "ordinal"]


def analyse(name="formulation", noise=None, seeds=3, size=10, remembers=True, **changes):
    study = read_study(ROOT / "params" / f"{name}.yml")
    study = study.model_copy(update={"seeds": list(range(seeds))})
    dataset = made_up_dataset(size=size).model_copy(update=changes)
    return Analysis(made_up_results(study, noise, dataset, remembers=remembers))


def test_only_a_loss_that_is_better_wins():
    assert set(analyse(noise={"focal": 0.4}).wins(LOSSES)) == {
        ("focal", other) for other in LOSSES if other != "focal"
    }
    assert analyse().wins(LOSSES) == {}


def test_no_difference_is_equivalence_only_with_enough_images():
    verdicts = [analyse(size=size).difference("ce", "focal").verdict for size in (3, 100)]
    assert verdicts == ["inconclusive", "equivalent"]


def test_a_change_of_scale_is_not_an_effect_of_the_formulation():
    same = analyse(size=100)
    assert same.estimate("ce").value > same.estimate("six_ce").value + 0.15
    assert same.difference("ce", "six_ce").verdict == "equivalent"
    assert analyse(noise={"ce": 0.4}).difference("ce", "six_ce").verdict == "higher"


def test_one_seed_gives_no_p_and_no_verdict():
    study = analyse(noise={"ordinal": 0.1}, seeds=1)
    gap = study.difference("ordinal", "ce")
    assert (gap.low > 0, gap.verdict) == (True, "inconclusive")
    assert study.contrasts("Ordinal against the other losses")["p"].isna().all()


def test_models_that_learnt_nothing_are_not_equivalent():
    results = analyse().results
    for run in results.all_runs:
        run.predictions["predicted"] = run.record.settings.grouping.classes
    gap = Analysis(results).difference("ce", "focal")
    assert (gap.interval, gap.verdict) == ((0, 0), "inconclusive")


def test_planned_contrasts_are_one_sided_and_corrected():
    tests = analyse(noise={"ordinal": 0.3}, seeds=8).contrasts("Ordinal against the other losses")
    smallest = 1 / 12870
    assert list(tests["p"]) == pytest.approx([smallest] * 3)
    assert list(tests["holm"]) == pytest.approx([3 * smallest] * 3)
    assert list(tests["bonferroni"]) == pytest.approx([6 * smallest] * 3)


def test_a_study_is_scored_out_of_fold_only_if_every_arm_is():
    splits = [analyse(name, seeds=1).split for name in ("devices", "stager", "search")]
    assert splits == ["fold", "test", "valid"]


def test_images_of_one_patient_do_not_narrow_the_interval():
    alone = analyse(noise={"ce": 0.01}, seeds=1)
    # Images that are 12 apart have one stage. Here they are also right or wrong together.
    alone.results.runs["ce"][0].predictions.loc[120 : 120 + 47, "predicted"] = 1
    patients = " ".join(str(image % 12 + 12 * (image // 24)) for image in range(120))
    together = Analysis(alone.results.with_dataset(groups={"test": patients}))
    wide, narrow = (each.estimate("ce", "Accuracy").detectable for each in (together, alone))
    assert wide / narrow == pytest.approx(2**0.5, rel=0.07)


def test_the_control_divides_by_the_roots_of_the_frequencies():
    results = analyse("grouping", seeds=1).results
    rows = results.runs["narrow"][0].predictions
    # The groups have 3, 3 and 6 of every twelve images.
    rows[["p1", "p2", "p3"]] = [0.1, 0.4, 0.5]
    rows.loc[0, ["p2", "p3"]] = [0.37, 0.53]
    both = with_adjusted(results, "narrow")
    assert list(both.runs["adjusted"][0].predictions["predicted"][:2]) == [3, 2]
    assert rows["p2"][1] == 0.4


def test_training_counts_are_those_of_one_fold():
    study = analyse("imbalance", seeds=1)
    assert list(study.training_counts("natural")) == [16, 16, 33]
    assert np.ptp(study.training_counts("balanced")) == 1


def test_groupings_are_compared_on_the_boundary_that_they_share():
    assert THREE_GROUPS.shared_with(Task.parse("1,2-6")) is None
    wide, six = tables.contrasts(analyse("grouping", {"wide": 0.01}))
    assert (wide["Scored in"], wide["Verdict"]) == ("CS1–4 / CS5–6", "higher")
    assert six["Scored in"] == "three groups"


def test_a_device_that_fails_out_of_fold_is_shown():
    halves = "0 " * 60 + "1 " * 60
    subgroups = {
        split: {"device": Subgroups(names=names, members=halves)}
        for split, names in {"train": ["A", "B"], "valid": ["A", "C"]}.items()
    }
    results = analyse("devices", {"unseen": 0.01}, subgroups=subgroups).results
    for run in results.runs["unseen"]:
        run.predictions.loc[180:239, "predicted"] = 1
    rows = tables.subgroups(Analysis(results), "unseen")
    found = [
        (row["Subgroup"], row["Images"], round(getattr(row["MAE"], "value", row["MAE"]), 3))
        for row in rows
    ]
    assert found == [("Device: A", 120, 0), ("Device: B", 60, 0), ("Device: C", 60, 3.167)]


@pytest.mark.parametrize(("remembers", "verdict"), [(True, "higher"), (False, "inconclusive")])
def test_a_leak_shows_only_if_the_network_remembers(remembers, verdict):
    study = analyse("oversampling", seeds=4, remembers=remembers)
    assert (leakage.optimism(study, "before") - leakage.optimism(study, "after")).verdict == verdict
    copies = leakage.copies_and_recall(study.results, "before")["copied"]
    assert list(copies) == [1, 1, 1, 1, 0, 0, 0.5]


def test_the_scorecard_counts_missed_peaks():
    run = made_up_run(Settings(task="six", folds=2, calibrate=True), made_up_dataset(), 0.01)
    # One of the three images at peak in every twelve is called CS5, with no doubt.
    run.predictions.loc[3::12, ["predicted", "low", "high"]] = 5
    card = scorecard(run.predictions)
    shown = "Accuracy", "Within one stage", "CS4 called later", "Range holds, CS4"
    assert [card[name] for name in shown] == pytest.approx([11 / 12, 1, 1 / 3, 2 / 3])


def test_runs_made_by_hand_are_sorted_by_dataset_and_protocol(tmp_path):
    first, second = made_up_dataset(), made_up_dataset("own", "b" * 32)
    made = [({}, first), ({"seed": 4}, first), ({"epochs": 2}, first), ({}, second)]
    for values, dataset in made:
        save_run(made_up_run(Settings(**values), dataset), tmp_path)
    studies, damaged = survey_runs(tmp_path)
    assert sorted(len(results.all_runs) for results in studies) == [1, 1, 2]
    assert not damaged


def test_any_section_name_and_any_mix_of_tasks_is_a_study():
    arms = {"a": {"task": "1,2-6"}, "b": {"task": "three"}}
    study = Study(section="Öur own/question", seeds=[0], arms=arms)
    assert list(tables.contrasts(Analysis(made_up_results(study)))) == []


def test_statistics_and_the_report_never_import_torch():
    modules = "report.floats", "report.tables", "report.drawings", "report.render", "runs.workflow"
    code = "".join(f"import cvmlib.{name}; " for name in modules)
    code += "import sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_each_params_file_lists_what_was_published():
    """It also fails if a change of defaults or of identity would train the runs again."""
    for name, results in published_studies(ROOT / "reports" / "results").items():
        study = read_study(ROOT / "params" / f"{name}.yml")
        assert (list(results.runs), results.plan.code) == (list(study.arms), "")
        assert all(results.seeds(arm) == study.seeds for arm in study.arms)
        # These two are of earlier training versions.
        if name not in ("formulation", "shipped"):
            plan = results.plan.model_copy(update={"study": study, "names": {}})
            for arm, runs in results.runs.items():
                assert [run.record.run for run in runs] == plan.run_names(arm)


def test_subgroups_say_no_more_than_is_known():
    few = {"device": Subgroups(names=["A", "B"], members="0 " * 114 + "1 " * 6)}
    study = analyse("oversampling", subgroups={"valid": few, "test": few})
    assert [type(row["MAE"]).__name__ for row in tables.subgroups(study, "none")] == [
        "Estimate",
        "float",
    ]
    assert list(tables.subgroups(study.on("valid"), "none")) == []


def test_trials_that_leave_a_device_out_are_ranked_out_of_fold():
    assert best_trial(analyse("devices", {"unseen": 0.2}).results) == "unseen"
