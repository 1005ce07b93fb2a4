"""The answers to the open questions follow the predictions, here made up with known effects."""

import re

import numpy as np
import pytest
from support import ROOT, made_up_dataset, made_up_results, render, store_results, words

from cvmlib.analysis.arms import Analysis
from cvmlib.analysis.changes import changes, effect_of
from cvmlib.data.summary import Subgroups
from cvmlib.data.tasks import THREE_GROUPS, Task
from cvmlib.errors import InputError
from cvmlib.report import claims, effects, failures
from cvmlib.report.page import Page
from cvmlib.report.questions import devices, grouping, imbalance, learning
from cvmlib.runs.study import Study, read_study
from cvmlib.stats.bootstrap import Estimate

TWO_DEVICES = {"test": {"device": Subgroups(names=["A", "B"], members="0 " * 60 + "1 " * 60)}}
DATASET = made_up_dataset("own").model_copy(update={"subgroups": TWO_DEVICES})


def analyse(name, noise=None, seeds=3, dataset=DATASET):
    study = read_study(ROOT / "params" / f"{name}.yml").model_copy(
        update={"seeds": [*range(seeds)]}
    )
    return Analysis(
        made_up_results(study, dict.fromkeys(study.arms, 0.6) | (noise or {}), dataset, name)
    )


def test_each_line_of_the_main_figure_changes_one_thing():
    analysis = analyse("crop", {"whole": 3, "soft": 0.2})
    found = {change.name: change for change in changes(analysis)}
    assert [change.kind for change in found.values()] == ["Input", "Formulation", *["Loss"] * 6]
    assert found["Three groups, not six stages"].pair == ("ce", "six_ce")
    verdicts = {name: effect_of(analysis, change).verdict for name, change in found.items()}
    assert [name for name in found if verdicts[name] == "higher"] == [
        "Crop, not whole image",
        "Soft labels",
    ]


@pytest.mark.parametrize(("first", "pairs"), [("whole", [("b", "a")]), ("cropped", [])])
def test_the_inputs_effect_is_always_the_crop_less_the_whole_image(first, pairs):
    arms = {"a": {"input": first}, "b": {"input": "crop" if pairs else "whole"}}
    results = made_up_results(Study(section="crop", seeds=[0], arms=arms))
    assert [change.pair for change in changes(Analysis(results))] == pairs


@pytest.mark.parametrize(
    ("noise", "phrase"),
    [
        ({"whole": 4}, "Of 8 single .* only cropping clearly raised.* each of the 7 other"),
        ({"whole": 3, "focal": 3}, "only cropping clearly raised.* 6 of the 7 other"),
        ({}, "^The intervals do not show that cropping outweighs"),
    ],
)
def test_the_input_is_named_only_where_it_outweighs_the_rest(noise, phrase):
    assert re.search(phrase, effects.largest(analyse("crop", noise)))


def test_a_detectable_difference_is_found_four_times_in_five():
    errors = np.random.default_rng(0).normal(0, 0.03, 2000)
    size = Estimate(0, errors).detectable
    found = [Estimate(size + luck, size + luck + errors).direction() > 0 for luck in errors]
    assert np.mean(found) == pytest.approx(0.8, abs=0.03)


def test_the_imbalance_is_told_from_the_number_of_classes():
    analysis = analyse("imbalance", {"skewed": 2.5})
    assert analysis.training_counts("balanced") == [12, 12, 12]
    assert analysis.training_counts("six") == [3, 3, 3, 9, 12, 6]
    said = imbalance.section(analysis)
    assert re.findall(r"\| (\S[^|]*?) +\| 3 [^|]*\|[^|]*\| (lower|higher)", said) == [
        ("Skewed against Natural mix", "lower"),
        ("Balanced against Skewed", "higher"),
        ("Natural mix, six stages against Skewed", "higher"),
    ]
    assert "more imbalance lowered macro-F1, while more classes made no clear" in said
    assert imbalance.verdict(Analysis(analysis.results.without(["skewed", "six"]))) == ""
    assert re.search(r"rest was \*\*inconclusive\*\*: the smallest .* was 0\.\d\d", said)


def test_groupings_are_also_compared_on_the_boundary_that_they_share():
    assert THREE_GROUPS.shared_with(Task.parse("1-2,3-4,5-6")).name == "1-4,5-6"
    assert THREE_GROUPS.shared_with(Task.parse("1,2-6")) is None
    analysis = analyse("grouping", {"wide": 0.01})
    assert grouping.verdict(analysis).endswith("as CS1–4 or CS5–6) raised macro-F1.")
    said = grouping.section(analysis)
    assert "CS3–4* was **higher** than *Peak = CS4* (both scored as CS1–4 or CS5–6)" in said
    assert "100% of 40 " in said


def test_the_learning_curves_slope_is_a_gain_for_each_doubling():
    analysis = analyse("learning", {"eighth": 3, "quarter": 2, "half": 1.5})
    means = [analysis.scores(arm, "QWK").mean() for arm in analysis.results.runs]
    slope = np.polyfit(np.log2([120, 90, 60, 30, 15]), means, 1)[0]
    assert learning.gain(analysis, "QWK").estimate.value == pytest.approx(slope)
    assert learning.helps(analysis) == ["Macro-F1", "QWK"]
    assert learning.helps(analyse("learning")) == []


def test_a_device_that_fails_when_left_out_is_shown():
    results = analyse("devices", dict.fromkeys(["seen", "unseen", "fewer"], 0.01)).results
    for run in results.runs["unseen"]:
        run.predictions.loc[run.predictions.index[-60:], "predicted"] = 1
    said = devices.section(Analysis(results))
    assert re.search(r"\| A +\| 60 +\| 0.000 +\| 0.000 ", said)
    assert re.search(r"\| B +\| 60 +\| 0.000 +\| 3.167 ", said)
    assert devices.verdict(Analysis(results)).endswith("out of training lowered macro-F1.")
    assert "It saw the devices of its own data" in said


def test_the_report_says_when_the_locator_saw_the_devices():
    assert "saw every device" in devices.locator(Page.published().devices, "unseen")


def test_failures_are_counted_by_direction():
    results = analyse("learning", {"all": 0.01}).results
    for run in results.runs["all"]:
        run.predictions.loc[run.predictions["true"] == 4, "predicted"] = 6
    said = failures.failures(Analysis(results))
    assert re.search("wrong for 25% .* two or more stages for 25% .* 100% leaned towards CS5", said)
    assert "the same 30 images" in said


def test_a_question_needs_arms_on_one_scale(tmp_path):
    path = tmp_path / "mine.yml"
    path.write_text("section: learning\nseeds: [0]\narms: {a: {task: six}, b: {task: three}}")
    with pytest.raises(InputError, match=r"mine\.yml: .*merge into those of the first arm"):
        read_study(path)


def test_a_question_without_its_reference_is_listed_among_the_other_runs():
    page = Page([analyse("learning").results.without(["all"])], "", [])
    assert page.learning is None
    assert "Three quarters" in page.other_runs()


def test_the_claims_table_marks_other_settings_and_missing_losses():
    demo, crop = analyse("demo").results, analyse("crop").results.without(["focal"])
    rows = claims.table(Page([demo, crop], "", [])).splitlines()
    theirs, ours = [row for row in rows if "Smallest lead" in row]
    assert re.search(r"with other settings .* \*\*supported.* 4 losses", theirs)
    assert re.search(r"on the crop .* \*\*inconclusive.* 3 losses", ours)


def test_a_labs_first_runs_of_the_questions_render(project):
    for name in ("crop", "imbalance", "grouping", "learning", "devices"):
        results = analyse(name, seeds=1).results
        store_results(results.without(list(results.runs)[2:]), project / "runs")
    own = words(render(project, "reports/own.qmd") / "own.html")
    assert own.count("a single run cannot separate a recipe") == 3
    assert "CS1–4 or CS5–6" in own
