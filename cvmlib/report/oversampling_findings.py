"""The conclusions of paper 2's section. Each sentence is chosen by the numbers."""

from cvmlib.analysis import leakage
from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import SIX_STAGES
from cvmlib.report import paper2, text
from cvmlib.report.design import title, with_runs
from cvmlib.report.oversampling_tables import BALANCED
from cvmlib.report.text import Markdown, count, listing, literal, number, percent


def protocol(unseen: Analysis) -> Markdown:
    first = unseen.study.settings_of(next(iter(unseen.results.runs)))
    views = {"crop": "the located C2–C4 box", "cropped": "a ready-made crop"}
    shares = sorted({run.record.settings.validation_share for run in unseen.results.all_runs})
    return text.sentences(
        f"The input is {views.get(first.input, 'the whole image')}, at "
        f"{first.size[0]}×{first.size[1]} pixels.",
        "Each is scaled by its own mean and SD, except that a frozen model keeps its own "
        "normalisation." * first.standardise,
        "Training images are turned by up to 10°, flipped, and scaled in brightness by 0.8 to 1.2."
        * (first.augmentation == "flip"),
        f"Adam runs at {first.learning_rate:g} in batches of {first.batch_size}, for at most "
        f"{count(first.epochs, 'epoch')}.",
        f"It stops after {first.patience} in a row that do not lower the validation loss by "
        f"{first.min_delta:g}, and returns to the best." * bool(first.patience),
        f"Each seed splits train plus valid anew, by stage, with "
        f"{' or '.join(map(percent, shares))} for validation. The test split is the unseen set.",
    )


def papers_counts(_: Analysis) -> Markdown:
    largest, accuracy = max(paper2.STAGE_COUNTS), paper2.ACCURACY
    return Markdown(
        f"Paper 2 [@paper2] reports that random oversampling raised validation accuracy from "
        f"{percent(accuracy['not oversampled'])} to {percent(accuracy['80/20'])}, and to "
        f"{percent(accuracy['70/30'])} with a 70/30 split. On unseen images it reports "
        f"{percent(accuracy['unseen'])}. It topped up each stage of its "
        f"{sum(paper2.STAGE_COUNTS)} images to {largest} with copies, which makes {6 * largest:,}, "
        f"and it gives {6 * largest - paper2.VALIDATION_IMAGES:,} for training and "
        f"{paper2.VALIDATION_IMAGES} for validation. So the copies were made before the split, and "
        "one radiograph could sit on both sides."
    )


def _accuracies(unseen: Analysis, family: leakage.Family) -> list[str]:
    """On validation and on unseen images: the leaky arm's, then the sound one's."""
    return [
        percent(analysis.estimate(family[order], "Accuracy").value)
        for order in ("before_split", "after_split")
        for analysis in (unseen.on("valid"), unseen)
    ]


def _leak(unseen: Analysis, family: leakage.Family) -> str:
    leaky, sound = family["before_split"], family["after_split"]
    leaky_valid, leaky_unseen, sound_valid, sound_unseen = _accuracies(unseen, family)
    effect = leakage.inflation(unseen, family)
    reading = {
        "higher": "so **the leak inflated the score**",
        "lower": "so **the leak lowered the score**",
    }.get(effect.verdict, f"which{', from single runs,' * (effect.seeds == 1)} is **inconclusive**")
    widening = text.estimate(effect.estimate, signed=True)
    return (
        f"{with_runs(unseen, leaky)} was right for {leaky_valid} of its validation images and for "
        f"{leaky_unseen} of the unseen ones. For {with_runs(unseen, sound)} those figures were "
        f"{sound_valid} and {sound_unseen}. In balanced accuracy, oversampling first changed the "
        f"gap between validation and unseen by {widening}, {reading}."
    )


def _leaks(unseen: Analysis) -> list[str]:
    families = leakage.families(unseen.results, "before_split", "after_split")
    return [_leak(unseen, family) for family in families]


def leak(unseen: Analysis) -> Markdown:
    """For the network that has most arms."""
    return Markdown(next(iter(_leaks(unseen)), "No network has finished runs in both orders."))


def _benefit(unseen: Analysis, family: leakage.Family) -> str:
    pair = family["after_split"], family["none"]
    gaps = [
        f"{text.estimate(unseen.difference(*pair, metric), signed=True)} in {name}"
        for name, metric in (
            ("accuracy", "Accuracy"),
            ("balanced accuracy", BALANCED),
            ("macro-F1", "Macro-F1"),
        )
    ]
    reading = {
        "higher": "oversampling **helped**",
        "lower": "oversampling **hurt**",
        "equivalent": "the two were **equivalent**",
        "inconclusive": "the effect is **inconclusive**",
    }[unseen.effect(pair).verdict]
    return (
        f"For {with_runs(unseen, pair[0])} against {with_runs(unseen, pair[1])}, the gap on the "
        f"unseen images was {listing(gaps)}. By macro-F1, {reading}."
        + " Neither clearly beat guessing on it."
        * (not any(map(unseen.has_learnt, pair)))
    )


def _benefits(unseen: Analysis) -> list[str]:
    families = leakage.families(unseen.results, "after_split", "none")
    return [_benefit(unseen, family) for family in families]


def benefit(unseen: Analysis) -> Markdown:
    absent = "No network has runs with and without oversampling."
    return Markdown(next(iter(_benefits(unseen)), absent))


def other_networks(unseen: Analysis) -> Markdown:
    return text.blocks(*_leaks(unseen)[1:], *_benefits(unseen)[1:])


def copies(unseen: Analysis) -> Markdown:
    by_stage, share = paper2.copied_shares()
    honest, recalls = paper2.ACCURACY["not oversampled"], paper2.VALIDATION_RECALLS
    ours = []
    for arm in [a for a in unseen.results.runs if unseen.study.settings_of(a).leaks][:1]:
        table = leakage.copies_and_recall(unseen.results, arm)
        copied, right = table.loc["all"]
        ours.append(
            f"In *{title(unseen, arm)}*, {percent(copied)} of the validation images had a copy in "
            f"training (@fig-copies), and {percent(right)} were staged correctly."
            + " That is more copies than in the paper, so the leak is probably larger here."
            * bool(copied > share + 0.02)
        )
    return text.sentences(
        *ours,
        f"Simulated from paper 2's own counts, {percent(share)} of its validation images had a "
        "copy in training (@tbl-copies). A model that only remembered those, and kept the paper's "
        f"earlier {percent(honest)} on the rest, would score "
        f"{percent(share + (1 - share) * honest)}.",
        f"But it recalled {percent(recalls[4])} of CS5, which had no copies, and also "
        f"{percent(recalls[5])} of CS6, where {percent(by_stage[5])} had one. Remembering, with "
        "one default answer for the rest, cannot do both.",
    )


def _has_order(unseen: Analysis, arm: str) -> bool:
    return unseen.estimate(arm, "QWK").direction() > 0


def learning(unseen: Analysis) -> Markdown:
    arms = list(unseen.results.runs)
    learnt = [f"*{title(unseen, arm)}*" for arm in arms if unseen.has_learnt(arm)]
    return text.sentences(
        f"Guessing gives a macro-F1 of {number(unseen.chance(SIX_STAGES))} on the unseen images.",
        f"The 95% interval lay wholly above that for {len(learnt)} of {count(len(arms), 'arm')}"
        + (f": {'; '.join(learnt)}" if learnt else "")
        + " (@tbl-models).",
        "QWK also credits a near miss, and was clearly above zero for "
        f"{sum(_has_order(unseen, arm) for arm in arms)}.",
    )


def final_network(unseen: Analysis) -> Markdown:
    """Said only if no arm of it beats guessing."""
    arms = [a for a in unseen.results.runs if unseen.study.settings_of(a).backbone == "two_layer"]
    if not arms or any(map(unseen.has_learnt, arms)):
        return Markdown()
    fits = [leakage.kept_epochs(unseen.results, arm)["train_accuracy"].mean() for arm in arms]
    ordered = sum(_has_order(unseen, arm) for arm in arms)
    return text.sentences(
        "**The paper's final network did not learn to tell the stages apart.** In the epoch that "
        f"was kept it fitted at most {percent(max(fits))} of its own training images, where the "
        f"paper reports {percent(paper2.ACCURACY['training, epoch 10'])} after ten epochs, and no "
        "arm of it clearly beat guessing on macro-F1.",
        f"It did pick up something of their order: QWK was clearly above zero in {ordered} of "
        f"{count(len(arms), 'arm')}." * bool(ordered),
        "A likely reason, which we did not test on radiographs: each of its features sees a few "
        "pixels and is then averaged over the image, so it can measure texture but hardly the "
        "shape of a vertebra. The tests hold its outputs and "
        "gradients to a plain implementation, and show that it learns textures.",
    )


def network(unseen: Analysis) -> str:
    """The one that the verdicts rest on."""
    fullest = [arm for family in leakage.families(unseen.results) for arm in family.values()]
    backbone = unseen.study.settings_of([*fullest, *unseen.results.runs][0]).backbone
    return f"{literal(backbone.replace('_', '-'))} network"


def abstract(unseen: Analysis) -> Markdown:
    for family in leakage.families(unseen.results, "before_split", "after_split")[:1]:
        leaky_valid, leaky_unseen, sound_valid, sound_unseen = _accuracies(unseen, family)
        return Markdown(
            "Paper 2 copies images before the split (leaky). Against copying after it, that took "
            f"a network's validation accuracy from {sound_valid} to {leaky_valid}, and its "
            f"accuracy on unseen images from {sound_unseen} to {leaky_unseen}."
        )
    return Markdown()
