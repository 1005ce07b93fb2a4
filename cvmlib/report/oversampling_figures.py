"""The figures of paper 2's section. Each takes the analysis of the unseen images."""

import altair as alt
import pandas as pd

from cvmlib.analysis import leakage
from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import SIX_STAGES
from cvmlib.report import charts, paper2, text
from cvmlib.report.design import source
from cvmlib.report.text import Markdown


def _heading(unseen: Analysis, arm: str) -> list[str]:
    """On two lines, to fit a narrow panel."""
    return unseen.results.title(arm).split(", ", 1)


def _curves(unseen: Analysis, arm: str, measure: str) -> charts.Picture:
    names = {f"train_{measure}": "training", f"valid_{measure}": "validation"}
    runs = {run.record.settings.seed: run.history for run in unseen.results.runs[arm]}
    history = pd.concat(runs, names=["seed"]).reset_index("seed").rename(columns=names)
    lines = history.melt(["seed", "epoch"], list(names.values()), "images", measure)
    scale = alt.Scale(domain=[0, 1]) if measure == "accuracy" else alt.Scale()
    heading = _heading(unseen, arm) if measure == "accuracy" else ""
    return (
        alt.Chart(lines, width=165, height=120, title=heading)
        .mark_line(strokeWidth=1.3, opacity=0.8)
        .encode(
            alt.X("epoch:Q").axis(tickMinStep=1),
            alt.Y(f"{measure}:Q", scale=scale),
            alt.Color("images:N").title(None),
            alt.StrokeDash("images:N").title(None).scale(range=[[4, 2], [1, 0]]),
            detail="seed:N",
        )
    )


def _family_figures(unseen: Analysis, family: leakage.Family, suffix: str) -> Markdown:
    arms, footnote = list(family.values()), charts.footnote(unseen.dataset.coverage)
    curves = [_curves(unseen, arm, measure) for measure in ("accuracy", "loss") for arm in arms]
    matrices = [
        charts.confusion_matrix(
            analysis.resampled(arm).counts.sum(0),
            SIX_STAGES.labels,
            [*_heading(unseen, arm), side],
            side=175,
        )
        for side, analysis in (("validation", unseen.on("valid")), ("unseen", unseen))
        for arm in arms
    ]
    return text.blocks(
        charts.figure(
            alt.concat(*curves, columns=len(arms), title=footnote),
            f"curves{suffix}",
            f"Learning curves with and without oversampling, a line a seed. {source(unseen)}",
            "Training and validation accuracy and loss by epoch, in a column for each arm.",
        ),
        charts.figure(
            alt.concat(*matrices, columns=len(arms), title=footnote),
            f"oversampled-confusion{suffix}",
            "Confusion matrices on the validation images (top) and the unseen images (bottom): "
            f"counts summed over seeds. The shade is the share of the row. {source(unseen)}",
            "Six-stage confusion matrices, in a column for each arm.",
        ),
    )


def families(unseen: Analysis) -> Markdown:
    found = enumerate(leakage.families(unseen.results))
    return text.blocks(*(_family_figures(unseen, family, f"-{k}") for k, family in found))


def copies(unseen: Analysis) -> Markdown:
    """Recall against the share copied, for the first leaky arm and for the paper."""
    series = {"Paper 2, share simulated": (paper2.copied_shares()[0], paper2.VALIDATION_RECALLS)}
    leaky = [arm for arm in unseen.results.runs if unseen.study.settings_of(arm).leaks]
    if not leaky:
        return Markdown()
    table = leakage.copies_and_recall(unseen.results, leaky[0]).drop("all")
    series = {unseen.results.title(leaky[0]): (table["copied"], table["right"])} | series
    panels = []
    for name, (shares, recalls) in series.items():
        columns = {"copy in training": list(shares), "validation recall": list(recalls)}
        bars = pd.DataFrame(columns | {"Stage": SIX_STAGES.labels}).melt("Stage", var_name="kind")
        panels.append(
            alt.Chart(bars.dropna(), width=260, height=160, title=name)
            .mark_bar()
            .encode(
                alt.X("Stage:N").axis(labelAngle=0).title(None),
                alt.XOffset("kind:N"),
                alt.Y("value:Q").axis(format="%").scale(domain=[0, 1]).title(None),
                alt.Color("kind:N").title(None),
            )
        )
    return charts.figure(
        alt.hconcat(*panels, title=charts.footnote(f"Left: {unseen.dataset.coverage}")),
        "copies",
        "Each stage's share of validation images with a copy in training, beside its recall. "
        + source(unseen),
        "Paired bars for the six stages, for our leaky arm and for paper 2.",
    )


def models(unseen: Analysis) -> Markdown:
    """One arm for each network, all oversampled after the split."""
    arms: dict[str, str] = {}
    for arm in unseen.results.runs:
        if (settings := unseen.study.settings_of(arm)).oversample == "after_split":
            arms.setdefault(settings.backbone, arm)
    if len(arms) < 2:
        return Markdown()
    panels = [_curves(unseen, arm, "accuracy") for arm in arms.values()]
    return charts.figure(
        alt.concat(*panels, columns=3, title=charts.footnote(unseen.dataset.coverage)),
        "models",
        f"The networks compared, all oversampled after the split, a line a seed. {source(unseen)}",
        "Training and validation accuracy by epoch, in a panel for each network.",
    )
