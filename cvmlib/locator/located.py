"""Locate a dataset's images once, for the audit and for all the runs that crop them."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from cvmlib.data.cache import Arrays, map_decoded, remembered
from cvmlib.locator.locate import Location, Locator
from cvmlib.locator.registry import locating_digest, locator_file
from cvmlib.model.inference import one_thread_an_image


@cache
def _loaded(checksum: str) -> Locator:
    return Locator.load(locator_file(checksum))


def map_located[T](
    function: Callable[[Location, str], T], paths: Sequence[Path], checksum: str
) -> list[T]:
    """Apply `function` to each file's location and SHA-256."""
    locator, code = _loaded(checksum), locating_digest()

    def apply(file: Arrays) -> T:
        def compute() -> Arrays:
            found = vars(locator.locate(file["pixels"]))
            return {name: np.array(value) for name, value in found.items() if name != "pixels"}

        sha256 = str(file["sha256"])
        stored = remembered("locations", [code, sha256, checksum], compute)
        mirrored = bool(stored["mirrored"])
        pixels = file["pixels"][:, ::-1] if mirrored else file["pixels"]
        location = Location(pixels, mirrored, stored["points"], str(stored["refusal"]))
        return function(location, sha256)

    with one_thread_an_image():
        return map_decoded(apply, paths)
