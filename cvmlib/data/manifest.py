"""A dataset's list of images and labels, from a sheet, from folders, or in Aariz's layout."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cvmlib.data import aariz, cells, sheets
from cvmlib.data.columns import Named, ask, scale_doubt
from cvmlib.data.finding import Finder, image_id
from cvmlib.data.images import is_stray, may_be_image, needs_answer, walk_files
from cvmlib.data.workbooks import MAX_ROWS
from cvmlib.errors import InputError

COLUMNS = ["id", "split", "stage", "path", "device", "patient", "age", "sex"]
COLUMNS += ["first_rater", "second_rater", "place"]


@dataclass(frozen=True)
class Manifest:
    source: Path
    table: pd.DataFrame
    """`COLUMNS`, missing where unknown. `place` says where the label stands, for messages."""
    problems: list[str]
    note: str = ""
    """How the labels were understood, for their owner to check."""
    caveat: str = ""
    """What a report's reader must know of a model's part in the labels. It names nothing."""

    @property
    def root(self) -> Path:
        return self.source if self.source.is_dir() else self.source.parent


def read_manifest(source: Path, named: Named) -> Manifest:
    if source.is_file():
        return _from_sheet(source, sheets.read_sheet(source, named), named)
    if not source.is_dir():
        raise InputError(
            f"{source}: no such folder or file. `data` is 'phantom', 'aariz', a sheet or a folder."
        )
    if root := aariz.find_root(source):
        table, problems = aariz.read_labels(root)
        return Manifest(root, table.reindex(columns=COLUMNS), problems)
    found, refusals = _sheets_in(source, named)
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        raise InputError(f"{source}: {names} each hold labels. Give one of them as `data`.")
    if found:
        return _from_sheet(*found.popitem(), named)
    return _from_folders(source, refusals)


def _sheets_in(folder: Path, named: Named) -> tuple[dict[Path, sheets.Sheet], list[str]]:
    found, refusals = {}, []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in sheets.SUFFIXES and path.is_file() and not is_stray(path):
            try:
                found[path] = sheets.read_sheet(path, named, skip_predictions=True)
            except sheets.NoTableError as error:
                refusals.append(str(error))
    return found, refusals


def _from_sheet(path: Path, sheet: sheets.Sheet, named: Named) -> Manifest:
    names = [sheet.cell(row, "file") for row in sheet.rows.values()]
    sheet, unchecked = _checked_rows(path, sheet)
    find = Finder(path.parent, names).find
    readers = {"file": find, "first_rater": cells.reading, "second_rater": cells.reading}
    rows, problems = [], []
    first_row_of: dict[str, int] = {}
    for number, typed in sheet.rows.items():
        texts = {role: sheet.cell(typed, role) for role in sheet.columns}
        if not (texts["file"] or texts["stage"]):
            continue
        row: dict[str, Any] = {"place": f"row {number}"}
        causes = []
        for role, text in texts.items():
            read = readers.get(role) or getattr(cells, role)
            try:
                row["path" if role == "file" else role] = read(text)
            except ValueError as error:
                is_plain = role in {"file", "stage"}
                causes.append(str(error) if is_plain else f"{sheet.heading(role)}: {error}")
        try:
            row["age"] = cells.whole_age(row.get("age", math.nan), row.get("months", math.nan))
        except ValueError as error:
            causes.append(str(error))
        if any(typed[len(sheet.header) :]):
            causes.append("has more cells than the header; quote any that holds the separator")
        if _swallows_rows(typed, sheet):
            causes.append("opens a quotation mark that runs on over the rows below")
        if "path" in row:
            row["id"] = image_id(row["path"], path.parent)
            if (first := first_row_of.setdefault(row["id"], number)) != number:
                causes.append(f"names the same file as row {first}")
        name = f" ({texts['file']})" if "path" in row else ""
        problems += [f"row {number}{name}: {cause}" for cause in causes]
        rows.append(row)
    if not rows:
        problems.append("there is no row below the headers")
    elif not any("path" in row for row in rows):
        problems.append("No image is found. If they were moved, put the sheet in their folder.")
    problems += _doubts(sheet, named)
    table = _table(rows)
    note = f"{path.name}: {sheet.describe()}"
    if "patient" in sheet.columns and (unnamed := table["patient"].isna().sum()):
        note += f" Rows without a patient, each taken as a patient of its own: {unnamed}."
    caveat = ""
    if unchecked:
        caveat += f" Rows that no person checked, which are left out: {unchecked}."
    if led := sum(row.get("saw_model", False) for row in rows):
        caveat += f" Stages given after seeing a model's answer, which may flatter it: {led}."
    return Manifest(path, table, problems, note + caveat, caveat.strip())


def _checked_rows(path: Path, sheet: sheets.Sheet) -> tuple[sheets.Sheet, int]:
    """The sheet without the rows whose stage no person gave, and their number."""
    # Only the review page writes `saw_model`, and its sheet holds the model's stages too.
    is_from_review = "saw_model" in sheet.columns
    if "staged_by" not in sheet.columns:
        if is_from_review:
            raise InputError(f"{path}: has no `staged_by`, to tell a person's stages. Put it back.")
        return sheet, 0
    header = sheet.heading("staged_by")
    givers = {number: sheet.cell(row, "staged_by") for number, row in sheet.rows.items()}
    rows = {number: row for number, row in sheet.rows.items() if cells.staged_by(givers[number])}
    unchecked = len(sheet.rows) - len(rows)
    unsaid = [k for k in rows if cells.is_unknown(givers[k]) and sheet.cell(rows[k], "stage")]
    if unchecked and not rows:
        raise InputError(
            f"{path}: {header!r} says that no person checked any stage. Accept or change stages "
            "on the page of `cvm predict --report`, and save again."
        )
    if unsaid and (unchecked or is_from_review):
        raise InputError(
            f"{path}: some stages may be a model's, so {header!r} must say `person` or `model` "
            f"in each row. Rows that do not: {len(unsaid)}, from row {unsaid[0]}."
        )
    return replace(sheet, rows=rows), unchecked


def _doubts(sheet: sheets.Sheet, named: Named) -> list[str]:
    """What no single cell shows, but a whole column does."""
    rows = [row for row in sheet.rows.values() if sheet.cell(row, "file")]
    stages = [sheet.cell(row, "stage") for row in rows]
    doubts = [scale_doubt(sheet.heading("stage"), stages, is_named="stage" in named)]
    if "patient" in sheet.columns:
        header, texts = sheet.heading("patient"), [sheet.cell(row, "patient") for row in rows]
        patients = [name for name in map(cells.patient, texts) if name]
        known = set(patients)
        doubts += [
            f"the patients {name!r} and {name.replace('-', '')!r} may be one. Write them alike, or "
            "tell them apart by a letter."
            for name in sorted(known)
            if "-" in name and name.replace("-", "") in known
        ]
        # Merged cells come out like this when a workbook is saved as text.
        has_gaps = texts.count("") > len(texts) / 10 and 0 < len(known) == len(patients)
        if has_gaps and "patient" not in named:
            doubt = f"{header!r} has empty cells, which may mean the patient above."
            doubts.append(ask(f"{doubt} If so, fill them in. If not:", "patient"))
    return list(filter(None, doubts))


def _swallows_rows(typed: list[str], sheet: sheets.Sheet) -> bool:
    """Whether a cell's later lines are rows of labels, which would be lost in silence."""
    file, stage = sheet.columns["file"], sheet.columns["stage"]
    for line in (line for cell in typed for line in cell.splitlines()[1:]):
        for parts in (line.split(separator) for separator in sheets.SEPARATORS):
            with suppress(ValueError, IndexError):
                return bool(parts[file] and cells.stage(parts[stage]))
    return False


def _from_folders(root: Path, refusals: list[str]) -> Manifest:
    """A folder for each stage, either here or within a folder for each split."""
    rows, problems, stage_folders = [], [], set()
    files = list(filter(needs_answer, walk_files(root)))
    for path in filter(may_be_image, files):
        name, folders = image_id(path, root), list(path.relative_to(root).parts[:-1])
        row: dict[str, Any] = {"id": name, "path": path}
        with suppress(ValueError, IndexError):
            row["split"] = cells.split(folders[0])
            del folders[0]
        try:
            rows.append(row | {"stage": cells.stage(folders[0])})
            stage_folders.add(folders[0])
        except (ValueError, IndexError):
            # A README or LICENSE beside the folders is no radiograph.
            if path.suffix or folders:
                problems.append(f"{name}: not in a folder that is named after a stage from 1 to 6")
        if len(rows) + len(problems) > MAX_ROWS:
            raise InputError(f"{root}: more than the limit of {MAX_ROWS:,} images.")
    if not rows:
        advice = (
            f"{root}: no labels were found. It needs a sheet with the columns `file` and `stage`, "
            "or the folders CS1 to CS6, or Aariz's train, valid and test."
        )
        raise InputError("\n".join([advice, *refusals]))
    if any("split" in row for row in rows):
        problems += [f"{row['id']}: not in a split's folder" for row in rows if "split" not in row]
    if doubt := scale_doubt("", list(stage_folders), is_named=True):
        problems.append(doubt)
    note = "Stages come from the folders' names. Each image is taken as a patient of its own."
    if unused := [image_id(path, root) for path in files if not may_be_image(path)]:
        note += f" Files that are no images, and are not used: {len(unused)}, such as {unused[0]}."
    return Manifest(root, _table(rows), problems, note)


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=COLUMNS).sort_values("id", kind="stable", ignore_index=True)
    # One device, whichever way its capitals were typed.
    devices = table["device"].dropna().astype(str)
    table["device"] = devices.groupby(devices.map(cells.plain)).transform("min")
    return table
