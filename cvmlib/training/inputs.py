"""A dataset's images at the network's size, split for training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cvmlib.code_digest import library_digest
from cvmlib.data.cache import Arrays, map_decoded, remembered
from cvmlib.data.dataset import Dataset
from cvmlib.data.images import resize
from cvmlib.errors import InputError
from cvmlib.locator.boxes import Box, cut
from cvmlib.locator.examples import Neck
from cvmlib.locator.locate import Location
from cvmlib.locator.located import map_located
from cvmlib.locator.points import spine_box, upright_box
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
    places: Sequence[np.ndarray] = ()
    """Where the 13 points lie in each crop."""
    refused: Sequence[bool] = ()
    """Whether `cvm predict` would refuse the image, whose crop is then a best guess."""


def load_partitions(
    dataset: Dataset, settings: Settings, device: torch.device
) -> list[dict[str, Part]]:
    """For each network to train, its `train` and `valid` images, and `test` if that is scored."""
    used = dataset.images
    stored = _stored(used, settings)
    pixels = torch.from_numpy(stored["pixels"])[:, None].to(device)
    if settings.input == "crop":
        _check_refusals(used["path"], stored["refusal"])

    def load(rows: pd.DataFrame, of: Partition) -> Part:
        targets = torch.tensor(rows["class"].to_numpy() - 1, device=device)
        seen = list(rows["radiograph"].isin(of.rows["train"]["radiograph"]))
        images = pixels[list(rows.index)]
        part = Part(list(rows["id"]), images, targets, seen, list(rows["scored"]), of.draws)
        if settings.input != "crop":
            return part
        places, refusals = stored["places"][rows.index], stored["refusal"][rows.index]
        return replace(part, places=list(places), refused=list(refusals != ""))

    return [
        {split: load(rows, each) for split, rows in each.rows.items()}
        for each in partition(used, settings)
    ]


def _stored(images: pd.DataFrame, settings: Settings) -> Arrays:
    """Every image's `pixels`, and for a crop its `places` and its `refusal`."""
    paths = list(images["path"])

    def crop(found: Location, _: str) -> tuple[np.ndarray, np.ndarray, str]:
        places = crop_box(found, settings).grown(MARGIN).to_places(found.points)
        return stored_crop(found, settings), places, found.refusal

    def compute() -> Arrays:
        if settings.input == "crop":
            fields = zip(*map_located(crop, paths, settings.locator), strict=True)
            return dict(zip(("pixels", "places", "refusal"), map(np.array, fields), strict=True))
        resized = map_decoded(lambda file: resize(file["pixels"], *settings.size), paths)
        return {"pixels": np.stack(resized)}

    key: list[object] = [library_digest(), list(images["sha256"]), settings.size]
    if settings.input == "crop":
        key += [settings.locator, settings.straighten, settings.box_scale, settings.box_aspect]
    return remembered("inputs", key, compute)


def _check_refusals(paths: pd.Series, reasons: np.ndarray) -> None:
    """A few doubtful images keep their best box, so that all arms are scored on the same ones."""
    refusals = [f"{path}: {why}" for path, why in zip(paths, reasons, strict=True) if why]
    message = f"The locator doubts {len(refusals)} of {len(paths)} images"
    if len(refusals) > len(paths) / 10:
        advice = "Correct them, or take them out of the labels."
        raise InputError("\n".join([f"{message}. {advice}", *refusals]))
    if refusals:
        print(f"{message}, and its best box is used:", *refusals, sep="\n")


def crop_box(location: Location | Neck, settings: Settings) -> Box:
    """What the network sees. Along the spine, the box has the input's shape unless told not to."""
    (height, width), spine = settings.size, spine_box(location.points)
    spine = spine._replace(width=spine.height * (settings.box_aspect or width / height))
    box = spine if settings.straighten else upright_box(location.points)
    return box.grown(settings.box_scale)


def stored_crop(location: Location, settings: Settings) -> np.ndarray:
    """That box with its margin, for training and for staging alike."""
    height, width = (round(side * MARGIN) for side in settings.size)
    return cut(location.pixels, crop_box(location, settings).grown(MARGIN), height, width)
