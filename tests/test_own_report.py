"""A lab's report is about the lab's studies, whichever they are and however far they have run."""

import json
import re
import subprocess
import zipfile

import pandas as pd
import pytest
from PIL import Image
from support import (
    ROOT,
    captions,
    command,
    made_up_dataset,
    made_up_results,
    made_up_run,
    render,
    store_results,
    words,
)

from cvmlib.errors import InputError
from cvmlib.report.render import own_studies, render_own_runs
from cvmlib.runs.publish import publish
from cvmlib.runs.store import save_run
from cvmlib.runs.study import Study, read_study
from cvmlib.training.settings import Settings

LAB = made_up_dataset("own").model_copy(update={"left_out": {"the film is upside down": 2}})
ABOUT = """
title: Maturity in Tartu
author: The Tartu group
cohort: "the *Tartu* cohort"
evaluations: [checked]
"""
SECTION = 'Smoothing changed QWK by `{python} study.difference("mine", "plain", "QWK")`.\n'


def store_study(project, name, arms=None, seeds=(0,), dataset=LAB):
    study = read_study(ROOT / "params" / f"{name}.yml")
    results = made_up_results(study.model_copy(update={"seeds": list(seeds)}), None, dataset, name)
    store_results(results.without(set(study.arms) - set(arms or study.arms)), project / "runs")


def test_a_labs_own_question_reaches_word_with_its_figures_and_tables(project, phantoms):
    (project / "ideas.py").write_text("def smooth(logits, targets):\n    return logits.sum()\n")
    (project / "reports" / "about.yml").write_text(ABOUT)
    (project / "reports" / "sections" / "our smoothing.qmd").write_text(SECTION)
    arms = {"plain": {}, "mine": {"loss": "ideas.smooth"}}
    study = Study(section="our smoothing", seeds=[0, 1], arms=arms, titles={"mine": "=1+1 <b>"})
    store_results(made_up_results(study, {"mine": 0.3}, LAB), project / "runs")
    assert command("cvm", "evaluate", phantoms, "--out", "checked").returncode == 0
    before = (project / "reports" / "own" / "_contents.qmd").read_bytes()
    outcome = command("cvm", "report")
    assert outcome.returncode == 0, outcome.stderr
    assert (project / "reports" / "own" / "_contents.qmd").read_bytes() == before

    pages = project / "_output" / "reports"
    text = words(pages / "own.html")
    shown = ["Maturity in Tartu", "The Tartu group", "the *Tartu* cohort", "loss = ideas.smooth"]
    shown += ["=1+1 &lt;b&gt;", "we found 1 higher", "Validation: checked, synthetic phantoms"]
    shown += ["Left out: the film is upside down (2)"]
    assert [part for part in shown if part not in text] == []
    assert re.search(r"Smoothing changed QWK by \+0\.\d+ \[0\.", text)
    assert re.search(r"Abstract .* had an accuracy of 0\.\d+ \[.* Introduction", text)
    assert text.count("For the authors") == 3
    assert not re.search("(?i)paper [12]|dataset aaaaaaaa", text)

    files = pages / "own-figures-and-tables"
    kinds = [len(list(files.glob(f"*.{kind}"))) for kind in ("csv", "svg", "png")]
    numbered = [len(captions(pages / "own.html", kind)) for kind in ("Table", "Figure", "Figure")]
    assert kinds == numbered
    assert Image.open(next(files.glob("*.png"))).info["dpi"] == pytest.approx((300, 300), abs=0.1)
    scores = pd.read_csv(files / "table-study1-scores-test.csv", index_col="Arm")
    assert f"{scores.loc['plain', 'QWK']:.3f} [{scores.loc['plain', 'QWK, low']:.3f}," in text
    assert list(scores.index) == ["plain", "'=1+1 <b>"]
    with zipfile.ZipFile(pages / "own.docx") as word:
        media = [name.rpartition(".")[2] for name in word.namelist() if "/media/" in name]
        document = word.read("word/document.xml").decode()
    assert media == ["png"] * numbered[1]
    assert all(part in document for part in ("Maturity in Tartu", "lnNumType", "<w:tbl>"))


def test_any_subset_of_any_study_is_a_finished_report(project):
    subsets = {
        "formulation": ["focal_1"],
        "crop": ["ce", "soft", "six_ce"],
        "imbalance": ["skewed"],
        "learning": ["half", "eighth"],
        "devices": ["unseen"],
        "oversampling": ["before"],
        "search": [next(iter(read_study(ROOT / "params" / "search.yml").arms))],
        "stager": ["fast", "fast_whole"],
    }
    for name, arms in subsets.items():
        store_study(project, name, arms)
    other = made_up_dataset(fingerprint="b" * 32)
    strange = save_run(made_up_run(Settings(), other, code="abc123"), project / "runs")
    # As other code would have stored it.
    path = project / "runs" / strange.record.run / "run.json"
    content = json.loads(path.read_text())
    content["settings"] |= {"mixup": 0.2, "loss": "lost"}
    path.write_text(json.dumps(content))
    save_run(made_up_run(Settings(epochs=2), other), project / "runs")

    page = render(project) / "own.html"
    text = words(page)
    shown = ["before the split (leaky)", "Range holds, CS4", "edited code abc123", "mixup = 0.2"]
    shown += ["on phantoms are synthetic", "Runs made by hand (2)", "Largest to smallest"]
    assert [part for part in shown if part not in text] == []
    assert text.count("before the split") == text.count("before the split (leaky)")
    assert not re.search("(?i)paper [12]|Aariz", text)
    every = captions(page, "Figure")
    assert len(every) == len(set(every)) > len(subsets)


def test_corrected_labels_replace_a_study_whose_rule_sets_its_verdicts(project):
    corrected = LAB.model_copy(update={"fingerprint": "c" * 32})
    for dataset in (LAB, corrected):
        store_study(project, "finetune", seeds=(0, 1), dataset=dataset)
    ((results,), _, _), text = own_studies(), words(render(project) / "own.html")
    assert results.plan.dataset.fingerprint == corrected.fingerprint
    shown = ["earlier runs of finetune are left out", "contrasts between arms in QWK"]
    shown += ["rule chose Starting model", "Contrast QWK Verdict", "on test images (n = 120)"]
    assert [part for part in shown if part not in text] == []
    assert "dataset aaaaaaaa" not in text


def test_a_validation_alone_is_a_whole_report(project, phantoms):
    (project / "reports" / "about.yml").write_text(ABOUT)
    assert command("cvm", "evaluate", phantoms, "--out", "checked").returncode == 0
    scores = pd.read_csv(project / "checked" / "metrics.csv", index_col=["subgroup", "metric"])
    accuracy = scores["value"]["all", "Accuracy"]
    assert re.search(
        rf"Abstract .* of the \*Tartu\* cohort.* accuracy was {accuracy:.2f} "
        r".* Methods .* bootstrap resamples .* Results .* were scored",
        words(render(project) / "own.html"),
    )


def test_on_aariz_the_papers_values_stand_beside_ours(project):
    store_study(project, "formulation", ["ce", "focal"], (0, 1), made_up_dataset("aariz"))
    text = words(render(project) / "own.html")
    assert "in paper 1 0.608 ± 0.040 0.507 ± 0.045" in text
    assert "H = 6.38, p = 0.09" in text


def test_a_clone_of_a_labs_folder_reports_its_published_runs(project):
    publish(made_up_results(Study(seeds=[0], arms={"ce": {}})), project / "reports/results/ours")
    (results,), *_ = own_studies()
    assert list(results.runs) == ["ce"]


@pytest.mark.parametrize(
    ("about", "message"),
    [
        ("cohort: [", r"about\.yml: not valid YAML"),
        ("evaluations: 3", r"about\.yml: evaluations"),
        ("evaluations: [absent]", "absent holds no results of `cvm evaluate`"),
        (None, "of an earlier release"),
    ],
)
def test_a_wrong_head_is_named_before_quarto_starts(project, about, message):
    path = project / "reports" / "about.yml"
    path.write_text(about) if about else path.unlink()
    with pytest.raises(InputError, match=message):
        render_own_runs(project / "runs")


@pytest.mark.parametrize("name", ["own.docx", "own-figures-and-tables/our figure.svg"])
def test_what_the_authors_edited_is_kept(project, monkeypatch, name):
    word, edited = (project / "_output" / "reports" / each for each in ("own.docx", name))

    def quarto(arguments, **_):
        if "docx" in arguments:
            word.write_text("rendered")
        return subprocess.CompletedProcess(arguments, 0)

    monkeypatch.setattr(subprocess, "run", quarto)
    for _ in range(2):
        render_own_runs(project / "runs", export=True)
    edited.write_text("our discussion")
    with pytest.raises(
        InputError, match=f"{name.partition('/')[0]}: was changed after it was written"
    ):
        render_own_runs(project / "runs", export=True)
    assert edited.read_text() == "our discussion"
