"""What a reader who always knew the true stage would score against labels that sometimes slip.

Every label is taken to be the true stage or, at one rate for all stages, either neighbour with
equal chances, and two labels of a radiograph to slip independently. A slip off the scale stays put.
"""

import numpy as np

from cvmlib.stats.bootstrap import Resampled, resample_pairs

_RATES = np.linspace(0, 0.5, 501)


def perfect_reader(stage_counts: np.ndarray, pairs: np.ndarray) -> Resampled:
    """Shares by label and true stage, at the rate that explains how often these `pairs` agree."""
    mix = stage_counts / stage_counts.sum()
    neighbours = np.eye(len(mix), k=1) + np.eye(len(mix), k=-1)
    # (rate, true stage, label)
    slips = np.eye(len(mix)) + np.multiply.outer(_RATES / 2, neighbours - np.diag(sum(neighbours)))
    # The true stages are in whatever mix would give the labels' own.
    true_mix = (np.linalg.inv(slips.mT) @ mix).clip(0)
    shares = slips * (true_mix / true_mix.sum(1, keepdims=True))[..., None]
    agreement, drawn = (shares * slips).sum((1, 2)), resample_pairs(pairs).resampled_counts[0]
    # A table for each number of pairs that could agree.
    possible = np.linspace(0, 1, pairs.sum() + 1)
    tables = shares.mT[np.abs(agreement - possible[:, None]).argmin(1)]
    return Resampled(
        tables[None, pairs.trace()], np.moveaxis(tables[drawn.trace()], 0, -1)[None], [0]
    )
