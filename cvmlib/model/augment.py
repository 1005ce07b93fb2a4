"""Changes of pose and contrast, made a batch at a time on the batch's device."""

import torch
from torch import Tensor
from torch.nn import functional


def uniform(random: torch.Generator, *shape: int) -> Tensor:
    """From −1 to 1."""
    return 2 * torch.rand(shape, generator=random) - 1


def poses(scale: Tensor, degrees: Tensor, shift: Tensor, aspect: float = 1) -> Tensor:
    """(image, 2, 3) maps from output to input, both measured from −1 to 1 on each axis.

    `aspect` is height over width, without which a turn would shear an oblong image.
    """
    cos, sin = scale * degrees.deg2rad().cos(), scale * degrees.deg2rad().sin()
    rows = [cos, -sin * aspect, shift[:, 0], sin / aspect, cos, shift[:, 1]]
    return torch.stack(rows, dim=1).view(-1, 2, 3)


def warp(images: Tensor, maps: Tensor, size: tuple[int, int]) -> Tensor:
    # In bfloat16 the grid would be off by up to half a pixel.
    with torch.autocast(images.device.type, enabled=False):
        grid = functional.affine_grid(maps.to(images.device), [len(images), 1, *size], False)
    return functional.grid_sample(images, grid, align_corners=False)


def vary_contrast(images: Tensor, amount: float, random: torch.Generator) -> Tensor:
    """Raise each image, on a scale of 0 to 1, to a power of up to e to the ± `amount`."""
    return images ** (amount * uniform(random, len(images), 1, 1, 1)).exp().to(images.device)


def standardise(images: Tensor) -> Tensor:
    """Each image by itself, which removes most of what differs between X-ray devices."""
    spread, mean = torch.std_mean(images, dim=(2, 3), keepdim=True)
    return (images - mean) / (spread + 1e-3)
