"""Find the table of labels in a CSV, TSV or Excel file, and say what each column is."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from cvmlib.data.cells import plain
from cvmlib.errors import InputError

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
SUFFIXES = WORKBOOKS | {".csv", ".tsv"}
SEPARATORS = ",;\t"
MAX_BYTES = 50_000_000
MAX_ROWS = 50_000
_ROWS_OF_TITLE = 30

_PICTURE = "(image|img|radiograph|cephalogram|ceph|xray|scan)"
_NUMBER = "(id|no|nr|num|number|code|ref|identifier|key)"
_STAGE = "(cvms?(stage)?|cs|(cervical)?(vertebral)?(maturation)?stage)"
_RATER = "(rater|reader|observer|examiner)"
# Headers are matched without case, spaces or punctuation. An earlier pattern beats a later one.
_HEADERS = {
    "file": [
        f"({_PICTURE}|file|relative|full)?path",
        f"{_PICTURE}?file(name)?",
        f"{_PICTURE}(name)?",
        f"({_PICTURE}|file){_NUMBER}",
        "id",
        "name",
    ],
    "stage": [f"(final|consensus|reference){_STAGE}|consensus", f"{_STAGE}(label|score|grade)?"],
    "label": ["label|final|reference"],
    "class": ["class"],
    "first_rater": [f"{_STAGE}?({_RATER}[1a]|(first|1st){_RATER}){_STAGE}?|{_STAGE}1"],
    "second_rater": [
        f"{_STAGE}?({_RATER}[2b]|(second|2nd){_RATER}){_STAGE}?|{_STAGE}2|second{_STAGE}"
    ],
    "patient": [
        f"(patient|pat|pt|subject|participant|person){_NUMBER}|pid|mrn",
        "patient|subject|participant|person",
        f"patientname|case{_NUMBER}?",
    ],
    "split": ["(data|traintest)?split|partition|subset|set|train(val|valid)?test"],
    "device": ["(xray)?(device|machine|scanner)(name|model|id)?"],
    "age": ["(patient|chronological)?age((in)?(years?|yrs?|y))?"],
    "months": ["(patient|chronological)?age(in)?(months?|mo)"],
    "sex": ["(patient)?(sex|gender)"],
}

type Grid = list[list[str]]


class NoTableError(InputError):
    """The file holds no table of labels."""


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    columns: dict[str, int]
    """For each role that is present, its position."""
    rows: dict[int, list[str]]
    """By the number that a spreadsheet shows."""

    def cell(self, row: list[str], role: str) -> str:
        return row[self.columns[role]] if self.columns[role] < len(row) else ""

    def describe(self) -> str:
        used = [f"{self.header[k]!r} as {role}" for role, k in self.columns.items()]
        rest = [repr(h) for k, h in enumerate(self.header) if h and k not in self.columns.values()]
        return f"Columns: {', '.join(used)}." + (f" Ignored: {', '.join(rest)}." if rest else "")


def read_sheet(path: Path) -> Sheet:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path}: {size:,} bytes; the limit for a sheet is {MAX_BYTES:,}.")
    is_workbook = path.suffix.lower() in WORKBOOKS
    grids = list(_worksheets(path) if is_workbook else text_grids(path))
    sheets = [sheet for grid in grids if (sheet := _table_in(grid, path))]
    if not sheets:
        first = next((row for grid in grids for row in grid if any(row)), [])
        raise NoTableError(
            f"{path}: no row of headers was found. One column must be called `file` and another "
            f"`stage`. The first row is {', '.join(first)[:200]!r}."
        )
    if is_workbook and len(sheets) > 1:
        raise InputError(f"{path}: {len(sheets)} worksheets hold labels. Keep them on one.")
    return sheets[0]


def text_grids(path: Path) -> Iterator[Grid]:
    """The text under each separator. Only the right one gives a row of headers."""
    from charset_normalizer import from_path

    # Excel saves its plain "CSV" in the Windows code page, and "Unicode text" as UTF-16.
    text = from_path(path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise NoTableError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    for separator in SEPARATORS:
        rows = csv.reader(
            io.StringIO(str(text), newline=""), delimiter=separator, skipinitialspace=True
        )
        try:
            filled = ([cell.strip() for cell in row] for row in rows)
            yield _within_limit(filled, path)
        except csv.Error as error:
            raise InputError(f"{path}, line {rows.line_num}: {error}") from error


def _worksheets(path: Path) -> Iterator[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_extent(path)
        with CalamineWorkbook.from_path(path) as book:
            for sheet in map(book.get_sheet_by_name, book.sheet_names):
                if sheet.height * sheet.width > 200 * MAX_ROWS:
                    raise InputError(f"{path}: the worksheet {sheet.name!r} is too large.")
                cells = sheet.to_python(skip_empty_area=False)
                grid = _within_limit(([_as_text(cell) for cell in row] for row in cells), path)
                # A patient's id is often merged down over the rows of their radiographs.
                for (top, column), (bottom, _) in sheet.merged_cell_ranges or []:
                    for row in islice(grid, top + 1, bottom + 1):
                        row[column : column + 1] = grid[top][column : column + 1]
                yield grid
    except (CalamineError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not a workbook that can be read ({error})") from error


def _check_extent(path: Path) -> None:
    """A worksheet is read whole, so one stray cell in its far corner would exhaust the memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        for name in (name for name in book.namelist() if name.startswith("xl/worksheets/sheet")):
            with book.open(name) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{2,})(\d+)"', file.read(4096))
            if corner and 26 ** len(corner[1]) * int(corner[2]) > 20_000 * MAX_ROWS:
                cell = (corner[1] + corner[2]).decode()
                raise InputError(f"{path}: a worksheet reaches {cell}. Delete its unused cells.")


def _as_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _within_limit(rows: Iterator[list[str]], path: Path) -> Grid:
    grid = list(islice(rows, MAX_ROWS))
    if any(map(any, rows)):
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows.")
    return grid


def _table_in(grid: Grid, path: Path) -> Sheet | None:
    for position, header in enumerate(grid[:_ROWS_OF_TITLE]):
        names = [re.sub(r"\((1.6|i.vi|m/f|f/m)\)|[\W_]", "", plain(cell)) for cell in header]
        found = {role: places for role in _HEADERS if (places := _places(role, names))}
        _settle_stage(found, names)
        if not {"file", "stage"} <= set(found):
            continue
        for role, places in found.items():
            if len(places) > 1:
                rivals = " and ".join(repr(header[place]) for place in places)
                raise InputError(f"{path}: {rivals} could each be the {role}. Rename one.")
        body = enumerate(grid[position + 1 :], start=position + 2)
        rows = {number: row for number, row in body if any(row) and row != header}
        columns = {role: places[0] for role, places in found.items()}
        for place in (k for k, name in enumerate(names) if name in {"id", "name"}):
            # Beside a column of files, an id or a name that repeats is a patient's.
            values = [row[place] for row in rows.values() if any(row[place : place + 1])]
            if place != columns["file"] and len(set(values)) < len(values):
                columns.setdefault("patient", place)
        return Sheet(header, columns, rows)
    return None


def _settle_stage(found: dict[str, list[int]], names: list[str]) -> None:
    """Without a plain stage column, another may serve. But "Class" is often Angle's I to III."""
    known = {place for places in found.values() for place in places}
    has_rival = any(re.search("cvm|stage", n) for k, n in enumerate(names) if k not in known)
    for role in ["first_rater"] if has_rival else ["label", "first_rater", "class"]:
        if "stage" not in found and role in found:
            found["stage"] = found.pop(role)
    for role in ("label", "class"):
        found.pop(role, None)


def _places(role: str, names: list[str]) -> list[int]:
    for pattern in _HEADERS[role]:
        if places := [k for k, name in enumerate(names) if re.fullmatch(pattern, name)]:
            return places
    return []
