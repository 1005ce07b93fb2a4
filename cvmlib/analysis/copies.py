"""Score published runs without the test images of which a later audit found a copy in training."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cvmlib.runs.results import Results
from cvmlib.runs.store import read_table

LEAKED = "leaked.csv"


def without_leaked(results: Results, folder: Path) -> Results:
    """The folder's list names each image with the fingerprint of the data in which it leaked."""
    if not (folder / LEAKED).exists():
        return results
    listed = read_table(folder / LEAKED)
    return _without(results, set(listed["id"][listed["data"] == results.plan.dataset.fingerprint]))


def _without(results: Results, ids: Collection[str]) -> Results:
    def is_kept(rows: pd.DataFrame) -> pd.Series:
        return ~((rows["split"] == "test") & rows["id"].isin(ids))

    tests = (run.predictions.query("split == 'test'") for run in results.all_runs)
    kept = next((is_kept(rows).to_numpy() for rows in tests if len(rows)), np.ones(0, bool))
    if kept.all():
        return results
    dataset = results.plan.dataset
    subgroups = {
        kind: groups.model_copy(
            update={"members": " ".join(np.array(groups.members.split())[kept])}
        )
        for kind, groups in dataset.subgroups.get("test", {}).items()
    }
    changes = {
        "stages": dataset.stages | {"test": "".join(np.array(list(dataset.stages["test"]))[kept])},
        "subgroups": dataset.subgroups | {"test": subgroups},
        "unscored": int((~kept).sum()),
    }
    runs = {
        arm: [replace(run, predictions=run.predictions[is_kept(run.predictions)]) for run in runs]
        for arm, runs in results.runs.items()
    }
    plan = results.plan.model_copy(update={"dataset": dataset.model_copy(update=changes)})
    return replace(results, plan=plan, runs=runs)
