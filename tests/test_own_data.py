"""A lab's images and labels, as labs really keep them."""

import csv
import io
import ntpath
import os
import shutil
import unicodedata
from pathlib import PureWindowsPath
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest
from PIL import Image
from support import train

from cvmlib.data import cells, finding, sheets
from cvmlib.data.dataset import load_dataset
from cvmlib.data.finding import Finder
from cvmlib.data.phantom import draw_phantom
from cvmlib.data.workbooks import MAX_ROWS
from cvmlib.errors import InputError
from cvmlib.training.partitions import partition
from cvmlib.training.settings import Settings

STAGES = [k % 6 + 1 for k in range(42)]
ROWS = [[f"{k:03}.png", stage] for k, stage in enumerate(STAGES)]


@pytest.fixture(scope="module")
def pictures():
    random = np.random.default_rng(7)
    return [Image.fromarray(draw_phantom(stage, random)[0]).reduce(2) for stage in STAGES]


@pytest.fixture
def lab(tmp_path, pictures):
    images = tmp_path / "Clínica 1" / "imágenes"
    images.mkdir(parents=True)
    for (name, _), picture in zip(ROWS, pictures, strict=True):
        picture.save(images / name, compress_level=1)
    for stray in (".DS_Store", "._000.png", "Thumbs.db", "001.json"):
        (images / stray).write_bytes(b"junk")
    return images.parent


def sheet(lab, rows, header=("file", "stage"), name="labels.csv", encoding="utf-8", **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows([header, *rows])
    (lab / name).write_bytes(text.getvalue().encode(encoding))
    return lab / name


def workbook(lab, rows, merged=()):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this study"])
    labels = book.create_sheet("Labels")
    for row in rows:
        labels.append(row)
    for cell_range in merged:
        labels.merge_cells(cell_range)
    book.save(lab / "labels.xlsx")
    return lab / "labels.xlsx"


@pytest.mark.parametrize(
    "text", ["3", "3.0", "3,0", "CS3", "cs 3", "CVMS 3", "CVM-S3", "III", "Stage iii", "CS_03", "Ⅲ"]
)
def test_stages_as_people_type_them(text):
    assert cells.stage(text) == 3


@pytest.mark.parametrize("text", ["", "0", "7", "3.5", "3-4", "3/4", "CS", "VII", "33", "-3", "3?"])
def test_what_is_not_one_stage_is_refused(text):
    with pytest.raises(ValueError, match="stage"):
        cells.stage(text)


def test_every_way_of_saving_the_sheet_gives_the_same_dataset(lab):
    clean = load_dataset(sheet(lab, ROWS))
    assert list(clean.images["stage"]) == STAGES
    assert clean.summary.name == "own"

    def named(pattern):
        return [[pattern.format(k), f"CS{stage}"] for k, stage in enumerate(STAGES)][::-1]

    titled = [[], [" File Name ", "CVM  Stage", "Remarks"], [], *ROWS[:9], ["", ""], *ROWS[9:]]
    for save in (
        lambda: sheet(lab, ROWS, delimiter=";", encoding="utf-8-sig"),
        lambda: sheet(
            lab, named("imágenes/{:03}.png"), name="l.tsv", delimiter="\t", encoding="utf-16"
        ),
        lambda: sheet(lab, named("imágenes\\{:03}.PNG"), encoding="cp1252", delimiter=";"),
        lambda: sheet(lab, named(unicodedata.normalize("NFD", "./imágenes/{:03}.png"))),
        lambda: sheet(lab, named("C:\\Users\\Ana María\\scans\\{:03}.png")),
        lambda: sheet(lab, named("{:03}"), ("ID", "Label"), lineterminator="\r"),
        lambda: sheet(lab, titled, ["CVM study; stage, by file"], quoting=csv.QUOTE_ALL),
        lambda: workbook(
            lab, [["Study"], [], ["Image", "CVMS"], *([k, float(s)] for k, s in enumerate(STAGES))]
        ),
    ):
        assert load_dataset(save()).summary == clean.summary


def test_a_folder_is_searched_for_its_sheet_but_predictions_are_no_labels(lab):
    clean = load_dataset(sheet(lab, ROWS)).summary
    sheet(
        lab,
        [[name, 1, 1, 1] for name, _ in ROWS],
        ("file", "stage", "stage_low", "p_cs1"),
        "stages.csv",
    )
    assert load_dataset(lab).summary == clean
    sheet(lab, ROWS, name="old.csv")
    with pytest.raises(InputError, match=r"labels\.csv and old\.csv each hold labels"):
        load_dataset(lab)


def test_a_folder_for_each_stage_gives_the_same_split(lab, tmp_path):
    root = tmp_path / "by stage"
    for name, stage in ROWS:
        (folder := root / f"CVMS {stage}").mkdir(parents=True, exist_ok=True)
        shutil.copy(lab / "imágenes" / name, folder)
        (folder / f"._{name}").write_bytes(b"junk")
    ours, theirs = (
        load_dataset(data).images.set_index("sha256")[["stage", "split"]].sort_index()
        for data in (root, sheet(lab, ROWS))
    )
    assert ours.equals(theirs)
    (root / "CVMS 2" / "film.pdf").write_bytes(b"%PDF")
    assert "not used: 1, such as CVMS 2/film.pdf" in load_dataset(root).notes[0]
    (root / "CVMS 6").rename(root / "CVMS 7")
    with pytest.raises(InputError, match=r"CVMS 7/005\.png: not in a folder that is named after"):
        load_dataset(root)


def test_one_message_lists_every_bad_row_with_its_cause(lab):
    images, rows = lab / "imágenes", [[*row, 12] for row in ROWS]
    rows[0][1], rows[1][0], rows[2][0], rows[4][1], rows[5][2] = 7, "gone.png", "002", "", "old"
    rows += [["006.png", 1, 12]]
    shutil.copy(images / "002.png", images / "002.jpg")
    (images / "003.png").write_bytes((images / "003.png").read_bytes()[:3000])
    with pytest.raises(InputError) as refusal:
        load_dataset(sheet(lab, rows, ("file", "stage", "Age")))
    first, *lines = str(refusal.value).splitlines()
    assert "labels.csv" in first
    causes = {2: "'7' is not a stage", 3: "'gone.png' is not an image", 4: "fits 2 files"}
    causes |= {5: "truncated", 6: "no stage", 7: "not an age", 44: "same file as row 8"}
    assert len(lines) == len(causes)
    for row, cause in causes.items():
        assert any(line.startswith(f"row {row}") and cause in line for line in lines)


def test_an_open_quotation_mark_loses_no_rows_in_silence(lab):
    path = sheet(
        lab, [[*row, "two, short\nlines, here"] for row in ROWS], ("file", "stage", "note")
    )
    assert len(load_dataset(path).images) == 42
    sheet(lab, [[*row, "fine"] for row in ROWS], ("file", "stage", "note"))
    path.write_text(path.read_text().replace("035.png,6,fine", '035.png,6,"blurred'))
    with pytest.raises(InputError, match=r"row 37 .* opens a quotation mark"):
        load_dataset(path)


def test_a_missing_file_is_not_replaced_by_its_namesake_in_another_folder(lab):
    others = [[f"imágenes/{name}", stage] for name, stage in ROWS[1:]]
    with pytest.raises(InputError, match=r"row 2: .*follow-up.* is not an image"):
        load_dataset(sheet(lab, [["follow-up/000.png", 1], *others]))
    (lab / "follow-up").mkdir()
    with pytest.raises(InputError, match=r"row 2: .*follow-up.* is not an image"):
        load_dataset(sheet(lab, [["D:\\follow-up\\000.png", 1], *ROWS[1:]]))


def test_namesakes_are_told_apart_by_folders_that_were_typed_on_another_computer(tmp_path):
    files = [tmp_path / patient / visit / "ceph.png" for patient in "abc" for visit in ("t1", "t2")]
    for path in files:
        path.parent.mkdir(parents=True)
        path.touch()
    typed = [f"D:\\Study\\{patient}\\{visit}\\CEPH" for patient in "ABCD" for visit in ("T1", "T2")]
    finder = Finder(tmp_path, typed)
    assert list(map(finder.find, typed[:6])) == files
    with pytest.raises(ValueError, match="is not an image"):
        finder.find(typed[6])
    with pytest.raises(ValueError, match="fits 3 files"):
        finder.find("T1/ceph.png")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("c:/Films/1.png", "../Films/1.png"),
        ("D:/Films/1.png", "D:/Films/1.png"),
        ("D:/Films/old/../1.png", "D:/Films/1.png"),
        ("//clinic/films/1.png", "//clinic/films/1.png"),
    ],
)
def test_on_windows_a_film_may_lie_on_another_drive(monkeypatch, path, expected):
    windows = SimpleNamespace(path=ntpath, sep=ntpath.sep, fsencode=os.fsencode)
    monkeypatch.setattr(finding, "os", windows)
    assert finding.image_id(PureWindowsPath(path), PureWindowsPath("C:/Study")) == expected


@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ("Class,Rater 1,Rater 2", {"stage": 2, "second_rater": 3}),
        ("Class,CVM stage (1-6),Sex (M/F)", {"stage": 2, "sex": 3}),
        ("Reference,CVM score,Train/Test", {"stage": 2, "split": 3}),
        ("Label,Rater 1,Rater 2", {"stage": 1, "first_rater": 2, "second_rater": 3}),
        ("ID,stage,remark", {"patient": 1, "stage": 2}),
    ],
)
def test_each_column_gets_its_role(tmp_path, header, roles):
    path = sheet(tmp_path, [["a", "II", 5, 5], ["b", "II", 4, 4]], ["file", *header.split(",")])
    assert sheets.read_sheet(path).columns == {"file": 0} | roles


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (("picture", "grade"), "no row of headers.*'picture, grade'"),
        (("file", "Stage", "CVM"), "'Stage' or 'CVM' could be the stage.*--column"),
        (("file", "CVM by Dr. Roe"), "no row of headers.*--column"),
    ],
)
def test_unclear_headers_are_refused(lab, header, message):
    with pytest.raises(InputError, match=message):
        load_dataset(sheet(lab, ROWS, header))


def test_a_made_split_is_stratified_and_keeps_patients_and_copies_together(lab):
    plain = load_dataset(sheet(lab, ROWS)).summary
    assert plain.stage_counts == {"train": [5] * 6, "valid": [1] * 6, "test": [1] * 6}
    for source, copy in ((0, 40), (7, 30), (13, 20)):
        picture = Image.open(lab / "imágenes" / ROWS[source][0])
        picture.resize((250, 292)).save(lab / "imágenes" / ROWS[copy][0])
    rows = [[*row, k // 2 if k % 2 else f"{k // 2:04}"] for k, row in enumerate(ROWS)]
    dataset = load_dataset(sheet(lab, rows, ("file", "stage", "Patient ID")))
    assert (dataset.summary.patients, dataset.summary.dropped) == (21, 0)
    assert dataset.summary.fingerprint != plain.fingerprint
    for values in ({}, {"folds": 3}, {"validation_share": 0.3, "seed": 5}):
        for parts, _ in partition(dataset.images, Settings(**values)):
            side = {k: split for split, images in parts.items() for k in images.index}
            assert all(side[k] == side[k + 1] for k in range(0, 42, 2))
            assert (side[0], side[7], side[13]) == (side[40], side[30], side[20])


def test_a_patients_merged_cells_cover_all_their_rows(lab):
    rows = [["file", "stage", "patient"], *([*row, f"P{k}"] for k, row in enumerate(ROWS))]
    assert load_dataset(workbook(lab, rows, ["C2:C4"])).summary.patients == 40


def test_a_given_split_is_kept_unless_it_leaks_a_patient(lab):
    header = ("file", "stage", "split", "subject")
    rows = [[*row, "Testing" if k < 6 else "TRAIN", f"P{k}"] for k, row in enumerate(ROWS)]
    dataset = load_dataset(sheet(lab, rows, header))
    assert list(dataset.images["split"] == "test") == [True] * 6 + [False] * 36
    assert (dataset.summary.made_splits, dataset.summary.stage_counts["valid"]) == (
        ["valid"],
        [1] * 6,
    )
    rows[9][3] = " p1"
    with pytest.raises(InputError, match=r"'p1' is in more.*row 3 \(test\), row 11 \(train\)"):
        load_dataset(sheet(lab, rows, header))


def test_optional_columns_reach_the_summary_and_identities_do_not(lab):
    header = ("file", "stage", "Patient", "Sex", "Age (months)", "Machine", "Rater 2")
    rows = [
        [
            *row,
            f"Doe{k}",
            ["F", "male", "Female", ""][k % 4],
            12 * (8 + row[1]),
            "AB"[k % 2],
            row[1],
        ]
        for k, row in enumerate(ROWS)
    ]
    rows[0][-1], rows[1][-1] = "II", ""
    summary = load_dataset(sheet(lab, rows, header)).summary
    assert summary.ages == {stage: (8 + stage, 0) for stage in range(1, 7)}
    assert summary.subgroups["test"]["age"].names == ["under 10", "10 to 12", "13 to 15"]
    assert summary.subgroups["test"]["device"].names == ["A", "B"]
    assert summary.subgroups["test"]["sex"].names[:2] == ["female", "male"]
    agreement = np.array(summary.agreement["raters"])
    assert (agreement.sum(), agreement.trace(), agreement[0, 1]) == (41, 40, 1)
    assert not any(part in summary.model_dump_json().lower() for part in ("doe", "png", "nica"))


def test_a_name_that_looks_like_a_formula_stays_text(lab):
    (lab / "imágenes" / "000.png").rename(lab / "=1+1.png")
    assert "./=1+1.png" in set(load_dataset(sheet(lab, [["=1+1.png", 1], *ROWS[1:]])).images["id"])


def test_too_many_rows_are_refused_before_any_image_is_read(tmp_path):
    with pytest.raises(InputError, match="limit of 50,000 rows"):
        load_dataset(sheet(tmp_path, [["a.png", 1]] * MAX_ROWS))


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "file"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match=r"far\.xlsx: a worksheet reaches XFD1048576"):
        load_dataset(tmp_path / "far.xlsx")


def test_external_images_are_scored_and_steer_nothing(lab, phantoms):
    labels, values = sheet(lab, ROWS), {"backbone": "four_block", "patience": 1, "epochs": 2}
    alone, both = train(phantoms, **values), train(phantoms, labels, **values)
    assert both[both["split"] != "external"].equals(alone)
    assert sorted(both["id"][both["split"] == "external"])[0] == "external/imágenes/000.png"
    assert (both["split"] == "external").sum() == 42
    assert set(train(phantoms, labels, score_test=False, **values)["split"]) == {"valid"}

    Image.open(next(phantoms.glob("train/Cephalograms/*"))).save(lab / "imágenes" / "000.png")
    summary = load_dataset(phantoms, labels).summary
    assert (summary.dropped, len(summary.stages["external"]), summary.is_public) == (1, 42, False)
