"""A model against a lab's own labels, from the `predictions.csv` of `cvm evaluate`."""

from math import nan
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from cvmlib.analysis.scorecard import by_image
from cvmlib.data.summary import subgroups_of
from cvmlib.stats import bootstrap, calibration
from cvmlib.stats.bootstrap import Estimate, Resampled
from cvmlib.stats.metrics import BY_NAME, confusion

SCORED, ABSENT = "scored", "labelled, but the image is not there"
SEEN_FILM = "the model was trained on this film"
SEEN_PATIENT = "the model was trained on another film of this patient"
_OF_THE_MATRIX = ["QWK", "Macro-F1", "Balanced accuracy", "MAE"]
# Resampling fewer patients gives intervals that are far too narrow.
LEAST_PATIENTS = 10
LEAST_IN_A_BIN = 5


def read_predictions(file: Path | TextIO) -> pd.DataFrame:
    # Names are text, even "007" or "NA".
    names = dict.fromkeys(["file", "sex", "device", "left_out", "caveat"], str)
    return pd.read_csv(file, dtype=names, keep_default_na=False, na_values=[""])


def outcomes(predictions: pd.DataFrame) -> pd.Series:
    """For each image, `SCORED` or why it is not."""
    statuses = predictions["status"].replace("ok", SCORED)
    return statuses.where(predictions["left_out"].isna(), predictions["left_out"])


def scored(predictions: pd.DataFrame) -> pd.DataFrame:
    return predictions[outcomes(predictions) == SCORED].astype({"stage": int})


def confusion_counts(predictions: pd.DataFrame) -> np.ndarray:
    rows = scored(predictions)
    return confusion(rows["reference"], rows["stage"], 6)


def reliability(predictions: pd.DataFrame) -> pd.DataFrame:
    """Of the probabilities as the model states them, whatever this lab's mix of stages."""
    names = {"reference": "true"} | {f"p_cs{k}": f"p{k}" for k in range(1, 7)}
    bins = calibration.reliability(scored(predictions).rename(columns=names))
    return bins[bins["claims"] >= LEAST_IN_A_BIN]


def metrics(predictions: pd.DataFrame) -> pd.DataFrame:
    """What `metrics.csv` holds: for `all`, for each subgroup, and for two raters."""
    new = predictions[predictions["left_out"].isna()]
    parts = {"all": new}
    for kind, subgroups in subgroups_of(new).items():
        members = np.array(subgroups.members.split(), int)
        parts |= {f"{kind}: {name}": new[members == k] for k, name in enumerate(subgroups.names)}
    rows = [{"subgroup": name} | row for name, part in parts.items() for row in _scores(part)]
    columns = ["subgroup", "metric", "value", "low", "high", "images"]
    return pd.DataFrame(rows + _against_raters(scored(predictions)), columns=columns)


def _scores(images: pd.DataFrame) -> list[dict[str, Any]]:
    """Refused images count only as refusals."""
    if images.empty:
        return []
    weights = _weights(images)
    is_staged, rows = (images["status"] == "ok").to_numpy(), []
    if len(staged := images[is_staged]):
        counts = _resampled(staged["reference"], staged["stage"], weights[:, is_staged])
        rows += [_row(name, counts.estimate(BY_NAME[name]), staged) for name in _OF_THE_MATRIX]
    measures = by_image(*(staged[c] for c in ("reference", "stage", "stage_low", "stage_high")))
    measures["Overconfidence"] = staged.filter(like="p_cs").max(axis=1) - measures["Accuracy"]
    measures["Refused"] = images["status"] != "ok"
    measures = {name: values for name, values in measures.items() if len(values)}
    table = pd.DataFrame(measures, images.index).to_numpy(np.float32, na_value=nan)
    with np.errstate(invalid="ignore"):
        means = (weights @ np.nan_to_num(table)) / (weights @ np.isfinite(table))
    for (name, values), replicates in zip(measures.items(), means.T, strict=True):
        estimate, is_share = Estimate(values.mean(), replicates), values.dtype == bool
        rows.append(_row(name, estimate, images.loc[values.index], is_share))
    return rows


def _against_raters(images: pd.DataFrame) -> list[dict[str, Any]]:
    """All on the images that both rated, so that each difference is paired."""
    first = "first_rater" if images["first_rater"].notna().any() else "reference"
    both = images.dropna(subset=[first, "second_rater"])
    if both.empty:
        return []
    weights = _weights(both)
    pairs = (first, "second_rater"), (first, "stage"), ("second_rater", "stage")
    counts, rows = [_resampled(both[a], both[b], weights) for a, b in pairs], []
    for name in ("QWK", "Accuracy"):
        between, one, two = (each.estimate(BY_NAME[name]) for each in counts)
        comparisons = {
            "rater 1 with rater 2": between,
            "model with rater 1": one,
            "model with rater 2": two,
            "model with rater 1, less rater 1 with rater 2": one - between,
            "model with rater 2, less rater 1 with rater 2": two - between,
        }
        rows += [{"subgroup": f"raters: {k}"} | _row(name, e, both) for k, e in comparisons.items()]
    return rows


def _weights(images: pd.DataFrame) -> np.ndarray:
    """Not within stages: in a small subgroup, a stage's only patient would never vary."""
    return bootstrap.image_weights(np.zeros(len(images)), groups=images["patient"])


def _resampled(true: pd.Series, predicted: pd.Series, weights: np.ndarray) -> Resampled:
    return bootstrap.resample(true.to_numpy(int), predicted.to_numpy(int)[None], 6, [0], weights)


def _row(metric: str, estimate: Estimate, images: pd.DataFrame, is_share: bool = False) -> dict:
    patients, value = images["patient"].nunique(), estimate.value
    replicates = estimate.replicates[np.isfinite(estimate.replicates)]
    if is_share and value in (0, 1):
        # No resample can differ, so these are Clopper and Pearson's limits.
        limit = 0.025 ** (1 / patients)
        low, high = (limit, 1.0) if value else (0.0, 1 - limit)
    elif patients < LEAST_PATIENTS or np.allclose(replicates, value, atol=1e-5):
        low, high = nan, nan
    else:
        low, high = Estimate(value, replicates).interval
    return {"metric": metric, "value": value, "low": low, "high": high, "images": len(images)}
