"""Train the finder and the tracer on necks whose points are given."""

import time
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from cvmlib.locator.examples import Neck, batch, glance_view, strip_view
from cvmlib.locator.network import STRIP, Finder, Tracer
from cvmlib.locator.points import STRIP_ENDS
from cvmlib.model.optimiser import Optimiser
from cvmlib.model.precision import mixed_precision

type Mix = Sequence[tuple[Sequence[Neck], int]]
"""Collections of necks, each with how many of them go in a batch."""


def _tracing_loss(
    tracer: nn.Module, images: Tensor, places: Tensor, in_view: Tensor, is_neck: Tensor
) -> Tensor:
    with mixed_precision(images.device):
        votes = tracer(images)
    # A hidden point is still placed, though it counts for less, so that the strip stays put.
    counts = (0.25 + 0.75 * in_view) * is_neck[:, None]
    wanted = votes.around(places.clamp(-0.98, 0.98), reach=3).softmax(2)
    spread = -(wanted * votes.weights.log_softmax(2)).sum(2)
    pixels_off = (
        ((votes.places - places[:, :, None]) * places.new_tensor(STRIP[::-1]) / 2).abs().sum(3)
    )
    error = (wanted * pixels_off).sum(2).log1p()
    seen = (votes.weights.detach().softmax(2) * votes.in_view).sum(2)
    doubt = functional.binary_cross_entropy_with_logits(seen, in_view)
    return (counts * (spread + 2 * error)).mean() + 3 * doubt


def _finding_loss(
    finder: nn.Module, images: Tensor, places: Tensor, _: Tensor, is_neck: Tensor
) -> Tensor:
    with mixed_precision(images.device):
        found, presence = finder(images)
    ends = places.new_tensor(STRIP_ENDS) @ places
    # An error matters by its size against the spine's, which may fill the picture or a tenth of it.
    error = (found - ends).abs().mean((1, 2)) / ends.diff(dim=1).norm(dim=(1, 2)).clamp(0.3).sqrt()
    doubt = functional.binary_cross_entropy_with_logits(presence, is_neck)
    return 10 * (is_neck * error).mean() + doubt


# For each network: how it sees a neck, the decoys in a batch, and its loss.
_LESSONS = {Finder: (glance_view, 4, _finding_loss), Tracer: (strip_view, 2, _tracing_loss)}


def teach(network: Finder | Tracer, mix: Mix, steps: int, random: np.random.Generator) -> None:
    """One cycle of training, in place."""
    view, decoys, loss_of = _LESSONS[type(network)]
    device, start, losses = next(network.parameters()).device, time.perf_counter(), []
    optimiser = Optimiser(network.train(), 1.5e-3, weight_decay=0.05, cycle_steps=steps)
    for step in range(1, steps + 1):
        necks = [pool[int(k)] for pool, n in mix for k in random.integers(len(pool), size=n)]
        fields = batch(view, [necks[k] for k in random.permutation(len(necks))], decoys, random)
        loss = loss_of(network, *(field.to(device) for field in fields))
        optimiser.descend(loss)
        losses.append(loss.item())
        if step % 100 == 0:
            recent, seconds = np.mean(losses[-100:]), time.perf_counter() - start
            print(f"step {step}/{steps}: loss {recent:.3f}, {seconds:.0f} s", flush=True)
    network.eval()
