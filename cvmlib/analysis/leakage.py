"""What the order of oversampling and splitting does to a validation score."""

from collections import defaultdict

import numpy as np
import pandas as pd

from cvmlib.analysis.arms import Analysis, Effect
from cvmlib.files import digest
from cvmlib.runs.results import Results
from cvmlib.stats.bootstrap import Estimate

ORDERS = ("none", "after_split", "before_split")

type Family = dict[str, str]
"""Arms that differ only in how they oversample, by that order."""


def families(results: Results, *needed: str) -> list[Family]:
    """Those with two or more finished arms and the `needed` orders, the fullest first."""
    grouped: dict[str, Family] = defaultdict(dict)
    for arm in results.runs:
        settings = results.plan.study.settings_of(arm)
        grouped[digest(settings.changes("oversample"))][settings.oversample] = arm
    found = [{o: arms[o] for o in ORDERS if o in arms} for arms in grouped.values()]
    found = [arms for arms in found if len(arms) > 1 and set(needed) <= set(arms)]
    return sorted(found, key=lambda arms: -len(arms))


def optimism(unseen: Analysis, arm: str, metric: str) -> Estimate:
    """How far the validation score lies above the score on unseen images."""
    return unseen.on("valid").estimate(arm, metric) - unseen.estimate(arm, metric)


def inflation(unseen: Analysis, family: Family) -> Effect:
    """The optimism that the leak adds, beyond that of picking an epoch on validation.

    It is in balanced accuracy, since the leak also changes the validation set's mix of stages.
    """
    arms = family["before_split"], family["after_split"]
    leaky, sound = (optimism(unseen, arm, "Balanced accuracy") for arm in arms)
    return Effect(leaky - sound, unseen.fewest_seeds(*arms))


def copies_and_recall(results: Results, arm: str) -> pd.DataFrame:
    """For each stage and for `all`: the share of validation rows `copied`, and those `right`."""
    rows = pd.concat(results.rows(arm, "valid"))
    rows = rows.assign(copied=rows["in_training"], right=rows["true"] == rows["predicted"])
    table = rows.groupby("true")[["copied", "right"]].mean().reindex(np.arange(1, 7))
    table.loc["all"] = rows[["copied", "right"]].mean()
    return table


def kept_epochs(results: Results, arm: str) -> pd.DataFrame:
    """For each seed, the history's row of the epoch that was scored."""
    histories = [run.history for run in results.runs[arm]]
    return pd.concat(h[h["kept"] == 1] if "kept" in h else h.tail(1) for h in histories)
