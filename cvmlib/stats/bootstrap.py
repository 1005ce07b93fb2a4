"""A paired bootstrap over images and seeds, and the conclusions that it allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A value, with its bootstrap replicates. Subtracting two keeps their pairing."""

    value: float
    replicates: np.ndarray

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.replicates - other.replicates)

    @property
    def interval(self) -> tuple[float, float]:
        """The central 95%; undefined if any replicate is."""
        low, high = np.percentile(self.replicates, [2.5, 97.5])
        return float(low), float(high)

    def is_within(self, margin: float) -> bool:
        low, high = self.interval
        return -margin <= low and high <= margin

    def direction(self, among: int = 1) -> int:
        """+1 or −1 if the interval excludes zero, once widened for this many comparisons."""
        low, high = np.percentile(self.replicates, [2.5 / among, 100 - 2.5 / among])
        return int(low > 0) - int(high < 0)

    def verdict(self, margin: float) -> Literal["higher", "lower", "equivalent", "inconclusive"]:
        """For a difference. Failing to exclude zero is not evidence of equivalence."""
        if direction := self.direction():
            return "higher" if direction > 0 else "lower"
        return "equivalent" if self.is_within(margin) else "inconclusive"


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
