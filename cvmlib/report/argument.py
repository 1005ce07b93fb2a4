"""The abstract and the discussion: the parts that draw on several studies."""

from statistics import median

from cvmlib.analysis.arms import Analysis
from cvmlib.analysis.changes import changes, effect_of
from cvmlib.report import claims, design, doubling, effects, loss_findings, text
from cvmlib.report import oversampling_findings as oversampling
from cvmlib.report import stager_findings as stager
from cvmlib.report.page import Page
from cvmlib.report.questions import devices, grouping, imbalance, learning
from cvmlib.report.text import Markdown, count, listing, number


def _verdicts(page: Page) -> str:
    found, said = claims.findings(page), []
    for verdict, verb in (("not supported", "do not support"), ("supported", "support")):
        statements = [
            f"that {text.in_prose(claim.statement)}{caveat} (paper {claim.paper})"
            for claim, caveat, finding in found
            if finding.verdict == verdict
        ]
        said += [f"Our results {verb} the view {', or '.join(statements)}."] * bool(statements)
    undecided = sum(finding.verdict == "inconclusive" for *_, finding in found)
    tally = f"{undecided} of our {count(len(found), 'test')} of their claims remained inconclusive."
    return text.sentences(*said, f"In all, {tally}" * bool(undecided))


def abstract(page: Page) -> Markdown:
    if not page.main:
        return Markdown()
    dataset = page.main.dataset
    results = text.sentences(
        effects.headline(page.crop) if page.crop else "",
        *map(doubling.abstract, filter(None, (page.crop, page.losses))),
        loss_findings.abstract(page.losses) if page.losses else "",
        oversampling.abstract(page.oversampling) if page.oversampling else "",
        stager.abstract(page.stager) if page.stager else "",
    )
    conclusion = text.sentences(effects.largest(page.crop) if page.crop else "", _verdicts(page))
    return text.blocks(
        text.sentences(
            f"**Methods.** We made {count(design.count_runs(page.studies), 'training run')} on "
            f"{dataset.title}, of whose {dataset.listed:,} images we had {dataset.found:,}.",
            f"Every comparison is paired on the same {len(dataset.stages['test']):,} test images, "
            "and its 95% interval resamples both those images and the random seeds. Macro-F1 "
            "gives each class an equal say, and QWK credits a near miss; both are 1 at best."
            * bool(page.scored),
        ),
        f"**Results.** {results}" * bool(results),
        f"**Conclusion.** {conclusion.replace('**', '')}"
        * bool(conclusion and not dataset.synthetic),
    )


def _detectable(analysis: Analysis) -> list[float]:
    pairs = [pair for task in analysis.tasks for pair in analysis.pairs(task)]
    repeated = [pair for pair in pairs if analysis.has_repeats(*pair)]
    return [analysis.difference(*pair).detectable for pair in repeated]


def power(page: Page) -> Markdown:
    """What the comparisons of losses could have found."""
    found = [
        (analysis, median(sizes))
        for analysis in (page.losses, page.crop)
        if analysis and (sizes := _detectable(analysis))
    ]
    if not found:
        return Markdown()
    said = [f"{number(size, 2)} {design.where(analysis)}" for analysis, size in found]
    margin, images = found[0][0].study.margin, len(found[0][0].stages)
    return text.sentences(
        f"**A null result is not equivalence.** With these seeds and {images:,} test images, the "
        f"median detectable difference in macro-F1 between two losses was {listing(said)}.",
        "To rank several losses at once takes more.",
        f"The margin of equivalence is only {margin:g}, so a loss could be usefully better and "
        "still not show here." * all(size > margin for _, size in found),
    )


def levers(page: Page) -> Markdown:
    """What a researcher should change first."""
    if not page.crop:
        return Markdown()
    return text.sentences(
        effects.largest(page.crop),
        "Paper 1 held the input fixed, so it could not see the gain from cropping."
        * any(
            effect_of(page.crop, c).verdict == "higher"
            for c in changes(page.crop)
            if c.kind == "Input"
        ),
        stager.beyond_the_crop(page.stager) if page.stager else "",
    )


def data_and_labels(page: Page) -> Markdown:
    """The answers to the other open questions."""
    more_data = learning.helps(page.learning) if page.learning else []
    said = text.sentences(
        f"More labelled images raised {listing(map(text.in_prose, more_data))}."
        if more_data
        else "",
        imbalance.verdict(page.imbalance) if page.imbalance else "",
        grouping.verdict(page.grouping) if page.grouping else "",
        devices.verdict(page.devices) if page.devices else "",
    )
    return Markdown(f"**The data and the labels.** {said}" * bool(said))
