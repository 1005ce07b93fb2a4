"""Calibrated probabilities and conformal ranges, learnt from out-of-fold predictions."""

import math
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel

COVERAGE = 0.9
_GROUP_OF_STAGE = np.array([0, 0, 0, 1, 2, 2])


def probability_columns(predictions: pd.DataFrame) -> np.ndarray:
    return predictions.filter(regex=r"^p\d$").to_numpy(dtype=float)


def _expected_class(probabilities: np.ndarray) -> np.ndarray:
    return probabilities @ np.arange(1, probabilities.shape[1] + 1)


def _ordered_logit(score: np.ndarray, slope: float, cuts: np.ndarray) -> np.ndarray:
    at_most = 0.5 + 0.5 * np.tanh(slope * (cuts - score[:, None]) / 2)
    return np.diff(at_most, prepend=0, append=1)


class Calibration(BaseModel, frozen=True):
    """An ordered logit on the network's expected class.

    It has one parameter a class, few enough for a few hundred images, and it undoes both the
    soft labels' blur and the sampler's lift of rare classes.
    """

    slope: float
    cuts: list[float]
    least_probability: list[float] | float
    """For each class, or in files of 0.1.0 for all: from this on it belongs to the range."""
    counts: list[int] = []
    """The images of each class that it was fitted to. Files of 0.1.0 do not say."""

    @classmethod
    def fit(cls, probabilities: np.ndarray, true: np.ndarray) -> Self:
        from scipy.optimize import minimize  # Slow to import, and staging only applies a fit.

        score, images = _expected_class(probabilities), np.arange(len(true))
        classes = probabilities.shape[1]

        def unpack(free: np.ndarray) -> tuple[float, np.ndarray]:
            return math.exp(free[0]), np.cumsum([1.5 + free[1], *np.exp(free[2:])])

        def chance_of_truth(free: np.ndarray) -> np.ndarray:
            return _ordered_logit(score, *unpack(free))[images, true - 1]

        def cost(free: np.ndarray) -> float:
            # The weak prior keeps the cuts finite when a class is absent or never mistaken.
            return -np.log(chance_of_truth(free) + 1e-12).sum() + 0.1 * (free**2).sum()

        free = minimize(cost, np.zeros(classes), method="L-BFGS-B").x
        (slope, cuts), chances = unpack(free), chance_of_truth(free)
        # One threshold for all would hold on average by failing the rare, early stages.
        groups = _GROUP_OF_STAGE if classes == len(_GROUP_OF_STAGE) else np.arange(classes)
        least = [_conformal_threshold(chances[groups[true - 1] == group]) for group in groups]
        counts = np.bincount(true - 1, minlength=classes).tolist()
        return cls(slope=slope, cuts=cuts.tolist(), least_probability=least, counts=counts)

    @property
    def default_mix(self) -> np.ndarray:
        """Halfway, on a log scale, between the fitted images' mix of classes and an even one."""
        roots = np.sqrt(np.maximum(self.counts, 1))
        return roots / roots.sum()

    def apply(self, probabilities: np.ndarray, mix: ArrayLike | None = None) -> pd.DataFrame:
        """`predicted`, a probability a class, and the range from `low` to `high`.

        The probabilities are those for patients in this mix of classes, by Bayes' rule.
        """
        calibrated = _ordered_logit(_expected_class(probabilities), self.slope, np.array(self.cuts))
        inside = calibrated >= np.array(self.least_probability)
        if self.counts:
            shares = self.default_mix if mix is None else np.asarray(mix)
            calibrated = in_another_mix(calibrated, shares / np.maximum(self.counts, 1))
        if mix is not None:
            # A wider range still holds, and it should not leave out what this mix makes likely.
            inside |= calibrated >= np.array(self.least_probability)
        likeliest = calibrated.argmax(1)
        inside[np.arange(len(inside)), likeliest] = True
        columns = {"predicted": likeliest + 1}
        columns |= {f"p{k}": p for k, p in enumerate(calibrated.T, start=1)}
        columns |= {
            "low": inside.argmax(1) + 1,
            "high": inside.shape[1] - inside[:, ::-1].argmax(1),
        }
        return pd.DataFrame(columns)


def _conformal_threshold(chances: np.ndarray) -> float:
    """Split conformal: only so many of the true classes' probabilities may fall below it."""
    misses = math.floor(round((len(chances) + 1) * (1 - COVERAGE), 9))
    return float(np.sort(chances)[misses - 1]) if misses else 0


def in_another_mix(probabilities: np.ndarray, ratios: ArrayLike) -> np.ndarray:
    """Where each class is so many times as common."""
    odds = probabilities.clip(1e-15) * np.asarray(ratios)
    return odds / odds.sum(1, keepdims=True)


def calibrate(
    predictions: pd.DataFrame, own_mix: bool = False, kept: Calibration | None = None
) -> tuple[pd.DataFrame, Calibration]:
    """Each fold by a fit on the other folds, and test by the fit on all, which is returned too.

    With `own_mix`, probabilities assume the fitted images' mix of classes, and not the default.
    A calibration that is `kept` takes the place of every fit.
    """
    probabilities, true = probability_columns(predictions), predictions["true"].to_numpy()
    splits, tables = predictions["split"].to_numpy(), []
    in_folds = predictions["split"].str.startswith("fold").to_numpy()
    for split in np.unique(splits):
        others = in_folds & (splits != split)
        fit = kept or Calibration.fit(probabilities[others], true[others])
        mix = np.maximum(fit.counts, 1) if own_mix else None
        table = fit.apply(probabilities[splits == split], mix)
        tables.append(table.set_axis(predictions.index[splits == split]))
    calibrated = predictions[["id", "split", "true"]].join(pd.concat(tables))
    calibrated = calibrated.join(predictions.filter(["refused"]))
    return calibrated, kept or Calibration.fit(probabilities[in_folds], true[in_folds])


def log_loss(predictions: pd.DataFrame) -> float:
    of_truth = probability_columns(predictions)[
        np.arange(len(predictions)), predictions["true"] - 1
    ]
    return float(-np.log(of_truth.clip(1e-12)).mean())


def reliability(predictions: pd.DataFrame, ratios: ArrayLike = 1, bins: int = 8) -> pd.DataFrame:
    """Every class's stated probability against how often it was true, in bins of equal width.

    `ratios` says how much more common each class is in these images than its probability assumes.
    """
    stated = in_another_mix(probability_columns(predictions), ratios)
    happened = predictions["true"].to_numpy()[:, None] == np.arange(1, stated.shape[1] + 1)
    claims = pd.DataFrame({"stated": stated.ravel(), "observed": happened.ravel()})
    by_bin = claims.groupby((claims["stated"] * bins).astype(int).clip(upper=bins - 1))
    return by_bin.mean().assign(claims=by_bin.size()).reset_index(drop=True)
