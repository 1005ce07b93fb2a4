"""Where a backbone's first stages start, if not from ImageNet's weights."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cvmlib.code_digest import library_digest
from cvmlib.data.cache import Arrays, remembered
from cvmlib.locator.boxes import cut
from cvmlib.locator.drawings import draw_neck
from cvmlib.locator.locate import Locator, as_input
from cvmlib.locator.points import MEASURES, measure, spine_box
from cvmlib.locator.registry import locator_file
from cvmlib.model.networks import Truncated, move_to
from cvmlib.model.optimiser import Optimiser
from cvmlib.training.settings import SPINES_A_STEP, Settings

# These bring concavities and heights to a scale of about ±1.
_USUAL, _SPREAD = np.array([[0.08, 0.06] if "concavity" in m else [0.83, 0.16] for m in MEASURES]).T


def starting_features(settings: Settings, device: torch.device) -> dict[str, Tensor] | None:
    """Like ImageNet's weights, they are the same for every seed and fold."""
    if settings.from_tracer:
        return Locator.load(locator_file(settings.locator)).tracer.features.state_dict()
    return _from_drawings(settings, device) if settings.pretraining_steps else None


def _drawn_batch(size: tuple[int, int], random: np.random.Generator) -> tuple[Tensor, Tensor]:
    images, measures = [], []
    for pixels, points in (draw_neck(random) for _ in range(SPINES_A_STEP)):
        *pose, scale = random.normal(0, (0.1, 0.06, 7, 0.08))
        box = spine_box(points).moved(*pose).grown(np.exp(scale))
        images.append(cut(pixels, box._replace(width=box.height * size[1] / size[0]), *size))
        measures.append((list(measure(points).values()) - _USUAL) / _SPREAD)
    return as_input(images), torch.from_numpy(np.stack(measures)).float()


def _from_drawings(settings: Settings, device: torch.device) -> dict[str, Tensor]:
    """Learn to measure drawn vertebrae, once."""

    def train() -> Arrays:
        torch.manual_seed(0)
        random, steps = np.random.default_rng(0), settings.pretraining_steps
        network = Truncated(settings.backbone, settings.stages, len(MEASURES), settings.pretrained)
        optimiser = Optimiser(move_to(device, network), 1e-3, weight_decay=0.05, cycle_steps=steps)
        for step in range(1, steps + 1):
            images, measures = (each.to(device) for each in _drawn_batch(settings.size, random))
            error = functional.smooth_l1_loss(network(images), measures, beta=0.5)
            optimiser.descend(error)
            if step % 100 == 0:
                print(f"synthetic spines, step {step}/{steps}: loss {error.item():.3f}", flush=True)
        return {name: value.cpu().numpy() for name, value in network.features.state_dict().items()}

    key = [library_digest(), device.type, torch.get_num_threads(), settings.pretraining_steps]
    key += [settings.backbone, settings.pretrained, settings.stages, settings.size]
    weights = remembered("pretrained", key, train)
    return {name: torch.from_numpy(value) for name, value in weights.items()}
