"""Stage files and folders, a few at a time, so that memory does not grow with their number."""

import csv
import os
from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from tqdm import tqdm

from cvmlib.data.finding import as_text_cell
from cvmlib.data.images import UnreadableImageError, needs_answer, read_radiograph, walk_files
from cvmlib.data.tasks import GROUP_NAMES, THREE_GROUPS
from cvmlib.errors import InputError
from cvmlib.files import usable_cores
from cvmlib.stager import gallery
from cvmlib.stager.model import Stager
from cvmlib.stager.outputs import check_replaceable, replacing_own

type Paths = str | Path | Iterable[str | Path]
type Staged = tuple[dict[str, Any], str]

_STAGES = ["stage", "stage_low", "stage_high"]
COLUMNS = ["file", "status", "stage", "group", *_STAGES[1:], *(f"p_cs{k}" for k in range(1, 7))]


def stage_files(paths: Paths, model: str | Path | None = None) -> pd.DataFrame:
    """A row for each file in these files and folders, with the columns of `cvm predict`."""
    rows = [row for row, _ in _stage_all(find_images(paths), Stager.load(model), illustrate=False)]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(_STAGES, "Int64"))


def write_stages(paths: Paths, out: Path, model: Path | None, report: Path | None) -> Counter[str]:
    """Write the table, and the report if asked. Returns how many images had each status."""
    outputs = [out, report] if report else [out]
    for path in outputs:
        check_replaceable(path)
    if len(own := {path.resolve() for path in outputs}) < len(outputs):
        raise InputError(f"{out}: --out and --report need different files.")
    files = find_images(paths, skipped=own)
    if not any(path.is_file() for path in files):
        raise InputError(f"{', '.join(map(str, files))}: no image found, so nothing was written.")
    stager, statuses = Stager.load(model), Counter[str]()
    with replacing_own(outputs) as streams:
        table = csv.DictWriter(streams[0], COLUMNS, lineterminator="\n")
        table.writeheader()
        page = streams[1] if report else None
        if page:
            page.write(gallery.opening(stager))
        staged = _stage_all(files, stager, illustrate=bool(page))
        for row, section in tqdm(staged, total=len(files), unit="image", disable=None):
            table.writerow(row)
            statuses[row["status"]] += 1
            if page:
                page.write(section)
    return statuses


def find_images(paths: Paths, skipped: Container[Path] = ()) -> list[Path]:
    """Each named file, and the files anywhere under each folder. A folder without any stays."""
    given = map(Path, [paths] if isinstance(paths, str | Path) else paths)
    found = [file for path in given for file in _files_under(path, skipped) or [path]]
    return list(dict.fromkeys(found))


def _files_under(folder: Path, skipped: Container[Path]) -> list[Path]:
    # A folder that cannot be listed gets a row of its own, so that nothing is skipped in silence.
    files = filter(needs_answer, walk_files(folder)) if folder.is_dir() else []
    # Unlike Path.resolve, this also answers for a link that leads to itself.
    return sorted(path for path in files if Path(os.path.realpath(path)) not in skipped)


def _stage_all(files: list[Path], stager: Stager, illustrate: bool) -> Iterator[Staged]:
    """An image a core, each on one thread, so that a result depends on that image alone."""
    threads, cores = torch.get_num_threads(), usable_cores()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(cores) as pool:
            running: deque[Future[Staged]] = deque()
            for path in files:
                running.append(pool.submit(_stage_one, path, stager, illustrate))
                if len(running) > 2 * cores:
                    yield running.popleft().result()
            yield from (future.result() for future in running)
    finally:
        torch.set_num_threads(threads)


def _stage_one(path: Path, stager: Stager, illustrate: bool) -> Staged:
    row: dict[str, Any] = {"file": as_text_cell(str(path))}
    location = None
    try:
        if path.is_dir():
            raise UnreadableImageError(path, "a folder with no image that can be read")
        location = stager.locator.locate(read_radiograph(path))
        row["status"] = location.refusal or "ok"
    except UnreadableImageError as error:
        row["status"] = error.cause
    if location and not location.refusal:
        answer = stager.stage(location)
        row |= dict(
            zip(_STAGES, (answer[key] for key in ("predicted", "low", "high")), strict=True)
        )
        row["group"] = GROUP_NAMES[int(THREE_GROUPS.classes_of(row["stage"])) - 1]
        row |= {f"p_cs{k}": round(answer[f"p{k}"], 7) for k in range(1, 7)}
    return row, gallery.section(row, location, stager) if illustrate else ""
