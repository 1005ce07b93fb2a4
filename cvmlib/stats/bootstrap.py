"""A paired bootstrap over images and seeds, and the conclusions that it allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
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

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        if isinstance(other, Estimate):
            return combine([self, other], [1, -1])
        return Estimate(self.value - other, self.replicates - other)

    def __abs__(self) -> "Estimate":
        return Estimate(abs(self.value), np.abs(self.replicates))

    def widened(self, among: int) -> "Estimate":
        return replace(self, among=among)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The central 95%; undefined if any replicate is."""
        low, high = np.percentile(self.replicates, [2.5 / self.among, 100 - 2.5 / self.among])
        return float(low), float(high)

    @property
    def detectable(self) -> float:
        """The least true difference whose 95% interval would exclude zero with 80% power."""
        return _ERRORS_FOR_POWER * float(self.replicates.std())

    def is_within(self, margin: float) -> bool:
        low, high = self.interval
        return -margin <= low and high <= margin

    def direction(self) -> int:
        """+1 or −1 if the interval excludes zero."""
        low, high = self.interval
        return int(low > 0) - int(high < 0)

    def verdict(self, margin: float | None) -> Verdict:
        """For a difference. Failing to exclude zero is not evidence of equivalence."""
        if direction := self.direction():
            return "higher" if direction > 0 else "lower"
        return "equivalent" if margin and self.is_within(margin) else "inconclusive"


def combine(estimates: Sequence[Estimate], weights: ArrayLike | None = None) -> Estimate:
    """A weighted sum that keeps the pairing. Without weights, the mean."""
    by = np.full(len(estimates), 1 / len(estimates)) if weights is None else np.asarray(weights)
    values, replicates = [e.value for e in estimates], [e.replicates for e in estimates]
    return Estimate(float(by @ values), by @ np.stack(replicates))


def image_weights(stages: np.ndarray, seed: int = 0) -> np.ndarray:
    """How often each resample draws each image, as (resample, image).

    Images are drawn within each stage, since a plain resample often loses a rare one. The draws
    depend on the stages alone, so all arms share them.
    """
    random = np.random.default_rng(seed)
    weights = np.zeros((RESAMPLES, len(stages)), np.float32)
    for stage in np.unique(stages):
        size = int((stages == stage).sum())
        weights[:, stages == stage] = random.multinomial(size, np.full(size, 1 / size), RESAMPLES)
    return weights


@dataclass(frozen=True)
class Resampled:
    """One arm's confusion matrices, as they are and in every resample."""

    counts: np.ndarray
    """(seed, true, predicted)"""
    resampled_counts: np.ndarray
    """(seed, true, predicted, resample). With resamples last, sums over classes are quick."""
    seeds: Sequence[int]

    def estimate(self, metric: Callable[[np.ndarray], np.ndarray]) -> Estimate:
        """The metric's mean over seeds. Arms with the same seeds share their draws of seeds."""
        scores = [metric(np.moveaxis(each.astype(float), -1, 0)) for each in self.resampled_counts]
        random = np.random.default_rng([1, *self.seeds])
        drawn = random.integers(len(scores), size=(RESAMPLES, len(scores)))
        replicates = np.take_along_axis(np.stack(scores, 1), drawn, 1).mean(1)
        return Estimate(float(metric(self.counts).mean()), replicates)


def resample(
    true: np.ndarray, predicted: np.ndarray, classes: int, seeds: Sequence[int], weights: np.ndarray
) -> Resampled:
    """`predicted` is (seed, image)."""
    cells = np.eye(classes**2, dtype=np.float32)[(true - 1) * classes + predicted - 1].mT
    shape = len(seeds), classes, classes
    drawn = (cells.reshape(-1, len(true)) @ weights.T).astype(np.min_scalar_type(len(true)))
    return Resampled(cells.sum(-1, float).reshape(shape), drawn.reshape(*shape, RESAMPLES), seeds)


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
