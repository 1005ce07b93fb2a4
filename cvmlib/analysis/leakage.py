"""What the order of oversampling and splitting does to a validation score."""

import pandas as pd

from cvmlib.analysis.arms import Analysis
from cvmlib.runs.results import Results
from cvmlib.stats.bootstrap import Estimate


def optimism(study: Analysis, arm: str, metric: str = "Balanced accuracy") -> Estimate:
    """How far the validation score lies above the score on unseen images.

    Balanced accuracy is the default, since a leak also changes the validation set's mix of stages.
    """
    return study.on("valid").estimate(arm, metric) - study.on("test").estimate(arm, metric)


def copies_and_recall(results: Results, arm: str) -> pd.DataFrame:
    """For each class and for `all`: the share of validation rows `copied`, and those `right`."""
    rows = pd.concat(results.rows(arm, "valid"))
    rows = rows.assign(copied=rows["in_training"], right=rows["true"] == rows["predicted"])
    table = rows.groupby("true")[["copied", "right"]].mean()
    table = table.rename(lambda number: results.task(arm).labels[number - 1])
    table.loc["all"] = rows[["copied", "right"]].mean()
    return table


def kept_epochs(results: Results, arm: str) -> pd.DataFrame:
    """For each seed, the history's row of the epoch that was scored."""
    histories = [run.history for run in results.runs[arm]]
    return pd.concat(h[h["kept"] == 1] if "kept" in h else h.tail(1) for h in histories)
