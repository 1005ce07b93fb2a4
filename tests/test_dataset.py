import json
import os
import shutil
from copy import deepcopy

import numpy as np
import pytest
from alterations import screenshot
from PIL import Image, ImageOps

from cvmlib.data import aariz, cache, phantom
from cvmlib.data.dataset import load_dataset
from cvmlib.data.splits import assign_folds
from cvmlib.data.tasks import Task
from cvmlib.errors import InputError


def image(root, split, index=0):
    return root / split / "Cephalograms" / f"phantom-{split}-{index:05}.bmp"


def label(root, split, index=0):
    return root / split / aariz.STAGE_FOLDER / f"phantom-{split}-{index:05}.json"


def test_a_nested_capitalised_copy_with_stray_files_is_the_same_dataset(phantoms, tmp_path):
    root = shutil.copytree(phantoms, tmp_path / "Aariz" / "Aariz")
    (root / "train" / "Cephalograms" / "._phantom-train-00000.bmp").write_bytes(b"junk")
    label(root, "test").write_text(label(root, "test").read_text(), "utf-8-sig")
    table = root / aariz.DEVICE_TABLE
    table.write_text(table.read_text().replace(",", ";"), "utf-8-sig", newline="\r\n")
    (root / "train").rename(root / "Train")
    assert load_dataset(tmp_path).summary == load_dataset(phantoms).summary


@pytest.mark.parametrize(("encoding", "separator"), [("cp1252", ";"), ("utf-16", "\t")])
def test_a_table_of_devices_as_excel_saves_it(folder, encoding, separator):
    rows = [
        ("Our devices", ""),
        ("Cephalogram ID", "Machine"),
        ("phantom-test-00000", '"Röntgen, Süd"'),
        ("phantom-test-00001", ""),
        ("", ""),
    ]
    (folder / aariz.DEVICE_TABLE).write_text("\n".join(map(separator.join, rows)), encoding)
    counts = load_dataset(folder).summary.device_counts
    assert counts.keys() == {"Röntgen, Süd", "unknown"}
    assert counts["Röntgen, Süd"] == (1, 1)


@pytest.mark.parametrize("content", ["", "id,scanner\nphantom-test-00000,A"])
def test_a_table_of_devices_without_its_columns_is_refused(folder, content):
    (folder / aariz.DEVICE_TABLE).write_text(content)
    with pytest.raises(InputError, match=r"mappings\.csv: needs the columns cephalogram_id"):
        load_dataset(folder)


def test_a_partial_copy_says_how_much_it_used(folder):
    image(folder, "train").unlink()
    image(folder, "test").unlink()
    label(folder, "test").unlink()
    assert "32 of 34 listed images used" in str(load_dataset(folder).summary)


def test_resaved_copies_are_dropped_from_the_earlier_split(folder):
    original = Image.open(image(folder, "test"))
    image(folder, "train").unlink()
    resaved = ImageOps.expand(original.resize((500, 583)), 60).convert("RGB")
    resaved.save(image(folder, "train").with_suffix(".JPG"), quality=70)
    ImageOps.mirror(original).save(image(folder, "valid"))
    shutil.copy(image(folder, "valid", 1), image(folder, "train", 1))
    shutil.copy(image(folder, "train", 2), image(folder, "train", 3))
    for index, stage in ((2, 1), (3, 2)):
        label(folder, "train", index).write_text(json.dumps({"cvm_stage": {"value": stage}}))
    dataset = load_dataset(folder)
    dropped = set(dataset.found["id"][dataset.found["dropped"]])
    assert dropped == {"phantom-train-00000", "phantom-valid-00000", "phantom-train-00001"}
    assert (dataset.summary.dropped, dataset.summary.duplicated) == (3, 3)
    assert dataset.summary.conflicting >= 1
    folds = assign_folds(dataset.images, 5, seed=1)
    assert (folds.groupby(dataset.images["radiograph"]).nunique() == 1).all()


def test_cropped_and_stretched_copies_are_found_and_screenshots_of_others_are_none(folder):
    random = np.random.default_rng(0)
    Image.open(image(folder, "test")).crop((50, 150, 200, 420)).save(image(folder, "train"))
    Image.open(image(folder, "test", 3)).resize((600, 448)).save(image(folder, "train", 3))
    for split in ("train", "valid", "test"):
        for index in (1, 2):
            path = image(folder, split, index)
            screenshot(Image.open(path), None, deepcopy(random)).save(path)
    found = load_dataset(folder).found
    assert list(found["id"][found["dropped"]]) == ["phantom-train-00000", "phantom-train-00003"]
    assert found["radiograph"].nunique() == len(found) - 2


def test_folds_are_stratified_and_leave_out_the_test_images():
    images = load_dataset("phantom").images
    folds = assign_folds(images, 5, seed=1)
    assert ((folds == 0) == (images["split"] == "test")).all()
    sizes = folds[folds > 0].groupby(images["stage"]).value_counts().unstack(fill_value=0)
    assert sizes.shape == (6, 5)
    assert (sizes.max(axis=1) - sizes.min(axis=1)).max() <= 1


def test_each_image_is_decoded_once_and_a_change_is_noticed(folder, monkeypatch):
    reads, read = [], cache.read_radiograph
    monkeypatch.setattr(cache, "read_radiograph", lambda path: reads.append(path) or read(path))
    before = load_dataset(folder).summary.fingerprint
    load_dataset(folder)
    assert len(reads) == 34
    path = image(folder, "train")
    state = path.stat()
    ImageOps.invert(Image.open(path)).save(path)
    os.utime(path, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert load_dataset(folder).summary.fingerprint != before
    assert reads[34:] == [path]


def test_a_changed_label_changes_the_fingerprint(folder):
    before = load_dataset(folder)
    stage = int(before.images.set_index("id")["stage"]["phantom-train-00000"])
    label(folder, "train").write_text(json.dumps({"cvm_stage": {"value": stage % 6 + 1}}))
    assert load_dataset(folder).summary.fingerprint != before.summary.fingerprint


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:200], lambda b: b[:400] + b"?" + b[401:]]
)
def test_a_damaged_cache_entry_is_made_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("CVM_CACHE", str(tmp_path))
    arrays = {"values": np.arange(100)}
    cache.remembered("kind", "key", lambda: arrays)
    (entry,) = tmp_path.glob("kind/*.npz")
    entry.write_bytes(damage(entry.read_bytes()))
    assert (cache.remembered("kind", "key", lambda: arrays)["values"] == arrays["values"]).all()


def test_one_message_names_every_bad_label(folder):
    label(folder, "train").write_text('{"cvm_stage": {"value": 7}}')
    label(folder, "valid").write_text("{")
    label(folder, "test").unlink()
    with pytest.raises(InputError, match=r"(?s)train-00000.*is 7.*valid-00000.*test-00000.bmp: no"):
        load_dataset(folder)


def test_one_message_names_every_bad_image(folder):
    image(folder, "test").write_bytes(image(folder, "test").read_bytes()[:5000])
    image(folder, "train").write_text("not a picture")
    with pytest.raises(InputError, match=r"(?s)test-00000.*truncated.*train-00000.bmp: not a PNG"):
        load_dataset(folder)


def test_a_wrong_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        load_dataset(tmp_path / "absent")
    with pytest.raises(InputError, match="train, valid and test"):
        load_dataset(tmp_path)


def test_phantoms_are_seeded_and_marked_synthetic(phantoms, tmp_path):
    phantom.write_phantoms(tmp_path, {"train": 18, "valid": 7, "test": 9}, seed=1)
    assert load_dataset(tmp_path).summary == load_dataset(phantoms).summary
    assert "synthetic" in load_dataset(tmp_path).summary.coverage


def test_phantom_vertebrae_turn_concave_from_c2_down_and_grow_tall():
    def is_concave(stage, level):
        return phantom.vertebra_outline(stage, level)[6, 1] < -0.1

    assert [sum(is_concave(s, level) for level in (2, 3, 4)) for s in range(1, 7)] == [
        0,
        1,
        2,
        3,
        3,
        3,
    ]
    heights = [-phantom.vertebra_outline(stage, 3)[:, 1].min() for stage in (4, 5, 6)]
    assert heights[0] < 0.8 < heights[1] < 1.1 < heights[2]


def test_tasks():
    assert Task.parse("CS1–3, CS4, CS5–6").name == Task.parse(3).name == "three"
    assert Task.parse("1-2,3-4,5-6").classes_of([1, 2, 3, 4, 5, 6]).tolist() == [1, 1, 2, 2, 3, 3]
    assert Task.parse("1-2,3-4,5-6").merged_into(Task.parse("three")) is None
    for wrong in ("1-6", "1-3,3-6", "1-3,5-6", "4-6,1-3", "1-3,4-3,4-6", "seven"):
        with pytest.raises(ValueError, match="unknown task"):
            Task.parse(wrong)


def test_aariz_is_recognised_and_its_resaved_copy_is_found(real_data):
    dataset = load_dataset(real_data)
    assert (dataset.summary.name, dataset.summary.listed) == ("aariz", 1000)
    assert dataset.found.set_index("id")["dropped"]["cl5lg05ug01aq074ka65k4wur"]
    assert dataset.found.set_index("id")["dropped"]["cl6cc2n5i40030771d5nd0tse"]
