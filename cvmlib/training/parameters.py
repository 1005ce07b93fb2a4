"""Read a notebook's parameters, which papermill itself does not check."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cvmlib.checking import refuse_unknown, validated
from cvmlib.code_digest import RELEASED, code_digest, outdated_notebook
from cvmlib.errors import InputError
from cvmlib.files import project_root
from cvmlib.training.screening import DataChoice
from cvmlib.training.settings import INHERITED, OWN_CODE, Settings

if TYPE_CHECKING:
    from cvmlib.locator.record import LocatorSettings

SETTINGS = [name for name in Settings.model_fields if name not in OWN_CODE]
PARAMETERS = [*SETTINGS, *DataChoice.model_fields, "runs", "device", "threads"]
# Paper 1's rate needs its 30 epochs. These learn from the phantoms within five minutes.
_ON_PHANTOMS = {"epochs": 8, "learning_rate": 1e-3}


def training_settings(namespace: Mapping[str, Any]) -> Settings:
    """The checked settings, from the variables of `train.ipynb`."""
    refuse_unknown(namespace, PARAMETERS)
    if absent := [name for name in PARAMETERS if name not in namespace]:
        raise outdated_notebook(f"This notebook has no parameter {absent[0]!r}")
    values = {name: namespace[name] for name in SETTINGS}
    for name, on_phantoms in _ON_PHANTOMS.items():
        if values[name] is None:
            is_phantom = namespace["data"] == "phantom"
            values[name] = on_phantoms if is_phantom else getattr(Settings(), name)
    if values["start_from"]:
        # Every parameter has a value here, so a default counts as not given.
        unset = {name for name in INHERITED if values[name] == getattr(Settings(), name)}
        values = {name: values[name] for name in SETTINGS if name not in unset}
    return Settings.parse(values)


def data_choice(namespace: Mapping[str, Any]) -> DataChoice:
    """Which data to use, from the variables of `train.ipynb` or `audit.ipynb`."""
    values = {name: namespace[name] for name in DataChoice.model_fields if name in namespace}
    if namespace.get("input") == "cropped":
        values["keep_unrecognised"] = True
    choice = validated(DataChoice, values)
    if start := namespace.get("start_from"):
        return choice.model_copy(update={"unseen_by": [*{*choice.unseen_by, start}]})
    return choice


def edited_code(cells: Iterable[str]) -> str:
    """Nothing for the released code, and otherwise the digest of these cells and the library."""
    found = code_digest(cells, PARAMETERS)
    return "" if found == RELEASED else found


def locator_settings(namespace: Mapping[str, Any]) -> "LocatorSettings":
    """The checked settings, from the variables of `locator.ipynb`."""
    from cvmlib.locator.record import LocatorSettings  # It imports torch.

    refuse_unknown(namespace, [*LocatorSettings.model_fields, "data", "device", "threads"])
    values = {name: namespace[name] for name in LocatorSettings.model_fields}
    if values["steps"] is None:
        values["steps"] = 200 if namespace["data"] == "phantom" else 1700
    default = project_root() / "models" / "locator.safetensors"
    out = values["out"] = Path(str(values["out"] or default)).expanduser().absolute()
    if out.exists():
        raise InputError(f"{out}: exists already. Move it, or give another file as `out`.")
    return validated(LocatorSettings, values)
