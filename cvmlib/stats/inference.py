"""Paper 1's tests and intervals, which treat the seed as the only source of variation.

A result that the data cannot give (one seed, all values tied, an undefined score) is NaN.
"""

from collections.abc import Sequence
from math import nan

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

ALPHA = 0.05
# Enough to list every split of two arms of eight seeds.
_PERMUTATIONS = 20_000


def wilson_interval(share: float, images: int) -> tuple[float, float]:
    low, high = proportion_confint(share * images, images, ALPHA, method="wilson")
    return float(low), float(high)


def t_interval(values: ArrayLike) -> tuple[float, float]:
    values = np.asarray(values)
    if len(values) < 2:
        return nan, nan
    half_width = stats.t.ppf(1 - ALPHA / 2, len(values) - 1) * stats.sem(values)
    return float(values.mean() - half_width), float(values.mean() + half_width)


def _comparable(samples: Sequence[ArrayLike]) -> list[np.ndarray] | None:
    # Rounding makes equal scores tie, whatever order their sums were taken in.
    arrays = [np.round(np.asarray(sample, dtype=float), 12) for sample in samples]
    if len(arrays) < 2 or min(map(len, arrays)) < 2:
        return None
    pooled = np.concatenate(arrays)
    return arrays if np.isfinite(pooled).all() and np.ptp(pooled) > 0 else None


def kruskal_wallis(samples: Sequence[ArrayLike]) -> tuple[float, float]:
    """H and p. Below five seeds an arm χ² is a poor guide, so p comes from permutations."""
    if not (arrays := _comparable(samples)):
        return nan, nan
    h, p = stats.kruskal(*arrays)
    if min(map(len, arrays)) < 5:
        ranks = np.split(
            stats.rankdata(np.concatenate(arrays)), np.cumsum([*map(len, arrays)])[:-1]
        )
        p = stats.permutation_test(
            ranks, _spread_of_ranks, n_resamples=_PERMUTATIONS, alternative="greater", rng=0
        ).pvalue
    return float(h), float(p)


def _spread_of_ranks(*ranks: np.ndarray, axis: int) -> np.ndarray:
    """The part of H that changes when seeds are dealt to other arms."""
    return np.sum([arm.sum(axis) ** 2 / arm.shape[axis] for arm in ranks], axis=0)


def mann_whitney(first: ArrayLike, second: ArrayLike, alternative: str = "two-sided") -> float:
    """The p-value: from SciPy's exact table or, with ties, which it ignores, by permutation."""
    if not (arrays := _comparable([first, second])):
        return nan
    has_ties = len(np.unique(np.concatenate(arrays))) < sum(map(len, arrays))
    method = stats.PermutationMethod(_PERMUTATIONS, rng=0) if has_ties else "exact"
    return float(stats.mannwhitneyu(*arrays, alternative=alternative, method=method).pvalue)


def holm(p_values: ArrayLike) -> np.ndarray:
    """A planned test that could not be made still counts in its family."""
    p = np.asarray(p_values, dtype=float)
    return np.where(np.isnan(p), nan, multipletests(np.nan_to_num(p, nan=1), method="holm")[1])
