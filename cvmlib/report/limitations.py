"""What the results cannot say. Each point appears where the data or the runs call for it."""

from cvmlib.data.summary import DatasetSummary
from cvmlib.report import text
from cvmlib.report.design import arm_name, is_unfinished
from cvmlib.report.page import Page
from cvmlib.report.text import Markdown, listing, literal


def _of_the_data(dataset: DatasetSummary) -> list[str]:
    rare = [f"CS{s} ({n})" for s, n in enumerate(dataset.stage_counts["test"], 1) if n < 10]
    has_repeats = (dataset.patients or dataset.found) < dataset.used
    return [
        "**The data are synthetic.** No figure here carries over to radiographs."
        * dataset.synthetic,
        f"**The dataset is partial:** {dataset.found:,} of {dataset.listed:,} listed images. Our "
        "figures do not compare directly with figures from the whole set."
        * (dataset.found < dataset.listed),
        "**There is one external dataset.** It cannot stand for every clinic."
        if dataset.external
        else "**There is no external validation.** Training and test images are one collection.",
        f"**Some stages have fewer than ten test images:** {listing(rare)}." if rare else "",
        f"**The reference stages are uncertain.** Copies of one radiograph disagree in "
        f"{dataset.conflicting} of {dataset.duplicated} cases." * bool(dataset.conflicting),
        "**Some patients have several images.** Intervals count each image by itself, so they "
        "run narrow." * has_repeats,
    ]


def _of_the_runs(page: Page, dataset: DatasetSummary) -> list[str]:
    studies = [analysis.results for analysis in page.scored or page.sections.values()]
    unfinished = list(filter(is_unfinished, studies))
    names = [f"*{literal(results.plan.name)}*" for results in unfinished]
    unstarted = [
        arm_name(results, arm)
        for results in unfinished
        for arm in results.plan.study.arms
        if arm not in results.runs
    ]
    return [
        text.sentences(
            f"**Fewer seeds have run than were planned,** in {listing(names)} (@tbl-studies).",
            f"No run has finished for {listing(unstarted)}." if unstarted else "",
        )
        if unfinished
        else "",
        "**Some arms have a single run.** Their intervals cover the choice of test images but "
        "not the luck of training, so they cannot rank strategies."
        * any(len(runs) == 1 for results in studies for runs in results.runs.values()),
        "**The test split is not wholly untouched.** Early, untuned trials of the crop and "
        "of the starting recipe were scored once on the valid and test images together. "
        "Our first stager was also scored once on crops of the neck, some of them test images, to "
        "confirm that restoring their proportions helps. "
        "Every other choice used cross-validation alone. The locator saw the development "
        "images, so their boxes may be slightly better than a new image's."
        * bool(dataset.name == "aariz" and (page.stager or page.questions)),
        "**The losses were not tuned one by one,** and that could change their order."
        * bool(page.losses or page.crop),
        "**The fast recipe was tuned on the crop,** at a size that suits it. A whole-image model "
        "with more pixels and its own tuning might narrow the gap." * bool(page.crop),
        "**Every question is answered on the same test images,** and the intervals are not widened "
        "across questions. A narrow win among so many may be luck." * bool(page.questions),
        "**Bootstrap intervals run narrow** with few seeds, or few images of a stage.",
    ]


def limitations(page: Page) -> Markdown:
    if not page.main:
        return Markdown()
    return text.bullets([*_of_the_data(page.main.dataset), *_of_the_runs(page, page.main.dataset)])
