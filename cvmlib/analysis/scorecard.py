"""What a clinician would ask of a calibrated stager. A refused image counts, by its best guess."""

import pandas as pd

from cvmlib.data.tasks import THREE_GROUPS
from cvmlib.stats import metrics


def scorecard(rows: pd.DataFrame) -> dict[str, float]:
    """From one run's predictions of one split."""
    true, predicted = rows["true"], rows["predicted"]
    groups, peak = THREE_GROUPS.classes_of(true), rows[true == 4]
    counts = metrics.confusion(true, predicted, 6)
    merged = metrics.confusion(groups, THREE_GROUPS.classes_of(predicted), 3)
    covered = true.between(rows["low"], rows["high"]).groupby(groups).mean()
    return {
        "QWK": float(metrics.qwk(counts)),
        "Macro-F1": float(metrics.macro_f1(counts)),
        "Accuracy": float(metrics.accuracy(counts)),
        "Within one stage": ((true - predicted).abs() <= 1).mean(),
        "Three-group macro-F1": float(metrics.macro_f1(merged)),
        "CS4 called later": (peak["predicted"] > 4).mean(),
        "CS4 with a range wholly later": (peak["low"] > 4).mean(),
        **{f"Range holds, {THREE_GROUPS.labels[k - 1]}": share for k, share in covered.items()},
        "Mean width of the range": (rows["high"] - rows["low"] + 1).mean(),
        "Refused": rows["refused"].mean(),
    }


def mean_scorecard(seeds: list[pd.DataFrame]) -> pd.Series:
    return pd.DataFrame(map(scorecard, seeds)).mean()
