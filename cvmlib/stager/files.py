"""Stage files and folders, a few at a time, so that memory does not grow with their number."""

import csv
import os
from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TextIO

import pandas as pd
from tqdm import tqdm

from cvmlib.data.images import needs_answer, walk_files
from cvmlib.errors import InputError
from cvmlib.files import usable_cores
from cvmlib.model.inference import one_thread_an_image
from cvmlib.stager import review
from cvmlib.stager.answers import COLUMNS, POINT_COLUMNS, Answer, answer
from cvmlib.stager.model import Stager
from cvmlib.stager.outputs import check_replaceable, replacing_own

type Paths = str | Path | Iterable[str | Path]
type Mix = Sequence[float] | None

_TYPES = dict.fromkeys(["stage", "stage_low", "stage_high"], "Int64") | {
    "may_be_at_peak": "boolean"
}


def stage_files(paths: Paths, model: str | Path | None = None, mix: Mix = None) -> pd.DataFrame:
    """A row for each file in these files and folders, with the columns of `cvm predict`."""
    files, stager = find_images(paths), Stager.load(model, mix)
    rows = list(in_order(lambda path: answer(path, stager).row, files))
    return pd.DataFrame(rows, columns=COLUMNS).astype(_TYPES)


def write_stages(
    paths: Paths,
    out: Path,
    model: Path | None,
    report: Path | None,
    points: Path | None = None,
    mix: Mix = None,
    blind: bool = False,
) -> Counter[str]:
    """Write the table, and the page and points if asked. Returns how many had each status."""
    if blind and not report:
        raise InputError("--blind needs a page to write: give --report too, such as rater.html.")
    outputs = list(filter(None, [out, report, points]))
    for path in outputs:
        check_replaceable(path)
    if len(own := {path.resolve() for path in outputs}) < len(outputs):
        raise InputError(f"{out}: --out, --report and --points need different files.")
    files = find_images(paths, skipped=own)
    if not any(path.is_file() for path in files):
        raise InputError(f"{', '.join(map(str, files))}: no image found, so nothing was written.")
    stager, statuses = Stager.load(model, mix), Counter[str]()
    print(f"The probabilities assume this mix of stages: {stager.assumed_mix}.")

    def illustrated(path: Path) -> tuple[Answer, str]:
        found = answer(path, stager)
        return found, review.case(path, found, stager, blind) if report else ""

    with replacing_own(outputs) as opened:
        streams = dict(zip(outputs, opened, strict=True))
        table = _table(streams[out], COLUMNS)
        places = _table(streams[points], POINT_COLUMNS) if points else None
        if report:
            streams[report].write(review.opening(stager, blind))
        staged = tqdm(in_order(illustrated, files), total=len(files), unit="image", disable=None)
        for found, case in staged:
            table.writerow(found.row)
            statuses[found.row["status"]] += 1
            if places:
                places.writerows(found.points)
            if report:
                streams[report].write(case)
    return statuses


def _table(stream: TextIO, columns: list[str]) -> csv.DictWriter:
    table = csv.DictWriter(stream, columns, lineterminator="\n")
    table.writeheader()
    return table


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


def in_order[T](function: Callable[[Path], T], files: list[Path]) -> Iterator[T]:
    """An image a core, with only a few waiting."""
    cores = usable_cores()
    with one_thread_an_image(), ThreadPoolExecutor(cores) as pool:
        running: deque[Future[T]] = deque()
        for path in files:
            running.append(pool.submit(function, path))
            if len(running) > 2 * cores:
                yield running.popleft().result()
        yield from (future.result() for future in running)
