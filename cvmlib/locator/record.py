"""What a new locator is trained on and measured on, and the file that keeps both."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

import pandas as pd
from pydantic import BaseModel, Field

from cvmlib.data.dataset import Dataset
from cvmlib.errors import InputError, unknown
from cvmlib.locator.locate import Locator
from cvmlib.locator.self_labelling import Film, trace_anywhere
from cvmlib.model.weights import save_weights


class LocatorSettings(BaseModel, frozen=True, strict=True):
    seed: int = Field(ge=0, lt=2**32)
    steps: int = Field(ge=10)
    unseen_device: str | None
    out: Path = Field(exclude=True)


def split_images(dataset: Dataset, unseen_device: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The images to train on, and those to measure on: the test split, or one device's."""
    images = dataset.images
    is_test = images["split"] == "test"
    if unseen_device is None:
        return images[~is_test], images[is_test]
    devices = sorted(set(images["device"][~is_test]))
    if unseen_device not in devices or len(devices) < 2:
        raise InputError(unknown("or only device", unseen_device, devices))
    on_device = images["radiograph"].isin(images["radiograph"][images["device"] == unseen_device])
    return images[~is_test & ~on_device], images[~is_test & on_device]


def measure_locator(locator: Locator, films: Sequence[Film]) -> dict[str, float]:
    """With no labelled point to compare with, agreement between views stands in for accuracy."""
    spreads = [traced.spread for traced in trace_anywhere(locator, films)]
    return {
        "images": len(films),
        "refused": sum(bool(locator.locate(film.pixels).refusal) for film in films),
        "median spread, % of the strip": 100 * median(spreads),
        "worst spread": 100 * max(spreads),
    }


def save_locator(
    locator: Locator, settings: LocatorSettings, dataset: Dataset, measured: dict[str, float]
) -> None:
    about = {"settings": settings.model_dump(), "data": dataset.summary.coverage}
    save_weights(
        locator.state_dict(), {"kind": "locator", **about, "measured": measured}, settings.out
    )
