"""The report's conclusions follow the numbers, and its pages render."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from support import (
    ROOT,
    made_up_dataset,
    made_up_results,
    made_up_run,
    render,
    store_results,
    words,
)

from cvmlib.analysis import claims
from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import SIX_STAGES, THREE_GROUPS
from cvmlib.report import (
    doubling,
    loss_findings,
    loss_tables,
    stager_certainty,
    stager_findings,
    text,
)
from cvmlib.report.page import Page
from cvmlib.runs.publish import published_studies
from cvmlib.runs.store import save_run
from cvmlib.runs.study import Study, read_study
from cvmlib.runs.survey import survey_runs
from cvmlib.training.settings import Settings

STUDY = read_study(ROOT / "params" / "formulation.yml")


def analyse(noise=None, seeds=8, size=10):
    study = STUDY.model_copy(update={"seeds": list(range(seeds))})
    return Analysis(made_up_results(study, noise, made_up_dataset(size=size)))


def test_a_winning_loss_is_named():
    analysis = analyse({"focal": 0.4})
    assert "*Focal, γ = 2* beat every other" in loss_findings.ranking(analysis, THREE_GROUPS)
    assert "a difference in accuracy, macro-F1" in loss_findings.omnibus(analysis, THREE_GROUPS)
    gap, verdict, _ = claims.no_loss_wins(analysis)
    assert verdict == "not supported"
    assert gap.estimate.interval[0] > 0


def test_a_shared_lead_gives_each_win_with_its_interval():
    said = loss_findings.ranking(analyse({"focal": 0.4, "ordinal": 0.4}), THREE_GROUPS)
    assert len(re.findall(r" beat \*[^*]+\*\*\* by \+0\.\d+ \[0\.", said)) == 4
    assert said.endswith("widened for 6 pairs.")


def test_an_undecided_ranking_gives_the_gap_that_the_claims_table_gives():
    analysis = analyse(size=3)
    gap = text.estimate(claims.no_loss_wins(analysis).effect.estimate, signed=True)
    assert loss_findings.ranking(analysis, THREE_GROUPS).endswith(f"{gap}, widened for 6 pairs.")


def test_missed_peaks_span_the_arms():
    results = analyse(seeds=2).results
    for run in results.all_runs:
        run.predictions["predicted"] = run.predictions["true"]
    results.runs["focal"][0].predictions["predicted"] = 3
    said = loss_findings.missed_peaks(Analysis(results), THREE_GROUPS)
    assert said == "Of the 30 test images at peak, the arms called 0% to 50% post-peak."


def test_no_difference_is_equivalence_only_with_enough_images():
    assert claims.no_loss_wins(analyse(size=3)).verdict == "inconclusive"
    many = analyse(size=100)
    assert claims.no_loss_wins(many).verdict == "supported"
    assert claims.no_loss_wins(Analysis(many.results.without(["focal"]))).verdict == "inconclusive"


def test_a_change_of_scale_is_not_an_effect_of_the_formulation():
    same = analyse(size=100)
    assert same.estimate("ce", "Macro-F1").value > same.estimate("six_ce", "Macro-F1").value + 0.15
    assert claims.groups_beat_stages(same).verdict == "not supported"
    assert re.search(r"or (all|9\d%) of that rise.*\*\*equivalent", doubling.accounts(same))
    better = analyse({"ce": 0.4, "weighted": 0.4})
    assert claims.groups_beat_stages(better).verdict == "supported"
    assert "**helped**" in doubling.accounts(better)


def test_the_abstract_marks_a_rerun_with_other_settings():
    shorter = STUDY.model_copy(update={"settings": {"epochs": 2}, "seeds": [0, 1]})
    assert "with other settings" in doubling.abstract(Analysis(made_up_results(shorter)))
    assert "with other settings" not in doubling.abstract(analyse(seeds=2))


def test_one_seed_gives_no_p_and_no_verdict():
    analysis = analyse({"focal": 0.1}, seeds=1)
    assert "**inconclusive**" in loss_findings.ranking(analysis, THREE_GROUPS)
    assert loss_tables.contrasts(analysis).count("Not testable") == 4
    for claim in (claims.no_loss_wins, claims.all_beat_guessing, claims.groups_beat_stages):
        assert claim(analysis).verdict == "inconclusive"


def test_models_that_learnt_nothing_do_not_support_the_paper():
    learnt = analyse()
    assert claims.all_beat_guessing(learnt).verdict == "supported"
    for run in learnt.results.all_runs:
        run.predictions["predicted"] = run.record.settings.grouping.classes
    blind = Analysis(learnt.results)
    assert "not all of them beat guessing" in loss_findings.ranking(blind, THREE_GROUPS)
    assert claims.no_loss_wins(blind).verdict == "inconclusive"
    assert claims.groups_beat_stages(blind).verdict == "inconclusive"
    assert claims.all_beat_guessing(blind).verdict == "not supported"


def test_too_few_seeds_are_not_reported_as_a_null_result():
    analysis = analyse({"ordinal": 0.1}, seeds=3)
    assert "no test could reach 0.05" in loss_tables.contrasts(analysis)
    assert "too few seeds" in loss_findings.omnibus(analysis, SIX_STAGES)


def test_the_stagers_section_follows_its_predictions():
    study = Study(
        section="stager",
        seeds=[0, 1],
        settings={"task": "six"},
        arms={"ours": {"folds": 2, "calibrate": True}, "theirs": {}},
        contrasts={"Both ways": {"pairs": [["ours", "theirs"], ["theirs", "ours"]]}},
    )
    results = made_up_results(study, {"ours": 0.01, "theirs": 2})
    for run in results.runs["ours"]:
        # One of the three images at peak in every twelve is called CS5, with no doubt.
        run.predictions.loc[3::12, "predicted"] = 5
        run.predictions["low"] = run.predictions["high"] = run.predictions["predicted"]
    said = stager_findings.comparisons(Analysis(results))
    assert "*ours* (2 runs) was **ahead** on every measure" in said
    assert "*theirs* (2 runs) was **behind** on every measure" in said
    said = stager_certainty.certainty(Analysis(results))
    assert re.search(r"stage for 92% .* width of 1.00 .* Of 30 test images at peak, 33% ", said)


@pytest.mark.parametrize(("noise", "was_luck"), [(0.2, True), (1.5, False)])
def test_a_picked_recipe_is_set_beside_its_rerun(noise, was_luck):
    shared = {"task": "six", "folds": 2, "score_test": False}
    rows = {"plain": {}, "picked": {"loss": "soft"}}
    search = Study(section="recipes", seeds=[0], settings=shared, arms=rows)
    ours = {"task": "six", "loss": "soft", "folds": 3, "calibrate": True}
    stager = Study(section="stager", seeds=[0, 1], arms={"ours": ours})
    said = stager_certainty.chosen(
        Analysis(made_up_results(search, {"picked": noise}), "fold"),
        Analysis(made_up_results(stager)),
    )
    assert said.startswith("*ours* is the row *picked*. Its macro-F1 was ")
    assert said.endswith("the search flattered it.") == was_luck


def test_times_from_different_machines_are_not_mixed():
    def timed(run, processor, minutes):
        changes = {"processor": processor, "cpu_seconds": 60 * minutes}
        provenance = run.record.provenance.model_copy(update=changes)
        return replace(run, record=run.record.model_copy(update={"provenance": provenance}))

    times = {
        "ce": [("fast", 7), ("fast", 7), ("slow", 20)],
        "weighted": [("slow", 1), ("slow", 2), ("slow", 6)],
        "focal": [("other", 9)] * 3,
    }
    results = made_up_results(Study(seeds=[0, 1, 2], arms={arm: {"loss": arm} for arm in times}))
    for arm, runs in results.runs.items():
        runs[:] = [timed(run, *time) for run, time in zip(runs, times[arm], strict=True)]
    shown = [stager_findings.cpu_minutes(Analysis(results), arm) for arm in times]
    assert shown == ["20.0", "2.0", ""]


def test_planned_contrasts_are_one_sided_and_corrected():
    tests = analyse({"ordinal": 0.3}).contrasts("Ordinal against the other losses")
    smallest = 1 / 12870
    assert list(tests["p"]) == pytest.approx([smallest] * 3)
    assert list(tests["holm"]) == pytest.approx([3 * smallest] * 3)
    assert list(tests["bonferroni"]) == pytest.approx([6 * smallest] * 3)


def test_runs_made_by_hand_are_sorted_by_dataset_and_protocol(tmp_path):
    first, second = made_up_dataset(), made_up_dataset("own", "b" * 32)
    for values, dataset in [
        ({}, first),
        ({"seed": 4}, first),
        ({"epochs": 2}, first),
        ({}, second),
    ]:
        save_run(made_up_run(Settings(**values), dataset), tmp_path)
    studies, damaged = survey_runs(tmp_path)
    assert sorted(len(results.all_runs) for results in studies) == [1, 1, 2]
    assert not damaged


def test_statistics_and_the_report_never_import_torch():
    code = "import sys, cvmlib.report.argument, cvmlib.report.diagrams, cvmlib.runs.workflow; "
    assert (
        subprocess.run([sys.executable, "-c", code + "sys.exit('torch' in sys.modules)"]).returncode
        == 0
    )


def test_published_runs_of_this_training_version_still_count_as_done():
    """Fails if a change of defaults or of identity would retrain them."""
    studies = [s for s in published_studies(ROOT / "reports" / "results").values() if s.is_traced]
    assert studies
    for results in studies:
        study = read_study(ROOT / "params" / f"{results.plan.name}.yml")
        plan = results.plan.model_copy(update={"study": study, "names": {}})
        assert plan.code == ""
        for arm, runs in results.runs.items():
            assert {run.record.run for run in runs} <= set(plan.run_names(arm))


def test_a_fresh_clone_renders_the_published_study(project):
    shutil.copytree(ROOT / "reports" / "results", project / "reports" / "results")
    pages = render(project)
    published = words(pages / "published.html")
    assert Page.published().main.dataset.coverage in published
    assert all(part in published for part in ("Abstract", "Figure 3", "Limitations", "Khalid"))
    assert "There is no study to report yet" in words(pages / "own.html")


def test_own_runs_render_as_html_pdf_and_word(project):
    store_results(analyse({"focal": 0.4}).results, project / "runs")
    save_run(made_up_run(Settings(), made_up_dataset("own", "b" * 32)), project / "runs")
    for kind in ("html", "typst", "docx"):
        pages = render(project, "reports/own.qmd", "--to", kind)
    own = words(pages / "own.html")
    assert all(part in own for part in ("are synthetic", "beat every other", "dataset bbbbbbbb"))
    assert (pages / "own.pdf").read_bytes().startswith(b"%PDF")
    assert (pages / "own.docx").stat().st_size > 30_000


@pytest.mark.parametrize(
    ("name", "arms", "phrase"),
    [("oversampling", ["before"], "in both orders"), ("search", ["draw_1"], "We drew 12 trials")],
)
def test_a_labs_first_run_of_paper_2_renders_alone(project, name, arms, phrase):
    study = read_study(ROOT / "params" / f"{name}.yml").model_copy(update={"seeds": [0]})
    results = made_up_results(study, dataset=made_up_dataset("own"))
    store_results(results.without(set(study.arms) - set(arms)), project / "runs")
    own = words(render(project, "reports/own.qmd") / "own.html")
    assert phrase in own
    assert "Aariz" not in own
