"""The images and their labels: origin, stages, ages, and agreement between readings."""

import numpy as np

from cvmlib.analysis.arms import Analysis
from cvmlib.data.summary import DatasetSummary
from cvmlib.data.tasks import THREE_GROUPS
from cvmlib.report import diagrams, paper2, text
from cvmlib.report.design import caveat, source
from cvmlib.report.text import Markdown, count, listing, literal, number, percent
from cvmlib.stats import bootstrap, metrics

_ORIGINS = {
    "aariz": "The radiographs are lateral cephalograms from the public Aariz dataset "
    "[@khalid2025], staged by orthodontists at Islamic International Dental College. Its licence "
    "is CC BY 4.0. Its authors state that the images are anonymised, and that patients consented. "
    "As paper 1 describes it, each of 1,000 patients aged 12 to 62 gave one radiograph. Two junior "
    "orthodontists agreed on only 36% of the stages, so two seniors staged them again together, "
    "and experts settled the 94 on which they still disagreed.",
    "phantom": "The images are synthetic phantoms: drawn heads whose vertebrae are shaped by "
    "stage. They test the pipeline, and stand in for nothing.",
    "own": "The images and their stages are the user's own.",
}


def _splits(dataset: DatasetSummary) -> str:
    made = {
        0: "The splits came with the labels.",
        1: "The test split came with the labels, and validation images were drawn from the rest.",
        3: "They were split 70/15/15 within each stage, alike for every arm and seed.",
    }[len(dataset.made_splits)]
    if dataset.patients:
        return f"{made} The labels name {count(dataset.patients, 'patient')}, none in two splits."
    return f"{made} The labels name no patient, so two exposures of one may lie on different sides."


def _left_out(dataset: DatasetSummary) -> str:
    said = [
        f"Before that, {count(source.found - source.fit, noun)} had been left out of every arm as "
        f"unfit: {literal(source.reasons)}."
        for noun, source in (("image", dataset), ("external image", dataset.external))
        if source and source.left_out
    ]
    return text.sentences(*said, "" if dataset.unscored else "No other image was excluded.")


def partial(dataset: DatasetSummary) -> str:
    if dataset.found == dataset.listed:
        return ""
    thin = [
        f"{found or 'none'} of the {listed} images from the {literal(device)}"
        for device, (found, listed) in dataset.device_counts.items()
        if found < listed / 2 and len(dataset.device_counts) > 1
    ]
    return text.sentences(
        f"**We had {dataset.found:,} of its {dataset.listed:,} images.**",
        f"They are no random sample of its X-ray devices: we had {listing(thin)}." if thin else "",
        "The copy behind our published runs came from a third party, the repository "
        "Annagdy/CNN-CVM on GitHub, and its files were saved again in grey, JPEG ones at "
        "quality 85." * (dataset.name == "aariz"),
    )


def data(analysis: Analysis) -> Markdown:
    dataset = analysis.dataset
    columns = [f"CS{stage}" for stage in range(1, 7)] + ["All"]
    own = np.sum([row for s, row in dataset.stage_counts.items() if s != "external"], axis=0)
    rows = {split: [*row, sum(row)] for split, row in dataset.stage_counts.items()}
    cells: dict[str, list] = {**rows, "Share": [*map(percent, own / own.sum()), "100%"]}
    if dataset.ages:
        ages = [dataset.ages.get(stage) for stage in range(1, 7)]
        cells["Age"] = [*(text.plus_minus(*age, digits=1) if age else "" for age in ages), ""]
    caption = (
        "Images by split and stage, and each stage's share"
        + ", without the external images" * bool(dataset.external)
        + ". Age is in years, as mean ± SD, where five or more are known" * bool(dataset.ages)
    )
    return text.blocks(
        text.sentences(_ORIGINS[dataset.name], partial(dataset)),
        text.sentences(
            _splits(dataset),
            f"The audit found {count(dataset.duplicated, 'radiograph')} present more than once,",
            f"{dataset.conflicting} of them with different stages on their copies.",
            f"It dropped {count(dataset.dropped, 'image')} that had a copy in a later split"
            + ", or whose patient had" * bool(dataset.patients)
            + ", which",
            "leaves those in @fig-flow and @tbl-data.",
            _left_out(dataset),
            "Paper 1 takes the released splits to be independent; in our files they are not."
            * (dataset.name == "aariz" and dataset.dropped > 0),
        ),
        diagrams.flow(dataset),
        text.table(
            [
                {"Split": name, **dict(zip(columns, row, strict=True))}
                for name, row in cells.items()
            ],
            f"{caption}. {source(analysis)}",
            "data",
        ),
    )


def against_paper_1(analysis: Analysis) -> Markdown:
    """The departures that lie in the data or the settings, as a list's first points."""
    dataset = analysis.dataset
    settings = "These runs have other settings or code than the paper, which override any below."
    settings *= bool(caveat(analysis))
    if dataset.name != "aariz":
        return text.bullets(
            [settings, f"The images are not the paper's, but those of {dataset.title}."]
        )
    ours = "/".join(map(str, analysis.class_counts(THREE_GROUPS)))
    return text.bullets(
        [
            settings,
            f"We had {dataset.found:,} of the {dataset.listed:,} images (@sec-data). The copy "
            "behind our published runs was also saved again in grey."
            * (dataset.found < dataset.listed),
            f"Our test images fall {ours} into the three groups. The released labels give 17/40/93 "
            "for the whole test split, where the paper reports 15/40/95.",
        ]
    )


def agreement(analysis: Analysis) -> Markdown:
    """Cohen's κ in paper 2's words, and QWK."""
    leads = {
        "raters": "Two raters staged {} of the images.",
        "copies": "The radiographs that appear twice were labelled twice, which gives {} pairs of "
        "readings. They need not be by two raters, and they are no random sample.",
    }
    paragraphs = []
    for kind, table in analysis.dataset.agreement.items():
        counts = np.array(table)
        pairs = bootstrap.resample_pairs(counts)
        kappa, qwk = pairs.estimate(metrics.kappa), pairs.estimate(metrics.qwk)
        band = f", which paper 2's bands call {paper2.kappa_band(kappa.value)} agreement"
        band *= not np.isnan(kappa.value)
        paragraphs.append(
            f"{leads[kind].format(counts.sum())} The two readings agreed on {counts.trace()}. "
            f"Cohen's κ was {text.estimate(kappa)}{band}, and "
            f"QWK was {text.estimate(qwk)}."
        )
    context = f"Paper 2 reports a κ of {number(paper2.KAPPA, 2)} between its own two raters."
    return text.sentences(*paragraphs, context) if paragraphs else Markdown()
