"""Divide images for training and evaluation, alike with any version of any library."""

import random
from collections.abc import Mapping

import numpy as np
import pandas as pd

from cvmlib.errors import InputError
from cvmlib.files import digest

SPLITS = ("train", "valid", "test")
# Images that no network trains on and that steer no choice. `external` is a second dataset.
TESTS = ("test", "external")
IN_ORDER = (*SPLITS, "external")


def assign_folds(images: pd.DataFrame, folds: int, seed: int) -> pd.Series:
    """Fold numbers from 1, and 0 for test images. All arms of a seed share them.

    Radiographs are ordered by stage and dealt out in turn, so every fold has each stage's share,
    and each `group` stays together. The files and the seed decide the order within a stage.
    """
    development = images[~images["split"].isin(TESTS)]
    # Checksums are as good as random, and their own order gives the shipped stager's folds.
    luck = [digest(seed, checksum) if seed else checksum for checksum in development["sha256"]]
    development = development.assign(luck=luck).sort_values(["stage", "luck"])
    turn, groups = pd.factorize(development["group"])
    if len(groups) < folds:
        raise InputError(f"folds = {folds}: train and valid have only {len(groups)} patients")
    return pd.Series(turn % folds + 1, development.index).reindex(images.index, fill_value=0)


def deal(images: pd.DataFrame, shares: Mapping[str, float], seed: int = 0) -> pd.Series:
    """A part's name for each row. Parts get their share of each stage, and whole `group`s.

    Groups come largest first, and otherwise in an order that their files and the seed decide.
    Each goes to the part that is furthest behind in its stages (Sainte-Laguë's rule).
    """
    counts = images.groupby(["group", "stage"]).size().unstack(fill_value=0)
    first = images.sort_values("sha256").groupby("group")["sha256"].first()
    luck = [
        digest(seed, *pair) for pair in zip(first, first.groupby(first).cumcount(), strict=True)
    ]
    order = np.lexsort((luck, -counts.sum(axis=1).to_numpy()))
    names, weights = list(shares), np.array(list(shares.values()))
    held, part_of = np.zeros((len(names), counts.shape[1])), {}
    for group, stages in zip(counts.index[order], counts.to_numpy()[order], strict=True):
        part = np.argmin((held + stages / 2) @ stages / weights)
        held[part] += stages
        part_of[group] = names[part]
    return images["group"].map(part_of)


def oversampled(images: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Top up every `class` with random copies, to the size of the largest."""
    draw, classes = random.Random(seed), images.groupby("class")
    largest = classes.size().max()
    copies = [draw.choices(list(rows.index), k=largest - len(rows)) for _, rows in classes]
    return images.loc[sorted([*images.index, *(row for rows in copies for row in rows)])]
