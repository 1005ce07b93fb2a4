"""What a clinician would ask of a calibrated stager."""

from math import nan

import numpy as np
import pandas as pd

from cvmlib.data.tasks import THREE_GROUPS
from cvmlib.stats import metrics

_PEAK = 4


def by_image(
    true: pd.Series, stage: pd.Series, low: pd.Series, high: pd.Series
) -> dict[str, pd.Series]:
    """Metrics that are means, each over the images to which it applies."""
    holds = true.between(low, high)
    return {
        "Accuracy": stage == true,
        "Within one stage": (stage - true).abs() <= 1,
        "Same group": np.sign(stage - _PEAK) == np.sign(true - _PEAK),
        "CS4 called earlier": (stage < _PEAK)[true == _PEAK],
        "CS4 called later": (stage > _PEAK)[true == _PEAK],
        "CS4 with a range wholly later": (low > _PEAK)[true == _PEAK],
        "Range holds": holds,
        "Range holds, CS1–3": holds[true < _PEAK],
        "Range holds, CS4": holds[true == _PEAK],
        "Range holds, CS5–6": holds[true > _PEAK],
        "Mean width of the range": high - low + 1,
        "Mean error, in stages": stage - true,
    }


def scorecard(rows: pd.DataFrame) -> dict[str, float]:
    """From one run's predictions of one split. A refused image counts, by its best guess."""
    true, predicted = rows["true"], rows["predicted"]
    counts = metrics.confusion(true, predicted, 6)
    merged = metrics.confusion(THREE_GROUPS.classes_of(true), THREE_GROUPS.classes_of(predicted), 3)
    measures = by_image(true, predicted, rows["low"], rows["high"])
    return {
        "QWK": float(metrics.qwk(counts)),
        "Macro-F1": float(metrics.macro_f1(counts)),
        "Three-group macro-F1": float(metrics.macro_f1(merged)),
        **{name: values.mean() for name, values in measures.items()},
        "Refused": rows["refused"].mean() if "refused" in rows else nan,
    }


def mean_scorecard(seeds: list[pd.DataFrame]) -> pd.Series:
    return pd.DataFrame(map(scorecard, seeds)).mean()
