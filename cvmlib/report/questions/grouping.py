"""Does it matter which stages count as the peak?"""

from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import Task
from cvmlib.report import comparisons, design, text
from cvmlib.report.text import Markdown, percent
from cvmlib.stats import metrics


def _row(analysis: Analysis, arm: str, task: Task) -> dict[str, object]:
    counts, own = analysis.resampled(arm, task).counts, analysis.results.task(arm)
    peak = task.classes_of(4) - 1
    found = metrics.recall(counts)[:, peak].mean()
    return {
        "Classes": " / ".join(task.labels) * (task == own),
        "Model": design.title(analysis, arm) + ", merged" * (task != own),
        "Seeds": analysis.fewest_seeds(arm),
        **{m: text.estimate(analysis.estimate(arm, m, task)) for m in ("Macro-F1", "QWK")},
        "Peak found": f"{percent(found)} of {counts[0, peak].sum():.0f}",
    }


def _between(analysis: Analysis, arm: str) -> list[comparisons.Comparison]:
    """Two groupings ask different questions, so they are also compared on the one they share."""
    pair = arm, analysis.study.reference
    other, task = map(analysis.results.task, pair)
    scales: dict[str, Task | None] = (
        {"each in its own classes": None} if task.classes == other.classes else {}
    )
    if shared := task.shared_with(other):
        scales[f"both scored as {' or '.join(shared.labels)}"] = shared
    return [comparisons.compare(analysis, pair, scale, how) for how, scale in scales.items()]


def _finer(analysis: Analysis) -> list[str]:
    """The arms whose answers can be merged into another arm's classes."""
    tasks = {arm: analysis.results.task(arm) for arm in analysis.results.runs}
    return [
        arm
        for arm, task in tasks.items()
        if any(task != other and task.merged_into(other) is not None for other in tasks.values())
    ]


def verdict(analysis: Analysis) -> str:
    """For the first rival grouping, on the shared boundary if there is one."""
    others = {analysis.study.reference, *_finer(analysis)}
    for arm in (arm for arm in analysis.results.runs if arm not in others):
        for found in _between(analysis, arm)[-1:]:
            return f"*{found.first}* in place of *{found.second}*{found.scale} {found.outcome}."
    return ""


def section(analysis: Analysis) -> Markdown:
    tasks = {arm: analysis.results.task(arm) for arm in analysis.results.runs}
    finer = _finer(analysis)
    groupings = [arm for arm in tasks if arm not in finer]
    rows = [
        _row(analysis, arm, tasks[grouping])
        for grouping in groupings
        for arm in [grouping, *finer]
        if tasks[arm].merged_into(tasks[grouping]) is not None
    ]
    caption = (
        "Test scores under each grouping. The peak is the class that holds CS4, and its column "
        f"gives the recall and the number of images. {design.source(analysis)}"
    )
    found = [c for a in groupings if a != analysis.study.reference for c in _between(analysis, a)]
    return text.blocks(
        text.table(rows, caption, "grouping"),
        comparisons.section(analysis, found, "The groupings."),
    )
