"""What a run needs to know of the model file that it starts from, read without torch."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from cvmlib.errors import InputError
from cvmlib.locator.registry import register, registered_file


def about_start(start_from: str) -> dict[str, Any]:
    """What `cvm build` stored about the model, with `shipped`, a file or a checksum as its name."""
    path = registered_file(register(start_from, "stager"), "stager")
    try:
        return _about(path)
    except (SafetensorError, TypeError, KeyError, ValueError):
        raise InputError(f"{start_from}: not a model file from `cvm build`.") from None


@cache
def _about(path: Path) -> dict[str, Any]:
    """Kept, since a registered file never changes."""
    with safe_open(path, "numpy") as file:
        about = json.loads(file.metadata()["cvm"])
        names = [name for name in file.keys() if name.startswith("locator.")]  # noqa: SIM118
        if "locator.spine_template" in names:
            # As in `cvm predict`, the shipped locator stands in for one of 0.1.0.
            about["settings"]["locator"] = "shipped"
        elif about["settings"]["locator"] != register("shipped"):
            # The locator's own file may be in another lab, so it is taken out of the model.
            weights = {name.removeprefix("locator."): file.get_tensor(name) for name in names}
            header = json.dumps({"format": about["format"], "kind": "locator"})
            with TemporaryDirectory() as folder:
                save_file(weights, f"{folder}/locator", {"cvm": header})
                about["settings"]["locator"] = register(f"{folder}/locator")
    return about
