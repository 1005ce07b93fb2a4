"""A ResNet's first convolution, batch norm and pooling, without a batch at full resolution.

A convolution is linear, so its output's mean and variance follow from those of the input's
patches. The norm then folds into the weights, and each image can be pooled while it is in cache.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Stem(nn.Module):
    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d, pool: nn.MaxPool2d) -> None:
        super().__init__()
        self.conv: Any = conv
        self.norm: Any = norm
        self.pool = pool

    def forward(self, images: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        if not images.is_cpu:
            return self.pool(norm(conv(images)))
        mean, variance = norm.running_mean, norm.running_var
        if self.training:
            mean, variance = self._batch_statistics(images)
        scale = norm.weight * (variance + norm.eps).rsqrt()
        weight, bias = conv.weight * scale[:, None, None, None], norm.bias - mean * scale
        maps = (
            functional.conv2d(image, weight, bias, conv.stride, conv.padding)
            for image in images.split(1)
        )
        return torch.cat([self.pool(each.to(memory_format=torch.channels_last)) for each in maps])

    @torch.autocast("cpu", enabled=False)
    def _batch_statistics(self, images: Tensor) -> tuple[Tensor, Tensor]:
        conv, norm = self.conv, self.norm
        sums, products, count = [], [], 0
        for image in functional.pad(images, conv.padding * 2)[:, 0]:
            size, step = conv.kernel_size[0], conv.stride[0]
            windows = image.unfold(0, size, step).unfold(1, size, step)
            patches = windows.permute(2, 3, 0, 1).reshape(size**2, -1)
            sums.append(patches.sum(1).double())
            products.append((patches @ patches.T).double())
            count += patches.shape[1]
        centre, weights = torch.stack(sums).sum(0) / count, conv.weight.flatten(1).double()
        covariance = torch.stack(products).sum(0) / count - torch.outer(centre, centre)
        mean = (weights @ centre).to(images.dtype)
        variance = (weights @ covariance * weights).sum(1).clamp(min=0).to(images.dtype)
        norm.running_mean.lerp_(mean.detach(), norm.momentum)
        norm.running_var.lerp_(variance.detach() * count / (count - 1), norm.momentum)
        return mean, variance


def fold_stem(network: Any) -> None:
    """In place, if the network begins as a plain ResNet on one channel does, pooling first."""
    layers = [getattr(network, name, None) for name in ("conv1", "bn1", "act1")]
    if list(map(type, layers)) == [nn.Conv2d, nn.BatchNorm2d, nn.MaxPool2d]:
        network.conv1 = Stem(network.conv1, network.bn1, network.act1)
        network.bn1 = network.act1 = nn.Identity()
