"""Replace an earlier output only while it is, byte for byte, what was written.

A table must stay a plain CSV, so its checksum is kept in a hidden file beside it.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import TextIO

from cvmlib.data.images import is_stray
from cvmlib.errors import InputError
from cvmlib.files import atomically, digest, file_digest


def check_replaceable(path: Path, is_folder: bool = False) -> None:
    if path.is_dir() and not is_folder:
        raise InputError(f"{path}: is a folder. Give a file's name.")
    if not _is_replaceable(path):
        has_receipt = _receipt(path).exists()
        cause = "was changed after it was written" if has_receipt else "exists already"
        raise InputError(
            f"{path}: {cause}, and is kept, since `cvm` did not write it as it is now. "
            "Move it, or choose another name."
        )


@contextmanager
def replacing_own(paths: list[Path]) -> Iterator[list[TextIO]]:
    """Yield a stream for each path. If any is edited meanwhile, all are saved under new names."""
    with ExitStack() as replacing:
        drafts = [replacing.enter_context(atomically(path)) for path in paths]
        with ExitStack() as writing:
            streams = (d.open("w", encoding="utf-8", errors="replace", newline="") for d in drafts)
            yield list(map(writing.enter_context, streams))
        checksums = [checksum_of(draft) for draft in drafts]
        if edited := [path for path in paths if not _is_replaceable(path)]:
            saved = [draft.rename(_unused(path)) for draft, path in zip(drafts, paths, strict=True)]
            raise InputError(
                f"{_listed(edited)}: changed during this run, so nothing was replaced. "
                f"The new results are in {_listed(saved)}."
            )
    for path, checksum in zip(paths, checksums, strict=True):
        write_receipt(path, checksum)


def write_receipt(path: Path, checksum: str) -> None:
    with atomically(_receipt(path)) as draft:
        draft.write_bytes(checksum.encode())


def checksum_of(path: Path) -> str:
    if not path.is_dir():
        return file_digest(path)
    return digest({each.name: checksum_of(each) for each in path.iterdir() if not is_stray(each)})


def _is_replaceable(path: Path) -> bool:
    if not (path.is_file() or path.is_dir()):
        return not path.exists()
    receipt = _receipt(path)
    is_untouched = receipt.is_file() and receipt.read_bytes() == checksum_of(path).encode()
    return is_untouched or (path.is_file() and path.stat().st_size == 0)


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.cvm-predict")


def _unused(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(name for name in names if not name.exists(follow_symlinks=False))


def _listed(paths: list[Path]) -> str:
    return " and ".join(map(str, paths))
