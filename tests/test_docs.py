"""Figures that the docs repeat are those of the published runs."""

import re

import numpy as np
from support import ROOT

from cvmlib.analysis.arms import Analysis
from cvmlib.analysis.scorecard import mean_scorecard
from cvmlib.data.tasks import SIX_STAGES, THREE_GROUPS
from cvmlib.report.text import number, percent
from cvmlib.runs.publish import published_studies
from cvmlib.runs.study import read_study
from cvmlib.training.settings import Settings

PUBLISHED = published_studies(ROOT / "reports" / "results")
SHIPPED = Analysis(PUBLISHED["shipped"], "test")


def plain(*figures, between=" / "):
    return between.join(map(str, figures)).replace("\N{NO-BREAK SPACE}", " ")


def test_the_readmes_table():
    crop, inputs, leak = (Analysis(PUBLISHED[name]) for name in ("crop", "input", "oversampling"))
    six, card = crop.main_arms(SIX_STAGES), mean_scorecard(SHIPPED.results.rows("best"))
    scored = (six, None), (six, THREE_GROUPS), ([arm.removeprefix("six_") for arm in six], None)
    means = [np.mean([crop.scores(arm, task=task) for arm in arms]) for arms, task in scored]
    splits = leak.on("valid"), leak
    expected = [
        plain(percent(card["Accuracy"]), percent(card["Within one stage"])),
        plain(percent(card["CS4 called later"]), percent(card["CS4 called earlier"])),
        plain(SHIPPED.estimate("best", "QWK")),
        plain(*(number(inputs.estimate(arm).value) for arm in ("whole", "crop"))),
        plain(*map(number, means)),
        *(
            plain(*(percent(split.scores(arm, "Accuracy").mean()) for split in splits))
            for arm in ("none", "before")
        ),
    ]
    readme = (ROOT / "README.md").read_text("utf-8")
    assert re.findall(r"\| (\d[^|]*) \|\n", readme) == expected


def test_every_study_is_listed_with_its_size():
    page = (ROOT / "docs" / "runs.md").read_text("utf-8")
    for path in (ROOT / "params").glob("*.yml"):
        study = read_study(path)
        assert re.search(f"`{path.name}`.*\\b{len(study.arms) * len(study.seeds)}\\b", page)


def test_the_model_cards_scores():
    card, test = (ROOT / "docs" / "model-card.md").read_text("utf-8"), SHIPPED.results.rows("best")
    columns = list(map(mean_scorecard, (SHIPPED.results.rows("best", "fold"), test, test[:1])))
    for name in columns[0].index:
        assert f"| {name} | {' | '.join(f'{column[name]:.3f}' for column in columns)} |" in card
    estimates = [SHIPPED.estimate("best", metric) for metric in ("Accuracy", "Macro-F1", "QWK")]
    assert plain(*estimates, between=" | ") in card


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "runs.md").read_text("utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []
