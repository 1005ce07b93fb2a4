"""Paper 2's networks: two that it trains from scratch, and pretrained bases that stay frozen."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from cvmlib.model.networks import create_colour_base, layout_on
from cvmlib.model.winograd import use_winograd


def _as_colour(images: Tensor) -> Tensor:
    return images.expand(-1, 3, -1, -1).contiguous(memory_format=layout_on(images.device))


def _convolutions(filters: Sequence[int], kernel_size: int) -> list[nn.Conv2d]:
    return [
        nn.Conv2d(inputs, outputs, kernel_size, padding=kernel_size // 2)
        for inputs, outputs in pairwise([3, *filters])
    ]


class TwoLayers(nn.Module):
    """Two convolutions at full size, averaged over the image."""

    def __init__(self, filters: Sequence[int], kernel_size: int, size: tuple[int, int]) -> None:
        super().__init__()
        first, second = _convolutions(filters, kernel_size)
        self.layers = nn.Sequential(first, nn.ReLU(), second)
        self.width = filters[-1]

    def forward(self, images: Tensor) -> Tensor:
        # One image's activations fit a processor's cache, and a batch's do not.
        chunks = images.split(1) if images.is_cpu else [images]
        channels_last = (self.layers(_as_colour(chunk)).permute(0, 2, 3, 1) for chunk in chunks)
        return torch.cat([features.relu().mean((1, 2)) for features in channels_last])


class FourBlocks(nn.Sequential):
    """Convolution, ReLU, batch norm and max-pooling, four times over, then flattened."""

    def __init__(self, filters: Sequence[int], kernel_size: int, size: tuple[int, int]) -> None:
        super().__init__()
        for layer in _convolutions(filters, kernel_size):
            self.extend([layer, nn.ReLU(True), nn.BatchNorm2d(layer.out_channels), nn.MaxPool2d(2)])
        self.append(nn.Flatten())
        self.width = filters[-1] * (size[0] // 16) * (size[1] // 16)

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(_as_colour(images))


FROM_SCRATCH = {"two_layer": TwoLayers, "four_block": FourBlocks}


class FrozenBase(nn.Module):
    """A pretrained network's pooled features. It takes grey values from 0 to 1."""

    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, size: tuple[int, int], pretrained: bool) -> None:
        super().__init__()
        base = create_colour_base(name, size, pretrained)
        self.base = base.requires_grad_(False).eval()
        for buffer, key in (("mean", "mean"), ("spread", "std")):
            self.register_buffer(buffer, torch.tensor(base.pretrained_cfg[key]).view(3, 1, 1))
        self.width: int = base.head_hidden_size

    def train(self, mode: bool = True) -> Self:
        """Batch norm's statistics are part of what is frozen."""
        return super().train(False)

    def forward(self, images: Tensor) -> Tensor:
        colour = _as_colour((images - self.mean) / self.spread)
        chunks = colour.split(16) if images.is_cpu else [colour]
        return torch.cat([self.base(chunk) for chunk in chunks])


def with_dense_head(features: Any, units: int, dropout: float, outputs: int) -> nn.Module:
    """New layers start as they do in Keras, which the paper used."""
    network = nn.Sequential(
        features,
        nn.Linear(features.width, units),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(units, outputs),
    )
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.weight.requires_grad:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(cast(Tensor, layer.bias))
    use_winograd(features, least_channels=32)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
