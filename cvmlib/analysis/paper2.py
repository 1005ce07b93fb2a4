"""The figures that paper 2 reports, on its 922 private images, and what its counts imply."""

import numpy as np
import pandas as pd

from cvmlib.data.splits import oversampled

STAGE_COUNTS = (32, 47, 97, 196, 296, 254)
VALIDATION_IMAGES = 356
VALIDATION_RECALLS = (1.00, 0.99, 0.96, 0.88, 0.71, 0.80)
ACCURACY = {"not oversampled": 0.57, "80/20": 0.88, "70/30": 0.90, "unseen": 0.74}
KAPPA = 0.87


def copied_shares(repeats: int = 200) -> tuple[list[float], float]:
    """The share of its validation images with a copy in training: by stage, and in all.

    Its stage counts are oversampled, shuffled and split, as it describes.
    """
    images = pd.DataFrame({"class": np.repeat(range(1, 7), STAGE_COUNTS)})
    tables = []
    for seed in range(repeats):
        rows = oversampled(images, seed).sample(frac=1, random_state=seed)
        valid, train = rows.iloc[:VALIDATION_IMAGES], rows.iloc[VALIDATION_IMAGES:]
        tables.append(valid.assign(copied=valid.index.isin(train.index)))
    pooled = pd.concat(tables)
    return list(pooled.groupby("class")["copied"].mean()), float(pooled["copied"].mean())
