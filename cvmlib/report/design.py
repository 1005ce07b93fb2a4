"""What a study ran on and how: the computed parts of the methods."""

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
    "by binary cross-entropy. It predicts the number of thresholds passed. This is our reading of "
    "paper 1's CORAL-style head. Without CORAL's shared weights [@cao2020] its outputs can cross, "
    "so we sort them before turning them into class probabilities.",
    "soft": "**Soft labels** spread each target over its neighbouring classes, as a Gaussian.",
    "coral": "**CORAL** [@cao2020] has one score, and a bias for each threshold between classes.",
    "corn": "**CORN** [@shi2023] trains each threshold only on the images that reach the class "
    "below it.",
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


def where(analysis: Analysis) -> str:
    """Tells the two comparisons of losses apart."""
    return "on the crop" if analysis.study.is_question else "in our rerun of paper 1"


def recipe(analysis: Analysis) -> str:
    return text.capital(where(analysis))


def caveat(analysis: Analysis) -> str:
    """Marks a test of paper 1 that does not follow its protocol."""
    if analysis.study.is_question:
        return f" {where(analysis)}"
    if analysis.results.plan.code:
        return " with edited code"
    arms = map(analysis.study.settings_of, analysis.results.runs)
    return " with other settings" * any(settings.changes(*STRATEGY) for settings in arms)


def title(analysis: Analysis, arm: str) -> str:
    return literal(analysis.results.title(arm))


def with_runs(analysis: Analysis, arm: str) -> str:
    runs = len(analysis.results.runs[arm])
    return f"*{title(analysis, arm)}* ({'a single run' if runs == 1 else count(runs, 'run')})"


def arm_name(results: Results, arm: str) -> str:
    """With its task, for where arms of several tasks meet."""
    return f"{literal(results.title(arm))} ({results.task(arm).title})"


def count_runs(studies: list[Results]) -> int:
    return len({run.record.run for results in studies for run in results.all_runs})


def status(studies: list[Results]) -> Markdown:
    """The notice at the top of a page."""
    dataset = studies[0].plan.dataset
    unfinished = [
        f"*{literal(results.plan.name)}* ({len(results.all_runs)} of {results.plan.size})"
        for results in studies
        if is_unfinished(results)
    ]
    return text.sentences(
        "**These results are synthetic. They come from drawn phantoms, and say nothing about "
        "patients or about real radiographs.**" * dataset.synthetic,
        f"Computed from {count(count_runs(studies), 'run')}. Data: {dataset.coverage}.",
        *(code_note(results) for results in studies),
        f"Unfinished, with the runs done so far: {listing(unfinished)}." if unfinished else "",
    )


def code_note(results: Results) -> str:
    plan = results.plan
    return f"*{literal(plan.name)}* ran on edited code ({literal(plan.code)})." if plan.code else ""


def is_unfinished(results: Results) -> bool:
    """A trial that diverged is over, and runs made by hand have no plan to finish."""
    settled = len(results.all_runs) + len(results.diverged) * bool(results.plan.study.search)
    return results.plan.name != BY_HAND and settled < results.plan.size


def strategies(studies: list[Analysis]) -> Markdown:
    """The tasks and losses that these studies have runs of."""
    arms = [each.study.settings_of(arm) for each in studies for arm in each.results.runs]
    tasks = [
        f"*{task.title}*" + _TASKS.get(task.name, "")
        for task in dict.fromkeys(settings.grouping for settings in arms)
    ]
    losses = dict.fromkeys(settings.loss for settings in arms)
    return text.blocks(
        "A *strategy* is a loss with its way of drawing images. An *arm* is one strategy on one "
        "task, and a *run* trains an arm from one random seed. The tasks are "
        f"{listing(tasks)}.",
        text.bullets(_LOSSES.get(loss, f"The {literal(loss)} loss.") for loss in losses),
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
        if (
            differing := {
                k for k, v in settings if v != getattr(first, k, None) and k not in STRATEGY
            }
        )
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
        else f"The input is {first.image_size} pixels square. These are paper 1's settings, except "
        "that it does not name its pretrained weights.",
        *others,
    )


def settings_list(values: dict[str, object]) -> str:
    return listing(f"`{name}` = {literal(value)}" for name, value in values.items())


def provenance(studies: list[Results]) -> Markdown:
    records = [run.record.provenance for results in studies for run in results.all_runs]
    machines = {
        f"{processor} ({device}, {count(threads, 'thread')})"
        for processor, device, threads in (record.machine for record in records)
    }
    rows = [
        {
            "Study": literal(results.plan.name),
            "Arms": len(results.runs),
            "Seeds": seeds(results).removesuffix(" an arm"),
            "Runs finished": len(results.all_runs),
            "Planned": results.plan.size,
        }
        for results in studies
    ]
    said = text.sentences(
        f"The runs in @tbl-studies were made on {listing(map(literal, sorted(machines)))}, with",
        f"{listing(sorted({literal(r.versions).replace(';', ',') for r in records}))}.",
        f"The data's fingerprint is `{studies[0].plan.dataset.fingerprint[:12]}`.",
    )
    caption = "The studies behind this report. Some share runs."
    return text.blocks(said, text.table(rows, caption, "studies"))
