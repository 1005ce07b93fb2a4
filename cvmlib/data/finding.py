"""Find the file that a row names, also where the name was typed on another computer."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from cvmlib.data.cells import plain, without_zeros
from cvmlib.data.images import is_stray, may_be_image, walk_files


def image_id(path: Path, root: Path) -> str:
    """The path from the labels to the image, which is the same on every computer."""
    relative = os.fsencode(os.path.relpath(path, root)).decode(errors="backslashreplace")
    return as_text_cell(unicodedata.normalize("NFC", relative.replace(os.sep, "/")))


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
            fits = {
                path: depth
                for path in self._by_name.get(key, [])
                if (depth := self._shared_folders(folders, path)) is not None and may_be_image(path)
            }
            deepest = max(fits.values(), default=0)
            best = [path for path, depth in fits.items() if depth == deepest]
            if len(best) == 1:
                return best[0]
            if best:
                rivals = " and ".join(image_id(path, self._root) for path in best[:3])
                raise ValueError(f"{typed!r} fits {len(best)} files, such as {rivals}")
        raise ValueError(f"{typed!r} is not an image in {self._root} or below it")

    def _shared_folders(self, typed: list[str], path: Path) -> int | None:
        """How many of the innermost folders agree, or None if the name means another folder."""
        actual = [plain(part) for part in path.parent.parts]
        pairs = list(zip(reversed(typed), reversed(actual), strict=False))
        for depth, (wanted, found) in enumerate(pairs):
            if wanted != found:
                is_inside = depth < max(1, len(actual) - len(self._root.parts))
                # A lone folder may have been renamed. Among several, its name tells patients apart.
                was_renamed = self._names_one_folder and wanted not in self._folders
                return depth if was_renamed or not is_inside else None
        return len(pairs)

    @cached_property
    def _folders(self) -> set[str]:
        """The names of the folders here, also of any that has lost its images."""
        parents = {self._root, *(path.parent for paths in self._by_name.values() for path in paths)}
        entries = [entry for parent in parents for entry in os.scandir(parent) if entry.is_dir()]
        inside = [part for parent in parents for part in parent.relative_to(self._root).parts]
        return set(map(plain, [*inside, *(entry.name for entry in entries)]))

    @cached_property
    def _by_name(self) -> dict[str | int | None, list[Path]]:
        """By name, by name without extension, and by number, since spreadsheets drop zeros."""
        index: dict[str | int | None, list[Path]] = defaultdict(list)
        for path in walk_files(self._root):
            stem = plain(path.stem)
            for key in {plain(path.name), stem}:
                index[key].append(path)
            if stem.isdecimal():
                index[int(stem)].append(path)
        return index
