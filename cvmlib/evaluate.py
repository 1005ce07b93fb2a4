"""`cvm evaluate`: stage labelled radiographs, set aside those that the model saw, and score it."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from cvmlib.analysis import validation
from cvmlib.data import duplicates, seen
from cvmlib.data.columns import checked_names
from cvmlib.data.dataset import open_manifest, source_name
from cvmlib.data.finding import as_text_cell, image_id
from cvmlib.data.manifest import Manifest
from cvmlib.errors import InputError
from cvmlib.report.validation import page, tables
from cvmlib.stager.answers import COLUMNS, answer
from cvmlib.stager.files import in_order
from cvmlib.stager.model import Stager
from cvmlib.stager.outputs import check_replaceable, replacing_own
from cvmlib.stats.metrics import METRICS


def evaluate(
    labels: str | Path, out: Path, model: Path | None = None, columns: list[str] | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write the page and both tables into `out`. Returns the predictions and the metrics."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file. Give a folder as --out.")
    outputs = [out / name for name in ("predictions.csv", "metrics.csv", "report.html")]
    for path in outputs:
        check_replaceable(path)
    manifest, stager = _labels(labels, columns or []), Stager.load(model)
    if manifest.note:
        print(manifest.note)
    with replacing_own(outputs) as (predictions_file, metrics_file, page_file):
        table = _predictions(manifest, stager).assign(
            model=as_text_cell(f"{model.name if model else 'the shipped model'} ({stager.data})"),
            synthetic=source_name(manifest) == "phantom",
            caveat=manifest.caveat,
        )
        text = table.to_csv(index=False, lineterminator="\n")
        predictions_file.write(text)
        # Scoring what is stored keeps this page and a lab's own report the same.
        predictions = validation.read_predictions(io.StringIO(text))
        metrics = validation.metrics(predictions)
        metrics.to_csv(metrics_file, index=False, float_format="%.7g", lineterminator="\n")
        page_file.write(page(predictions, metrics, note=manifest.note, mix=stager.assumed_mix))
    return predictions, metrics


def summary(predictions: pd.DataFrame, metrics: pd.DataFrame) -> str:
    """For the terminal."""
    shown = tables(predictions, metrics)
    lines = [f"{images} of {len(predictions)}: {why}" for why, images in shown["images"].to_numpy()]
    lines += [
        f"{name}: {value}" for name, value, _ in shown["scores"].to_numpy() if name in METRICS
    ]
    if predictions["synthetic"].any():
        lines.append("These images are synthetic phantoms.")
    if predictions["in_training"].isna().any():
        lines.append(
            "Warning: it could not be checked whether the model was trained on these films, since "
            "its file does not record every one that it has seen."
        )
    return "\n".join(lines)


def _labels(labels: str | Path, columns: list[str]) -> Manifest:
    try:
        named: Any = checked_names(columns)
    except ValueError as error:
        raise InputError(f"--column: {error}") from None
    # Every image is scored, so a column of splits need not even be filled in.
    manifest = open_manifest(labels, {"split": None} | named)
    if manifest.problems or manifest.table["path"].isna().all():
        problems = manifest.problems or ["no labelled image is found"]
        raise InputError("\n".join([f"{manifest.source} cannot be used:", *problems]))
    return manifest


def _predictions(manifest: Manifest, stager: Stager) -> pd.DataFrame:
    listed = manifest.table.dropna(subset="stage")
    paths = listed["path"].dropna()
    rows, signatures = _staged(list(paths), stager)
    table = pd.DataFrame(rows, paths.index, COLUMNS, dtype=object).reindex(listed.index)
    names = paths.map(lambda path: image_id(path, manifest.root))
    table["file"] = names.reindex(listed.index).fillna(listed["id"].map(as_text_cell))
    table["status"] = table["status"].fillna(validation.ABSENT)
    table.insert(1, "reference", listed["stage"].astype(int))

    read = paths.index[list(signatures)]
    # An image that cannot be read is no copy of any other.
    radiographs = pd.Series(listed.index + len(listed), listed.index)
    radiographs[read] = duplicates.group_copies(list(signatures.values()))
    patients = duplicates.join(radiographs, listed["patient"])
    matches = pd.Series(False, listed.index)
    matches[read] = seen.among(seen.marks_of(signatures.values()), stager.seen)
    in_training = matches.groupby(radiographs).transform("any")
    reasons = {
        validation.ABSENT: listed["path"].isna(),
        validation.SEEN_FILM: in_training,
        validation.SEEN_PATIENT: matches.groupby(patients).transform("any"),
    }
    return table.assign(
        left_out=np.select(list(reasons.values()), list(reasons), ""),
        in_training=in_training.map({True: True, False: None if stager.saw_more else False}),
        patient=pd.factorize(patients)[0] + 1,
        radiograph=pd.factorize(radiographs)[0] + 1,
        age=listed["age"],
        **{name: listed[name].map(as_text_cell, na_action="ignore") for name in ("sex", "device")},
        **listed[["first_rater", "second_rater"]].astype("Int64"),
    )


def _staged(paths: list[Path], stager: Stager) -> tuple[list[dict], dict[int, np.ndarray]]:
    """Each file's answer, and by position the signatures of those that can be read."""

    def stage(path: Path) -> tuple[dict, np.ndarray | None]:
        found = answer(path, stager)
        traced = found.location
        return found.row, duplicates.signatures(traced.pixels, traced.points) if traced else None

    staged = list(tqdm(in_order(stage, paths), total=len(paths), unit="image", disable=None))
    signatures = {k: each for k, (_, each) in enumerate(staged) if each is not None}
    return [row for row, _ in staged], signatures
