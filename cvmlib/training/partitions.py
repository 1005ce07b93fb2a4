"""Which images each network of a run trains on, and which it is scored on."""

import pandas as pd

from cvmlib.data.splits import TESTS, assign_folds, deal, oversampled
from cvmlib.errors import InputError
from cvmlib.training.settings import Settings


def partition(images: pd.DataFrame, settings: Settings) -> list[dict[str, pd.DataFrame]]:
    """For each network, the rows of `train` and `valid`, and of any test split that is scored.

    Test images are set apart first, so no way of splitting or copying can reach them.
    """
    images = images.assign(**{"class": settings.grouping.classes_of(images["stage"])})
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
        if settings.oversample == "after_split":
            train = oversampled(train, settings.seed)
        partitions.append({"train": train, "valid": valid, **test})
    return partitions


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
