"""A 3×3 convolution for CPUs that needs a quarter of the multiplications.

Winograd F(4×4, 3×3), after Lavin and Gray (2016), arXiv:1509.09308. Each 6×6 input tile and
each kernel move to a basis in which convolution is 36 independent matrix products.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def _in_two_dimensions(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float64)
    return torch.kron(matrix, matrix).float()


_INPUT_BASIS = _in_two_dimensions(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL_BASIS = _in_two_dimensions(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
_OUTPUT_BASIS = _in_two_dimensions(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)
# Small images go a few at a time and large ones in bands, so that tiles stay in the cache.
_TILES_AT_ONCE = 128


def _tiles(images: Tensor, size: int) -> Tensor:
    """View (image, y, x, channel) as (size, size, image, tile row, tile column, channel)."""
    return images.unfold(1, size, 4).unfold(2, size, 4).permute(4, 5, 0, 1, 2, 3)


def _bands(images: Tensor, size: int) -> tuple[Tensor, ...]:
    tiles = _tiles(images, size)
    rows, columns = tiles.shape[3:5]
    is_large = rows * columns > 2 * _TILES_AT_ONCE
    return tiles.split(max(1, _TILES_AT_ONCE // columns) if is_large else rows, dim=3)


def _change_basis(basis: Tensor, tiles: Tensor) -> Tensor:
    flat = basis @ tiles.reshape(basis.shape[1], -1)
    return flat.view(len(basis), -1, tiles.shape[-1])


def _kernels(weight: Tensor) -> Tensor:
    """(36, output channel, input channel)"""
    return (_KERNEL_BASIS @ weight.permute(0, 2, 3, 1).flatten(1, 2)).transpose(0, 1)


def _padded(images: Tensor, margin: int) -> Tensor:
    """Channels last, filled up to whole tiles, with `margin` zeros on every side."""
    height, width = images.shape[2:]
    sides = (0, 0, margin, margin + -width % 4, margin, margin + -height % 4)
    pixels = images.permute(0, 2, 3, 1)
    return functional.pad(pixels, sides) if any(sides) else pixels


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor) -> Tensor:
        count, _, height, width = images.shape
        rows, columns = -(-height // 4), -(-width // 4)
        ctx.step = max(1, _TILES_AT_ONCE // (rows * columns))
        kernels = _kernels(weight)
        result = images.new_empty(count, 4 * rows, 4 * columns, len(weight))
        inputs = []
        for source, target in zip(images.split(ctx.step), result.split(ctx.step), strict=True):
            for band, tiles in zip(_bands(_padded(source, 1), 6), _bands(target, 4), strict=True):
                inputs.append(_change_basis(_INPUT_BASIS, band))
                tiles.copy_(_change_basis(_OUTPUT_BASIS, inputs[-1] @ kernels.mT).view(tiles.shape))
        # The kernels are four times the weights' size and quick to make again, so are not kept.
        ctx.save_for_backward(weight, *inputs)
        # Autograd forbids in-place activations on a view that a custom function returns.
        return result[:, :height, :width].contiguous().permute(0, 3, 1, 2).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        weight, *inputs = ctx.saved_tensors
        kernels = _kernels(weight)
        count, _, height, width = gradient.shape
        channels = kernels.shape[2]
        image_gradient = gradient.new_empty(count, height, width, channels)
        kernel_gradient = gradient.new_empty(kernels.shape)
        remaining = enumerate(inputs)
        parts = zip(gradient.split(ctx.step), image_gradient.split(ctx.step), strict=True)
        for source, target in parts:
            sides = height + -height % 4 + 2, width + -width % 4 + 2
            canvas = target.new_zeros(len(target), *sides, channels)
            for band, windows in zip(_bands(_padded(source, 0), 4), _bands(canvas, 6), strict=True):
                index, transformed = next(remaining)
                outputs = _change_basis(_OUTPUT_BASIS.T, band)
                kernel_gradient.baddbmm_(outputs.mT, transformed, beta=min(index, 1))
                _overlap_add(_change_basis(_INPUT_BASIS.T, outputs @ kernels), windows)
            target.copy_(canvas[:, 1 : height + 1, 1 : width + 1])
        weight_gradient = _KERNEL_BASIS.T @ kernel_gradient.transpose(0, 1)
        return (
            image_gradient.permute(0, 3, 1, 2),
            weight_gradient.unflatten(1, (3, 3)).permute(0, 3, 1, 2),
        )


def _overlap_add(tiles: Tensor, windows: Tensor) -> None:
    """Add 6×6 tiles to an image's windows, which are four pixels apart."""
    tiles = tiles.view(windows.shape)
    # Within each of these four blocks no two tiles touch the same pixel.
    for y in (slice(0, 4), slice(4, 6)):
        for x in (slice(0, 4), slice(4, 6)):
            windows[y, x].add_(tiles[y, x])


class WinogradConv2d(nn.Conv2d):
    """An `nn.Conv2d` with the same weights and results, faster on float32 CPU batches."""

    def forward(self, images: Tensor) -> Tensor:
        count, _, height, width = images.shape
        # With few pixels, transforming the kernels costs more than it saves.
        is_float32 = images.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if not images.is_cpu or not is_float32 or count * height * width < 512:
            return super().forward(images)
        result: Tensor = _Convolution.apply(images, self.weight)
        return result if self.bias is None else result + self.bias[:, None, None]


def use_winograd(network: nn.Module, least_channels: int = 64) -> None:
    """Switch every convolution that gains from it, in place."""
    for layer in network.modules():
        if (
            type(layer) is nn.Conv2d
            and (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
            and (layer.dilation, layer.groups, layer.padding_mode) == ((1, 1), 1, "zeros")
            and min(layer.in_channels, layer.out_channels) >= least_channels
        ):
            layer.__class__ = WinogradConv2d
