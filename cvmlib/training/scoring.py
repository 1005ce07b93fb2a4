"""Predictions of trained networks."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor, nn

from cvmlib.data.dataset import Dataset
from cvmlib.data.splits import IN_ORDER, TESTS
from cvmlib.model.networks import move_to
from cvmlib.model.weights import round_as_stored, serialise
from cvmlib.stats.calibration import Calibration, calibrate
from cvmlib.training.batches import network_input
from cvmlib.training.building import starting_networks
from cvmlib.training.inputs import Part
from cvmlib.training.settings import Settings
from cvmlib.training.starting import about_start


@torch.no_grad()
def logits_of(network: nn.Module, pixels: Tensor, settings: Settings) -> Tensor:
    network.eval()
    batches = pixels.split(settings.batch_size)
    return torch.cat([network(network_input(batch, settings)) for batch in batches])


@torch.no_grad()
def probabilities_of(networks: Sequence[nn.Module], pixels: Tensor, settings: Settings) -> Tensor:
    """The mean over networks, which are in evaluation mode, and over views, as (image, class)."""
    loss, means = settings.loss_kind, []
    for batch in pixels.split(max(1, settings.batch_size // settings.views)):
        # All views go through together, so that even one image makes a batch.
        views = torch.cat([network_input(batch, settings, view) for view in range(settings.views)])
        each = torch.cat([loss.probabilities(network(views)) for network in networks])
        means.append(each.unflatten(0, (-1, len(batch))).mean(0))
    return torch.cat(means).cpu()


def predict(
    networks: list[nn.Module],
    partitions: list[dict[str, Part]],
    settings: Settings,
    dataset: Dataset,
) -> tuple[pd.DataFrame, bytes | None]:
    """Each network scores the images held out from it, and all of them together the test images.

    With a device left out, each image is scored by the network that never saw its device.
    Rows follow the dataset's order, split by split. A calibrated run can become a stager, so its
    weights are returned too, and are rounded first so that these predictions are the stager's.
    """
    scorers = [[network] for network in networks]
    if not settings.is_trained:
        # No image was trained on, so all the model's networks score each, as in `cvm predict`.
        device = partitions[0]["valid"].pixels.device
        networks = [move_to(device, network) for network in starting_networks(settings)]
        scorers = [networks] * len(partitions)
    ensemble = nn.ModuleList(networks).eval()
    if settings.calibrate:
        round_as_stored(ensemble)
    name = "fold{}" if settings.is_cross_validated else "valid"
    tables = [
        _table(team, parts["valid"], name.format(fold), settings)
        for fold, (team, parts) in enumerate(zip(scorers, partitions, strict=True), start=1)
    ]
    teams = scorers if settings.leave_device_out else [networks]
    tables += [
        _table(team, part, split, settings)
        for team, parts in zip(teams, partitions, strict=False)
        for split, part in parts.items()
        if split in TESTS
    ]
    rank = dataset.images["split"].map(IN_ORDER.index)
    in_order = dataset.images.loc[rank.sort_values(kind="stable").index]
    predictions = in_order[["id"]].merge(pd.concat(tables), on="id")
    if not settings.calibrate:
        return predictions, None
    kept = None
    if settings.refit == "nothing":
        kept = Calibration(**about_start(settings.start_from)["calibration"])
    predictions, calibration = calibrate(predictions, kept=kept)
    about = {"kind": "run", "calibration": calibration.model_dump()}
    return predictions, serialise(ensemble.state_dict(), about)


def _table(networks: list[nn.Module], part: Part, split: str, settings: Settings) -> pd.DataFrame:
    probabilities = probabilities_of(networks, part.pixels, settings)
    columns = {
        "id": part.ids,
        "split": split,
        "true": part.targets.cpu().numpy() + 1,
        "predicted": settings.loss_kind.decide(probabilities).numpy() + 1,
    }
    columns |= {f"p{k}": p.numpy() for k, p in enumerate(probabilities.T, 1)}
    if settings.validation_share:
        columns["in_training"] = list(map(int, part.in_training))
    if part.refused:
        columns["refused"] = list(map(int, part.refused))
    return pd.DataFrame(columns)[list(part.scored)]
