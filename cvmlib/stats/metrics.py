"""Metrics of confusion matrices.

`counts` is (..., true class, predicted class) over the task's whole label set. Leading axes are
kept, so one call scores every run and resample. An undefined value is NaN.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_MATRIX = (-2, -1)


def confusion(true: ArrayLike, predicted: ArrayLike, classes: int) -> np.ndarray:
    """Count class numbers, which start at 1."""
    cells = (np.asarray(true) - 1) * classes + np.asarray(predicted) - 1
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _correct(counts: np.ndarray) -> np.ndarray:
    return counts.diagonal(axis1=-2, axis2=-1)


def _distances(counts: np.ndarray) -> np.ndarray:
    ranks = np.arange(counts.shape[-1])
    return np.abs(ranks[:, None] - ranks)


def precision(counts: np.ndarray) -> np.ndarray:
    return _ratio(_correct(counts), counts.sum(-2))


def recall(counts: np.ndarray) -> np.ndarray:
    return _ratio(_correct(counts), counts.sum(-1))


def f1(counts: np.ndarray) -> np.ndarray:
    return _ratio(2 * _correct(counts), counts.sum(-1) + counts.sum(-2))


def accuracy(counts: np.ndarray) -> np.ndarray:
    return _ratio(_correct(counts).sum(-1), counts.sum(_MATRIX))


def balanced_accuracy(counts: np.ndarray) -> np.ndarray:
    """The mean recall of the classes that are present, which no change in their mix can move."""
    return _ratio(np.nansum(recall(counts), axis=-1), (counts.sum(-1) > 0).sum(-1))


def macro_f1(counts: np.ndarray) -> np.ndarray:
    """A class that is neither present nor predicted counts as 0, so the scale never shifts."""
    return np.nan_to_num(f1(counts)).mean(-1)


def mae(counts: np.ndarray) -> np.ndarray:
    return _ratio((counts * _distances(counts)).sum(_MATRIX), counts.sum(_MATRIX))


def qwk(counts: np.ndarray) -> np.ndarray:
    """Cohen's κ with quadratic weights."""
    return _weighted_kappa(counts, _distances(counts) ** 2)


def kappa(counts: np.ndarray) -> np.ndarray:
    """Cohen's κ, for which every disagreement counts alike."""
    return _weighted_kappa(counts, _distances(counts) > 0)


def _weighted_kappa(counts: np.ndarray, costs: np.ndarray) -> np.ndarray:
    by_chance = counts.sum(-1, keepdims=True) * counts.sum(-2, keepdims=True)
    observed = (costs * counts).sum(_MATRIX) * counts.sum(_MATRIX)
    return 1 - _ratio(observed, (costs * by_chance).sum(_MATRIX))


METRICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Accuracy": accuracy,
    "Macro-F1": macro_f1,
    "MAE": mae,
    "QWK": qwk,
}
BY_NAME = METRICS | {"Balanced accuracy": balanced_accuracy}


def scores(counts: np.ndarray) -> dict[str, float]:
    return {name: float(metric(counts)) for name, metric in METRICS.items()}


def class_scores(counts: np.ndarray, labels: list[str]) -> pd.DataFrame:
    columns = {"Precision": precision(counts), "Recall": recall(counts), "F1": f1(counts)}
    return pd.DataFrame({"Class": labels, **columns})


def majority_classifier(class_counts: ArrayLike) -> np.ndarray:
    """The confusion matrix of always answering with the commonest class."""
    counts = np.asarray(class_counts)
    return np.outer(counts, np.arange(len(counts)) == counts.argmax())


def random_classifier(class_counts: ArrayLike) -> np.ndarray:
    """The expected confusion matrix of guessing each class as often as it occurs."""
    counts = np.asarray(class_counts)
    return np.outer(counts, counts / counts.sum())
