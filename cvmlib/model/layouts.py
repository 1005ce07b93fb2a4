"""The shapes of paper 2's two networks. Settings are checked against these without torch."""

from collections.abc import Sequence
from itertools import pairwise

# Each convolution's number of filters, unless a run gives its own.
FILTERS = {"two_layer": (96, 112), "four_block": (32, 32, 64, 64)}


def multiply_adds(
    name: str, filters: Sequence[int], kernel_size: int, size: tuple[int, int]
) -> int:
    """What the convolutions cost for one image, which is nearly all of a network's work."""
    rows = layers(name, filters, kernel_size, size, head=(1, 1))
    convolutions = [(shape, weights) for kind, shape, weights in rows if kind.startswith("Conv")]
    return sum(
        height * width * (weights - biases) for (height, width, biases), weights in convolutions
    )


def layers(
    name: str, filters: Sequence[int], kernel_size: int, size: tuple[int, int], head: Sequence[int]
) -> list[tuple[str, tuple[int, ...], int]]:
    """Each layer's description, output shape and parameters. `head` is the dense layers' units."""
    (height, width), rows = size, []
    for inputs, outputs in pairwise([3, *filters]):
        weights = (inputs * kernel_size**2 + 1) * outputs
        shape: tuple[int, ...] = height, width, outputs
        rows.append((f"Convolution {kernel_size}×{kernel_size}, ReLU", shape, weights))
        if name == "four_block":
            height, width = height // 2, width // 2
            rows.append(("Batch norm, max-pooling", (height, width, outputs), 2 * outputs))
    features = filters[-1] * (height * width if name == "four_block" else 1)
    rows.append(("Flatten" if name == "four_block" else "Global average", (features,), 0))
    hidden, classes = head
    rows.append(("Dense, ReLU, dropout", (hidden,), (features + 1) * hidden))
    return [*rows, ("Dense, softmax", (classes,), (hidden + 1) * classes)]
