"""A stager: a locator, a cross-validated run's networks and their calibration, in one file."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from cvmlib.errors import InputError
from cvmlib.files import SHIPPED
from cvmlib.locator.locate import Location, Locator
from cvmlib.model.inference import for_inference
from cvmlib.model.losses import LOSSES
from cvmlib.model.weights import load_weights
from cvmlib.stats.calibration import Calibration
from cvmlib.training.batches import network_input
from cvmlib.training.building import create_network
from cvmlib.training.inputs import stored_crop
from cvmlib.training.scoring import probabilities_of
from cvmlib.training.settings import Settings

SHIPPED_STAGER = SHIPPED / "stager.safetensors"


@dataclass(frozen=True)
class Stager:
    locator: Locator
    networks: list[Any]
    settings: Settings
    calibration: Calibration
    data: str
    """What it was trained on."""
    mix: Sequence[float] | None = None
    """A clinic's own mix of stages, in place of the calibration's default."""

    @classmethod
    def load(cls, path: str | Path | None = None, mix: Sequence[float] | None = None) -> Self:
        file = Path(path or SHIPPED_STAGER)
        weights, about = load_weights(file, "stager")
        try:
            settings = Settings.parse(about["settings"])
            network = create_network(settings, pretrained=False)
            networks = nn.ModuleList(deepcopy(network) for _ in range(settings.folds))
            networks.load_state_dict(_part("networks.", weights))
            locator = Locator.from_weights(_part("locator.", weights))
            calibration = Calibration(**about["calibration"])
        except InputError as error:
            raise InputError(
                f"{file}: made with code that this installation lacks: {error}"
            ) from None
        except (KeyError, ValueError, RuntimeError) as error:
            raise InputError(f"{file}: a damaged stager ({error})") from error
        if mix is not None:
            _check_mix(mix, calibration, file)
        data = about["data"] if path else f"Aariz, as {about['data']}"
        return cls(locator, list(for_inference(networks)), settings, calibration, data, mix)

    @property
    def assumed_mix(self) -> str:
        """In words, the stages' shares that the probabilities assume."""
        if not self.calibration.counts:
            return "that of the model's training images"
        shares = np.array(self.calibration.default_mix if self.mix is None else self.mix)
        return ", ".join(f"CS{k} {p:.0%}" for k, p in enumerate(shares / shares.sum(), start=1))

    def stage(self, location: Location) -> dict[str, Any]:
        """A row of `Calibration.apply`."""
        probabilities = probabilities_of(self.networks, self._crop(location), self.settings)
        answers = self.calibration.apply(probabilities.double().numpy(), self.mix)
        return answers.to_dict("records")[0]

    def attention(self, location: Location, stage: int) -> np.ndarray:
        """Grad-CAM (Selvaraju et al., 2017) for this stage, from 0 to 1, over the unpadded crop."""
        image, maps = network_input(self._crop(location), self.settings), []
        for network in self.networks:
            features = network.features(image)[0].requires_grad_()
            probabilities = LOSSES[self.settings.loss].probabilities(
                network.head(features.mean((2, 3)))
            )
            (gradient,) = torch.autograd.grad(probabilities[0, stage - 1], features)
            maps.append((gradient.mean((2, 3), True) * features.detach()).sum(1)[0].relu())
        mean = torch.stack(maps).mean(0)
        return (mean / mean.max().clamp(1e-12)).numpy()

    def _crop(self, location: Location) -> Tensor:
        return torch.from_numpy(stored_crop(location, self.settings))[None, None]


def _part(prefix: str, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}


def _check_mix(mix: Sequence[float], calibration: Calibration, file: Path) -> None:
    if len(mix) != len(calibration.counts or mix) or not all(0 < share < 1e12 for share in mix):
        raise InputError(
            f"mix {', '.join(f'{share:g}' for share in mix)}: give six counts or shares above "
            "zero, for CS1 to CS6. Count a stage that you have never seen as 1."
        )
    if not calibration.counts:
        raise InputError(
            f"{file}: does not record its own mix of stages. Build it again to set one."
        )
