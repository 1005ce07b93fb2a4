"""The shapes of paper 2's two networks. Settings are checked against these without torch."""

from collections.abc import Sequence
from itertools import pairwise

# Each convolution's number of filters, unless a run gives its own.
FILTERS = {"two_layer": (96, 112), "four_block": (32, 32, 64, 64)}
_POOLS = {"two_layer": False, "four_block": True}


def multiply_adds(
    name: str, filters: Sequence[int], kernel_size: int, size: tuple[int, int]
) -> int:
    """What the convolutions cost for one image, which is nearly all of a network's work."""
    (height, width), total = size, 0
    for inputs, outputs in pairwise([3, *filters]):
        total += height * width * inputs * outputs * kernel_size**2
        if _POOLS[name]:
            height, width = height // 2, width // 2
    return total
