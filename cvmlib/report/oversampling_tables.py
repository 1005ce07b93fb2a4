"""The tables of paper 2's section. Each takes the analysis of the unseen images."""

import math

import numpy as np

from cvmlib.analysis import leakage
from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import SIX_STAGES
from cvmlib.model import layouts
from cvmlib.report import paper2, text
from cvmlib.report.design import source, title, with_runs
from cvmlib.report.text import Markdown, number
from cvmlib.stats import metrics

BALANCED = "Balanced accuracy"


def layers(unseen: Analysis) -> Markdown:
    rows, seen = [], set()
    for settings in map(unseen.study.settings_of, unseen.results.runs):
        if (name := settings.backbone) in layouts.FILTERS and name not in seen:
            seen.add(name)
            shape = settings.effective_filters, settings.kernel_size, settings.size
            parts = layouts.layers(name, *shape, (settings.dense_units, SIX_STAGES.classes))
            total = sum(parameters for _, _, parameters in parts)
            rows.append((f"**`{name}`**", "{}×{}×3".format(*settings.size), f"**{total:,}**"))
            rows += [(layer, "×".join(map(str, out)), f"{n:,}") for layer, out, n in parts]
    cells = [dict(zip(("Layer", "Output", "Parameters"), row, strict=True)) for row in rows]
    return text.table(cells, "Paper 2's networks, as built here.", "layers") if rows else Markdown()


def scores(unseen: Analysis) -> Markdown:
    sides = {"validation": unseen.on("valid"), "unseen": unseen}
    rows = []
    for arm, runs in unseen.results.runs.items():
        cells = {
            f"{name}, {side}": text.mean_sd(analysis.scores(arm, metric), digits=2)
            for name, metric in (("Accuracy", "Accuracy"), ("Balanced", BALANCED))
            for side, analysis in sides.items()
        }
        rows.append({"Arm": title(unseen, arm), "Seeds": _seeds(len(runs)), **cells})
    counts = metrics.majority_classifier(unseen.class_counts(SIX_STAGES))
    floor = [number(float(m(counts)), 2) for m in (metrics.accuracy, metrics.balanced_accuracy)]
    cells = dict(zip(rows[0], ["Commonest stage", "", "", floor[0], "", floor[1]], strict=True))
    caption = (
        "Accuracy and balanced accuracy on the validation images and on the unseen test images, as "
        f"mean ± SD over seeds. A leaky arm's validation scores are void. {source(unseen)}"
    )
    return text.table([*rows, cells], caption, "oversampling")


def _seeds(runs: int) -> str:
    return "single run" if runs == 1 else str(runs)


def effects(unseen: Analysis) -> Markdown:
    rows = [
        {
            "Arm": title(unseen, arm),
            "Seeds": _seeds(len(unseen.results.runs[arm])),
            **{
                metric: text.estimate(leakage.optimism(unseen, arm, metric), signed=True)
                for metric in ("Accuracy", BALANCED)
            },
        }
        for family in leakage.families(unseen.results)
        for arm in family.values()
    ]
    caption = f"Validation minus unseen score, with 95% bootstrap intervals. {source(unseen)}"
    return text.table(rows, caption, "optimism") if rows else Markdown()


def copies(unseen: Analysis) -> Markdown:
    def row(name: str, shares: list[float], recalls: list[float]) -> dict[str, str]:
        pairs = zip([*SIX_STAGES.labels, "All"], shares, recalls, strict=True)
        cells = {
            stage: "absent" if math.isnan(share) else f"{100 * share:.0f}/{100 * recall:.0f}"
            for stage, share, recall in pairs
        }
        return {"Arm": name} | cells

    rows = []
    for arm in unseen.results.runs:
        if not unseen.study.settings_of(arm).frozen:
            table = leakage.copies_and_recall(unseen.results, arm)
            rows.append(row(with_runs(unseen, arm), list(table["copied"]), list(table["right"])))
    by_stage, overall = paper2.copied_shares()
    recalls = [*paper2.VALIDATION_RECALLS, paper2.ACCURACY["80/20"]]
    rows.append(row("*Paper 2: simulated share, reported recall*", [*by_stage, overall], recalls))
    caption = (
        "For each stage, in per cent: validation images with a copy in training / recall. "
        f"Seeds are pooled. {source(unseen)}"
    )
    return text.table(rows, caption, "copies")


def models(unseen: Analysis) -> Markdown:
    """Every arm's training, and its scores on the unseen images."""
    rows = []
    for arm in unseen.results.runs:
        kept = leakage.kept_epochs(unseen.results, arm)
        rows.append(
            {
                "Arm": title(unseen, arm),
                "Seeds": _seeds(len(kept)),
                "Epoch kept": f"{kept['epoch'].median():g}",
                "Training accuracy": number(kept["train_accuracy"].mean(), 2),
                **{m: text.estimate(unseen.estimate(arm, m)) for m in ("Macro-F1", "QWK")},
            }
        )
    caption = (
        "The median epoch that early stopping kept, the mean training accuracy in that epoch, and "
        f"scores on the unseen images with 95% bootstrap intervals. {source(unseen)}"
    )
    return text.table(rows, caption, "models")


def classification_reports(unseen: Analysis) -> Markdown:
    """A table for each arm of the fullest families, with validation beside unseen."""
    families = leakage.families(unseen.results)
    arms = [
        arm for family in families if len(family) == len(families[0]) for arm in family.values()
    ]
    tables = []
    for index, arm in enumerate(arms or list(unseen.results.runs)[:1]):
        columns: dict[str, list[str]] = {"Stage": [*SIX_STAGES.labels, "Mean"]}
        for side, analysis in (("Validation", unseen.on("valid")), ("Unseen", unseen)):
            counts = analysis.resampled(arm).counts.sum(0)
            scored = metrics.class_scores(counts, SIX_STAGES.labels).drop(columns="Class")
            for name, values in scored.items():
                cells = [*values, np.nan_to_num(values).mean()]
                columns[f"{side} {name if name == 'F1' else str(name).lower()}"] = [
                    number(cell, 2) for cell in cells
                ]
        caption = (
            f"Classification report of {with_runs(unseen, arm)}, from pooled predictions. "
            f"The mean counts an undefined score as 0. {source(unseen)}"
        )
        tables.append(text.table(columns, caption, f"report-{index}"))
    return text.blocks(*tables)
