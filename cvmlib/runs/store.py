"""A run's identity, and its folder: stored whole or not at all, and never overwritten."""

import json
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from filelock import FileLock
from pydantic import BaseModel

from cvmlib.data.summary import DatasetSummary
from cvmlib.errors import InputError
from cvmlib.files import atomically, digest, file_digest
from cvmlib.training.settings import TRAINING_VERSION, Settings

FORMAT = 1
WEIGHTS = "weights.safetensors"
_TABLES = ("history.csv", "predictions.csv")


def run_name(
    settings: Settings, dataset: DatasetSummary, code: str = "", version: int = TRAINING_VERSION
) -> str:
    """Readable at the front, and unique through the identity at the end."""
    more = [dataset.device_fingerprint] if settings.leave_device_out else []
    if code:
        more.append(code)
    identity = digest(settings.changes(), dataset.fingerprint, version, *more)[:12]
    task = settings.task.replace(",", "_")
    mark = "-leaky" if settings.leaks else ""
    return f"{dataset.name}-{task}-{settings.loss}{mark}-seed{settings.seed}-{identity}"


class Provenance(BaseModel, frozen=True):
    finished: str
    seconds: float
    """Wall-clock time to train and predict."""
    cpu_seconds: float
    device: str
    processor: str
    threads: int
    versions: str

    @property
    def machine(self) -> tuple[str, str, int]:
        """Times compare only between runs that share this."""
        return self.processor, self.device, self.threads


class Record(BaseModel, frozen=True):
    """What `run.json` holds."""

    format: int = FORMAT
    run: str
    training_version: int = TRAINING_VERSION
    code: str = ""
    """The digest of the training code, if that is not as released."""
    settings: Settings
    dataset: DatasetSummary
    provenance: Provenance


@dataclass(frozen=True)
class Run:
    record: Record
    history: pd.DataFrame
    predictions: pd.DataFrame


def write_table(table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, index=False, float_format="%.7g", lineterminator="\n")


def read_table(path: Path) -> pd.DataFrame:
    # Ids are text, even "007" or "NA".
    return pd.read_csv(path, converters={"id": str})


def save_run(run: Run, runs: Path, weights: bytes | None = None) -> Run:
    """Store the run, unless its twin finished first, and return what is stored."""
    folder = runs / run.record.run
    runs.mkdir(parents=True, exist_ok=True)
    with FileLock(runs / ".lock"):
        if not is_finished(folder):
            if folder.exists():
                set_aside(folder)
            with atomically(folder) as draft:
                draft.mkdir()
                for name, table in zip(_TABLES, (run.history, run.predictions), strict=True):
                    write_table(table, draft / name)
                if weights:
                    (draft / WEIGHTS).write_bytes(weights)
                checksums = {path.name: file_digest(path) for path in sorted(draft.iterdir())}
                content = run.record.model_dump(mode="json") | {"checksums": checksums}
                (draft / "run.json").write_text(json.dumps(content, indent=2) + "\n")
    return load_run(folder)


def set_aside(folder: Path) -> None:
    """Make room for training the run again, without deleting anything."""
    aside = folder.parent / ".replaced" / f"{folder.name}-{uuid.uuid4().hex[:8]}"
    aside.parent.mkdir(exist_ok=True)
    folder.rename(aside)


def load_run(folder: Path) -> Run:
    return Run(read_record(folder), *(read_table(folder / name) for name in _TABLES))


class DamagedRunError(InputError):
    """A run's folder or a study's record is absent, incomplete or altered."""


def check_format(found: int, path: Path) -> None:
    if found > FORMAT:
        raise InputError(
            f"{path}: format {found} was written by a newer cvmlib. Upgrade to read it."
        )


def read_record(folder: Path) -> Record:
    try:
        content = json.loads((folder / "run.json").read_bytes())
        check_format(content["format"], folder)
        for name in (*_TABLES, WEIGHTS) if (folder / WEIGHTS).exists() else _TABLES:
            if file_digest(folder / name) != content["checksums"][name]:
                raise ValueError(f"{name} is not as it was written")
        return Record(**content | {"settings": Settings.stored(content["settings"])})
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedRunError(f"{folder}: not a whole run ({error})") from error


def is_finished(folder: Path) -> bool:
    try:
        read_record(folder)
    except DamagedRunError:
        return False
    return True


def note_divergence(folder: Path, epoch: int) -> None:
    """A run that diverges is not stored, but a search must know that it was tried."""
    with atomically(_divergence_note(folder)) as draft:
        draft.write_text(json.dumps({"run": folder.name, "epoch": epoch}) + "\n")


def diverged_in(folder: Path) -> int | None:
    """The epoch in which this run diverged, if it did and has not finished since."""
    with suppress(OSError, ValueError, KeyError):
        epoch = json.loads(_divergence_note(folder).read_bytes())["epoch"]
        return None if is_finished(folder) else epoch
    return None


def _divergence_note(folder: Path) -> Path:
    return folder.parent / "diverged" / f"{folder.name}.json"
