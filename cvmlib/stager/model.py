"""A stager: a locator, a cross-validated run's networks and their calibration, in one file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from cvmlib.data import seen
from cvmlib.errors import InputError
from cvmlib.locator.locate import Location, Locator
from cvmlib.locator.registry import SHIPPED_STAGER
from cvmlib.model.inference import for_inference
from cvmlib.model.weights import load_weights
from cvmlib.stats.calibration import Calibration
from cvmlib.training.batches import network_input
from cvmlib.training.building import part_of, stored_networks
from cvmlib.training.inputs import stored_crop
from cvmlib.training.scoring import probabilities_of
from cvmlib.training.settings import Settings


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
    record: dict[str, Any] = field(default_factory=dict)
    """Empty for older files. `counts` is the out-of-fold confusion matrix, reference by predicted.
    `measures` gives each measure's 10th, 50th and 90th percentile by stage, or None for too few."""
    seen: Sequence[str] = ()
    """The marks of the films that it was trained or calibrated on."""
    saw_more: bool = True
    """Whether some of those films have no mark."""

    @classmethod
    def load(cls, path: str | Path | None = None, mix: Sequence[float] | None = None) -> Self:
        file = Path(path or SHIPPED_STAGER)
        weights, about = load_weights(file, "stager")
        try:
            settings = Settings.parse(about["settings"])
            networks = stored_networks(weights, settings, settings.folds)
            locator = Locator.from_weights(part_of(weights, "locator."))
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
        ready, record = list(for_inference(networks)), about.get("record", {})
        films = about.get("seen", []), seen.saw_more(about)
        return cls(locator, ready, settings, calibration, data, mix, record, *films)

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
            probabilities = self.settings.loss_kind.probabilities(
                network.head(features.mean((2, 3)))
            )
            (gradient,) = torch.autograd.grad(probabilities[0, stage - 1], features)
            maps.append((gradient.mean((2, 3), True) * features.detach()).sum(1)[0].relu())
        mean = torch.stack(maps).mean(0)
        return (mean / mean.max().clamp(1e-12)).numpy()

    def _crop(self, location: Location) -> Tensor:
        return torch.from_numpy(stored_crop(location, self.settings))[None, None]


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
