"""Runs name their locator by its checksum, so other weights never pass for the same input."""

import json
import re
import shutil
from functools import cache
from pathlib import Path
from typing import Any

from safetensors import safe_open

from cvmlib.code_digest import source_digest
from cvmlib.errors import InputError
from cvmlib.files import SHIPPED, atomically, cache_folder, file_digest

SHIPPED_LOCATOR = SHIPPED / "locator.safetensors"
# What `shipped` meant in 0.1.0. Its runs are still read, so its record is kept.
FIRST_LOCATOR = "sha256:63c3a9545db78dd5"


@cache
def locating_digest() -> str:
    """Of the code between a file and what is found in it."""
    return source_digest(
        "data", "locator", *(f"model/{name}.py" for name in ("augment", "inference", "networks"))
    )


@cache
def _shipped_checksum() -> str:
    return _checksum(SHIPPED_LOCATOR)


def _checksum(path: Path) -> str:
    return f"sha256:{file_digest(path)[:16]}"


def _cached(checksum: str) -> Path:
    return cache_folder() / "locators" / f"{checksum.removeprefix('sha256:')}.safetensors"


def register(locator: str) -> str:
    """The checksum of `shipped` or of a file, which is then kept in the cache."""
    if locator == "shipped":
        return _shipped_checksum()
    if re.fullmatch("sha256:[0-9a-f]{16}", locator):
        return locator
    path = Path(locator).expanduser()
    if not path.is_file():
        raise InputError(
            f"{path}: no such file. `locator` is 'shipped' or a file from locator.ipynb."
        )
    checksum = _checksum(path)
    with atomically(_cached(checksum)) as draft:
        shutil.copyfile(path, draft)
    return checksum


def locator_file(checksum: str) -> Path:
    path = SHIPPED_LOCATOR if checksum == _shipped_checksum() else _cached(checksum)
    if not path.exists():
        raise InputError(f"The locator {checksum} is not in the cache. Give its file as `locator`.")
    return path


def locator_record(checksum: str) -> dict[str, Any] | None:
    """What the locator's file says about its training and accuracy, if the file is here."""
    if checksum == FIRST_LOCATOR:
        return json.loads((SHIPPED / "first-locator.json").read_bytes())
    try:
        with safe_open(locator_file(checksum), "numpy") as file:
            return json.loads(file.metadata()["cvm"])
    except InputError:
        return None
