"""The network that a run's settings describe, and a trial of it before anything is trained."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import timm
import torch
from torch import Tensor, nn

from cvmlib.errors import InputError
from cvmlib.locator.registry import registered_file
from cvmlib.model import ideas
from cvmlib.model.networks import SharedThresholds, Truncated, create_backbone
from cvmlib.model.small_networks import FROM_SCRATCH, FrozenBase, with_dense_head
from cvmlib.model.weights import load_weights
from cvmlib.training.settings import Settings


def create_network(settings: Settings, pretrained: bool, own: Callable | None = None) -> nn.Module:
    """A researcher's network must be handed in as `own`, so no model file can run their code."""
    name, size, outputs = settings.backbone, settings.size, _outputs(settings)

    def with_thresholds(scorer: nn.Module) -> nn.Module:
        if settings.loss_kind.head != "shared":
            return scorer
        return nn.Sequential(scorer, SharedThresholds(settings.grouping.classes - 1))

    if own:
        return with_thresholds(own(outputs))
    if ideas.is_named_like_one(name) and not timm.is_model(name):
        try:
            ideas.code_of(name)
        except InputError as error:
            raise InputError(f"backbone {name!r} is neither timm's nor your own. {error}") from None
    if settings.has_dense_head:
        features = (
            FrozenBase(name, size, pretrained)
            if settings.frozen
            else FROM_SCRATCH[name](settings.effective_filters, settings.kernel_size, size)
        )
        units, dropout = settings.dense_units, settings.dropout
        return with_thresholds(with_dense_head(features, units, dropout, outputs))
    if not settings.stages:
        return with_thresholds(create_backbone(name, outputs, size, pretrained))
    network = Truncated(name, settings.stages, outputs, pretrained)
    network.head = with_thresholds(network.head)
    return network


def stored_networks(weights: Mapping[str, Tensor], settings: Settings, count: int) -> nn.ModuleList:
    """From the weights of a stager's file."""
    network = create_network(settings, pretrained=False)
    networks = nn.ModuleList(deepcopy(network) for _ in range(count))
    networks.load_state_dict(part_of(weights, "networks."))
    return networks


def part_of(weights: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}


def starting_networks(settings: Settings) -> list[nn.Module]:
    weights, about = load_weights(registered_file(settings.start_from, "stager"), "stager")
    return list(stored_networks(weights, settings, about["settings"]["folds"]))


def _outputs(settings: Settings) -> int:
    classes = settings.grouping.classes
    return {"classes": classes, "thresholds": classes - 1, "shared": 1}[settings.loss_kind.head]


def try_timm_backbone(settings: Settings) -> None:
    """Build it, without downloading its weights, and pass two images through it."""
    name, (height, width) = settings.backbone, settings.size
    if name in FROM_SCRATCH or settings.backbone_code:
        return
    try:
        with torch.no_grad():
            create_network(settings, pretrained=False)(torch.zeros(2, 1, height, width))
    except InputError:
        raise
    except Exception as error:  # Each of timm's families fails in its own way.
        raise InputError(
            f"backbone {name!r} does not work on {height}×{width} images with stages = "
            f"{settings.stages}: {error}"
        ) from error
    config = timm.models.get_pretrained_cfg(name)
    if settings.pretrained and not (config and config.has_weights):
        raise InputError(f"backbone {name!r} has no pretrained weights; use pretrained = false")


def try_own_code(settings: Settings) -> None:
    """Pass a batch through a researcher's network and loss, and check what comes back."""
    # More images than classes, so that a transposed answer shows.
    count, outputs = 7, _outputs(settings)
    if settings.backbone_code:
        with ideas.blaming(settings.backbone):
            network = ideas.load(settings.backbone, settings.backbone_code)(outputs)
            if not isinstance(network, nn.Module):
                raise TypeError(f"it should return a torch.nn.Module, not {type(network)}")
            _expect(network(torch.randn(count, 1, *settings.size)), (count, outputs))
    if settings.loss_code:
        logits = torch.randn(count, outputs, requires_grad=True)
        with ideas.blaming(settings.loss):
            loss = ideas.load(settings.loss, settings.loss_code)
            _expect(loss(logits, torch.arange(count) % outputs), ())


def _expect(answer: Any, shape: tuple[int, ...]) -> None:
    found = tuple(answer.shape) if isinstance(answer, torch.Tensor) else type(answer)
    if found != shape:
        raise ValueError(f"it should give a tensor of shape {shape}, and gave {found}")
    answer.sum().backward()
