"""Figures that the docs repeat are those of the published runs."""

import re

from support import ROOT

from cvmlib.analysis.arms import Analysis
from cvmlib.analysis.scorecard import mean_scorecard
from cvmlib.data.tasks import SIX_STAGES, THREE_GROUPS
from cvmlib.report import charts, claims, doubling, effects, text
from cvmlib.report.page import Page
from cvmlib.runs.study import read_study
from cvmlib.training.settings import Settings

PAGE = Page.published()
README = (ROOT / "README.md").read_text("utf-8")


def plain(figure):
    return figure.replace("\N{NO-BREAK SPACE}", " ")


def headlines():
    """The README's figures, each with its seeds."""
    stager, crop, unseen = PAGE.stager, PAGE.crop, PAGE.oversampling
    shipped = Analysis(PAGE.shipped)
    rows = [
        (text.estimate(shipped.estimate("best", metric)), shipped.fewest_seeds("best"))
        for metric in ("Accuracy", "QWK")
    ]
    rows += [
        (text.estimate(stager.estimate(arm, "QWK")), stager.fewest_seeds(arm))
        for arm in ("fast", "fast_whole", "paper_weighted")
    ]
    pairs = crop.formulations()[THREE_GROUPS, SIX_STAGES]
    rise = " / ".join(map(text.number, doubling.scores(crop, THREE_GROUPS, pairs)))
    leak = [a.scores("before", "Accuracy").mean() for a in (unseen.on("valid"), unseen)]
    rows.append((rise, crop.fewest_seeds(*crop.results.runs)))
    rows.append((" / ".join(map(text.percent, leak)), unseen.fewest_seeds("before")))
    return [(plain(figure), str(seeds)) for figure, seeds in rows]


def test_the_readmes_table():
    assert re.findall(r"\| ([^|]*) \| (\d+) \|\n", README) == headlines()
    assert f"All {len(PAGE.losses.results.all_runs)} of paper 1's runs" in README


def test_what_the_readme_says_of_paper_1s_protocol():
    rerun = PAGE.losses
    assert rerun.fewest_seeds(*rerun.study.arms) == 8
    assert rerun.omnibus(THREE_GROUPS, "Macro-F1")[1] > 0.05
    verdicts = [claim.test(rerun).verdict for claim in claims.CLAIMS if claim.paper == 1]
    assert verdicts == ["supported", "inconclusive", "inconclusive"]
    assert claims.CLAIMS[0].test(rerun).effect.estimate.interval[0] < 0.01


def test_the_readmes_figure():
    """Its words hold every value. `make figure` draws it again."""
    stored = (ROOT / "docs" / "effects.svg").read_text("utf-8")
    fresh = charts.svg(effects.chart(PAGE.crop))
    words = [re.findall(r">([^<]+)</t(?:ext|span)>", svg) for svg in (stored, fresh)]
    assert words[0] == words[1]
    assert len(words[0]) > 16


def test_every_study_is_listed_with_its_size():
    page = (ROOT / "docs" / "runs.md").read_text("utf-8")
    for path in (ROOT / "params").glob("*.yml"):
        study = read_study(path)
        assert re.search(f"`{path.name}`.*\\b{len(study.arms) * len(study.seeds)}\\b", page)


def test_the_model_cards_scores():
    card, shipped = (ROOT / "docs" / "model-card.md").read_text("utf-8"), PAGE.shipped
    test = shipped.rows("best")
    columns = [mean_scorecard(seeds) for seeds in (shipped.rows("best", "fold"), test, test[:1])]
    for name in columns[0].index:
        assert f"| {name} | {' | '.join(f'{column[name]:.3f}' for column in columns)} |" in card
    estimates = [Analysis(shipped).estimate("best", m) for m in ("Accuracy", "Macro-F1", "QWK")]
    assert plain(" | ".join(map(text.estimate, estimates))) in card


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "runs.md").read_text("utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []
