"""Run trained networks on one image at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from cvmlib.model.winograd import WinogradConv2d


@contextmanager
def one_thread_an_image() -> Iterator[None]:
    """So that a result depends on that image alone, and not on the machine's cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def for_inference[Network: nn.Module](network: Network) -> Network:
    """With one image, Winograd's kernels cost more to make than they save."""
    for layer in network.modules():
        if isinstance(layer, WinogradConv2d):
            layer.__class__ = nn.Conv2d  # type: ignore[assignment]
    return network.eval().requires_grad_(False)
