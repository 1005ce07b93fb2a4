"""A dataset: its manifest, checked, audited for duplicates, and split."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cvmlib.data import aariz, duplicates
from cvmlib.data.cache import Arrays, UnreadableImagesError, file_state, map_decoded, remembered
from cvmlib.data.download import fetch_aariz
from cvmlib.data.manifest import Manifest, read_manifest
from cvmlib.data.phantom import SYNTHETIC_MARKER, phantom_folder
from cvmlib.data.splits import SPLITS, deal
from cvmlib.data.summary import DatasetSummary, Source, fingerprint, summarise
from cvmlib.errors import InputError

NAMED = {"phantom": phantom_folder, "aariz": fetch_aariz}
# Aariz's shares.
_SHARES = {"train": 0.7, "valid": 0.15, "test": 0.15}


@dataclass(frozen=True)
class Dataset:
    found: pd.DataFrame
    """The manifest's columns, `sha256`, `radiograph` (shared by copies), `group` (shared by copies
    and by a patient's images) and `dropped`."""
    summary: DatasetSummary
    notes: list[str]

    @property
    def images(self) -> pd.DataFrame:
        """The rows that runs use."""
        return self.found[~self.found["dropped"]].reset_index(drop=True)


def load_dataset(data: str | Path, external: str | Path | None = None) -> Dataset:
    """Open `phantom`, `aariz`, a sheet or a folder. Every `external` image is only ever scored."""
    manifest = _open(data)
    found = _checked(manifest, _shared_patients(manifest.table))
    made_splits = _complete_splits(found)
    _require_every_split(manifest, found, "found")
    notes, source = [manifest.note], None
    if external:
        other = _open(external)
        more = _checked(other, []).assign(split="external")
        sizes = {"listed": len(other.table), "found": len(more)}
        source = Source(name=_name(other), fingerprint=fingerprint(more), **sizes)
        # Two clinics may both have a patient 1, and a file 1.png.
        for column in ("id", "patient"):
            more[column] = more[column].map("external/{}".format, na_action="ignore")
        found = _with_groups(pd.concat([found, more], ignore_index=True))
        notes.append(other.note)
    found["dropped"] = duplicates.leaks(found)
    _require_every_split(manifest, found[~found["dropped"]], "left once copies are dropped")
    summary = summarise(_name(manifest), manifest.table, found, made_splits, source)
    return Dataset(found, summary, list(filter(None, notes)))


def _open(data: str | Path) -> Manifest:
    return read_manifest(
        NAMED[str(data)]() if data in NAMED else Path(data).expanduser().absolute()
    )


def _name(manifest: Manifest) -> str:
    if (manifest.root / SYNTHETIC_MARKER).exists():
        return "phantom"
    return "aariz" if aariz.is_official(manifest.table) else "own"


def _checked(manifest: Manifest, more_problems: list[str]) -> pd.DataFrame:
    """The images that are present. One message lists every fault of labels and of images."""
    found, problems = manifest.table.dropna(subset="path"), manifest.problems + more_problems
    if found.empty:
        problems = problems or ["no labelled image is found"]
    else:
        try:
            found = _with_groups(found.reset_index(drop=True))
        except UnreadableImagesError as bad:
            places = dict(zip(found["path"], found["place"].fillna(""), strict=True))
            problems += [f"{places[e.path]}: {e}".removeprefix(": ") for e in bad.errors]
    if problems:
        raise InputError("\n".join([f"{manifest.source} cannot be used:", *problems]))
    return found.astype({"stage": int, "device": object}).fillna({"device": "unknown"})


def _with_groups(images: pd.DataFrame) -> pd.DataFrame:
    paths = list(images["path"])
    survey = remembered("surveys", [file_state(path) for path in paths], lambda: _survey(paths))
    images = images.assign(**survey)
    return images.assign(group=duplicates.join(images["radiograph"], images["patient"]))


def _survey(paths: list[Path]) -> Arrays:
    pairs = map_decoded(lambda file: (file["sha256"], duplicates.thumbnail(file["pixels"])), paths)
    hashes, thumbnails = zip(*pairs, strict=True)
    return {"sha256": np.array(hashes), "radiograph": duplicates.group_copies(thumbnails)}


def _shared_patients(table: pd.DataFrame) -> list[str]:
    known = table.dropna(subset=["patient", "split"])
    shared = known[known.groupby("patient")["split"].transform("nunique") > 1]
    return [
        f"patient {patient!r} is in more than one split: "
        + ", ".join(f"{row.place} ({row.split})" for row in rows.itertuples())
        for patient, rows in shared.groupby("patient")
    ]


def _complete_splits(images: pd.DataFrame) -> list[str]:
    """Make the splits that the labels do not give, in place, and return their names."""
    given = set(images["split"].dropna())
    if not given:
        images["split"] = deal(images, _SHARES)
        return list(SPLITS)
    if given == {"train", "test"}:
        shares = {split: _SHARES[split] for split in ("train", "valid")}
        is_train = images["split"] == "train"
        images.loc[is_train, "split"] = deal(images[is_train], shares)
        return ["valid"]
    return []


def _require_every_split(manifest: Manifest, images: pd.DataFrame, which: str) -> None:
    if empty := [split for split in SPLITS if split not in set(images["split"])]:
        raise InputError(
            f"{manifest.source}: no labelled {' or '.join(empty)} image is {which}. Give all three "
            "splits, or give none and enough patients to make them: four or more of a stage."
        )
