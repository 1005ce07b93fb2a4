"""What `cvm study` checks before it trains."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps
from typer.testing import CliRunner

from cvmlib.cli import app
from cvmlib.data.dataset import load_dataset
from cvmlib.errors import InputError
from cvmlib.locator.refusals import UNRECOGNISED
from cvmlib.runs.workflow import Options, check_study
from cvmlib.training.parameters import data_choice
from cvmlib.training.screening import DataChoice, open_dataset

TINY = "seeds: [0]\narms: {whole: {backbone: four_block, image_size: 64}}\n"
SPOILT = {
    "the image is blank": lambda image: Image.new("L", image.size, 9),
    "the film is upside down": lambda image: image.rotate(180),
    "the film lies on its side": lambda image: image.rotate(90, expand=True),
    "the film is a negative, with dark bone": ImageOps.invert,
    UNRECOGNISED: lambda image: Image.fromarray(
        np.random.default_rng(0).integers(0, 255, image.size, dtype=np.uint8)
    ),
}


def dry_run(project, *options, params=TINY):
    (project / "tiny.yml").write_text(params)
    arguments = ["study", "tiny.yml", "--dry-run", *map(str, options)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def films(folder, split="*"):
    return sorted(folder.glob(f"{split}/Cephalograms/*"))


def test_an_unfit_image_stops_a_study_or_is_left_out_and_counted(project, folder):
    spoilt = dict(zip(films(folder, "test"), SPOILT, strict=False))
    for path, reason in spoilt.items():
        SPOILT[reason](Image.open(path)).save(path)
    with pytest.raises(InputError, match=r"5 of 34 images are unfit.*--leave-out-unfit") as refusal:
        dry_run(project, "--data", folder)
    assert str(refusal.value).splitlines()[1:] == [f"{p}: {why}" for p, why in spoilt.items()]

    said = dry_run(project, "--data", folder, "--leave-out-unfit")
    assert "29 of 34 listed images used" in said
    assert re.search(r"Warning: the test split has no image of CS\d", said)
    assert dry_run(project, "--data", folder, params=TINY + "leave_out_unfit: true") == said
    kept = dry_run(project, "--data", folder, "--leave-out-unfit", "--keep-unrecognised")
    assert "30 of 34 listed images used" in kept

    summary = open_dataset(data_choice({"data": str(folder), "leave_out_unfit": True})).summary
    assert summary.left_out == dict.fromkeys(SPOILT, 1)
    assert summary.found - summary.fit == 5
    assert "the film is upside down (1)" in summary.reasons
    for path in spoilt:
        path.unlink()
    assert load_dataset(folder).summary.fingerprint == summary.fingerprint


def test_external_images_are_screened_too(phantoms, folder):
    for path in films(folder)[2:]:
        path.unlink()
    blank, other = films(folder)
    Image.new("L", (400, 400)).save(blank)
    Image.open(other).crop((0, 0, 384, 440)).save(other)
    choice = {"data": str(phantoms), "external": str(folder)}
    with pytest.raises(InputError, match=f"{blank.name}: the image is blank"):
        open_dataset(DataChoice(**choice))
    summary = open_dataset(DataChoice(**choice, leave_out_unfit=True)).summary
    assert (summary.left_out, summary.external.left_out) == ({}, {"the image is blank": 1})
    assert len(summary.stages["external"]) == 1


def test_a_film_whose_neck_is_cut_off_or_covered_is_still_a_radiograph(folder):
    cut, covered = films(folder)[:2]
    Image.open(cut).crop((0, 0, 384, 310)).save(cut)
    image = Image.open(covered)
    image.paste(250, (0, 300, 170, 448))
    image.save(covered)
    assert open_dataset(DataChoice(data=str(folder))).summary.used == 34


def test_neck_crops_are_screened_as_whole_films_are(project, folder):
    for path in films(folder):
        Image.open(path).crop((50, 150, 200, 420)).save(path)
    assert "34 of 34 listed images used" in dry_run(project, "--data", folder)
    noise, negative = films(folder)[:2]
    SPOILT[UNRECOGNISED](Image.open(noise)).save(noise)
    ready_made = TINY.replace("}}", "}, neck: {backbone: four_block, input: cropped}}")
    assert "not recognised: 1 images" in dry_run(project, "--data", folder, params=ready_made)
    ImageOps.invert(Image.open(negative)).save(negative)
    with pytest.raises(InputError, match=f"{negative.name}: the film is a negative"):
        dry_run(project, "--data", folder, params=ready_made)


def test_columns_are_named_in_the_file_or_the_command_and_never_stored(project, phantoms):
    images = load_dataset(phantoms).images
    images["path"] = [shutil.copy(path, project) for path in images["path"]]
    images = images.assign(ID="the same").rename(columns={"stage": "Stage (Dr K)"})
    images[["path", "Stage (Dr K)", "split", "ID"]].to_csv("labels.csv", index=False)
    in_file = TINY + "data: labels.csv\ncolumns: {stage: Stage (Dr K), patient: ID}"
    assert "'Stage (Dr K)' as stage" in dry_run(project, "--column", "patient=", params=in_file)
    checked = check_study(project / "tiny.yml", Options({"columns": ["patient=none"]}))
    assert checked.data.columns == {"stage": "Stage (Dr K)", "patient": None}
    assert "Dr K" not in checked.plan.model_dump_json()

    images[["path", "Stage (Dr K)"]].head(1).to_csv("one.csv", index=False)
    external = "--data", phantoms, "--external", "one.csv"
    assert "1 external" in dry_run(project, *external, "--external-column", "stage=Stage (Dr K)")
    for wrong, message in {"stage": "like stage=HEADER", "stag=x": "mean 'stage'"}.items():
        with pytest.raises(InputError, match=message):
            dry_run(project, "--column", wrong)


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        ("backbone: resnet81", "unknown backbone 'resnet81'"),
        ("backbone: resnet18.a1_in1kk", "Its pretrained weights: .*resnet18.a1_in1k"),
        ("backbone: test_vit, stages: 2", "cannot be cut after 2 stages"),
        ("backbone: mobilenetv2_035", "has no pretrained weights"),
        ("backbone: inception_v3, image_size: 64", "does not work on 64×64 images"),
    ],
)
def test_a_dry_run_tries_the_backbone(project, phantoms, arm, message):
    with pytest.raises(InputError, match=f"(?s)tiny.yml: arm 'a': .*{message}"):
        dry_run(project, "--data", phantoms, params=f"seeds: [0]\narms: {{a: {{{arm}}}}}")


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_a_dry_run_checks_the_device(project, phantoms, device):
    with pytest.raises(InputError, match=f"device '{device}'"):
        dry_run(project, "--data", phantoms, "--device", device)


def test_what_was_checked_once_needs_no_torch_again(project, phantoms):
    dry_run(project, "--data", phantoms, params="seeds: [0]\narms: {a: {stages: 1}}")
    code = (
        "import sys; from cvmlib.cli import app; app(standalone_mode=False); "
        "sys.exit('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", code, "study", "tiny.yml", "--data", phantoms, "-n"]
    assert subprocess.run(command).returncode == 0
