"""What a study ran on and how: the computed parts of the methods and the limitations."""

from cvmlib.analysis.arms import Analysis
from cvmlib.report import text
from cvmlib.report.text import Markdown, count, listing, literal
from cvmlib.runs.results import Results
from cvmlib.runs.survey import BY_HAND, STRATEGY
from cvmlib.training.settings import Settings

_TASKS = {"six": " (CS1 to CS6)", "three": " (pre-peak CS1–3, peak CS4, post-peak CS5–6)"}
_LOSSES = {
    "ce": "**Cross-entropy** draws each image once an epoch.",
    "weighted": "**Weighted** cross-entropy weights each class by the inverse square root of its "
    "frequency. A sampler draws images by the same weights, with replacement.",
    "focal": "**Focal** loss [@lin2017] weights and samples classes by the inverse square root of "
    "their frequency, and scales each image's loss by (1 − *p*)^γ^, where *p* is the unweighted "
    "probability of its true class.",
    "ordinal": "**Ordinal** has an independent output for each threshold between classes, trained "
    "by binary cross-entropy. It predicts the number of thresholds passed. Paper 1 calls it CORAL, "
    "but it lacks CORAL's shared weights [@cao2020], so we sort its outputs before turning them "
    "into class probabilities.",
    "soft": "**Soft labels** spread each target over its neighbouring classes, as a Gaussian.",
    "coral": "**CORAL** [@cao2020] has one score, and a bias for each threshold between classes.",
    "corn": "**CORN** trains each threshold only on the images that reach the class below it.",
}


def seeds(results: Results) -> str:
    counts = sorted(len(runs) for runs in results.runs.values())
    fewest = "" if counts[0] == counts[-1] else f"{counts[0]} to "
    return f"{fewest}{count(counts[-1], 'seed')} an arm"


def source(analysis: Analysis) -> str:
    """The end of every caption."""
    if any(map(analysis.has_own_images, analysis.results.runs)):
        return f"Data: {analysis.dataset.coverage}; validation images drawn by seed."
    kind = {"valid": "validation", "fold": "development"}.get(analysis.split, analysis.split)
    return f"Data: {analysis.dataset.coverage}; {count(len(analysis.stages), f'{kind} image')}."


def title(analysis: Analysis, arm: str) -> str:
    return literal(analysis.results.title(arm))


def with_runs(analysis: Analysis, arm: str) -> str:
    runs = len(analysis.results.runs[arm])
    return f"*{title(analysis, arm)}* ({'a single run' if runs == 1 else count(runs, 'run')})"


def arm_name(results: Results, arm: str) -> str:
    """With its task, for where arms of several tasks meet."""
    return f"{literal(results.title(arm))} ({results.task(arm).title})"


def status(studies: list[Results]) -> Markdown:
    """The notice at the top of a page."""
    dataset = studies[0].plan.dataset
    progress = [
        f"{len(results.all_runs)} made by hand ({seeds(results)})"
        if results.plan.name == BY_HAND
        else f"{len(results.all_runs)} of {results.plan.size} in *{literal(results.plan.name)}* "
        f"({seeds(results)})"
        for results in studies
    ]
    return text.sentences(
        "**These results are synthetic. They come from drawn phantoms, and say nothing about "
        "patients or about real radiographs.**" * dataset.synthetic,
        f"Data: {dataset.coverage}. Finished runs: {listing(progress)}.",
    )


def strategies(analysis: Analysis) -> Markdown:
    """The tasks and losses that this study has runs of."""
    arms = [analysis.study.settings_of(arm) for arm in analysis.results.runs]
    tasks = [
        f"*{task.title}*" + _TASKS.get(task.name, "")
        for task in dict.fromkeys(settings.grouping for settings in arms)
    ]
    losses = dict.fromkeys(settings.loss for settings in arms)
    return text.blocks(
        f"An *arm* is one strategy on one task. The classes to predict are {listing(tasks)}.",
        "\n".join(f"- {_LOSSES.get(loss, f'The `{loss}` loss.')}" for loss in losses),
    )


def protocol(analysis: Analysis) -> Markdown:
    """The first arm's settings, and where any arm departs from them or from the paper."""
    study = analysis.study
    arms = {arm: study.settings_of(arm) for arm in analysis.results.runs}
    first = next(iter(arms.values()))
    others = [
        f"{arm_name(analysis.results, arm)} has "
        f"{settings_list(settings.model_dump(include=differing))}."
        for arm, settings in arms.items()
        if (differing := {k for k, v in settings if v != getattr(first, k) and k not in STRATEGY})
    ]
    departures = first.changes(*STRATEGY)
    papers = Settings().model_dump(include=set(departures))
    return text.sentences(
        f"The network is `{first.backbone}`, "
        f"{'pretrained' if first.pretrained else 'from scratch'},",
        f"trained for {count(first.epochs, 'epoch')} at a learning rate of "
        f"{first.learning_rate:g},",
        f"in batches of {first.batch_size}.",
        f"**This is not paper 1's protocol:** it has {settings_list(departures)}, where the paper "
        f"has {settings_list(papers)}."
        if departures
        else f"The input is {first.image_size} pixels square. These are paper 1's settings.",
        *others,
    )


def settings_list(values: dict[str, object]) -> str:
    return listing(f"`{name}` = {literal(value)}" for name, value in values.items())


def missing_runs(results: Results) -> str:
    study = results.plan.study
    settled = {
        arm for arm in study.arms if set(results.plan.run_names(arm)) & set(results.diverged)
    }
    absent = [arm for arm in study.arms if arm not in results.runs]
    unstarted = [arm_name(results, arm) for arm in absent if not (study.search and arm in settled)]
    short = [arm for arm, runs in results.runs.items() if len(runs) < len(study.seeds)]
    return text.sentences(
        f"No run has finished for {listing(unstarted)}." if unstarted else "",
        f"In {count(len(short), 'arm')}, fewer than the planned {len(study.seeds)} seeds have "
        "finished."
        if short
        else "",
    )


def limitations(studies: list[Results]) -> Markdown:
    dataset = studies[0].plan.dataset
    thin = [
        f"{literal(device)} ({found} of {listed})"
        for device, (found, listed) in dataset.device_counts.items()
        if found < listed / 2
    ]
    rare = [f"CS{s} ({n})" for s, n in enumerate(dataset.stage_counts["test"], 1) if n < 10]
    points = []
    if dataset.synthetic:
        points.append("**The data are synthetic.** No figure here carries over to radiographs.")
    if dataset.found < dataset.listed:
        points.append(
            f"**The dataset is partial:** {dataset.found:,} of {dataset.listed:,} listed images. "
            + (f"Most images are absent for {listing(thin)}. " if thin else "")
            + "Our figures do not compare directly with figures from the whole set."
        )
    for results in studies:
        if results.plan.name != BY_HAND and (missing := missing_runs(results)):
            points.append(f"**The *{literal(results.plan.name)}* grid is unfinished.** {missing}")
    if any(len(runs) == 1 for results in studies for runs in results.runs.values()):
        points.append(
            "**Some arms have a single run.** Their intervals cover the choice of test images but "
            "not the luck of training, so they cannot rank strategies."
        )
    if dataset.patients and dataset.patients < dataset.found - dataset.dropped:
        points.append(
            "**Some patients have several images.** Intervals count each image by itself, so they "
            "run narrow."
        )
    if rare:
        points.append(f"**Some stages have fewer than ten test images:** {listing(rare)}.")
    if dataset.conflicting:
        points.append(
            f"**The reference stages are uncertain.** Copies of one radiograph disagree in "
            f"{dataset.conflicting} of {dataset.duplicated} cases."
        )
    if dataset.name == "aariz" and any(
        results.plan.study.section == "stager" for results in studies
    ):
        points.append(
            "**The test split is not wholly untouched.** Early, untuned trials of the crop and "
            "of the starting recipe were scored once on the valid and test images together. "
            "Every later choice used cross-validation alone. The locator saw the development "
            "images, so their boxes may be slightly better than a new image's."
        )
    points.append(
        "**There is one external dataset.** It cannot stand for every clinic."
        if dataset.external
        else "**There is no external validation.** Training and test images are one collection."
    )
    if any(results.plan.study.section == "losses" for results in studies):
        points.append(
            "**The losses were not tuned one by one,** and that could change their order."
        )
    points.append("**Bootstrap intervals run narrow** with few seeds, or few images of a stage.")
    return Markdown("\n".join(f"- {point}" for point in points))


def provenance(analysis: Analysis) -> Markdown:
    records = [run.record.provenance for run in analysis.results.all_runs]
    machines = sorted(
        {f"{r.processor} ({r.device}, {count(r.threads, 'thread')})" for r in records}
    )
    return text.sentences(
        f"The runs were made on {listing(map(literal, machines))}, with",
        f"{listing(sorted({literal(r.versions).replace(';', ',') for r in records}))}.",
        f"The data's fingerprint is `{analysis.dataset.fingerprint[:12]}`.",
    )
