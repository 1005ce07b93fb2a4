"""Figures that the docs repeat are those of the published runs."""

from dataclasses import replace

from support import ROOT

from cvmlib.analysis.arms import Analysis
from cvmlib.report.stager_findings import MEASURES
from cvmlib.runs.publish import read_published
from cvmlib.training.settings import Settings

RESULTS = read_published(ROOT / "reports" / "results" / "stager")


def test_the_readmes_table():
    analysis, readme = Analysis(RESULTS), (ROOT / "README.md").read_text("utf-8")
    for arm in ("best", "fast", "fast_whole", "paper_weighted"):
        scores = [f"{analysis.scores(arm, m).mean():.3f}" for m in ("QWK", "Macro-F1", "Accuracy")]
        assert " | ".join([RESULTS.title(arm), str(len(RESULTS.runs[arm])), *scores]) in readme


def test_the_readmes_leak():
    unseen = Analysis(read_published(ROOT / "reports" / "results" / "oversampling"))
    readme = (ROOT / "README.md").read_text("utf-8")
    for arm in ("none", "after", "before"):
        scores = [f"{a.scores(arm, 'Accuracy').mean():.0%}" for a in (unseen.on("valid"), unseen)]
        row = [unseen.results.title(arm), str(len(unseen.results.runs[arm])), *scores]
        assert " | ".join(row) in readme


def test_the_model_cards_scores():
    shipped = replace(RESULTS, runs={"best": RESULTS.runs["best"][:1]})
    card = (ROOT / "docs" / "model-card.md").read_text("utf-8")
    for how in MEASURES.values():
        fold, test = (Analysis(shipped, s).estimate("best", *how).value for s in ("fold", "test"))
        assert f"{how[0][1:]} | {fold:.3f} | {test:.3f} |" in card


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "runs.md").read_text("utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []
