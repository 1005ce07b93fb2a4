"""Each loss against a naive loop, and at work in the training loop."""

import math

import pytest
import torch
from torch.nn import functional

from cvmlib.model import losses
from cvmlib.model.losses import LOSSES
from cvmlib.training import hardware, loop, scoring
from cvmlib.training.inputs import Part
from cvmlib.training.settings import Settings

LOGITS = 3 * torch.randn(40, 4, generator=torch.Generator().manual_seed(0))
TARGET = torch.arange(40) % 4
WEIGHTS = torch.tensor([1.6, 1.1, 0.8, 0.5])


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


def test_cross_entropy():
    assert losses.cross_entropy(LOGITS, TARGET) == pytest.approx(
        functional.cross_entropy(LOGITS, TARGET)
    )


def test_weighted_is_pytorchs_weighted_cross_entropy():
    assert LOSSES["weighted"].function(LOGITS, TARGET, WEIGHTS) == pytest.approx(
        functional.cross_entropy(LOGITS, TARGET, WEIGHTS)
    )


@pytest.mark.parametrize("gamma", [0, 0.5, 2, 3])
def test_focal(gamma):
    total = 0
    for row, true in zip(LOGITS.tolist(), TARGET, strict=True):
        p = math.exp(row[true]) / sum(map(math.exp, row))
        total += WEIGHTS[true] * (1 - p) ** gamma * -math.log(p)
    expected = float(total / WEIGHTS[TARGET].sum())
    assert losses.focal(LOGITS, TARGET, WEIGHTS, gamma) == pytest.approx(expected, rel=1e-5)


def test_focal_has_a_finite_gradient_when_certain():
    logits = torch.tensor([[200.0, 0, 0, 0]], requires_grad=True)
    losses.focal(logits, TARGET[:1], WEIGHTS, 0.5).backward()
    assert logits.grad.isfinite().all()


def test_thresholds():
    terms = [
        -math.log(sigmoid(logit) if true > rank else 1 - sigmoid(logit))
        for row, true in zip(LOGITS[:, :3].tolist(), TARGET, strict=True)
        for rank, logit in enumerate(row)
    ]
    assert losses.thresholds(LOGITS[:, :3], TARGET) == pytest.approx(sum(terms) / 120, rel=1e-5)


def test_the_ordinal_prediction_is_the_number_of_thresholds_passed_even_if_they_cross():
    ordinal = LOSSES["ordinal"]
    assert torch.equal(ordinal.decide(ordinal.probabilities(LOGITS)), (LOGITS > 0).sum(1))


@pytest.mark.parametrize("name", LOSSES)
def test_probabilities_are_a_distribution(name):
    probabilities = LOSSES[name].probabilities(20 * LOGITS)
    assert (probabilities >= 0).all()
    assert torch.allclose(probabilities.sum(1), torch.ones(40))


def bars(seed):
    """Noise, with a bar whose height gives the class."""
    noise = torch.randint(100, (40, 1, 64, 64), generator=torch.Generator().manual_seed(seed))
    bar = torch.arange(64)[:, None] < 12 * (TARGET + 1).view(-1, 1, 1, 1)
    return Part([""] * 40, (noise + 120 * bar).byte(), TARGET)


@pytest.mark.parametrize("name", LOSSES)
def test_every_loss_learns(name):
    hardware.set_up("cpu")
    network = {"backbone": "four_block", "filters": [4] * 4, "image_size": 64, "dropout": 0}
    recipe = {"epochs": 30, "batch_size": 8, "learning_rate": 0.01, "schedule": "one_cycle"}
    settings = Settings.parse({"loss": name, "task": "1,2-3,4,5-6"} | network | recipe)
    parts = {"train": bars(0), "valid": bars(1)}
    trained = loop.build_network(settings, parts["train"])
    loop.fit(trained, parts, settings)
    probabilities = scoring.probabilities_of([trained], parts["valid"].pixels, settings)
    assert (LOSSES[name].decide(probabilities) == TARGET).float().mean() > 0.9


@pytest.mark.parametrize("name", LOSSES)
def test_every_loss_has_a_formula_for_the_notebooks(name):
    assert "$" in LOSSES[name].function.__doc__


def test_soft_labels():
    total = 0
    for row, true in zip(LOGITS.log_softmax(1).tolist(), TARGET.tolist(), strict=True):
        bell = [math.exp(-((k - true) ** 2) / (2 * 0.6**2)) for k in range(4)]
        total -= sum(b * log_p for b, log_p in zip(bell, row, strict=True)) / sum(bell)
    assert losses.soft_labels(LOGITS, TARGET, 0.6) == pytest.approx(total / 40, rel=1e-5)


def test_corn():
    terms = [
        -math.log(sigmoid(logit) if true > rank else 1 - sigmoid(logit))
        for row, true in zip(LOGITS[:, :3].tolist(), TARGET, strict=True)
        for rank, logit in enumerate(row[: true + 1])
    ]
    assert losses.corn(LOGITS[:, :3], TARGET) == pytest.approx(sum(terms) / len(terms), rel=1e-5)
    assert LOSSES["corn"].probabilities(torch.zeros(1, 3)).tolist() == [[0.5, 0.25, 0.125, 0.125]]
