"""A dataset's images at the network's size, split for training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cvmlib.code_digest import library_digest
from cvmlib.data.cache import Arrays, map_decoded, remembered
from cvmlib.data.dataset import Dataset
from cvmlib.data.images import resize
from cvmlib.locator.boxes import Box, cut
from cvmlib.locator.locate import Location
from cvmlib.training.located import check_refusals, map_located
from cvmlib.training.partitions import Partition, partition
from cvmlib.training.settings import Settings

# A crop is stored with this much around it, so that a moved view still shows the neck.
MARGIN = 4 / 3


@dataclass(frozen=True)
class Part:
    """Some of the images. They stay on the device, as bytes."""

    ids: list[str]
    pixels: Tensor
    """(images, 1, height, width)"""
    targets: Tensor
    """Class numbers from 0."""
    in_training: Sequence[bool] = ()
    """Whether the network trains on this radiograph, or on a copy of it."""
    scored: Sequence[bool] = ()
    """Whether this network's prediction is the one that counts."""
    draws: int | None = None
    """The length of a training epoch, if that is not the number of images."""


def load_partitions(
    dataset: Dataset, settings: Settings, device: torch.device
) -> list[dict[str, Part]]:
    """For each network to train, its `train` and `valid` images, and `test` if that is scored."""
    pixels = torch.from_numpy(_stored_pixels(dataset.images, settings))[:, None].to(device)

    def load(rows: pd.DataFrame, of: Partition) -> Part:
        targets = torch.tensor(rows["class"].to_numpy() - 1, device=device)
        seen = list(rows["radiograph"].isin(of.rows["train"]["radiograph"]))
        images = pixels[list(rows.index)]
        return Part(list(rows["id"]), images, targets, seen, list(rows["scored"]), of.draws)

    return [
        {split: load(rows, each) for split, rows in each.rows.items()}
        for each in partition(dataset.images, settings)
    ]


def _stored_pixels(images: pd.DataFrame, settings: Settings) -> np.ndarray:
    def compute() -> Arrays:
        if settings.input == "crop":
            pixels = map_located(
                lambda found: stored_crop(found, settings), images, settings.locator
            )
        else:
            pixels = map_decoded(
                lambda file: resize(file["pixels"], *settings.size), list(images["path"])
            )
        return {"pixels": np.stack(pixels)}

    key: list[object] = [library_digest(), list(images["sha256"]), settings.size]
    if settings.input == "crop":
        check_refusals(images, settings.locator)
        key += [settings.locator, settings.straighten, settings.box_scale]
    return remembered("inputs", key, compute)["pixels"]


def crop_box(location: Location, settings: Settings) -> Box:
    """What the network sees. Along the spine, the input's shape decides the box's width."""
    height, width = settings.size
    spine = location.spine._replace(width=location.spine.height * width / height)
    return (spine if settings.straighten else location.box).grown(settings.box_scale)


def stored_crop(location: Location, settings: Settings) -> np.ndarray:
    """That box with its margin, for training and for staging alike."""
    height, width = (round(side * MARGIN) for side in settings.size)
    return cut(location.pixels, crop_box(location, settings).grown(MARGIN), height, width)
