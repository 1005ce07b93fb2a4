"""Find the file that a row names, also where the name was typed on another computer."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from itertools import product
from pathlib import Path

from cvmlib.data.cells import plain, without_zeros
from cvmlib.data.images import is_stray, may_be_image, walk_files

type Key = str | int | None
"""A file's name, with or without its extension, or its number."""


def image_id(path: Path, root: Path) -> str:
    """The path from the labels to the image, which is the same on every computer."""
    try:
        route = os.path.relpath(path, root)
    except ValueError:  # On Windows, only the whole path leads to another drive.
        route = os.path.normpath(path)
    text = os.fsencode(route).decode(errors="backslashreplace")
    return as_text_cell(unicodedata.normalize("NFC", text.replace(os.sep, "/")))


def as_text_cell(path: str) -> str:
    """A spreadsheet would run a name that starts like a formula; "./" keeps it the same path."""
    return f"./{path}" if path[0] in "=+-@\t\r" else path


def _parts(typed: str) -> list[str]:
    return [plain(part) for part in re.split(r"[\\/]", typed.strip('"')) if part != "."] or [""]


class Finder:
    """Searches the sheet's folder, and those below it."""

    def __init__(self, root: Path, every_name: list[str]) -> None:
        self._root = root
        folders = {tuple(_parts(name)[:-1]) for name in every_name} - {()}
        self._names_one_folder = len(folders) == 1
        self._most_folders = max(map(len, folders), default=0)

    def find(self, typed: str) -> Path:
        """The one image that fits, or else a ValueError that says why there is none."""
        name = typed.strip('"').replace("\\", "/")
        if not name:
            raise ValueError("no file is given")
        # Unlike Path.is_file, this also answers for a name that no file could have.
        if os.path.isfile(exact := self._root / name) and not is_stray(exact):  # noqa: PTH113
            return exact
        *folders, last = _parts(name)
        number = without_zeros(last)
        for key in (last, int(number) if number else None):
            if len(best := self._best_fits(key, folders)) == 1:
                return best[0]
            if best:
                rivals = " and ".join(image_id(path, self._root) for path in best[:3])
                raise ValueError(f"{typed!r} fits {len(best)} files, such as {rivals}")
        raise ValueError(f"{typed!r} is not an image in {self._root} or below it")

    def _best_fits(self, key: Key, typed: list[str]) -> list[Path]:
        """The namesakes with which most of the innermost folders agree."""
        for depth in range(len(typed), -1, -1):
            outer, inner = typed[: len(typed) - depth], typed[len(typed) - depth :]
            by_level = self._index.get((key, *inner), {})
            # A lone folder may have been renamed. Among several, its name tells patients apart.
            may_differ = not outer or (self._names_one_folder and outer[-1] not in self._folders)
            levels = [level for level in by_level if may_differ or depth >= max(1, level)]
            if fits := [path for level in levels for path in by_level[level] if may_be_image(path)]:
                return fits
        return []

    @cached_property
    def _files(self) -> list[Path]:
        return list(walk_files(self._root))

    @cached_property
    def _folders(self) -> set[str]:
        """The names of the folders here, also of any that has lost its images."""
        parents = {self._root, *(path.parent for path in self._files)}
        entries = [entry for parent in parents for entry in os.scandir(parent) if entry.is_dir()]
        inside = [part for parent in parents for part in parent.relative_to(self._root).parts]
        return set(map(plain, [*inside, *(entry.name for entry in entries)]))

    @cached_property
    def _index(self) -> dict[tuple[Key, ...], dict[int, list[Path]]]:
        """By a key and any innermost folders, then by how far below the sheet the file lies."""
        index: dict[tuple[Key, ...], dict[int, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for path in self._files:
            stem, folders = plain(path.stem), [plain(part) for part in path.parent.parts]
            # Spreadsheets drop zeros, so a number is a key too.
            keys = {plain(path.name), stem, int(stem) if stem.isdecimal() else stem}
            level = len(folders) - len(self._root.parts)
            for key, depth in product(keys, range(min(len(folders), self._most_folders) + 1)):
                index[key, *folders[len(folders) - depth :]][level].append(path)
        return index
