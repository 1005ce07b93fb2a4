"""The article renders in a fresh clone, within its limits, and says what the predictions say."""

import base64
import re
import shutil
import subprocess

import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score
from support import ROOT, captions, render, words

RESULTS = ROOT / "reports" / "results"
LOSSES = ["ce", "weighted", "focal", "ordinal", "soft", "coral", "corn"]


def clone(folder):
    shutil.copytree(ROOT / "reports", folder / "reports")
    shutil.copy(ROOT / "_quarto.yml", folder)
    return folder


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = clone(tmp_path_factory.mktemp("clone"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("CVM_RUNS")
        return render(folder)


def between(text, start, end):
    return text[text.rindex(start) : text.rindex(end)]


def score(study, arm, split, metric):
    """The mean over seeds, from the published tables and without the library."""
    runs = pd.read_csv(RESULTS / study / "runs.csv").query("arm == @arm")["run"]
    rows = pd.read_csv(RESULTS / study / "predictions.csv")
    rows = rows[rows["run"].isin(runs) & rows["split"].str.startswith(split)]
    return rows.groupby("run").apply(lambda run: metric(run["true"], run["predicted"])).mean()


def accuracy(true, predicted):
    return (true == predicted).mean()


def macro_f1(true, predicted):
    if true.max() == 6:
        true, predicted = (stages.clip(3, 5) for stages in (true, predicted))
    return f1_score(true, predicted, average="macro")


def test_each_number_of_the_abstract_stands_where_it_belongs(pages):
    abstract = between(words(pages / "published.html"), "Background.", "1 Introduction")

    def gain(study, first, second):
        return score(study, first, "fold", macro_f1) - score(study, second, "fold", macro_f1)

    def leak(arm, split):
        return f"{score('oversampling', arm, split, accuracy):.0%}"

    grouped = sum(gain("crop", loss, f"six_{loss}") for loss in LOSSES) / len(LOSSES)
    qwk = score("shipped", "best", "test", lambda *s: cohen_kappa_score(*s, weights="quadratic"))
    expected = [
        f"vertebrae changed three-group macro-F1 by {gain('input', 'crop', 'whole'):+.3f} [",
        f"answers, changed it by {grouped:+.3f} [",
        f"validation accuracy from {leak('none', 'valid')} to {leak('before', 'valid')},",
        f"was {leak('none', 'test')} without it and {leak('before', 'test')} with it",
        f"an accuracy of {score('shipped', 'best', 'test', accuracy):.3f} [",
        f"weighted κ of {qwk:.3f} [",
    ]
    assert [part for part in expected if part not in abstract] == []
    assert len(abstract.split()) <= 300


def test_the_clinicians_figures(pages):
    right, near, missed, later = (
        f"{score('shipped', 'best', 'test', metric):.0%}"
        for metric in (
            accuracy,
            lambda true, predicted: ((true - predicted).abs() <= 1).mean(),
            lambda true, predicted: (predicted[true == 4] != 4).mean(),
            lambda true, predicted: (predicted[true == 4] > 4).mean(),
        )
    )
    said = f"stage {right} of the time, and was within one stage {near} of .* peak in {missed} of"
    said += f" .* a later stage to {later},"
    assert re.search(
        said, between(words(pages / "published.html"), "For clinicians", "Background.")
    )


def test_the_article_keeps_its_limits(pages):
    article = pages / "published.html"
    assert len(words(article).split()) <= 5000
    assert 0 < len(captions(article, "Figure")) <= 6
    assert 0 < article.read_text().count("<table") <= 4
    figures = captions(article, "Figure") + captions(pages / "supplement.html", "Figure")
    assert len(figures) == len(set(figures))
    assert "np." not in words(article) + words(pages / "supplement.html")


def test_every_link_between_the_pages_has_its_target(pages):
    html = {name: (pages / f"{name}.html").read_text() for name in ("published", "supplement")}
    links = re.findall(
        r'href="[./a-z]*?(published|supplement)\.html#([^"]+)"', "".join(html.values())
    )
    links += [("published", name) for name in re.findall(r'href="#(sec[^"]+)"', html["published"])]
    assert len(links) > 15
    assert [(page, name) for page, name in links if f'id="{name}"' not in html[page]] == []


def test_the_readmes_figure_is_the_articles(pages):
    """`make figure` draws it again. Its marks hold every value in their labels."""
    source = re.search(
        r'(?s)id="fig-effects".*?base64,([^"]+)', (pages / "published.html").read_text()
    )
    fresh, stored = base64.b64decode(source[1]).decode(), (ROOT / "docs/effects.svg").read_text()
    values = [re.findall(r"macro-F1: (−?\d\.\d{4})", svg) for svg in (fresh, stored)]
    assert values[0] == values[1]
    assert len(values[0]) > 16


def test_with_no_runs_the_own_page_gives_the_commands(pages):
    assert re.search("no study to report yet.* cvm study", words(pages / "own.html"))


@pytest.mark.parametrize("name", ["published", "supplement"])
def test_on_a_phone(pages, browser, name):
    page = browser.new_page(viewport={"width": 390, "height": 844}, offline=True)
    page.goto((pages / f"{name}.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#TOC-body a").first.is_visible()
    moved, shift = page.evaluate(
        """() => {
          const frames = [...document.querySelectorAll(".quarto-float-tbl > div")];
          const frame = frames.sort((a, b) => b.scrollWidth - a.scrollWidth)[0];
          const left = () => frame.querySelector("td").getBoundingClientRect().left;
          const before = left();
          frame.scrollLeft = 1000;
          return [frame.scrollLeft, left() - before];
        }"""
    )
    assert moved > 0
    assert shift == pytest.approx(0, abs=1)


def test_a_result_that_no_longer_holds_stops_the_render(tmp_path):
    path = clone(tmp_path) / "reports" / "results" / "input" / "predictions.csv"
    rows = pd.read_csv(path)
    rows.assign(predicted=rows["true"]).to_csv(path, index=False)
    command = ["quarto", "render", "reports/published.qmd"]
    outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert outcome.returncode != 0
    assert re.search(r"(?s)AssertionError.*cropping", outcome.stderr)
