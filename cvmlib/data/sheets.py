"""Find the table of labels in a CSV, TSV or Excel file."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cvmlib.data import workbooks
from cvmlib.data.columns import Named, ask, find_roles
from cvmlib.data.workbooks import Grid, within_limit
from cvmlib.errors import InputError

SUFFIXES = workbooks.SUFFIXES | {".csv", ".tsv"}
SEPARATORS = ",;\t"
MAX_BYTES = 50_000_000
_ROWS_OF_TITLE = 30


class NoTableError(InputError):
    """The file holds no table of labels."""


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    columns: dict[str, int]
    """For each role that is present, its position."""
    rows: dict[int, list[str]]
    """By the number that a spreadsheet shows."""
    hidden: set[int] | None
    """The rows that it does not show, if its format tells."""

    def heading(self, role: str) -> str:
        return self.header[self.columns[role]]

    def cell(self, row: list[str], role: str) -> str:
        return row[self.columns[role]] if self.columns[role] < len(row) else ""

    def describe(self) -> str:
        used = [f"{self.header[k]!r} as {role}" for role, k in self.columns.items()]
        rest = [repr(h) for k, h in enumerate(self.header) if h and k not in self.columns.values()]
        said = f"Columns: {', '.join(used)}." + (f" Ignored: {', '.join(rest)}." if rest else "")
        if self.hidden is None:
            return f"{said} Any hidden rows are used too."
        if hidden := sorted(self.hidden & set(self.rows)):
            return f"{said} Hidden rows, which are used too: {len(hidden)}, from row {hidden[0]}."
        return said


def read_sheet(path: Path, named: Named | None = None, skip_predictions: bool = False) -> Sheet:
    """A table from `cvm predict` holds a model's guesses, so a search for labels skips it."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path}: {size:,} bytes; the limit for a sheet is {MAX_BYTES:,}.")
    named, is_workbook = named or {}, path.suffix.lower() in workbooks.SUFFIXES
    grids = list(
        workbooks.worksheets(path) if is_workbook else ((g, set()) for g in text_grids(path))
    )
    try:
        tables = (_table_in(grid, hidden, named, skip_predictions) for grid, hidden in grids)
        sheets = list(filter(None, tables))
    except InputError as doubt:
        raise InputError(f"{path}: {doubt}") from None
    if not sheets:
        first = next((row for grid, _ in grids for row in grid if any(row)), [])
        file, stage = (named.get(role, role) for role in ("file", "stage"))
        doubt_of_headers = (
            f"{path}: no row of headers was found. One column must be called `{file}` and another "
            f"`{stage}`. The first row is {', '.join(first)[:200]!r}."
        )
        raise NoTableError(f"{ask(doubt_of_headers, 'stage')} Likewise for the file.")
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
            yield within_limit(filled, path)
        except csv.Error as error:
            raise InputError(f"{path}, line {rows.line_num}: {error}") from error


def _table_in(
    grid: Grid, hidden: set[int] | None, named: Named, skip_predictions: bool
) -> Sheet | None:
    for position, header in enumerate(grid[:_ROWS_OF_TITLE]):
        body = enumerate(grid[position + 1 :], start=position + 2)
        rows = {number: row for number, row in body if any(row) and row != header}
        if "p_cs1" in header and skip_predictions:
            return None
        if columns := find_roles(header, list(rows.values()), named):
            return Sheet(header, columns, rows, hidden)
    return None
