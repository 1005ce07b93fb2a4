"""Calibrated probabilities and conformal ranges, learnt from out-of-fold predictions."""

import math
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

COVERAGE = 0.9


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
    least_probability: float
    """A class at least this likely belongs to the range."""

    @classmethod
    def fit(cls, probabilities: np.ndarray, true: np.ndarray) -> Self:
        from scipy.optimize import minimize  # Slow to import, and staging only applies a fit.

        score, images = _expected_class(probabilities), np.arange(len(true))

        def unpack(free: np.ndarray) -> tuple[float, np.ndarray]:
            return math.exp(free[0]), np.cumsum([1.5 + free[1], *np.exp(free[2:])])

        def chance_of_truth(free: np.ndarray) -> np.ndarray:
            return _ordered_logit(score, *unpack(free))[images, true - 1]

        def cost(free: np.ndarray) -> float:
            # The weak prior keeps the cuts finite when a class is absent or never mistaken.
            return -np.log(chance_of_truth(free) + 1e-12).sum() + 0.1 * (free**2).sum()

        free = minimize(cost, np.zeros(probabilities.shape[1]), method="L-BFGS-B").x
        slope, cuts = unpack(free)
        # Split conformal: as many of the true classes as this may fall below the threshold.
        misses = math.floor(round((len(true) + 1) * (1 - COVERAGE), 9))
        least = np.sort(chance_of_truth(free))[misses - 1] if misses else 0
        return cls(slope=slope, cuts=cuts.tolist(), least_probability=least)

    def apply(self, probabilities: np.ndarray) -> pd.DataFrame:
        """`predicted`, a probability a class, and the range from `low` to `high`."""
        calibrated = _ordered_logit(_expected_class(probabilities), self.slope, np.array(self.cuts))
        likeliest = calibrated.argmax(1)
        inside = calibrated >= self.least_probability
        inside[np.arange(len(inside)), likeliest] = True
        columns = {"predicted": likeliest + 1}
        columns |= {f"p{k}": p for k, p in enumerate(calibrated.T, start=1)}
        columns |= {
            "low": inside.argmax(1) + 1,
            "high": inside.shape[1] - inside[:, ::-1].argmax(1),
        }
        return pd.DataFrame(columns)


def calibrate(predictions: pd.DataFrame) -> tuple[pd.DataFrame, Calibration]:
    """Each fold by a fit on the other folds, and test by the fit on all, which is returned too."""
    probabilities, true = probability_columns(predictions), predictions["true"].to_numpy()
    splits, tables = predictions["split"].to_numpy(), []
    in_folds = predictions["split"].str.startswith("fold").to_numpy()
    for split in np.unique(splits):
        others = in_folds & (splits != split)
        table = Calibration.fit(probabilities[others], true[others]).apply(
            probabilities[splits == split]
        )
        tables.append(table.set_axis(predictions.index[splits == split]))
    calibrated = predictions[["id", "split", "true"]].join(pd.concat(tables))
    return calibrated, Calibration.fit(probabilities[in_folds], true[in_folds])


def log_loss(predictions: pd.DataFrame) -> float:
    of_truth = probability_columns(predictions)[
        np.arange(len(predictions)), predictions["true"] - 1
    ]
    return float(-np.log(of_truth.clip(1e-12)).mean())


def reliability(predictions: pd.DataFrame, bins: int = 8) -> pd.DataFrame:
    """Every class's stated probability against how often it was true, in bins of equal width."""
    stated = probability_columns(predictions)
    happened = predictions["true"].to_numpy()[:, None] == np.arange(1, stated.shape[1] + 1)
    claims = pd.DataFrame({"stated": stated.ravel(), "observed": happened.ravel()})
    by_bin = claims.groupby((claims["stated"] * bins).astype(int).clip(upper=bins - 1))
    return by_bin.mean().assign(claims=by_bin.size()).reset_index(drop=True)
