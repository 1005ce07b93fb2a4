"""The stager's section: its scores beside paper 1's recipe on the same images."""

from statistics import median, mode

import pandas as pd

from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import SIX_STAGES, THREE_GROUPS, Task
from cvmlib.locator.registry import locator_record
from cvmlib.report import design, paper1, text
from cvmlib.report.design import title, with_runs
from cvmlib.report.text import Markdown, count, literal, number
from cvmlib.training.settings import SPINES_A_STEP, Settings

MEASURES: dict[str, tuple[str, Task]] = {
    "QWK": ("QWK", SIX_STAGES),
    "Macro-F1": ("Macro-F1", SIX_STAGES),
    "Accuracy": ("Accuracy", SIX_STAGES),
    "Three-group macro-F1": ("Macro-F1", THREE_GROUPS),
}


def calibrated_arms(analysis: Analysis) -> list[str]:
    return [arm for arm in analysis.results.runs if analysis.study.settings_of(arm).calibrate]


def _planned_pairs(analysis: Analysis) -> dict[str, list[tuple[str, str]]]:
    finished = set(analysis.results.runs)
    families = analysis.study.contrasts.items()
    return {name: [pair for pair in plan.pairs if set(pair) <= finished] for name, plan in families}


def cpu_minutes(analysis: Analysis, arm: str) -> str:
    """The median on the machine that ran the most arms. Blank if this arm never ran there."""
    records = {
        name: [run.record.provenance for run in runs]
        for name, runs in analysis.results.runs.items()
    }
    machine = mode(m for each in records.values() for m in sorted({r.machine for r in each}))
    seconds = [record.cpu_seconds for record in records[arm] if record.machine == machine]
    return number(median(seconds) / 60, 1) if seconds else ""


def locator(analysis: Analysis) -> Markdown:
    """What the locator's own file says about its accuracy."""
    arms = [run.record.settings for run in analysis.results.all_runs]
    record = next((locator_record(s.locator) for s in arms if s.input == "crop"), None)
    if not record:
        return Markdown()
    measured = record["measured"]
    if "median IoU" not in measured:
        images = count(measured["images"], "image")
        return Markdown(f"Of {images} that it had not seen, it refused {measured['refused']}.")
    return Markdown(
        f"On {count(measured['images'], 'image')} that it had not seen, its box overlapped the "
        "box from the annotators' landmarks with a median intersection over union of "
        f"{number(measured['median IoU'], 2)}. The overlap reached 0.7 for {measured['IoU ≥ 0.7']} "
        f"of them, the worst was {number(measured['worst IoU'], 2)}, and it refused "
        f"{measured['refused']}. Its data: {literal(record['data'])}."
        + " It was not measured on this study's images."
        * (record["data"] != analysis.dataset.coverage)
    )


def recipe(analysis: Analysis, arm: str) -> str:
    """The arm in words, from its settings."""
    settings = analysis.study.settings_of(arm)
    view = {"whole": "the whole image", "cropped": "ready-made crops"}.get(
        settings.input, "the straightened spine" if settings.straighten else "the located box"
    )
    depth = f", cut to {settings.stages} of its 4 levels," if settings.stages else ""
    spines = SPINES_A_STEP * settings.pretraining_steps
    return text.sentences(
        f"**{title(analysis, arm)}:** `{settings.backbone}`{depth} on {view} at "
        f"{settings.size[0]}×{settings.size[1]} pixels, with the `{settings.loss}` loss and "
        f"{settings.augmentation} augmentation, for {count(settings.epochs, 'epoch')}.",
        f"Its learning rate {'peaks at' if settings.schedule == 'one_cycle' else 'is'} "
        f"{settings.learning_rate:g}.",
        "It draws rare classes more often." * (settings.effective_sampler == "weighted"),
        f"It predicts from {settings.views} shifted views." * (settings.views > 1),
        "It starts from the tracer's weights." if settings.from_tracer else "",
        f"It is first pretrained on {spines:,} synthetic spines." * bool(spines),
        f"It averages {settings.folds} networks, one a fold, so it also learns from valid."
        * bool(settings.folds),
    )


def recipes(analysis: Analysis) -> Markdown:
    return text.bullets(recipe(analysis, arm) for arm in analysis.results.runs)


def scores(analysis: Analysis) -> Markdown:
    rows = []
    for scored, suffix in ((analysis, ""), (analysis.on("fold"), ", out of fold")):
        for arm, runs in scored.results.runs.items():
            cells = {
                name: text.estimate(scored.estimate(arm, *how)) for name, how in MEASURES.items()
            }
            rows.append(
                {
                    "Recipe": title(scored, arm) + suffix,
                    "Seeds": str(len(runs)),
                    **cells,
                    "CPU minutes": "" if suffix else cpu_minutes(scored, arm),
                }
            )
    reported = paper1.reported(Settings(task="six", loss="weighted"), analysis.dataset)
    best = {name: f"*{number(reported[name][0])}*" for name in MEASURES if name in reported}
    if best:
        rows.append({"Recipe": "*Paper 1's best, on all of Aariz*", "Seeds": "*8*", **best})
    return text.table(
        pd.DataFrame(rows).fillna(""),
        "Six-stage scores on the test images, with 95% bootstrap intervals. Out-of-fold rows score "
        "train plus valid, and are optimistic where those images chose the recipe. Processor time "
        "is the median run's, all on one kind of machine; decoding, locating and pretraining are "
        f"cached, and count only for the run that first did them. {design.source(analysis)}",
        "stager",
    )


def _comparison(analysis: Analysis, first: str, second: str) -> str:
    clauses = []
    for direction, word in ((1, "ahead"), (-1, "behind")):
        measures = [
            text.in_prose(name)
            for name, how in MEASURES.items()
            if analysis.difference(first, second, *how).direction() == direction
        ]
        measures = ["every measure"] if len(measures) == len(MEASURES) else measures
        clauses += [f"**{word}** on {text.listing(measures)}"] if measures else []
    outcome = f"was {' and '.join(clauses)}" if clauses else "was neither ahead nor behind"
    return f"Against {with_runs(analysis, second)}, {with_runs(analysis, first)} {outcome}."


def comparisons(analysis: Analysis) -> Markdown:
    points = []
    for family, pairs in _planned_pairs(analysis).items():
        said = [_comparison(analysis, *pair) for pair in pairs]
        points.append(
            text.sentences(f"**{literal(family)}.**", *said or ["The runs are not finished."])
        )
    return text.bullets(points)


def differences(analysis: Analysis) -> Markdown:
    rows = [
        {
            "Difference": f"{title(analysis, first)} − {title(analysis, second)}",
            "Seeds": analysis.fewest_seeds(first, second),
            **{
                name: text.estimate(analysis.difference(first, second, *how), signed=True)
                for name, how in MEASURES.items()
            },
        }
        for pairs in _planned_pairs(analysis).values()
        for first, second in pairs
    ]
    caption = f"Paired differences between recipes, with 95% intervals. {design.source(analysis)}"
    return text.table(rows, caption, "stager-differences") if rows else Markdown()


def abstract(analysis: Analysis) -> Markdown:
    """The study's first planned comparison."""
    pairs = [pair for family in _planned_pairs(analysis).values() for pair in family]
    if not pairs:
        return Markdown()
    first, second = pairs[0]
    ours, theirs = (text.estimate(analysis.estimate(arm, "QWK")) for arm in (first, second))
    gap = text.estimate(analysis.difference(first, second, "QWK"), signed=True)
    return Markdown(
        f"Six-stage QWK was {ours} for "
        f"{with_runs(analysis, first)} and {theirs} for {with_runs(analysis, second)}: a paired "
        f"difference of {gap}."
    )


def beyond_the_crop(analysis: Analysis) -> Markdown:
    """The first planned comparison in which both recipes see the whole image."""
    for pair in [pair for family in _planned_pairs(analysis).values() for pair in family]:
        if all(analysis.study.settings_of(arm).input == "whole" for arm in pair):
            gap = text.estimate(analysis.difference(*pair, task=THREE_GROUPS), signed=True)
            return Markdown(
                "How a network is trained is a separate matter: with no crop at all, "
                f"the gap between {with_runs(analysis, pair[0])} and "
                f"{with_runs(analysis, pair[1])} was {gap} in three-group macro-F1. Those two "
                "differ in many settings at once, so we cannot say which of them counts."
            )
    return Markdown()


def uses(analysis: Analysis | None, setting: str) -> bool:
    """Whether any finished run departs from the default in this setting."""
    runs = analysis.results.all_runs if analysis else []
    return any(setting in run.record.settings.changes() for run in runs)
