"""The one training loop."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from functools import partial

import pandas as pd
import torch
from torch import Tensor, nn

from cvmlib.errors import DivergedError
from cvmlib.model import ideas
from cvmlib.model.losses import LOSSES
from cvmlib.model.networks import SharedThresholds, Truncated, move_to
from cvmlib.model.optimiser import Optimiser
from cvmlib.model.precision import mixed_precision
from cvmlib.training.batches import training_batch
from cvmlib.training.building import create_network, starting_networks, try_own_code
from cvmlib.training.inputs import Part
from cvmlib.training.pretraining import starting_features
from cvmlib.training.scoring import logits_of
from cvmlib.training.settings import Settings


def class_weights(targets: Tensor, classes: int) -> Tensor:
    """Square-root inverse frequencies with a mean of 1. An absent class gets 0."""
    counts = targets.bincount(minlength=classes).float()
    weights = torch.where(counts > 0, counts.rsqrt(), 0)
    return weights / weights[counts > 0].mean()


def build_network(settings: Settings, train: Part, fold: int = 0) -> nn.Module:
    """A network to train, on the images' device. The seed and the fold decide its new layers."""
    if settings.start_from:
        # Folds take the model's networks in turn, so that together they stay as varied.
        networks = starting_networks(settings)
        network = networks[fold % len(networks)]
    else:
        network = _new_network(settings, train, fold)
    if isinstance(network, Truncated):
        network.fix(settings.fixed_stages)
    return move_to(train.pixels.device, network)


def _new_network(settings: Settings, train: Part, fold: int) -> nn.Module:
    try_own_code(settings)
    own = ideas.load(settings.backbone, settings.backbone_code) if settings.backbone_code else None
    features = starting_features(settings, train.pixels.device)
    torch.manual_seed(settings.seed + (fold << 24))
    network = create_network(settings, settings.pretrained and not features, own)
    if features:
        network.get_submodule("features").load_state_dict(features)
    for layer in network.modules():
        if isinstance(layer, SharedThresholds):
            # These biases barely move in training, so they start at the frequencies drawn.
            chances = _chances(targets := train.targets.cpu(), settings)
            shares = targets.bincount(chances, settings.grouping.classes) / chances.sum()
            layer.bias.data = (1 - shares.cumsum(0)[:-1]).logit(1e-3)
    return network


def build_optimiser(network: nn.Module, settings: Settings, images: int) -> Optimiser:
    steps = settings.epochs * math.ceil(images / settings.batch_size)
    cycle_steps = steps if settings.schedule == "one_cycle" else 0
    return Optimiser(network, settings.learning_rate, settings.weight_decay, cycle_steps)


def _chances(targets: Tensor, settings: Settings) -> Tensor:
    if settings.effective_sampler == "shuffle":
        return torch.ones(len(targets))
    return class_weights(targets, settings.grouping.classes)[targets]


def epoch_order(
    targets: Tensor, settings: Settings, random: torch.Generator, draws: int | None = None
) -> Tensor:
    """One draw an image unless more are asked for: in shuffled rounds, or weighted at random."""
    targets, draws = targets.cpu(), draws or len(targets)
    if settings.effective_sampler == "shuffle":
        rounds = range(math.ceil(draws / len(targets)))
        return torch.cat([torch.randperm(len(targets), generator=random) for _ in rounds])[:draws]
    return torch.multinomial(_chances(targets, settings), draws, replacement=True, generator=random)


def fit(
    network: nn.Module, parts: dict[str, Part], settings: Settings, fold: int = 0
) -> pd.DataFrame:
    """Train in place, and return a row an epoch. Validation decides nothing without `patience`."""
    if not settings.is_trained:
        return pd.DataFrame({"fold": [fold + 1], "epoch": 0})
    train, valid = parts["train"], parts["valid"]
    loss, criterion = settings.loss_kind, _criterion(settings, train)
    optimiser = build_optimiser(network, settings, train.draws or len(train.ids))
    random = torch.Generator().manual_seed(settings.seed + (fold << 24))
    history, start = [], time.perf_counter()
    best_loss, best_epoch, best_weights = math.inf, 0, {}
    for epoch in range(1, settings.epochs + 1):
        network.train()
        order = epoch_order(train.targets, settings, random, train.draws).to(train.targets.device)
        outputs = []
        for batch in order.split(settings.batch_size):
            images, targets = training_batch(train, batch, settings, random)
            with mixed_precision(images.device, settings.precision == "bfloat16"):
                logits = network(images).float()
            optimiser.descend(criterion(logits, targets))
            outputs.append(logits.detach())
        with mixed_precision(valid.pixels.device, settings.precision == "bfloat16"):
            held_out = logits_of(network, valid.pixels, settings).float()
        row: dict[str, float] = {"fold": fold + 1} if settings.is_cross_validated else {}
        row["epoch"] = epoch
        for split, logits, targets in (
            ("train", torch.cat(outputs), train.targets[order]),
            ("valid", held_out, valid.targets),
        ):
            if not logits.isfinite().all():
                raise DivergedError(epoch)
            row[f"{split}_loss"] = criterion(logits, targets).item()
            correct = loss.decide(loss.probabilities(logits)) == targets
            row[f"{split}_accuracy"] = correct.float().mean().item()
        row["seconds"] = time.perf_counter() - start
        history.append(row)
        print(_progress_line(row, settings.epochs), flush=True)
        # Early stopping, by Keras's rule.
        if settings.patience and row["valid_loss"] < best_loss - settings.min_delta:
            best_loss, best_epoch = row["valid_loss"], epoch
            best_weights = deepcopy(network.state_dict())
        if 0 < settings.patience <= epoch - best_epoch:
            break
    table = pd.DataFrame(history)
    if settings.patience:
        network.load_state_dict(best_weights)
        table["kept"] = (table["epoch"] == best_epoch).astype(int)
    return table


def _criterion(settings: Settings, train: Part) -> Callable[[Tensor, Tensor], Tensor]:
    if settings.loss not in LOSSES:
        return ideas.load(settings.loss, settings.loss_code)
    loss = LOSSES[settings.loss]
    known = dict(settings, class_weights=class_weights(train.targets, settings.grouping.classes))
    return partial(loss.function, **{name: known[name] for name in loss.needs})


def _progress_line(row: dict[str, float], epochs: int) -> str:
    left = math.ceil(row["seconds"] / row["epoch"] * (epochs - row["epoch"]))
    fold = f"fold {row['fold']}, " if "fold" in row else ""
    return (
        f"{fold}epoch {row['epoch']}/{epochs}: training loss {row['train_loss']:.3f}, validation "
        f"loss {row['valid_loss']:.3f} and accuracy {row['valid_accuracy']:.3f}; {left} s left"
    )
