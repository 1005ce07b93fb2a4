"""Does it hold on an X-ray device that the network never saw?"""

from cvmlib.analysis.arms import Analysis
from cvmlib.locator.registry import locator_record
from cvmlib.report import comparisons, design, text
from cvmlib.report.text import Markdown, literal
from cvmlib.stats.metrics import mae


def locator(analysis: Analysis, arm: str) -> str:
    """Only the staging network is trained again, so the locator may know the device."""
    settings = analysis.results.runs[arm][0].record.settings
    if settings.input != "crop":
        return "No locator is used."
    if not (record := locator_record(settings.locator)):
        return "The locator's file is not here, so which devices it saw is unknown."
    if not analysis.dataset.coverage.startswith(record["data"]):
        return (
            f"The locator was not trained again. It saw the devices of its own data, which is "
            f"{literal(record['data'])}. On those, this tests only the staging network."
        )
    unseen = record["settings"]["unseen_device"]
    return (
        f"**The locator saw every device{f' but {literal(unseen)}' if unseen else ''}:** it was "
        "trained once, on the train and valid images. So this tests the staging network, and not "
        "the whole chain."
    )


def _table(analysis: Analysis, left_out: str) -> Markdown:
    rows = []
    everyone = {"All": analysis.stages > 0}
    for device, members in [*analysis.subgroups("device").items(), *everyone.items()]:
        seen, unseen = (
            analysis.within(arm, members).estimate(mae)
            for arm in (analysis.study.reference, left_out)
        )
        rows.append(
            {
                "Device": literal(device),
                "Test images": members.sum(),
                "Seen": seen.value,
                "Left out": unseen.value,
                "Difference": text.estimate(unseen - seen, signed=True),
            }
        )
    caption = (
        "Mean absolute error, where lower is better, on each device's test images, at "
        f"{design.seeds(analysis.results)}. {design.source(analysis)}"
    )
    return text.table(rows, caption, "devices")


def _left_out(analysis: Analysis) -> str | None:
    others = list(analysis.results.runs)[1:]
    return next((arm for arm in others if analysis.study.settings_of(arm).leave_device_out), None)


def verdict(analysis: Analysis) -> str:
    if not (left_out := _left_out(analysis)):
        return ""
    reference = analysis.study.reference
    found = comparisons.compare(analysis, (left_out, reference), analysis.results.task(reference))
    return f"Leaving an image's X-ray device out of training {found.outcome}."


def section(analysis: Analysis) -> Markdown:
    arms = list(analysis.results.runs)
    if not (left_out := _left_out(analysis)):
        return Markdown("No arm that leaves a device out has a finished run.")
    task = analysis.results.task(analysis.study.reference)
    controls = [
        f"Leaving a device out also costs images, so *{design.title(analysis, arm)}* keeps a "
        f"random {text.percent(share)} of them, from all devices."
        for arm in arms
        if (share := analysis.study.settings_of(arm).train_share) < 1
    ]
    found = [comparisons.compare(analysis, (left_out, a), task) for a in arms if a != left_out]
    return text.blocks(
        text.sentences(*controls, locator(analysis, left_out)),
        comparisons.section(analysis, found, f"All test images, in {task.title}."),
        "@tbl-devices takes the devices one by one.",
        _table(analysis, left_out),
    )
