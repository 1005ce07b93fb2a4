"""Two networks: one finds the spine in a glance at a picture, and one traces it from close by."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvmlib.locator.points import POINTS, STRIP_ENDS
from cvmlib.model.networks import create_features

GLANCE, STRIP = (128, 128), (160, 96)
BACKBONE, STAGES = "resnet18.tv_in1k", 3
_DECODER_CHANNELS = 48


def _cell_centres(maps: Tensor) -> Tensor:
    """As (cell, xy), from −1 to 1."""
    down, across = ((2 * torch.arange(n, device=maps.device) + 1) / n - 1 for n in maps.shape[-2:])
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), -1).flatten(0, 1)


class Finder(nn.Module):
    """Every cell of the feature map votes on the two ends of the strip, with a weight."""

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.features, channels = create_features(BACKBONE, STAGES, pretrained)
        self.votes = nn.Conv2d(channels[-1], 3 * len(STRIP_ENDS), 1)
        nn.init.zeros_(self.votes.weight)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Places as (image, point, xy), and the logit that an upright neck faces right."""
        maps = self.votes(self.features(images)[-1]).float()
        votes = maps.flatten(2).unflatten(1, (-1, 3)).mT
        weights, places = votes[..., :1], _cell_centres(maps) + votes[..., 1:] / maps.shape[-1]
        return (places * weights.softmax(2)).sum(2), weights.logsumexp((2, 3)).amin(1) - 4


class Votes(NamedTuple):
    """Each is (image, point, cell, …)."""

    weights: Tensor
    places: Tensor
    in_view: Tensor
    cells: Tensor

    def around(self, places: Tensor, reach: float) -> Tensor:
        """Logits of a Gaussian over the cells, `reach` pixels wide."""
        apart = (self.cells - places[:, :, None]) * places.new_tensor(STRIP[::-1]) / 2
        return -0.5 * (apart**2).sum(3) / reach**2

    def tally(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each point's place, the chance that it is in view, and the share of votes near it."""
        # Votes for the same corner of another vertebra must not pull a point between the two.
        near = self.around(self.cells[self.weights.argmax(2)], reach=10) > -0.5
        shares = self.weights.softmax(2) * near
        mean = shares / shares.sum(2, True)
        places = (mean[..., None] * self.places).sum(2)
        return places, (mean * self.in_view).sum(2).sigmoid(), shares.sum(2)


class Tracer(nn.Module):
    """The finder's backbone, and a decoder whose cells are four pixels wide."""

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.features, channels = create_features(BACKBONE, STAGES, pretrained, levels=3)
        width = _DECODER_CHANNELS
        self.sideways = nn.ModuleList(nn.Conv2d(count, width, 1) for count in channels)
        # Telling C3 from C4 takes a look along the whole spine.
        self.along = nn.Conv2d(width, width, (11, 3), padding="same")
        self.merge = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()
        )
        self.votes = nn.Conv2d(width, 4 * len(POINTS), 1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Votes:
        levels = zip(self.sideways, self.features(images), strict=True)
        *finer, maps = (layer(level) for layer, level in levels)
        maps = maps + self.along(maps.relu())
        for level in reversed(finer):
            maps = level + functional.interpolate(maps, scale_factor=2.0, mode="bilinear")
        maps = self.votes(self.merge(maps)).float()
        votes, cells = maps.flatten(2).unflatten(1, (-1, 4)).mT, _cell_centres(maps)
        places = cells + votes[..., 2:] * 2 / votes.new_tensor(maps.shape[:1:-1])
        return Votes(votes[..., 0], places, votes[..., 1], cells)
