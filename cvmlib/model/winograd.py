"""A 3×3 convolution for CPUs that needs a quarter of the multiplications, or 4/9 in bfloat16.

After Lavin and Gray (2016), arXiv:1509.09308. Each input tile and each kernel move to a basis in
which convolution is one matrix product for each of the tile's pixels.
"""

from functools import cache
from typing import Any, NamedTuple

import torch
from threadpoolctl import threadpool_info
from torch import Tensor, nn
from torch.nn import functional


class _Scheme(NamedTuple):
    """The bases are for one dimension, with a row for each pixel of an input tile's side."""

    input: list[list[float]]
    kernel: list[list[float]]
    output: list[list[float]]
    tiles_at_once: int
    """Small images go a few at a time and large ones in bands, so that tiles stay in the cache."""
    least_channels: int
    """With fewer, changing the basis costs more than it saves."""

    @property
    def side(self) -> int:
        """Of an output tile. An input tile has a pixel more all round."""
        return len(self.output)


_SCHEMES = {
    torch.float32: _Scheme(
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ],
        [
            [1 / 4, 0, 0],
            [-1 / 6, -1 / 6, -1 / 6],
            [-1 / 6, 1 / 6, -1 / 6],
            [1 / 24, 1 / 12, 1 / 6],
            [1 / 24, -1 / 12, 1 / 6],
            [0, 0, 1],
        ],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
        tiles_at_once=128,
        least_channels=32,
    ),
    # Larger tiles would magnify its coarse rounding.
    torch.bfloat16: _Scheme(
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
        [[1, 0, 0], [1 / 2, 1 / 2, 1 / 2], [1 / 2, -1 / 2, 1 / 2], [0, 0, 1]],
        [[1, 1, 1, 0], [0, 1, -1, -1]],
        tiles_at_once=256,
        least_channels=256,
    ),
}


@cache
def _bases(dtype: torch.dtype) -> list[Tensor]:
    """For the input, the kernel and the output, in two dimensions."""
    matrices = [torch.tensor(rows, dtype=torch.float64) for rows in _SCHEMES[dtype][:3]]
    return [torch.kron(matrix, matrix).to(dtype) for matrix in matrices]


def _bands(images: Tensor, margin: int) -> tuple[Tensor, ...]:
    """Views of (image, y, x, channel) as (y, x, image, tile row, tile column, channel)."""
    scheme = _SCHEMES[images.dtype]
    size, step, at_once = scheme.side + 2 * margin, scheme.side, scheme.tiles_at_once
    tiles = images.unfold(1, size, step).unfold(2, size, step).permute(4, 5, 0, 1, 2, 3)
    rows, columns = tiles.shape[3:5]
    is_large = rows * columns > 2 * at_once
    return tiles.split(max(1, at_once // columns) if is_large else rows, dim=3)


def _padded_bands(images: Tensor, margin: int) -> tuple[Tensor, ...]:
    """Of (image, channel, y, x), filled up to whole tiles, with `margin` zeros on every side."""
    below, right = (-length % _SCHEMES[images.dtype].side for length in images.shape[2:])
    sides = (0, 0, margin, margin + right, margin, margin + below)
    pixels = images.permute(0, 2, 3, 1)
    return _bands(functional.pad(pixels, sides) if any(sides) else pixels, margin)


def _change_basis(basis: Tensor, tiles: Tensor) -> Tensor:
    flat = basis @ tiles.reshape(basis.shape[1], -1)
    return flat.view(len(basis), -1, tiles.shape[-1])


def _transform_kernels(basis: Tensor, kernels: Tensor) -> Tensor:
    """Both ways they are (pixel, output channel, input channel)."""
    if kernels.dtype == torch.bfloat16:
        return _change_basis(basis, kernels)
    # This spares a copy, but leaves gaps between rows, on which only BLAS stays quick.
    return (basis @ kernels.transpose(0, 1)).transpose(0, 1)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor) -> Tensor:
        scheme, (for_input, for_kernel, for_output) = _SCHEMES[images.dtype], _bases(images.dtype)
        count, _, height, width = images.shape
        ctx.sides = [length + -length % scheme.side for length in (height, width)]
        ctx.step = max(1, scheme.tiles_at_once * scheme.side**2 // (ctx.sides[0] * ctx.sides[1]))
        kernels = _transform_kernels(for_kernel, weight.permute(2, 3, 0, 1).flatten(0, 1))
        result, inputs = images.new_empty(count, *ctx.sides, len(weight)), []
        for source, target in zip(images.split(ctx.step), result.split(ctx.step), strict=True):
            for band, tiles in zip(_padded_bands(source, 1), _bands(target, 0), strict=True):
                inputs.append(_change_basis(for_input, band))
                tiles.copy_(_change_basis(for_output, inputs[-1] @ kernels.mT).view(tiles.shape))
        ctx.save_for_backward(kernels, *inputs)
        # Autograd forbids in-place activations on a view that a custom function returns.
        return result[:, :height, :width].contiguous().permute(0, 3, 1, 2).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        for_input, for_kernel, for_output = _bases(gradient.dtype)
        kernels, *inputs = ctx.saved_tensors
        count, _, height, width = gradient.shape
        channels = kernels.shape[2]
        image_gradient = gradient.new_empty(count, height, width, channels)
        kernel_gradient = gradient.new_empty(kernels.shape)
        remaining = enumerate(inputs)
        parts = zip(gradient.split(ctx.step), image_gradient.split(ctx.step), strict=True)
        for source, target in parts:
            canvas = target.new_zeros(len(target), ctx.sides[0] + 2, ctx.sides[1] + 2, channels)
            for band, windows in zip(_padded_bands(source, 0), _bands(canvas, 1), strict=True):
                index, transformed = next(remaining)
                outputs = _change_basis(for_output.T, band)
                kernel_gradient.baddbmm_(outputs.mT, transformed, beta=min(index, 1))
                _overlap_add(_change_basis(for_input.T, outputs @ kernels), windows)
            target.copy_(canvas[:, 1 : height + 1, 1 : width + 1])
        weight_gradient = _transform_kernels(for_kernel.T, kernel_gradient).unflatten(0, (3, 3))
        return image_gradient.permute(0, 3, 1, 2), weight_gradient.permute(2, 3, 0, 1)


def _overlap_add(tiles: Tensor, windows: Tensor) -> None:
    """Add input tiles to an image's windows, which overlap by two pixels."""
    tiles = tiles.view(windows.shape)
    # Within each of these four blocks no two tiles touch the same pixel.
    for y in (slice(-2), slice(-2, None)):
        for x in (slice(-2), slice(-2, None)):
            windows[y, x].add_(tiles[y, x])


class WinogradConv2d(nn.Conv2d):
    """An `nn.Conv2d` with the same weights and results, faster on some CPU batches."""

    def forward(self, images: Tensor) -> Tensor:
        count, _, height, width = images.shape
        is_mixed = torch.is_autocast_enabled("cpu")
        dtype = torch.get_autocast_dtype("cpu") if is_mixed else images.dtype
        gains = images.is_cpu and is_faster(dtype)
        gains = gains and min(self.weight.shape[:2]) >= _SCHEMES[dtype].least_channels
        # With few pixels, transforming the kernels costs more than it saves.
        if not gains or count * height * width < 512:
            return super().forward(images)
        result: Tensor = _Convolution.apply(images.to(dtype), self.weight.to(dtype))
        return result if self.bias is None else result + self.bias.to(dtype)[:, None, None]


@cache
def is_faster(dtype: torch.dtype) -> bool:
    """Its matrix products must be as quick as PyTorch's own convolution, and no far quicker.

    With AVX-512, MKL may not use the widest instructions. With AMX, products cost so little that
    changing the basis would outweigh them. A rule, and not a timing, so that a seed repeats.
    """
    if dtype != torch.float32:
        return dtype == torch.bfloat16 and not torch.cpu._is_amx_tile_supported()
    instructions = torch.backends.cpu.get_cpu_capability()
    if instructions != "AVX512" or torch.backends.mkl.is_available():
        return instructions == "AVX2"
    kernels = {library.get("architecture") for library in threadpool_info()}
    return bool(kernels & {"SkylakeX", "Cooperlake", "SapphireRapids"})


def use_winograd(network: nn.Module, least_channels: int = 64) -> None:
    """Switch every convolution that may gain from it, in place."""
    for layer in network.modules():
        if (
            type(layer) is nn.Conv2d
            and (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
            and (layer.dilation, layer.groups, layer.padding_mode) == ((1, 1), 1, "zeros")
            and min(layer.in_channels, layer.out_channels) >= least_channels
        ):
            layer.__class__ = WinogradConv2d
