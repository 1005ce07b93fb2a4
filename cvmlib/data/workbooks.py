"""A workbook's worksheets as text, with merged cells filled down and hidden rows named."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from cvmlib.errors import InputError

SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
MAX_ROWS = 50_000
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

type Grid = list[list[str]]
type Merged = list[tuple[tuple[int, int], tuple[int, int]]]
"""The first and last cell of each range, as (row, column) from 0."""


def worksheets(path: Path) -> Iterator[tuple[Grid, set[int] | None]]:
    """Each one's cells, and the numbers of its hidden rows: None in `.xls`, which does not tell."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_extent(path)
        with CalamineWorkbook.from_path(path) as book:
            # calamine reports no hidden rows, and no merged cells of OpenDocument.
            is_open_document = path.suffix.lower() == ".ods"
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=not is_open_document)
                if sheet.height * sheet.width > 200 * MAX_ROWS:
                    raise InputError(f"{path}: the worksheet {sheet.name!r} is too large.")
                cells = sheet.to_python(skip_empty_area=False)
                grid = within_limit(([_as_text(cell) for cell in row] for row in cells), path)
                hidden: set[int] | None
                if is_open_document:
                    merged, hidden = _open_document_layout(path, name)
                else:
                    merged = sheet.merged_cell_ranges or []
                    hidden = _hidden_in_excel(path, name) if zipfile.is_zipfile(path) else None
                # A patient's id is often merged down over the rows of their radiographs.
                for (top, column), (bottom, _) in merged:
                    for row in islice(grid, top + 1, bottom + 1):
                        row[column : column + 1] = grid[top][column : column + 1]
                yield grid, hidden
    except (CalamineError, OSError, KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not a workbook that can be read ({error})") from error


def within_limit(rows: Iterator[list[str]], path: Path) -> Grid:
    grid = list(islice(rows, MAX_ROWS))
    if any(map(any, rows)):
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows.")
    return grid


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


def _elements(path: Path, part: str, tag: str) -> Iterator[ElementTree.Element]:
    with zipfile.ZipFile(path) as book:
        return ElementTree.fromstring(book.read(part)).iterfind(f".//{{*}}{tag}")


def _hidden_in_excel(path: Path, name: str) -> set[int]:
    sheet = next(s for s in _elements(path, "xl/workbook.xml", "sheet") if s.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = _elements(path, "xl/_rels/workbook.xml.rels", "Relationship")
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    number, hidden = 0, set()
    for row in _elements(path, target[1:] if target.startswith("/") else f"xl/{target}", "row"):
        number = int(row.get("r", number + 1))
        if row.get("hidden") in {"1", "true"}:
            hidden.add(number)
    return hidden


def _open_document_layout(path: Path, name: str) -> tuple[Merged, set[int]]:
    def number_of(what: str, element: ElementTree.Element) -> int:
        return int(element.get(f"{_TABLE}number-{what}", 1))

    tables = _elements(path, "content.xml", "table")
    table = next(table for table in tables if table.get(f"{_TABLE}name") == name)
    merged: Merged = []
    top, hidden = 0, set[int]()
    for row in table.iter(f"{_TABLE}table-row"):
        column, below = 0, top + number_of("rows-repeated", row)
        for cell in row:
            if (span := number_of("rows-spanned", cell)) > 1:
                merged.append(((top, column), (top + span - 1, column)))
            column += number_of("columns-repeated", cell)
        if row.get(f"{_TABLE}visibility", "visible") != "visible":
            hidden.update(range(top + 1, min(below, MAX_ROWS) + 1))
        top = below
    return merged, hidden
