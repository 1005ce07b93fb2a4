"""The fast training path computes what paper 1 describes."""

import pytest
import timm
import torch
from torch.nn.functional import cross_entropy

from cvmlib.training import loop
from cvmlib.training.batches import network_input, training_batch
from cvmlib.training.inputs import Part
from cvmlib.training.settings import Settings

TARGETS = torch.tensor([0] * 93 + [1] * 185 + [2] * 422)


def test_class_weights_match_the_paper():
    assert loop.class_weights(TARGETS, 3).tolist() == pytest.approx([1.377, 0.976, 0.646], abs=5e-4)


def test_an_absent_class_gets_no_weight():
    assert loop.class_weights(torch.tensor([0, 2]), 3).tolist() == [1, 0, 1]


def test_shuffling_draws_each_image_once():
    order = loop.epoch_order(TARGETS, Settings(), torch.Generator().manual_seed(0)).tolist()
    assert sorted(order) == list(range(700)) != order


def test_the_weighted_sampler_draws_classes_by_the_root_of_their_size():
    random, settings = torch.Generator().manual_seed(0), Settings(loss="weighted")
    draws = torch.stack([loop.epoch_order(TARGETS, settings, random) for _ in range(100)])
    roots = TARGETS.bincount().sqrt()
    assert draws.shape == (100, 700)
    assert torch.allclose(
        TARGETS[draws].ravel().bincount() / 70_000, roots / roots.sum(), atol=0.01
    )


def test_half_of_the_training_images_change_brightness_by_up_to_a_fifth():
    pixels = torch.full((4000, 1, 1, 1), 102, dtype=torch.uint8)
    assert network_input(pixels, Settings()).unique().item() == pytest.approx((0.4 - 0.5) / 0.25)
    part, random = Part([], pixels, torch.zeros(4000)), torch.Generator().manual_seed(0)
    factors = (training_batch(part, torch.arange(4000), Settings(), random)[0] * 0.25 + 0.5) / 0.4
    assert ((factors - 1).abs() < 1e-5).float().mean() == pytest.approx(0.5, abs=0.03)
    assert (factors.min(), factors.max()) == pytest.approx((0.8, 1.2), abs=0.005)


def test_one_channel_trains_as_plain_three_channel_resnet_does():
    # Double precision, since Adam turns rounding in a near-zero gradient into a whole step.
    settings = Settings(image_size=64)
    pixels = torch.randint(256, (6, 1, 64, 64), generator=torch.Generator().manual_seed(0))
    part = Part(list("abcdef"), pixels.byte(), torch.tensor([0, 1, 2, 2, 1, 2]))
    ours = loop.build_network(settings, part).double()
    plain = timm.create_model(settings.backbone, pretrained=True, num_classes=3).double()
    plain.fc.load_state_dict(ours.fc.state_dict())
    summed = plain.conv1.weight.detach().sum(1, keepdim=True)
    assert torch.allclose(ours.conv1.conv.weight, summed, atol=1e-6)
    ours.conv1.conv.weight.data.copy_(summed)
    images, start = (
        network_input(part.pixels, settings).double(),
        ours.conv1.conv.weight.detach().clone(),
    )
    optimiser = loop.build_optimiser(ours, settings, 6)
    adam = torch.optim.Adam(plain.parameters(), 1e-4)
    for _ in range(4):
        optimiser.descend(cross_entropy(ours(images), part.targets))
        adam.zero_grad()
        cross_entropy(plain(images.repeat(1, 3, 1, 1)), part.targets).backward()
        adam.step()
    moved = plain.conv1.weight.sum(1, keepdim=True) - start
    assert (ours.conv1.conv.weight - start - moved).norm() < 1e-6 * moved.norm()
    assert torch.allclose(ours(images), plain(images.repeat(1, 3, 1, 1)), atol=1e-6)


def test_coral_has_one_weight_vector_and_starts_at_the_training_frequencies():
    part = Part([], torch.zeros(700, 1, 1, 1), TARGETS)
    network = loop.build_network(Settings(loss="coral", stages=1), part)
    assert network.head[0].out_features == 1
    assert network.head[1].bias.sigmoid().tolist() == pytest.approx([607 / 700, 422 / 700])


def test_a_vertebra_stretched_taller_gets_a_later_stage_from_cs4_on():
    pixels = torch.zeros(200, 1, 64, 64, dtype=torch.uint8)
    pixels[..., 12:52, 12:52] = 255
    part, random = Part([], pixels, torch.tensor([1, 4] * 100)), torch.Generator().manual_seed(0)
    settings = Settings(
        task="six", loss="soft", image_size=64, augmentation="pose", jitter=0, stretch=0.2
    )
    images, targets = training_batch(part, torch.arange(200), settings, random)
    heights = images[:, 0, :, 32].sum(1)
    assert (targets[::2] == 1).all()
    assert torch.stack([heights[1::2], targets[1::2]]).corrcoef()[0, 1] > 0.95
