"""Paper 1's three figures, from our runs."""

import altair as alt
import pandas as pd

from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import Task
from cvmlib.report import charts, paper1
from cvmlib.report.design import recipe, source
from cvmlib.report.loss_tables import slug
from cvmlib.report.text import Markdown, capital


def confusions(analysis: Analysis) -> Markdown:
    """The simplest arm of each task, so that no test score picks what is shown."""
    panels = []
    for task in analysis.tasks:
        arm = min(
            analysis.main_arms(task), key=lambda a: len(analysis.study.settings_of(a).changes())
        )
        title = [capital(task.title), analysis.results.title(arm)]
        panels.append(
            charts.confusion_matrix(analysis.resampled(arm).counts.mean(0), task.labels, title)
        )
    return charts.figure(
        alt.concat(*panels, columns=2, title=charts.footnote(analysis.dataset.coverage)),
        "confusion",
        "Confusion matrices on the test images, averaged over seeds. The shade is the share of the "
        f"row. {source(analysis)}",
        "A grid of counts for each task, with reference classes in rows and predictions in "
        "columns.",
    )


def seed_scores(analysis: Analysis, task: Task) -> Markdown:
    ours, theirs, is_theirs = [], [], not analysis.study.is_question
    for arm in analysis.main_arms(task):
        title, paper = (
            analysis.results.title(arm),
            paper1.reported(analysis.study.settings_of(arm), analysis.dataset),
        )
        for metric in ("Macro-F1", "QWK"):
            ours += [(title, metric, score) for score in analysis.scores(arm, metric)]
            theirs += [(title, metric, paper[metric][0])] if metric in paper and is_theirs else []
    frames = [pd.DataFrame(rows, columns=["arm", "metric", "score"]) for rows in (ours, theirs)]
    return charts.figure(
        charts.seed_scores(frames[0], frames[1], analysis.dataset.coverage),
        f"seeds-{slug(analysis, task)}",
        f"{recipe(analysis)}: each seed's test score in {task.title}. From four seeds on, a box "
        f"spans the middle half. {source(analysis)}",
        "Dot plots of macro-F1 and QWK, with a row for each strategy.",
    )


def formulation(analysis: Analysis) -> Markdown:
    """Each task on its own scale, and the finer models merged into the coarser task."""
    merged = [
        (fine, task) for (task, _), pairs in analysis.formulations().items() for _, fine in pairs
    ]
    native = [(arm, task) for task in analysis.tasks for arm in analysis.main_arms(task)]
    rows = []
    for arm, task in sorted(merged + native, key=lambda pair: -pair[1].classes):
        estimate, own_task = analysis.estimate(arm, "Macro-F1", task), analysis.results.task(arm)
        paper = (
            paper1.reported(analysis.study.settings_of(arm), analysis.dataset)
            if task == own_task
            else {}
        )
        scale = task.title if task == own_task else f"{own_task.classes} merged into {task.classes}"
        rows.append(
            {
                "name": f"{analysis.results.title(arm)}: {scale}",
                "value": estimate.value,
                "low": estimate.interval[0],
                "high": estimate.interval[1],
                "chance": analysis.chance(task),
                "paper": paper["Macro-F1"][0] if paper else None,
            }
        )
    return charts.figure(
        charts.intervals(pd.DataFrame(rows), "Macro-F1", analysis.dataset.coverage),
        "formulation",
        f"Macro-F1 by formulation, beside the score of guessing by frequency. {source(analysis)}",
        "Macro-F1 with its interval for each strategy and task, with a mark for chance.",
    )
