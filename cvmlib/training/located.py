"""Locate a dataset's images once, for all the runs and crop sizes that use them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from cvmlib.code_digest import library_digest
from cvmlib.data.cache import Arrays, decoded, map_decoded, remembered
from cvmlib.errors import InputError
from cvmlib.files import usable_cores
from cvmlib.locator.boxes import Box
from cvmlib.locator.locate import Location, Locator
from cvmlib.locator.registry import locator_file


def map_located[T](
    function: Callable[[Location], T], images: pd.DataFrame, locator: str
) -> list[T]:
    rows = dict(zip(images["sha256"], locations(images, locator), strict=True))

    def apply(file: Arrays) -> T:
        row = rows[str(file["sha256"])]
        pixels = np.ascontiguousarray(file["pixels"][:, :: -1 if row["mirrored"] else 1])
        return function(Location(pixels, **row | {box: Box(*row[box]) for box in ("box", "spine")}))

    return map_decoded(apply, list(images["path"]))


def check_refusals(images: pd.DataFrame, locator: str) -> None:
    """A few doubtful images keep their best box, so that all arms are scored on the same ones."""
    rows = zip(images["path"], locations(images, locator), strict=True)
    refusals = [f"{path}: {row['refusal']}" for path, row in rows if row["refusal"]]
    message = f"The locator doubts {len(refusals)} of {len(images)} images"
    if len(refusals) > len(images) / 10:
        advice = "If they are crops already, set `input` to 'cropped'."
        raise InputError("\n".join([f"{message}. {advice}", *refusals]))
    if refusals:
        print(f"{message}, and its best box is used:", *refusals, sep="\n")


def locations(images: pd.DataFrame, checksum: str) -> list[dict[str, Any]]:
    """Each image's `Location`, without its pixels."""
    locator, library = Locator.load(locator_file(checksum)), library_digest()

    def locate(path: Path, sha256: str) -> dict[str, Any]:
        def compute() -> Arrays:
            found = vars(locator.locate(decoded(path)["pixels"]))
            return {name: np.array(value) for name, value in found.items() if name != "pixels"}

        stored = remembered("locations", [library, sha256, checksum], compute)
        return {name: value.tolist() for name, value in stored.items()}

    # One thread an image, so that a box is the same whichever process found it first.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(usable_cores()) as pool:
            return list(pool.map(locate, images["path"], images["sha256"]))
    finally:
        torch.set_num_threads(threads)
