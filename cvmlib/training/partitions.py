"""Which images each network of a run trains on, and which it is scored on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cvmlib.data.splits import TESTS, assign_folds, deal, oversampled
from cvmlib.data.subsets import subset
from cvmlib.errors import InputError
from cvmlib.training.settings import Settings


class Partition(NamedTuple):
    rows: dict[str, pd.DataFrame]
    """Of `train`, `valid` and any test split. The network answers for those marked `scored`."""
    draws: int
    """An epoch's length. Withholding images never shortens it, so only the data changes."""


def partition(images: pd.DataFrame, settings: Settings) -> list[Partition]:
    """One for each network. Test images are set apart first, where no split or copy reaches."""
    images = images.assign(**{"class": settings.grouping.classes_of(images["stage"])}, scored=True)
    is_test = images["split"].isin(TESTS)
    test = {str(split): rows for split, rows in images[is_test].groupby("split")}
    development, test = images[~is_test], test if settings.score_test else {}
    if settings.leaks:
        # Paper 2's order. Each copy is dealt out as if it were another patient's.
        development = oversampled(development, settings.seed)
        development = development.assign(group=range(len(development)))
    if settings.leave_device_out:
        divisions = _by_device(development, test)
    else:
        divisions = [
            {"train": development[~held_out], "valid": development[held_out], **test}
            for held_out in _held_out(development, settings)
        ]
    partitions = []
    for rows in divisions:
        kept = subset(rows["train"], settings.train_share, settings.imbalance, settings.seed)
        draws = len(_with_copies(rows["train"], settings))
        partitions.append(Partition(rows | {"train": _with_copies(kept, settings)}, draws))
    return partitions


def _with_copies(train: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    return oversampled(train, settings.seed) if settings.oversample == "after_split" else train


def _by_device(
    development: pd.DataFrame, tests: dict[str, pd.DataFrame]
) -> list[dict[str, pd.DataFrame]]:
    """Each device is a fold, whose network sees neither that device nor its patients."""
    devices = sorted(set(development["device"]))
    unnamed = (pd.concat([development, tests.get("test")])["device"] == "unknown").sum()
    if unnamed or len(devices) < 2:
        raise InputError(
            "leave_device_out needs training images from two or more devices, and every image's "
            f"device in a `device` column. There are {len(devices)}, and {unnamed} images name "
            "none."
        )
    divisions = []
    for device in devices:
        valid = development[development["device"] == device]
        train = development[~development["group"].isin(valid["group"])]
        if train.empty:
            raise InputError(f"leave_device_out: every patient has an image from {device!r}")
        divisions.append({"train": train, "valid": valid})
        for split, rows in tests.items():
            # No network has seen a device that only test images have, so the first takes those.
            scorer = rows["device"].where(rows["device"].isin(devices), devices[0])
            divisions[-1][split] = rows.assign(scored=scorer == device)
    return divisions


def _held_out(development: pd.DataFrame, settings: Settings) -> list[np.ndarray]:
    if settings.folds:
        folds = assign_folds(development, settings.folds, settings.seed).to_numpy()
        return [folds == fold for fold in range(1, settings.folds + 1)]
    if not (share := settings.validation_share):
        return [(development["split"] == "valid").to_numpy()]
    shares = {"train": 1 - share, "valid": share}
    held_out = deal(development.reset_index(), shares, settings.seed) == "valid"
    if not held_out.any():
        raise InputError(f"validation_share = {share}: too small for {len(development)} images")
    return [held_out.to_numpy()]
