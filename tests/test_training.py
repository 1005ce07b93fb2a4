import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from support import ROOT, train

from cvmlib.code_digest import RELEASED, code_digest, training_cells
from cvmlib.data.dataset import load_dataset
from cvmlib.errors import InputError
from cvmlib.locator.locate import Locator
from cvmlib.locator.registry import SHIPPED_LOCATOR
from cvmlib.model.losses import LOSSES
from cvmlib.stats import metrics
from cvmlib.training import batches, inputs, loop, scoring
from cvmlib.training.parameters import PARAMETERS
from cvmlib.training.partitions import partition
from cvmlib.training.settings import TRAINING_VERSION, Settings

CROP = {
    "input": "crop",
    "straighten": True,
    "standardise": True,
    "augmentation": "pose",
    "schedule": "one_cycle",
    "weight_decay": 0.05,
    "views": 4,
    "stages": 2,
}
SMALL = {"backbone": "four_block", "filters": [4, 4, 4, 4]}
# For each training version: settings, and the first class's probability for three test images.
RECORDED = {
    3: [
        ({"loss": "focal", "epochs": 2}, [0.1196, 0.1342, 0.1097]),
        ({"loss": "ordinal", "task": "six"}, [0.2649, 0.3416, 0.4375]),
        (
            CROP
            | {
                "task": "six",
                "loss": "soft",
                "stretch": 0.14,
                "pretraining_steps": 2,
                "folds": 2,
                "learning_rate": 1e-3,
            },
            [0.3185, 0.3124, 0.3515],
        ),
        (
            SMALL | {"seed": 1, "folds": 2, "epochs": 3, "learning_rate": 3e-3},
            [0.371, 0.3926, 0.3625],
        ),
    ]
}


def test_the_same_seed_gives_the_same_predictions(phantoms):
    first = train(phantoms, seed=3, loss="weighted")
    pd.testing.assert_frame_equal(first, train(phantoms, seed=3, loss="weighted"), check_exact=True)
    assert not first.equals(train(phantoms, seed=4, loss="weighted"))


@pytest.mark.parametrize(("values", "expected"), RECORDED[TRAINING_VERSION])
def test_predictions_are_those_of_this_training_version(phantoms, values, expected):
    """If this fails, stored runs no longer match the code: undo the change or raise the version."""
    assert list(train(phantoms, **values)["p1"].tail(3)) == pytest.approx(expected, abs=0.01)


def test_the_released_code_is_pinned():
    found = code_digest(training_cells(ROOT / "notebooks" / "train.ipynb"), PARAMETERS)
    assert found == RELEASED, (
        "The training code has changed, so no stored or published run counts as done. If the same "
        "settings would now give other predictions (see the test above), raise TRAINING_VERSION "
        f'first. Then set RELEASED = "{found}" in cvmlib/code_digest.py.'
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_predicts_any_grouping(phantoms, loss):
    predictions = train(phantoms, loss=loss, task="1,2-3,4,5-6", **SMALL)
    assert list(predictions[["p1", "p2", "p3", "p4"]].sum(axis=1)) == pytest.approx([1] * 16, 1e-5)
    assert set(predictions["predicted"]) <= set(predictions["true"]) == {1, 2, 3, 4}


@pytest.mark.parametrize("backbone", ["mobilenetv3_small_050", "vit_tiny_patch16_224"])
def test_other_backbones_train(phantoms, backbone):
    assert train(phantoms, backbone=backbone, pretrained=False)["p1"].between(0, 1).all()


def test_a_model_learns_from_the_phantoms_but_imperfectly():
    rows = train("phantom", task="six", loss="soft", epochs=5, learning_rate=2e-3, **CROP)
    counts = metrics.confusion(rows["true"], rows["predicted"], 6)
    assert metrics.qwk(counts) > 0.7
    assert metrics.accuracy(counts) < 0.95


def test_a_diverging_run_stops(phantoms):
    with pytest.raises(FloatingPointError, match="diverged"):
        train(phantoms, learning_rate=1e30, epochs=3, stages=1)


@pytest.mark.parametrize("folds", [0, 3])
def test_no_network_is_scored_on_an_image_that_it_trained_on(phantoms, folds):
    partitions = inputs.load_partitions(
        load_dataset(phantoms), Settings(folds=folds), torch.device("cpu")
    )
    assert len(partitions) == max(folds, 1)
    for parts in partitions:
        ids = [name for part in parts.values() for name in part.ids]
        assert len(ids) == len(set(ids)) == 34
        assert all(name.startswith("phantom-test") for name in parts["test"].ids)


def test_each_seed_has_its_own_folds_which_all_its_arms_share(phantoms):
    images = load_dataset(phantoms).images

    def folds(**values):
        return [each.rows["valid"] for each in partition(images, Settings(folds=3, **values))]

    def ids(**values):
        return [set(rows["id"]) for rows in folds(**values)]

    assert ids(seed=1) == ids(seed=1, task="six", loss="corn")
    assert len({frozenset(fold) for seed in range(3) for fold in ids(seed=seed)}) == 9
    stages = [[sorted(rows["stage"]) for rows in folds(seed=seed)] for seed in (0, 1)]
    assert stages[0] == stages[1]


def test_box_aspect_widens_a_straightened_crop_but_not_the_input(phantoms):
    def places(**values):
        settings = Settings.parse(CROP | {"image_size": 64} | values)
        (parts,) = inputs.load_partitions(load_dataset(phantoms), settings, torch.device("cpu"))
        assert batches.network_input(parts["test"].pixels, settings).shape[2:] == (64, 64)
        return np.array(parts["test"].places)

    assert places(box_aspect=0.5) == pytest.approx(places() * [2, 1])
    assert Settings.parse({"input": "crop", "box_aspect": 0.5}).box_aspect == 0


@pytest.mark.parametrize(
    ("precision", "has_it", "expected"),
    [
        ("bfloat16", True, torch.bfloat16),
        ("bfloat16", False, torch.float32),
        ("float32", True, torch.float32),
    ],
)
def test_validation_has_the_precision_of_training_and_predictions_never_do(
    monkeypatch, precision, has_it, expected
):
    monkeypatch.setattr("cvmlib.model.precision.has_bfloat16", lambda device: has_it)
    settings = Settings(epochs=1, precision=precision)
    images = inputs.Part(["a", "b"], torch.zeros(2, 1, 4, 4, dtype=torch.uint8), torch.arange(2))
    network, seen = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(16, 3)), []
    network.register_forward_hook(lambda layer, _, out: seen.append((layer.training, out.dtype)))
    loop.fit(network, {"train": images, "valid": images}, settings)
    scoring.probabilities_of([network], images.pixels, settings)
    assert seen == [(True, expected), (False, expected), (False, torch.float32)]


def test_a_search_scores_each_development_image_once_and_no_test_image(phantoms):
    predictions = train(phantoms, folds=3, score_test=False, stages=1, task="six")
    stages = load_dataset(phantoms).summary.stages
    assert set(predictions["split"]) == {"fold1", "fold2", "fold3"}
    assert "".join(map(str, predictions["true"])) == stages["train"] + stages["valid"]


def test_films_and_crops_of_them_can_be_mixed(phantoms, folder):
    for path in sorted(folder.glob("*/Cephalograms/*"))[::2]:
        Image.open(path).crop((50, 150, 200, 420)).save(path)
    settings, device = Settings.parse(CROP | {"image_size": 64}), torch.device("cpu")
    whole, mixed = (
        inputs.load_partitions(load_dataset(data), settings, device)[0]["test"]
        for data in (phantoms, folder)
    )
    assert not any(mixed.refused)
    assert np.abs(np.subtract(whole.places, mixed.places)).mean() < 0.01


def test_cropping_stops_where_many_necks_are_cut_off(folder):
    for path in folder.glob("*/Cephalograms/*"):
        Image.open(path).crop((0, 0, 384, 275)).save(path)
    with pytest.raises(InputError, match=r"(?s)locator doubts.*cut off"):
        train(folder, **CROP)


def test_a_network_starts_from_the_tracer_and_keeps_its_fixed_stages(phantoms):
    values = {"stages": 3, "from_tracer": True, "fixed_stages": 1, "image_size": 64, "epochs": 1}
    settings = Settings.parse(CROP | values | {"wear": 0.5, "precision": "bfloat16"})
    (parts,) = inputs.load_partitions(load_dataset(phantoms), settings, torch.device("cpu"))
    network = loop.build_network(settings, parts["train"])
    loop.fit(network, parts, settings)
    tracer = dict(Locator.load(SHIPPED_LOCATOR).tracer.features.named_parameters())
    moved = {
        name: (w - tracer[name]).abs().max() for name, w in network.features.named_parameters()
    }
    assert {name.partition(".")[0] for name in moved if moved[name]} == {"layer2", "layer3"}
    assert max(moved.values()) < 0.01
