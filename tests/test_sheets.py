"""A sheet is read rightly or questioned, and naming its columns settles the question."""

import zipfile

import openpyxl
import pytest

from cvmlib.data import cells
from cvmlib.data.columns import checked_names
from cvmlib.data.manifest import read_manifest
from cvmlib.errors import InputError

ROMAN = ["I", "II", "III", "IV", "V", "VI"]
STAGES = [1, 2, 3, 4, 5, 6]
ANGLE = ["I", "II", "III"] * 2
PAIRS = ["a", "a", "b", "b", "c", "c"]


@pytest.fixture
def lab(tmp_path):
    for k in range(6):
        (tmp_path / f"{k}.png").touch()
    return tmp_path


def opened(path, named=None):
    manifest = read_manifest(path, named or {})
    if manifest.problems:
        raise InputError("\n".join(manifest.problems))
    return manifest


def read(lab, columns, **named):
    rows = [
        ["file", *columns],
        *zip([f"{k}.png" for k in range(6)], *columns.values(), strict=True),
    ]
    (lab / "labels.csv").write_text("\n".join(";".join(map(str, row)) for row in rows), "utf-8")
    return opened(lab / "labels.csv", named).table


@pytest.mark.parametrize("wrong", ["Class", "Label", "Stage"])
@pytest.mark.parametrize("right", ["CS (Baccetti)", "Maturation", "CVM (Baccetti)", "Stage (Dr K)"])
def test_a_second_column_of_stages_is_a_question(lab, wrong, right):
    columns = {wrong: ANGLE if wrong != "Stage" else STAGES[::-1], right: STAGES}
    with pytest.raises(InputError, match=f"labels.csv: '{wrong}' or .* could be the stage"):
        read(lab, columns)
    assert list(read(lab, columns, stage=right.upper())["stage"]) == STAGES


@pytest.mark.parametrize(
    ("columns", "doubt"),
    [
        ({"Class": ANGLE}, "Angle's class"),
        ({"Label": [1, 2, 3] * 2}, "Angle's class"),
        ({"Class": STAGES, "Dr K": STAGES}, "could be the stage"),
        ({"Stage": STAGES, "Dr K": [f"CS{stage}" for stage in STAGES]}, "could be the stage"),
        ({"CVMS": [1, 2, 3, 4, 5, 5]}, "five-stage"),
        ({"Stage": [*ROMAN[:5], "V"]}, "five-stage"),
    ],
)
def test_stages_that_may_be_something_else_are_a_question(lab, columns, doubt):
    with pytest.raises(InputError, match=f"{doubt}.*--column stage="):
        read(lab, columns)
    header, typed = next(iter(columns.items()))
    assert list(read(lab, columns, stage=header)["stage"]) == [cells.stage(str(t)) for t in typed]


@pytest.mark.parametrize(
    "columns",
    [
        {"Class": ANGLE, "CVM": STAGES, "Stage notes": ["clear"] * 6, "Visit": [1, 2] * 3},
        {"Class": STAGES},
        {"Consensus": STAGES, "Stage (Dr K)": STAGES[::-1]},
        {"Stage": [f"CVMS {stage}" for stage in ROMAN]},
    ],
)
def test_what_has_one_reading_is_no_question(lab, columns):
    assert list(read(lab, columns)["stage"]) == STAGES


def test_the_five_stage_scale_is_never_read_as_six(lab):
    names = [f"CVMS {stage}" for stage in [*ROMAN[:5], "V"]]
    for named in ({}, {"stage": "stage"}):
        with pytest.raises(InputError, match="five-stage scale"):
            read(lab, {"stage": names}, **named)
    assert read(lab, {"CVM stage": [1, 2, 3, 4, 5, 5]})["stage"].max() == 5
    (lab / "labels.csv").unlink()
    for k, name in enumerate(names):
        (lab / name).mkdir(exist_ok=True)
        (lab / f"{k}.png").rename(lab / name / f"{k}.png")
    with pytest.raises(InputError, match="five-stage scale"):
        opened(lab)


def test_months_complete_the_years(lab):
    ages = {
        "Age (years)": [9, 9, 9, "", "1.75E+01", "9,3"],
        "Age (months)": [4, 0, 112, 112, "", 112],
    }
    expected = [9 + 4 / 12, 9, 9 + 4 / 12, 9 + 4 / 12, 17.5, 9 + 4 / 12]
    assert list(read(lab, {"stage": STAGES} | ages)["age"]) == pytest.approx(expected)


@pytest.mark.parametrize(("years", "months"), [(9, 40), ("", 4), (9.5, 4)])
def test_years_and_months_that_give_no_age_are_refused(lab, years, months):
    with pytest.raises(InputError, match=f"row 2 .*{months} months.* is not an age"):
        read(lab, {"stage": STAGES, "Age": [years] * 6, "Age (months)": [months] * 6})


@pytest.mark.parametrize(
    "columns",
    [
        {"ID": PAIRS, "Case No": STAGES},
        {"Name": PAIRS, "Patient ID": STAGES},
        {"Chart No": PAIRS},
        {"Patient (anonymised)": PAIRS},
    ],
)
def test_a_column_that_may_join_a_patients_rows_is_a_question(lab, columns):
    header, columns = next(iter(columns)), columns | {"stage": STAGES}
    with pytest.raises(InputError, match=r"could be the patient.*--column patient="):
        read(lab, columns)
    assert list(read(lab, columns, patient=header)["patient"]) == PAIRS
    assert read(lab, columns, patient=None)["patient"].isna().all()


def test_a_patient_is_one_however_the_id_is_typed(lab):
    assert {cells.patient(t) for t in ("P017", "P-017", "p 17", "P_017", "P.17", "P–17")} == {"p17"}
    assert cells.patient("José  Roe") == cells.patient("jose-roe")
    assert len({cells.patient(text) for text in ("1-11", "11-1", "P17", "P170", "Q17")}) == 5
    with pytest.raises(InputError, match="'12-345' and '12345' may be one"):
        read(lab, {"stage": STAGES, "patient": ["12-345", "12345", *"abcd"]})


def test_a_patient_who_is_named_only_on_their_first_row_is_a_question(lab):
    columns = {"stage": STAGES, "patient": ["a", "", "b", "", "c", ""]}
    with pytest.raises(InputError, match="may mean the patient above"):
        read(lab, columns)
    assert read(lab, columns, patient="patient")["patient"].count() == 3


def test_a_named_column_that_is_not_there_is_refused_with_the_headers(lab):
    with pytest.raises(InputError, match=r"unknown patient column 'Chrt'.*file, stage, Chart"):
        read(lab, {"stage": STAGES, "Chart": PAIRS}, patient="Chrt")


def test_open_document_has_merged_cells_and_hidden_rows_too(lab):
    def cell(text, more=""):
        return (
            f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p>'
            "</table:table-cell>"
        )

    gap = '<table:table-cell table:number-columns-repeated="2"/>'
    rows = ['<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>']
    rows += [
        f"<table:table-row>{gap}{cell('file')}{cell('stage')}{cell('patient')}</table:table-row>"
    ]
    for k, stage in enumerate(STAGES):
        patient = cell(PAIRS[k], 'table:number-rows-spanned="2"')
        content = cell(f"{k}.png") + cell(stage) + [patient, "<table:covered-table-cell/>"][k % 2]
        shown = "filter" if k == 4 else "visible"
        rows += [f'<table:table-row table:visibility="{shown}">{gap}{content}</table:table-row>']
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(lab / "labels.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Labels">{"".join(rows)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    manifest = opened(lab / "labels.ods")
    assert list(manifest.table["patient"]) == PAIRS
    assert "Hidden rows, which are used too: 1, from row 8." in manifest.note


def test_hidden_rows_of_the_labels_worksheet_are_counted_aloud(lab):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    book.active.row_dimensions[2].hidden = True
    labels = book.create_sheet("Labels")
    for row in [("file", "stage"), *enumerate(STAGES)]:
        labels.append(row)
    for row in (3, 6, 20):
        labels.row_dimensions[row].hidden = True
    book.save(lab / "labels.xlsx")
    assert "Hidden rows, which are used too: 2, from row 3." in opened(lab / "labels.xlsx").note


PREDICTED = {"stage": STAGES, "stage_low": STAGES, "stage_high": STAGES, "p_cs1": [0.5] * 6}


@pytest.mark.parametrize("kept", [list(PREDICTED), ["stage", "stage_low"], ["stage", "p_cs1"]])
@pytest.mark.parametrize(
    "named", [{}, {"stage": "stage"}, {"stage": "Dr K", "second_rater": "stage"}]
)
def test_the_table_of_predict_is_no_sheet_of_labels(lab, kept, named):
    columns = {header: PREDICTED[header] for header in kept} | {"Dr K": STAGES[::-1]}
    with pytest.raises(InputError, match=r"labels\.csv: 'stage' holds a model's stages"):
        read(lab, columns, **named)
    assert list(read(lab, columns, stage="Dr K")["stage"]) == STAGES[::-1]


def test_only_stages_that_a_person_gave_are_labels(lab):
    columns = {
        "stage": [1, 2, 3, 4, 5, ""],
        "Staged by": ["person", " Model", "Dr K", "PERSON", "AI", "nobody"],
        "saw_model": ["no", "yes", "yes", "in the table", "", ""],
    }
    assert list(read(lab, columns)["stage"]) == [1, 3, 4]
    note = opened(lab / "labels.csv").note
    assert "no person checked, which are left out: 3." in note
    assert "after seeing a model's answer, which may flatter it: 2." in note
    with pytest.raises(InputError, match=r"labels\.csv: 'staged_by' says that no person checked"):
        read(lab, {"stage": STAGES, "staged_by": ["model"] * 6})
    assert len(read(lab, {"stage": STAGES, "staged_by": ["Dr K", ""] * 3})) == 6
    with pytest.raises(InputError, match="Rows that do not: 3, from row 3"):
        read(lab, {"stage": STAGES, "staged_by": ["model", ""] * 3})
    for lost, cause in [({}, "has no `staged_by`"), ({"staged_by": [""] * 6}, "do not: 6")]:
        with pytest.raises(InputError, match=cause):
            read(lab, {"stage": STAGES, "saw_model": ["no", ""] * 3} | lost)
    with pytest.raises(ValueError, match="staged_by cannot be set aside"):
        checked_names(["staged_by="])
