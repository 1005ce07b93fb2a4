"""A dataset: its manifest, checked, audited for duplicates, and split."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path

import numpy as np
import pandas as pd

from cvmlib.data import aariz, duplicates
from cvmlib.data.cache import Arrays, UnreadableImagesError, file_state, remembered
from cvmlib.data.columns import Named
from cvmlib.data.download import fetch_aariz
from cvmlib.data.manifest import Manifest, read_manifest
from cvmlib.data.phantom import SYNTHETIC_MARKER, phantom_folder
from cvmlib.data.seen import among, marks_of
from cvmlib.data.splits import SPLITS, TESTS, deal
from cvmlib.data.summary import DatasetSummary, Source, fingerprint, summarise
from cvmlib.errors import InputError
from cvmlib.locator.registry import locating_digest, register

NAMED = {"phantom": phantom_folder, "aariz": fetch_aariz}
SEEN_FILM = "a starting model has seen the film"
SEEN_PATIENT = "a starting model has seen the patient"
# Aariz's shares.
_SHARES = {"train": 0.7, "valid": 0.15, "test": 0.15}


@dataclass(frozen=True)
class Dataset:
    found: pd.DataFrame
    """The manifest's columns, `sha256`, the shipped locator's `refusal`, `radiograph` (shared by
    copies), `group` (shared by copies and by a patient's images), `mark` (for `seen.among`) and
    `dropped`."""
    summary: DatasetSummary
    notes: list[str]

    @property
    def images(self) -> pd.DataFrame:
        """The rows that runs use."""
        return self.found[~self.found["dropped"]].reset_index(drop=True)


def load_dataset(
    data: str | Path,
    external: str | Path | None = None,
    columns: Named | None = None,
    external_columns: Named | None = None,
    screen: Callable[[pd.DataFrame], list[str]] | None = None,
    seen: Sequence[str] = (),
) -> Dataset:
    """Open `phantom`, `aariz`, a sheet or a folder. Every `external` image is only ever scored.

    `screen` gives each image a reason to leave it out, or an empty one, and the images of any
    patient with a film among the marks `seen` are left out too. What is left is the same dataset
    as if the labels had never named those images.
    """
    manifest = open_manifest(data, columns)
    listings = [(manifest, _checked(manifest, _shared_patients(manifest.table)))]
    if external:
        other = open_manifest(external, external_columns)
        listings.append((other, _checked(other, [])))
    # In one call, so that one message can list the faults of both.
    reasons = iter(screen(pd.concat([rows for _, rows in listings])) if screen else repeat(""))
    (found, source), *others = (
        _without(rows, list(islice(reasons, len(rows))), seen, each) for each, rows in listings
    )
    made_splits = _complete_splits(found)
    which = f"found, other than those left out: {source.reasons}" if source.left_out else "found"
    _require_every_split(manifest, found, which)
    external_source = None
    if others:
        ((more, external_source),) = others
        more = more.assign(split="external")
        external_source = external_source.model_copy(update={"fingerprint": fingerprint(more)})
        # Two clinics may both have a patient 1, and a file 1.png.
        for column in ("id", "patient"):
            more[column] = more[column].map("external/{}".format, na_action="ignore")
        found = _with_groups(pd.concat([found, more], ignore_index=True))
    found["dropped"] = duplicates.leaks(found)
    _require_every_split(manifest, found[~found["dropped"]], "left once copies are dropped")
    summary = summarise(source, manifest.table, found, made_splits, external_source)
    notes = [each.note for each, _ in listings if each.note]
    return Dataset(found, summary, notes + _absent_stages(summary))


def open_manifest(data: str | Path, named: Named | None) -> Manifest:
    source = NAMED[str(data)]() if data in NAMED else Path(data).expanduser().absolute()
    return read_manifest(source, named or {})


def _without(
    images: pd.DataFrame, reasons: list[str], seen: Sequence[str], manifest: Manifest
) -> tuple[pd.DataFrame, Source]:
    """The images against which there is no reason, and their source as far as it is known."""
    if seen:
        films = pd.Series(among(images["mark"], seen), images.index)
        patients = films.groupby(images["group"]).transform("any")
        reasons = np.select(
            [films, patients], [SEEN_FILM, SEEN_PATIENT], np.array(reasons)
        ).tolist()
    source = Source(
        name=source_name(manifest),
        fingerprint="",
        listed=len(manifest.table),
        found=len(images),
        left_out=Counter(sorted(filter(None, reasons))),
        caveat=manifest.caveat,
    )
    if all(reasons):
        raise InputError(f"{manifest.source}: every image is left out: {source.reasons}.")
    if any(reasons):
        images = _with_groups(images[[not reason for reason in reasons]].reset_index(drop=True))
    return images, source


def _absent_stages(summary: DatasetSummary) -> list[str]:
    warnings = []
    for split, counts in summary.stage_counts.items():
        absent = [f"CS{stage}" for stage, count in enumerate(counts, 1) if not count]
        if absent and split in TESTS:
            warnings.append(
                f"Warning: the {split} split has no image of {', '.join(absent)}, so its scores "
                "say nothing of how well that is recognised."
            )
    return warnings


def source_name(manifest: Manifest) -> str:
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
            places = dict(zip(found["path"], found["place"].astype(object).fillna(""), strict=True))
            problems += [f"{places[e.path]}: {e}".removeprefix(": ") for e in bad.errors]
    if problems:
        raise InputError("\n".join([f"{manifest.source} cannot be used:", *problems]))
    return found.astype({"stage": int, "device": object}).fillna({"device": "unknown"})


def _with_groups(images: pd.DataFrame) -> pd.DataFrame:
    paths, locator = list(images["path"]), register("shipped")
    key = [locating_digest(), locator, [file_state(path) for path in paths]]
    images = images.assign(**remembered("surveys", key, lambda: _survey(paths, locator)))
    return images.assign(group=duplicates.join(images["radiograph"], images["patient"]))


def _survey(paths: list[Path], locator: str) -> Arrays:
    from cvmlib.locator.located import map_located  # It imports torch.

    rows = map_located(
        lambda found, sha256: (
            sha256,
            found.refusal,
            duplicates.signatures(found.pixels, found.points),
        ),
        paths,
        locator,
    )
    hashes, refusals, signatures = zip(*rows, strict=True)
    return {
        "sha256": np.array(hashes),
        "refusal": np.array(refusals),
        "radiograph": duplicates.group_copies(signatures),
        "mark": np.array(marks_of(signatures)),
    }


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
