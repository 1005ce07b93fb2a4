"""The pixel cache: each image is decoded once, and every run shares the result."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from cvmlib.code_digest import source_digest
from cvmlib.data.images import UnreadableImageError, read_radiograph
from cvmlib.errors import InputError
from cvmlib.files import atomically, cache_folder, digest, file_digest, usable_cores

type Arrays = dict[str, np.ndarray]

# Raise this when any cached array would come out differently.
_VERSION = 2


class UnreadableImagesError(InputError):
    def __init__(self, errors: list[UnreadableImageError]) -> None:
        super().__init__("\n".join(["Some images cannot be used:", *map(str, errors)]))
        self.errors = errors


def remembered(kind: str, key: object, compute: Callable[[], Arrays]) -> Arrays:
    """Load the arrays stored under this key, or compute and store them."""
    path = cache_folder() / kind / f"{digest(_VERSION, key)}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        # The archive carries checksums, so a damaged entry is simply made again. Its readers
        # raise many kinds of error, by where the damage lies.
        with suppress(Exception), path.open("rb") as file:
            return dict(np.load(file))
        arrays = compute()
        with atomically(path) as draft:
            np.savez(draft, allow_pickle=False, **arrays)
    return arrays


@cache
def _reader_digest() -> str:
    modules = "images", "decoding", "dicom", "pictures"
    return source_digest(*(f"data/{name}.py" for name in modules))


def file_state(path: Path) -> tuple[str, int, int, int, str]:
    """What changes whenever a file or its reader does, even if its size and date are kept."""
    state = path.stat()
    times = state.st_mtime_ns, state.st_ctime_ns
    return str(path.absolute()), state.st_size, *times, _reader_digest()


def decoded(path: Path) -> Arrays:
    """One file's `pixels` and `sha256`."""
    return remembered(
        "images",
        file_state(path),
        lambda: {"pixels": read_radiograph(path), "sha256": np.array(file_digest(path))},
    )


def map_decoded[T](function: Callable[[Arrays], T], paths: Sequence[Path]) -> list[T]:
    """Apply `function` to every decoded file, on every core. One error lists all bad files."""

    def attempt(path: Path) -> T | UnreadableImageError:
        try:
            return function(decoded(path))
        except UnreadableImageError as error:
            return error

    with ThreadPoolExecutor(usable_cores()) as pool:
        results = list(pool.map(attempt, paths))
    if errors := [item for item in results if isinstance(item, UnreadableImageError)]:
        raise UnreadableImagesError(errors)
    return [item for item in results if not isinstance(item, UnreadableImageError)]
