"""Teach a backbone to measure drawn vertebrae, before it sees a real one."""

import torch
from torch import Tensor
from torch.nn import functional

from cvmlib.code_digest import library_digest
from cvmlib.data.cache import Arrays, remembered
from cvmlib.model.networks import Truncated, move_to
from cvmlib.model.optimiser import Optimiser
from cvmlib.training.drawn_spines import MEASUREMENTS, draw_spines
from cvmlib.training.settings import SPINES_A_STEP, Settings


def pretrained_features(settings: Settings, device: torch.device) -> dict[str, Tensor]:
    """Made once and cached. Like ImageNet's weights, they are the same for every seed and fold."""

    def train() -> Arrays:
        torch.manual_seed(0)
        random, steps = torch.Generator().manual_seed(0), settings.pretraining_steps
        network = Truncated(settings.backbone, settings.stages, MEASUREMENTS, settings.pretrained)
        optimiser = Optimiser(move_to(device, network), 1e-3, weight_decay=0.05, cycle_steps=steps)
        for step in range(1, steps + 1):
            images, measurements = draw_spines(SPINES_A_STEP, settings.size, random)
            error = functional.smooth_l1_loss(
                network(images.to(device)), measurements.to(device), beta=0.5
            )
            optimiser.descend(error)
            if step % 100 == 0:
                print(f"synthetic spines, step {step}/{steps}: loss {error.item():.3f}", flush=True)
        return {name: value.cpu().numpy() for name, value in network.features.state_dict().items()}

    network = [settings.backbone, settings.pretrained, settings.stages, settings.size]
    key = [
        library_digest(),
        device.type,
        torch.get_num_threads(),
        settings.pretraining_steps,
        network,
    ]
    return {
        name: torch.from_numpy(value)
        for name, value in remembered("pretrained", key, train).items()
    }
