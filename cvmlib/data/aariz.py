"""Read a folder laid out as the Aariz dataset is (Khalid et al., 2025; CC BY 4.0)."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from cvmlib.data.images import is_stray, may_be_image
from cvmlib.data.sheets import text_grids
from cvmlib.data.splits import SPLITS
from cvmlib.errors import InputError
from cvmlib.files import digest

DEVICE_TABLE = "cephalogram_machine_mappings.csv"
STAGE_FOLDER = "Annotations/CVM Stages"
LANDMARK_FOLDER = "Annotations/Cephalometric Landmarks"
LANDMARKS = ("S", "N", "Ar", "Go")
_OFFICIAL_IDS = "d9c05b41a423c3f27ec58129039b2a36"


def find_root(folder: Path) -> Path | None:
    """The folder that holds the splits, if any. Unpacking can leave it one or two levels down."""
    for root in (folder, folder / "Aariz", folder / "Aariz" / "Aariz"):
        splits = _split_folders(root).values() if root.is_dir() else []
        if any((split / STAGE_FOLDER).is_dir() for split in splits):
            return root
    return None


def read_labels(root: Path) -> tuple[pd.DataFrame, list[str]]:
    """Each listed image's id, split, stage, device and path (missing if absent), and any faults."""
    rows, problems = [], []
    for split, folder in _split_folders(root).items():
        labels = {
            p.stem: p
            for p in sorted((folder / STAGE_FOLDER).glob("*.json", case_sensitive=False))
            if not is_stray(p)
        }
        images: dict[str, Path] = {}
        for path in filter(may_be_image, sorted((folder / "Cephalograms").glob("*"))):
            if images.setdefault(path.stem, path) != path:
                problems.append(f"{path}: has the same id as {images[path.stem].name}")
            if path.stem not in labels:
                problems.append(f"{path}: no {path.stem}.json in '{STAGE_FOLDER}'")
        for name, label in labels.items():
            try:
                rows.append((name, split, _read_stage(label), images.get(name)))
            except InputError as error:
                problems.append(str(error))
    manifest = pd.DataFrame(rows, columns=["id", "split", "stage", "path"])
    repeated = manifest["id"][manifest["id"].duplicated()]
    problems += [f"{name}: labelled in more than one split" for name in repeated]
    devices = _read_devices(root / DEVICE_TABLE)
    return manifest.merge(devices, on="id", how="outer", sort=True), problems


def is_official(manifest: pd.DataFrame) -> bool:
    """Whether the listed ids are those of the public release, and not a lab's in its layout."""
    return digest(sorted(manifest["id"])) == _OFFICIAL_IDS


def read_landmarks(image: Path) -> np.ndarray:
    """`LANDMARKS` as (x, y) in the file's pixels: the mean of the annotators' points."""
    folder = image.parent.parent / LANDMARK_FOLDER
    readings = []
    for path in sorted(folder.glob(f"*/{image.stem}.json")):
        try:
            points = {p["symbol"]: p["value"] for p in json.loads(path.read_bytes())["landmarks"]}
            readings.append([(float(points[k]["x"]), float(points[k]["y"])) for k in LANDMARKS])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}: needs {', '.join(LANDMARKS)} ({error!r})") from error
    if not readings:
        raise FileNotFoundError(f"{image}: no landmarks for it under {folder}")
    return np.mean(readings, axis=0)


def _split_folders(root: Path) -> dict[str, Path]:
    folders = {path.name.lower(): path for path in root.iterdir() if path.is_dir()}
    return {split: folders[split] for split in SPLITS if split in folders}


def _read_stage(path: Path) -> int:
    try:
        stage = json.loads(path.read_bytes())["cvm_stage"]["value"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a label with cvm_stage.value ({error!r})") from error
    if isinstance(stage, bool) or stage not in range(1, 7):
        raise InputError(f"{path}: the stage is {stage!r}, not a number from 1 to 6")
    return int(stage)


def _read_devices(path: Path) -> pd.DataFrame:
    columns = {"cephalogram_id": "id", "machine": "device"}
    if not path.exists():
        return pd.DataFrame(columns=list(columns.values()), dtype=str)
    for grid in text_grids(path):
        rows = ([" ".join(cell.split()) or None for cell in row] for row in grid)
        for header in rows:
            names = [str(cell).lower().replace(" ", "_") for cell in header]
            if set(columns) <= set(names):
                records = [dict(zip(names, row, strict=False)) for row in rows]
                table = pd.DataFrame(records, columns=list(columns), dtype=str)
                return table.rename(columns=columns).dropna(subset="id").drop_duplicates("id")
    raise InputError(f"{path}: needs the columns {', '.join(columns)}")
