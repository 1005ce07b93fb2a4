"""What runs and reports know of a dataset. It holds no path, file name or patient's id."""

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from cvmlib.data.splits import IN_ORDER
from cvmlib.files import digest
from cvmlib.stats.metrics import confusion

_AGE_BANDS = {10: "under 10", 13: "10 to 12", 16: "13 to 15", np.inf: "16 and over"}
# The mean age of fewer patients would say too much about each of them.
_LEAST_FOR_AN_AGE = 5


class Subgroups(BaseModel, frozen=True):
    names: list[str]
    members: str
    """For each image, its subgroup's position among the names, with spaces between."""


class Source(BaseModel, frozen=True):
    name: str
    """`aariz`, `phantom` or `own`."""
    fingerprint: str
    listed: int
    found: int
    left_out: dict[str, int] = {}
    """How many of those found are no usable radiograph, by the reason."""
    caveat: str = ""
    """A model's part in the labels, in words."""
    cohort: str = Field(default="", exclude=True)
    """What a report's authors call it."""

    @property
    def fit(self) -> int:
        return self.found - sum(self.left_out.values())

    @property
    def reasons(self) -> str:
        return "; ".join(f"{reason} ({images})" for reason, images in self.left_out.items())

    @property
    def synthetic(self) -> bool:
        return self.name == "phantom"

    @property
    def title(self) -> str:
        titles = {"phantom": "synthetic phantoms", "aariz": "Aariz"}
        return titles.get(self.name, self.cohort or f"dataset {self.fingerprint[:8]}")


class DatasetSummary(Source, frozen=True):
    dropped: int
    """Copies of an image in a later split."""
    duplicated: int
    """Radiographs that are present more than once."""
    conflicting: int
    """Those of them whose copies carry different stages."""
    stages: dict[str, str]
    """For each split, a digit an image, in the order of every run's predictions."""
    device_counts: dict[str, tuple[int, int]]
    """Images found and listed."""
    device_fingerprint: str = ""
    """Of which images share a device. It names the runs that leave one out."""
    made_splits: list[str] = []
    """The splits that the labels did not give."""
    patients: int | None = None
    ages: dict[int, tuple[float, float]] = {}
    """Mean and SD, by stage."""
    subgroups: dict[str, dict[str, Subgroups]] = {}
    """For each split, by device, sex and age, where those vary."""
    groups: dict[str, str] = {}
    """For each split, a number an image. A patient's images and a radiograph's copies share it."""
    agreement: dict[str, list[list[int]]] = {}
    """One reading's stage against another's, for two `raters` and for `copies` of a radiograph."""
    external: Source | None = None

    @property
    def stage_counts(self) -> dict[str, list[int]]:
        return {split: [text.count(s) for s in "123456"] for split, text in self.stages.items()}

    @property
    def used(self) -> int:
        return self.fit - self.dropped

    @property
    def is_public(self) -> bool:
        return all(source.name != "own" for source in (self, self.external) if source)

    @property
    def coverage(self) -> str:
        own = f"{self.title}, {self.used:,} of {self.listed:,} listed images used"
        if not (other := self.external):
            return own
        return f"{own}; external: {other.title}, {other.fit:,} of {other.listed:,} listed images"

    def __str__(self) -> str:
        sizes = ", ".join(f"{sum(counts)} {split}" for split, counts in self.stage_counts.items())
        said = (
            f"{self.coverage} ({sizes}); {self.found:,} were found, and {self.dropped} of those "
            "dropped as copies of an image in a later split"
        )
        for which, source in (("", self), (" of the external images", self.external)):
            if source and source.left_out:
                said += f". Left out{which}: {source.reasons}"
        return said


def fingerprint(images: pd.DataFrame) -> str:
    """Of all that can change a run. Patients can, since folds keep them together."""
    rows = images[["id", "split", "stage", "sha256"]].to_numpy().tolist()
    if images["patient"].isna().all():
        return digest(rows)
    return digest(rows, pd.factorize(images["group"])[0].tolist())


def summarise(
    source: Source,
    listed: pd.DataFrame,
    found: pd.DataFrame,
    made_splits: list[str],
    external: Source | None,
) -> DatasetSummary:
    """`found` holds any external images too. They count only in the stages and subgroups."""
    everything, found = found[~found["dropped"]], found[found["split"] != "external"]
    used, copies = found[~found["dropped"]], found.groupby("radiograph")["stage"]
    by_split = {s: rows for s in IN_ORDER if len(rows := everything.query("split == @s"))}
    ages = used.dropna(subset="age").groupby("stage")["age"]
    second_copy = copies.shift(-1).where(copies.cumcount() == 0)
    first_rater = found["first_rater"] if found["first_rater"].notna().any() else found["stage"]
    readings = {
        "raters": (first_rater, found["second_rater"]),
        "copies": (found["stage"], second_copy),
    }
    return DatasetSummary(
        **source.model_dump(exclude={"fingerprint"}),
        fingerprint=fingerprint(everything),
        dropped=len(found) - len(used),
        duplicated=(copies.size() > 1).sum(),
        conflicting=(copies.nunique() > 1).sum(),
        stages={split: "".join(map(str, rows["stage"])) for split, rows in by_split.items()},
        device_counts={
            str(device): (paths.count(), len(paths))
            for device, paths in listed["path"].groupby(_or_unknown(listed["device"]))
        },
        device_fingerprint=digest(pd.factorize(everything["device"], sort=True)[0].tolist()),
        made_splits=made_splits,
        patients=used["patient"].nunique() or None,
        ages={
            stage: (round(years.mean(), 2), round(years.std(), 2))
            for stage, years in ages
            if len(years) >= _LEAST_FOR_AN_AGE
        },
        subgroups={split: subgroups_of(rows) for split, rows in by_split.items()},
        groups={split: " ".join(map(str, rows["group"])) for split, rows in by_split.items()},
        agreement={kind: table for kind, pair in readings.items() if (table := _crossed(*pair))},
        external=external,
    )


def _or_unknown(values: pd.Series) -> pd.Series:
    return values.astype(object).fillna("unknown")


def subgroups_of(images: pd.DataFrame) -> dict[str, Subgroups]:
    bands = list(_AGE_BANDS.values())
    ages = pd.cut(images["age"].astype(float), [0, *_AGE_BANDS], right=False, labels=bands)
    found = {}
    for kind, values in {"device": images["device"], "sex": images["sex"], "age": ages}.items():
        if values.nunique() > 1:
            labels = _or_unknown(values)
            names = list(dict.fromkeys(_or_unknown(values.sort_values())))
            found[kind] = Subgroups(
                names=names, members=" ".join(map(str, map(names.index, labels)))
            )
    return found


def _crossed(first: pd.Series, second: pd.Series) -> list[list[int]]:
    both = first.notna() & second.notna()
    counts = confusion(first[both].astype(int), second[both].astype(int), classes=6)
    return counts.tolist() if both.any() else []
