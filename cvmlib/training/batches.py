"""From stored pixels to the batches that the network sees."""

import numpy as np
import torch
from torch import Tensor

from cvmlib.locator import wear
from cvmlib.model import augment
from cvmlib.training.inputs import MARGIN, Part
from cvmlib.training.settings import Settings

# Scale, degrees and shift of the views that are averaged at test time.
_VIEWS = torch.tensor([[1, 0, 0, 0], [0.92, 4, 0, 0.04], [1.08, -4, 0, -0.04], [1, 0, -0.1, 0]])
# How far each of them moves in training, at a jitter of 1.
_JITTER = torch.tensor([0.12, 11, 0.16, 0.1])
_TURN = torch.tensor([0.0, 10, 0, 0])
# A body that is a fifth taller for its width is about one stage later.
_STAGES_A_STRETCH = 5


def training_batch(
    part: Part, rows: Tensor, settings: Settings, random: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Augmented images and their targets."""
    images, targets, count = part.pixels[rows] / 255, part.targets[rows], len(rows)
    if settings.wear:
        images = _worn(images, [part.places[row] for row in rows.tolist()], settings.wear, random)
    if settings.augmentation == "brightness":
        chance, amount = torch.rand(2, count, 1, 1, 1, generator=random).to(images.device)
        images = (images * torch.where(chance < 0.5, 0.8 + 0.4 * amount, 1.0)).clamp(0, 1)
        return _fixed_view(images, settings, 0), targets
    if settings.augmentation == "flip":
        return _turned_and_flipped(images, settings, random), targets
    poses = _VIEWS[0] + settings.jitter * _JITTER * augment.uniform(random, count, 4)
    maps = _maps(poses, settings)
    images = augment.vary_contrast(images, 0.35 * settings.jitter, random)
    if settings.stretch:
        # From CS4 on, a stage is a matter of height against width. So a vertebra that is made
        # taller moves towards the next stage, and its target moves with it.
        change = settings.stretch * augment.uniform(random, count) * (targets.cpu() >= 3)
        maps *= torch.stack([change / 2, -change / 2], dim=1).exp()[:, :, None]
        moved = targets + _STAGES_A_STRETCH * change.to(targets.device)
        targets = torch.where(targets >= 3, moved.clamp(2.8, 5.4), targets)
    return _normalised(augment.warp(images, maps, settings.size), settings), targets


def _worn(
    images: Tensor, places: list[np.ndarray], share: float, random: torch.Generator
) -> Tensor:
    """Each is exposed anew. This share of them is drawn on, and this share tightly cropped."""
    chance, worn = np.random.default_rng(int(torch.randint(2**62, (), generator=random))), []
    for image, points in zip(images[:, 0].cpu().numpy(), places, strict=True):
        image = wear.exposed(image, chance, amount=0.6)
        if chance.random() < share:
            image = wear.scribbled(image, points, chance)
        if chance.random() < share:
            image, _ = wear.cropped(image, points, chance)
        worn.append(image)
    return torch.from_numpy(np.stack(worn))[:, None].to(images.device)


def _turned_and_flipped(images: Tensor, settings: Settings, random: torch.Generator) -> Tensor:
    """Paper 2's augmentation: ±10°, a horizontal flip, and a gain of 0.8 to 1.2."""
    turn, side, light = augment.uniform(random, 3, len(images))
    maps = _maps(_VIEWS[0] + torch.outer(turn, _TURN), settings)
    maps[side < 0, :, 0] *= -1
    images = augment.warp(images, maps, settings.size)
    gain = (1 + 0.2 * light).view(-1, 1, 1, 1).to(images.device)
    if settings.standardise:
        # The paper normalises first. In the other order, standardising would undo the gain.
        return gain * _normalised(images, settings)
    return _normalised((gain * images).clamp(0, 1), settings)


def network_input(pixels: Tensor, settings: Settings, view: int = 0) -> Tensor:
    """One of the fixed views, for predicting."""
    return _fixed_view(pixels / 255, settings, view)


def _fixed_view(images: Tensor, settings: Settings, view: int) -> Tensor:
    if settings.input == "crop" or view:
        maps = _maps(_VIEWS[view].expand(len(images), 4), settings)
        images = augment.warp(images, maps, settings.size)
    return _normalised(images, settings)


def _maps(poses: Tensor, settings: Settings) -> Tensor:
    height, width = settings.size
    maps = augment.poses(poses[:, 0], poses[:, 1], poses[:, 2:], height / width)
    return maps / MARGIN if settings.input == "crop" else maps


def _normalised(images: Tensor, settings: Settings) -> Tensor:
    if settings.frozen:
        return images
    return augment.standardise(images) if settings.standardise else (images - 0.5) / 0.25
