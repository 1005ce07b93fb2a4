"""Where things live, and how they are written whole or not at all."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cvmlib.errors import InputError

SHIPPED = Path(__file__).parent / "shipped"


def project_root() -> Path:
    """The nearest folder at or above this one with a `_quarto.yml`, or else this one.

    papermill runs in its caller's folder, nbval and Quarto in the file's: all get the same root.
    """
    here = Path.cwd()
    return next((path for path in (here, *here.parents) if (path / "_quarto.yml").exists()), here)


def require_project() -> Path:
    if not (project_root() / "Snakefile").exists():
        raise InputError(f"{Path.cwd()}: not inside a study folder. Make one with `cvm init NAME`.")
    return project_root()


def cache_folder() -> Path:
    return Path(os.environ.get("CVM_CACHE") or project_root() / ".cache").absolute()


def runs_folder(given: str | Path | None = None) -> Path:
    path = given or os.environ.get("CVM_RUNS") or project_root() / "runs"
    return Path(path).expanduser().absolute()


def results_folder() -> Path:
    return project_root() / "reports" / "results"


def digest(*parts: object) -> str:
    """A stable name for any JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `target` once it is complete."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
            draft = Path(scratch) / target.name
            yield draft
            draft.replace(target)
    except OSError as error:
        # A full disk is reported without a file's name.
        if error.errno and not error.filename:
            error.filename = str(target)
        raise


def usable_cores() -> int:
    """On a cluster, fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
