"""Runs name a locator or a starting model by its checksum, so no other weights pass for it."""

import re
import shutil
from functools import cache
from pathlib import Path

from cvmlib.code_digest import source_digest
from cvmlib.errors import InputError
from cvmlib.files import SHIPPED, atomically, cache_folder, file_digest

SHIPPED_LOCATOR = SHIPPED / "locator.safetensors"
SHIPPED_STAGER = SHIPPED / "stager.safetensors"
# For each kind of file: the shipped one, the setting that names one, and what makes one.
_KINDS = {
    "locator": (SHIPPED_LOCATOR, "locator", "locator.ipynb"),
    "stager": (SHIPPED_STAGER, "start_from", "`cvm build`"),
}
# What `shipped` meant in 0.1.0. It is part of the names of that release's runs.
FIRST_LOCATOR = "sha256:63c3a9545db78dd5"


@cache
def locating_digest() -> str:
    """Of the code between a file and what is found in it."""
    return source_digest(
        "data", "locator", *(f"model/{name}.py" for name in ("augment", "inference", "networks"))
    )


def _checksum(path: Path) -> str:
    return f"sha256:{file_digest(path)[:16]}"


_shipped_checksum = cache(_checksum)


def _cached(checksum: str, kind: str) -> Path:
    return cache_folder() / f"{kind}s" / f"{checksum.removeprefix('sha256:')}.safetensors"


def register(name: str, kind: str = "locator") -> str:
    """The checksum of `shipped` or of a file, which is then kept in the cache."""
    shipped, setting, maker = _KINDS[kind]
    if name == "shipped":
        return _shipped_checksum(shipped)
    if re.fullmatch("sha256:[0-9a-f]{16}", name):
        return name
    path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such file. `{setting}` is 'shipped' or a file from {maker}.")
    checksum = _checksum(path)
    with atomically(_cached(checksum, kind)) as draft:
        shutil.copyfile(path, draft)
    return checksum


def registered_file(checksum: str, kind: str) -> Path:
    shipped, setting, _ = _KINDS[kind]
    path = shipped if checksum == _shipped_checksum(shipped) else _cached(checksum, kind)
    if not path.exists():
        raise InputError(
            f"The {kind} {checksum} is not in the cache. Give its file as `{setting}`."
        )
    return path


def locator_file(checksum: str) -> Path:
    return registered_file(checksum, "locator")
