"""The control for any remedy for imbalance: keep the network, and only move its decisions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from cvmlib.runs.results import Results
from cvmlib.stats.calibration import in_another_mix, probability_columns

# Fixed before any run was scored with it. Paper 1's class weights have the same power.
POWER = 0.5


def with_answers(
    results: Results, arm: str, name: str, answer: Callable[[pd.DataFrame], pd.DataFrame]
) -> Results:
    """Add an arm that has this one's networks, and makes other predictions from theirs."""
    study = results.plan.study
    study = study.model_copy(update={"arms": study.arms | {name: study.arms[arm]}})
    runs = [replace(run, predictions=answer(run.predictions)) for run in results.runs[arm]]
    plan = results.plan.model_copy(update={"study": study})
    return replace(results, plan=plan, runs=results.runs | {name: runs})


def with_adjusted(results: Results, arm: str) -> Results:
    """Add `adjusted`, which divides the arm's probabilities by a power of the class frequencies."""
    task, stages = results.task(arm), results.plan.dataset.stages
    classes = task.classes_of(list(map(int, stages["train"] + stages["valid"])))
    ratios = np.bincount(classes - 1, minlength=task.classes).clip(1) ** -POWER

    def adjusted(predictions: pd.DataFrame) -> pd.DataFrame:
        moved = in_another_mix(probability_columns(predictions), ratios)
        columns = {f"p{k}": p for k, p in enumerate(moved.T, start=1)}
        return predictions.assign(predicted=moved.argmax(1) + 1, **columns)

    return with_answers(results, arm, "adjusted", adjusted)
