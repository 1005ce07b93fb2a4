"""Paper 2's networks, its augmentation and its early stopping."""

import math

import pytest
import timm
import torch
from torch import nn
from torch.nn import functional

from cvmlib.model import layouts
from cvmlib.model.optimiser import Optimiser
from cvmlib.training import batches, loop, scoring
from cvmlib.training.building import create_network
from cvmlib.training.inputs import Part
from cvmlib.training.settings import Settings


def build(**values):
    torch.manual_seed(0)
    return create_network(Settings.parse({"task": "six", "image_size": 128} | values), False)


def parameters(network):
    return sum(weight.numel() for weight in network.parameters())


def part(pixels, targets):
    return Part([""] * len(targets), pixels, targets)


def test_the_final_network_has_the_papers_size():
    assert parameters(build(backbone="two_layer")) == 112_902


@pytest.mark.parametrize(
    ("name", "filters", "kernel"), [("two_layer", "8,16", 5), ("four_block", [8, 16, 4, 24], 3)]
)
def test_the_cost_that_a_search_limits_is_the_networks(name, filters, kernel):
    settings = Settings.parse({"backbone": name, "filters": filters})
    network = build(backbone=name, filters=filters, kernel_size=kernel, image_width=70)
    costs = []
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.register_forward_hook(
                lambda layer, _, output: costs.append(layer.weight[0].numel() * output.numel())
            )
    features = network[0](torch.rand(1, 1, 128, 70))
    assert features.shape == (1, network[0].width)
    assert layouts.multiply_adds(name, settings.filters, kernel, (128, 70)) == sum(costs)


def test_the_final_network_matches_a_plain_implementation():
    network, images = build(backbone="two_layer").eval(), torch.randn(2, 1, 128, 128)
    weights = list(network.parameters())
    for bias in weights[1::2]:
        nn.init.normal_(bias, std=0.1)
    x = images.repeat(1, 3, 1, 1)
    x = functional.conv2d(x, *weights[0:2], padding=1).relu()
    x = functional.conv2d(x, *weights[2:4], padding=1).relu().mean((2, 3))
    expected = functional.linear(functional.linear(x, *weights[4:6]).relu(), *weights[6:8])
    results = [
        (
            logits,
            *torch.autograd.grad(functional.cross_entropy(logits, torch.tensor([1, 4])), weights),
        )
        for logits in (network(images), expected)
    ]
    for ours, theirs in zip(*results, strict=True):
        assert (ours - theirs).norm() / theirs.norm() < 1e-3


def test_the_final_network_learns_textures():
    """Six grains of noise, which a 5×5 patch is enough to tell apart."""
    network, targets = build(backbone="two_layer"), torch.arange(6).repeat(2)
    optimiser = Optimiser(network, 1e-3)
    stripes = [(1, 1), (1, 16), (16, 1), (2, 2), (4, 16), (16, 4)]

    def draw():
        noise = [torch.randn(1, 1, 16 // y, 16 // x) for y, x in stripes * 2]
        return torch.cat([functional.interpolate(image, 16) for image in noise])

    for _ in range(120):
        optimiser.descend(functional.cross_entropy(network(draw()), targets))
    right = [network.eval()(draw()).argmax(1) == targets for _ in range(5)]
    assert torch.cat(right).float().mean() > 0.7


def test_a_frozen_base_sees_its_own_normalisation_and_never_changes():
    values = {"backbone": "mobilenetv2_050", "frozen": True, "pretrained": False, "epochs": 1}
    settings = Settings.parse(values | {"task": "six", "image_size": 64, "standardise": True})
    images = part(torch.randint(256, (6, 1, 64, 64), dtype=torch.uint8), torch.arange(6))
    network, seen = loop.build_network(settings, images), []
    before = {name: value.clone() for name, value in network.state_dict().items()}
    loop.fit(network, {"train": images, "valid": images}, settings)
    changed = [name for name, now in network.state_dict().items() if not now.equal(before[name])]
    assert changed
    assert not [name for name in changed if name.startswith("0.")]

    network[0].base.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    scoring.logits_of(network, images.pixels, settings)
    mean, spread = (
        torch.tensor(getattr(timm.get_pretrained_cfg("mobilenetv2_050"), key)).view(3, 1, 1)
        for key in ("mean", "std")
    )
    torch.testing.assert_close(seen[0], (images.pixels / 255 - mean) / spread)


def test_the_augmentation_turns_flips_and_brightens_within_the_papers_ranges():
    pixels = torch.zeros(1, 1, 64, 64, dtype=torch.uint8)
    pixels[..., 28:36, 48:56] = 128
    settings = Settings(image_size=64, augmentation="flip")
    rows, random = torch.zeros(400, dtype=int), torch.Generator().manual_seed(0)
    images = (
        batches.training_batch(part(pixels, rows[:1]), rows, settings, random)[0][:, 0] / 4 + 0.5
    )
    gain, place = images.amax((1, 2)) * 255 / 128, torch.arange(64) - 31.5
    x, y = images.sum(1) @ place, images.sum(2) @ place
    degrees = (y / x).atan().rad2deg()
    assert [gain.min(), gain.max()] == pytest.approx([0.8, 1.2], abs=0.01)
    assert [degrees.min(), degrees.max()] == pytest.approx([-10, 10], abs=0.3)
    assert (x < 0).float().mean() == pytest.approx(0.5, abs=0.08)


def test_early_stopping_ignores_small_gains(monkeypatch):
    settings = Settings(backbone="two_layer", filters=[1, 1], patience=3, min_delta=0.1)
    images = part(torch.zeros(2, 1, 8, 8, dtype=torch.uint8), torch.arange(2))
    # A cross-entropy of `loss`, whichever of the first two classes is true.
    answers = (
        torch.tensor([[1, 1, math.exp(loss) - 2]] * 2).log()
        for loss in [2, 2.5, 1, 0.95, 3, 0.91, 0.7]
    )
    monkeypatch.setattr(loop, "logits_of", lambda *_: next(answers))
    network = loop.build_network(settings, images)
    history = loop.fit(network, {"train": images, "valid": images}, settings)
    assert list(history["kept"]) == [0, 0, 1, 0, 0, 0]


def test_a_name_without_a_network_of_its_own_builds_no_other(monkeypatch):
    assert [type(build(backbone=name)[0]).__name__ for name in layouts.FILTERS] == [
        "TwoLayers",
        "FourBlocks",
    ]
    monkeypatch.setitem(layouts.FILTERS, "three_block", (8, 8, 8))
    with pytest.raises(KeyError, match="three_block"):
        build(backbone="three_block")
    with pytest.raises(KeyError, match="three_block"):
        layouts.multiply_adds("three_block", (8, 8, 8), 3, (64, 64))


def test_training_stops_early_and_scores_the_epoch_that_it_kept():
    values = {"backbone": "four_block", "filters": "4,4,4,4", "image_size": 64, "task": "six"}
    settings = Settings.parse(values | {"epochs": 50, "patience": 2, "learning_rate": 3e-3})
    torch.manual_seed(0)
    train, valid = (
        part(torch.randint(256, (12, 1, 64, 64), dtype=torch.uint8), torch.arange(12) % 6)
        for _ in range(2)
    )
    network = loop.build_network(settings, train)
    history = loop.fit(network, {"train": train, "valid": valid}, settings)
    (kept,) = history[history["kept"] == 1].itertuples()
    assert len(history) == kept.epoch + 2 < 50
    loss = functional.cross_entropy(
        scoring.logits_of(network, valid.pixels, settings), valid.targets
    )
    assert loss.item() == pytest.approx(kept.valid_loss) != history["valid_loss"].iloc[-1]
