"""Smaller training sets, with the dataset's mix of stages or with a chosen imbalance."""

import numpy as np
import pandas as pd

from cvmlib.errors import InputError
from cvmlib.files import digest


def subset(images: pd.DataFrame, share: float, imbalance: float, seed: int) -> pd.DataFrame:
    """A random share of the rows. A seed's smaller subsets lie inside its larger ones.

    Every stage keeps its share, unless `imbalance` gives the ratio of the largest `class` to the
    smallest. The seed decides which images are kept, and never how many of each stage.
    """
    if share == 1 and not imbalance:
        return images
    size = round(share * len(images))
    if size < 2:
        raise InputError(f"train_share = {share}: too small for {len(images)} training images")
    luck = [digest(seed, checksum) for checksum in images["sha256"]]
    images = images.assign(luck=luck).sort_values(["stage", "luck"]).drop(columns="luck")
    stages = images.groupby("stage")["stage"]
    # Sainte-Laguë's order: however many are taken from the front, each stage has its share.
    images = images.iloc[
        np.argsort((stages.cumcount() + 0.5) / stages.transform("size"), stable=True)
    ]
    if not imbalance:
        return images.head(size)
    wanted = _class_sizes(images["class"].value_counts().sort_index(), size, imbalance)
    return images[images.groupby("class").cumcount() < images["class"].map(wanted)]


def _class_sizes(present: pd.Series, size: int, imbalance: float) -> pd.Series:
    """The classes' frequencies, raised to the power that gives this ratio."""
    spread = np.log(present.max() / present.min())
    if not spread and imbalance > 1:
        raise InputError(f"imbalance = {imbalance:g}: no training class is rarer than another")
    weights = (present / present.max()) ** (np.log(imbalance) / spread if spread else 0)
    turns = (np.arange(size)[:, None] + 0.5) / weights.to_numpy()
    first_turns = np.argsort(turns, axis=None, stable=True)[:size]
    wanted = pd.Series(
        np.bincount(first_turns % len(present), minlength=len(present)), present.index
    )
    if (wanted > present).any() or not wanted.all():
        advice = "Lower" if wanted.all() else "Raise"
        raise InputError(
            f"imbalance = {imbalance:g}: the classes would have {wanted.tolist()} of their "
            f"{present.tolist()} training images. {advice} train_share, or change the imbalance."
        )
    return wanted
