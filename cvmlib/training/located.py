"""Locate a dataset's images once, for all the runs and crop sizes that use them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cvmlib.data.cache import Arrays, map_decoded, remembered
from cvmlib.errors import InputError
from cvmlib.locator.boxes import Box
from cvmlib.locator.locate import Location, Locator
from cvmlib.locator.registry import locator_file
from cvmlib.training.settings import TRAINING_VERSION


def map_located[T](
    function: Callable[[Location], T], images: pd.DataFrame, locator: str
) -> list[T]:
    found, rows = _locations(images, locator), {sha: k for k, sha in enumerate(images["sha256"])}

    def apply(file: Arrays) -> T:
        row = {name: values[rows[str(file["sha256"])]].tolist() for name, values in found.items()}
        pixels = np.ascontiguousarray(file["pixels"][:, :: -1 if row["mirrored"] else 1])
        row |= {name: Box(*row[name]) for name in ("box", "spine")}
        return function(Location(pixels, **row))

    return map_decoded(apply, list(images["path"]))


def check_refusals(images: pd.DataFrame, locator: str) -> None:
    """A few doubtful images keep their best box, so that all arms are scored on the same ones."""
    reasons = zip(images["path"], _locations(images, locator)["refusal"], strict=True)
    refusals = [f"{path}: {reason}" for path, reason in reasons if reason]
    message = f"The locator doubts {len(refusals)} of {len(images)} images"
    if len(refusals) > len(images) / 10:
        advice = "If they are crops already, set `input` to 'cropped'."
        raise InputError("\n".join([f"{message}. {advice}", *refusals]))
    if refusals:
        print(f"{message}, and its best box is used:", *refusals, sep="\n")


def _locations(images: pd.DataFrame, checksum: str) -> Arrays:
    def compute() -> Arrays:
        locator = Locator.load(locator_file(checksum))

        def without_pixels(file: Arrays) -> dict:
            return {k: v for k, v in vars(locator.locate(file["pixels"])).items() if k != "pixels"}

        rows = map_decoded(without_pixels, list(images["path"]))
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    return remembered("locations", [TRAINING_VERSION, list(images["sha256"]), checksum], compute)
