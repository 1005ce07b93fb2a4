"""Which images each network of a run trains on, and which it is scored on."""

from typing import NamedTuple

import pandas as pd

from cvmlib.data.splits import SPLITS, TESTS, assign_folds, deal, oversampled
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
    partitions = []
    for held_out in _held_out(development, settings):
        train, valid = development[~held_out.to_numpy()], development[held_out.to_numpy()]
        parts = {"train": train, "valid": valid, **test}
        draws = len(_with_copies(train, settings))
        for rows in _by_device(parts) if settings.leave_device_out else [parts]:
            kept = subset(rows["train"], settings.train_share, settings.imbalance, settings.seed)
            partitions.append(Partition(rows | {"train": _with_copies(kept, settings)}, draws))
    return partitions


def _with_copies(train: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    return oversampled(train, settings.seed) if settings.oversample == "after_split" else train


def _by_device(parts: dict[str, pd.DataFrame]) -> list[dict[str, pd.DataFrame]]:
    """A network for each device of the held-out images, trained on the other devices."""
    train, held_out = parts["train"], {k: rows for k, rows in parts.items() if k != "train"}
    unnamed = sum((parts[s]["device"] == "unknown").sum() for s in SPLITS if s in parts)
    if unnamed or train["device"].nunique() < 2:
        raise InputError(
            "leave_device_out needs training images from two or more devices, and every image's "
            f"device in a `device` column. There are {train['device'].nunique()}, and {unnamed} "
            "images name none."
        )
    return [
        {"train": train[train["device"] != device]}
        | {split: rows.assign(scored=rows["device"] == device) for split, rows in held_out.items()}
        for device in sorted(set(pd.concat(held_out)["device"]))
    ]


def _held_out(development: pd.DataFrame, settings: Settings) -> list[pd.Series]:
    if settings.folds:
        folds = assign_folds(development, settings.folds)
        return [folds == fold for fold in range(1, settings.folds + 1)]
    if not (share := settings.validation_share):
        return [development["split"] == "valid"]
    shares = {"train": 1 - share, "valid": share}
    held_out = deal(development.reset_index(), shares, settings.seed) == "valid"
    if not held_out.any():
        raise InputError(f"validation_share = {share}: too small for {len(development)} images")
    return [held_out]
