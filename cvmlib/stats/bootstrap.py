"""A paired bootstrap over images and seeds, and the conclusions that it allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 2000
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

    @property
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
    weights = np.zeros((RESAMPLES, len(stages)))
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
    """(resample, seed, true, predicted)"""

    def estimate(self, metric: Callable[[np.ndarray], np.ndarray]) -> Estimate:
        """The metric's mean over seeds."""
        return Estimate(float(metric(self.counts).mean()), metric(self.resampled_counts).mean(1))


def resample(
    true: np.ndarray, predicted: np.ndarray, classes: int, seeds: Sequence[int], weights: np.ndarray
) -> Resampled:
    """`predicted` is (seed, image). Arms with the same seeds also share their draws of seeds."""
    cells = np.eye(classes**2)[(true - 1) * classes + predicted - 1]
    counts = (weights @ cells).reshape(len(seeds), RESAMPLES, classes, classes)
    return Resampled(cells.sum(1).reshape(-1, classes, classes), _draw_seeds(counts, seeds))


def resample_unpaired(counts: np.ndarray, seeds: Sequence[int]) -> Resampled:
    """For (seed, true, predicted) counts where each seed was scored on images of its own."""
    sizes = counts.sum(-1)
    shares = counts / sizes[..., None].clip(1)
    drawn = np.random.default_rng(2).multinomial(sizes, shares, (RESAMPLES, *sizes.shape))
    return Resampled(counts, _draw_seeds(drawn.swapaxes(0, 1), seeds))


def resample_pairs(counts: np.ndarray) -> Resampled:
    """For one table of two readings, of which neither is the truth."""
    shares = counts.ravel() / counts.sum()
    drawn = np.random.default_rng(3).multinomial(counts.sum(), shares, RESAMPLES)
    return Resampled(counts[None], drawn.reshape(RESAMPLES, 1, *counts.shape))


def _draw_seeds(counts: np.ndarray, seeds: Sequence[int]) -> np.ndarray:
    """From (seed, resample, …) to (resample, drawn seed, …)."""
    drawn = np.random.default_rng([1, *seeds]).integers(len(seeds), size=(RESAMPLES, len(seeds)))
    return counts[drawn, np.arange(RESAMPLES)[:, None]]
