"""A paired bootstrap over images and seeds, and the conclusions that it allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# An interval that is widened for 21 pairs still leaves a dozen of these in each tail.
RESAMPLES = 10_000
# The standard errors between no effect and one that a 5% test finds four times in five.
_ERRORS_FOR_POWER = 1.96 + 0.84

type Verdict = Literal["higher", "lower", "equivalent", "inconclusive"]


@dataclass(frozen=True)
class Estimate:
    """A value, with its bootstrap replicates. Subtracting two keeps their pairing."""

    value: float
    replicates: np.ndarray
    among: int = 1
    """The number of comparisons for which the interval is widened (Bonferroni)."""
    is_difference: bool = False
    margin: float | None = None
    """Within which a difference counts as none. Without one, nothing does."""
    has_repeats: bool = True
    """Whether the luck of training shows in it. If not, nothing is concluded about a recipe."""

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        if not isinstance(other, Estimate):
            other = Estimate(other, np.full_like(self.replicates, other))
        return replace(combine([self, other], [1, -1]), is_difference=True)

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "undefined"
        bounds = f"[{self.low:z.3f},\N{NO-BREAK SPACE}{self.high:z.3f}]"
        bounds = "[undefined]" if np.isnan(self.low) else bounds
        return f"{self.value:{'+' if self.is_difference else ''}z.3f} {bounds}".replace("-", "−")

    _repr_markdown_ = __str__

    def widened(self, among: int) -> "Estimate":
        return replace(self, among=among)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The central 95%; undefined if any replicate is."""
        low, high = np.percentile(self.replicates, [2.5 / self.among, 100 - 2.5 / self.among])
        return float(low), float(high)

    @property
    def low(self) -> float:
        return self.interval[0]

    @property
    def high(self) -> float:
        return self.interval[1]

    @property
    def detectable(self) -> float:
        """The least true difference whose 95% interval would exclude zero with 80% power."""
        return _ERRORS_FOR_POWER * float(self.replicates.std())

    @property
    def verdict(self) -> Verdict:
        """For a difference. Failing to exclude zero is not evidence of equivalence."""
        if not self.has_repeats:
            return "inconclusive"
        if self.low > 0 or self.high < 0:
            return "higher" if self.low > 0 else "lower"
        is_within = self.margin and -self.margin <= self.low and self.high <= self.margin
        return "equivalent" if is_within else "inconclusive"


def combine(estimates: Sequence[Estimate], weights: ArrayLike | None = None) -> Estimate:
    """A weighted sum that keeps the pairing. Without weights, the mean."""
    by = np.full(len(estimates), 1 / len(estimates)) if weights is None else np.asarray(weights)
    return Estimate(
        float(by @ [each.value for each in estimates]),
        by @ np.stack([each.replicates for each in estimates]),
        is_difference=all(each.is_difference for each in estimates),
        margin=min(each.margin or 0 for each in estimates) or None,
        has_repeats=all(each.has_repeats for each in estimates),
    )


def _mean_of_seeds(scores: np.ndarray, resampled: ArrayLike, seeds: Sequence[int]) -> Estimate:
    """From (seed, resample) scores. Arms with the same seeds share their draws of seeds."""
    by_resample = np.transpose(resampled)
    drawn = np.random.default_rng([1, *seeds]).integers(len(seeds), size=by_resample.shape)
    return Estimate(float(np.mean(scores)), np.take_along_axis(by_resample, drawn, 1).mean(1))


def image_weights(stages: np.ndarray, seed: int = 0, groups: ArrayLike | None = None) -> np.ndarray:
    """How much each image counts in each resample, as (resample, image).

    Images that share a group, such as a patient's, are drawn together. Groups are drawn within
    the stage of their first image, since a plain resample often loses a rare stage. But a stage's
    only group would never vary, so then all are drawn together. The draws depend on the labels
    alone, so all arms share them.
    """
    group_of = np.arange(len(stages)) if groups is None else pd.factorize(np.asarray(groups))[0]
    strata = np.asarray(stages)[np.unique(group_of, return_index=True)[1]]
    if 1 in np.unique(strata, return_counts=True)[1]:
        strata = 0 * strata
    return _group_weights(tuple(strata), tuple(group_of), seed)


@lru_cache(maxsize=16)
def _group_weights(stages: tuple[int, ...], group_of: tuple[int, ...], seed: int) -> np.ndarray:
    """Kept, since a report's studies are mostly on the same images."""
    random, strata = np.random.default_rng(seed), np.array(stages)
    weights = np.zeros((RESAMPLES, len(strata)), np.float32)
    for stage in np.unique(strata):
        size = int((strata == stage).sum())
        # Drawing all of a few would understate their variance (Rao and Wu, 1988).
        draws = max(size - 1, 1)
        drawn = random.multinomial(draws, np.full(size, 1 / size), RESAMPLES)
        weights[:, strata == stage] = drawn * (size / draws)
    return weights.take(group_of, axis=1)


@dataclass(frozen=True)
class Resampled:
    """One arm's confusion matrices, as they are and in every resample."""

    counts: np.ndarray
    """(seed, true, predicted)"""
    resampled_counts: np.ndarray
    """(seed, true, predicted, resample). With resamples last, sums over classes are quick."""
    seeds: Sequence[int]

    def estimate(self, metric: Callable[[np.ndarray], np.ndarray]) -> Estimate:
        """The metric's mean over seeds."""
        scores = [metric(np.moveaxis(each.astype(float), -1, 0)) for each in self.resampled_counts]
        return _mean_of_seeds(metric(self.counts), scores, self.seeds)


def resample(
    true: np.ndarray, predicted: np.ndarray, classes: int, seeds: Sequence[int], weights: np.ndarray
) -> Resampled:
    """`predicted` is (seed, image)."""
    cells = np.eye(classes**2, dtype=np.float32)[(true - 1) * classes + predicted - 1].mT
    shape = len(seeds), classes, classes
    drawn = cells.reshape(-1, len(true)) @ weights.T
    return Resampled(cells.sum(-1, float).reshape(shape), drawn.reshape(*shape, -1), seeds)


def concordance(
    true: np.ndarray, scores: np.ndarray, seeds: Sequence[int], weights: np.ndarray
) -> Estimate:
    """Of two images in different classes, how often the later has the higher (seed, image) score.

    It judges the order alone, so moving the boundaries between classes cannot change it.
    """
    by_image = np.vstack([np.ones(len(true), np.float32), weights]).T.copy()

    def pairs_in_order(*keys: np.ndarray) -> np.ndarray:
        earlier = np.zeros((true.max() + 1, by_image.shape[1]), np.float32)
        pairs = np.zeros(by_image.shape[1])
        for image in np.lexsort(keys):
            pairs += by_image[image] * earlier[true[image]]
            earlier[true[image] + 1 :] += by_image[image]
        return pairs

    # A tie is broken once each way, so that it counts as half.
    right = [pairs_in_order(true, seed) + pairs_in_order(-true, seed) for seed in scores]
    shares = np.array(right) / (2 * pairs_in_order(true))
    return _mean_of_seeds(shares[:, 0], shares[:, 1:], seeds)


def resample_unpaired(counts: np.ndarray, seeds: Sequence[int]) -> Resampled:
    """For (seed, true, predicted) counts where each seed was scored on images of its own."""
    sizes = counts.sum(-1)
    shares = counts / sizes[..., None].clip(1)
    drawn = np.random.default_rng(2).multinomial(sizes, shares, (RESAMPLES, *sizes.shape))
    compact = np.moveaxis(drawn, 0, -1).astype(np.min_scalar_type(sizes.max()), order="C")
    return Resampled(counts, compact, seeds)


def resample_pairs(counts: np.ndarray) -> Resampled:
    """For one table of two readings, of which neither is the truth."""
    shares = counts.ravel() / counts.sum()
    drawn = np.random.default_rng(3).multinomial(counts.sum(), shares, RESAMPLES)
    return Resampled(counts[None], drawn.T.reshape(1, *counts.shape, RESAMPLES), [0])
