"""Score runs without some test images, such as those of which a later audit found a copy."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from cvmlib.runs.results import Results


def without_test_images(results: Results, ids: Collection[str]) -> Results:
    def is_kept(rows: pd.DataFrame) -> pd.Series:
        return ~((rows["split"] == "test") & rows["id"].isin(ids))

    def kept_words(words: str) -> str:
        return " ".join(np.array(words.split())[kept]) if words else ""

    dataset, test = results.plan.dataset, results.rows(next(iter(results.runs)))[0]
    kept = is_kept(test).to_numpy()
    subgroups = {
        kind: groups.model_copy(update={"members": kept_words(groups.members)})
        for kind, groups in dataset.subgroups.get("test", {}).items()
    }
    changes = {
        "stages": dataset.stages | {"test": "".join(np.array(list(dataset.stages["test"]))[kept])},
        "groups": dataset.groups | {"test": kept_words(dataset.groups.get("test", ""))},
        "subgroups": dataset.subgroups | {"test": subgroups},
    }
    runs = {
        arm: [replace(run, predictions=run.predictions[is_kept(run.predictions)]) for run in runs]
        for arm, runs in results.runs.items()
    }
    return replace(results.with_dataset(**changes), runs=runs)
