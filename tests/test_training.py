import pandas as pd
import pytest
import torch
from PIL import Image
from support import ROOT, train

from cvmlib.code_digest import RELEASED, code_digest, training_cells
from cvmlib.data.dataset import load_dataset
from cvmlib.errors import InputError
from cvmlib.model.losses import LOSSES
from cvmlib.stats import metrics
from cvmlib.training import inputs
from cvmlib.training.parameters import PARAMETERS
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
# For each training version: settings, and the first class's probability for three test images.
RECORDED = {
    1: [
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
            [0.3079, 0.2918, 0.3421],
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
def test_every_loss_trains_on_any_grouping(phantoms, loss):
    predictions = train(phantoms, loss=loss, task="1,2-3,4,5-6", stages=1)
    assert predictions[["p1", "p2", "p3", "p4"]].sum(axis=1).to_numpy() == pytest.approx(
        1, abs=1e-5
    )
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


def test_a_search_scores_each_development_image_once_and_no_test_image(phantoms):
    predictions = train(phantoms, folds=3, score_test=False, stages=1, task="six")
    stages = load_dataset(phantoms).summary.stages
    assert set(predictions["split"]) == {"fold1", "fold2", "fold3"}
    assert "".join(map(str, predictions["true"])) == stages["train"] + stages["valid"]


def test_cropping_what_is_no_whole_head_is_refused(folder):
    for path in folder.glob("*/Cephalograms/*"):
        Image.open(path).crop((70, 180, 170, 380)).save(path)
    with pytest.raises(InputError, match="set `input` to 'cropped'"):
        train(folder, **CROP)
    assert len(train(folder, input="cropped", stages=1)) == 16
