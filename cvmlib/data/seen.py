"""Recognise the films that a model has seen, by marks from which no picture can be made.

A model file lists the marks as `seen`. One that starts from another lists its parent's too.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import batched
from typing import Any

import numpy as np

# Model files depend on every step from pixels to a mark. tests/test_evaluate.py holds them still.
_BITS, _SIGNS_A_BIT, _SEED = 1024, 3, b"cvm marks"
# Equal bits less unequal ones, as a share, for the whole picture and for the vertebrae. Whole
# pictures from one device are much alike. docs/validating.md gives the errors at these values.
_SAME_FILM = np.array([0.4, 0.22])
_BLOCK = 512


@cache
def _directions(values: int) -> np.ndarray:
    """From a hash, since a library may change its random numbers."""
    stream = hashlib.shake_128(_SEED).digest(values * _BITS * _SIGNS_A_BIT // 8)
    bits = np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(values, -1)
    return np.where(bits, np.float32(1), np.float32(-1))


def marks_of(signatures: Iterable[np.ndarray]) -> list[str]:
    """For each image's `duplicates.signatures`, a text of hexadecimal digits."""
    marks = []
    for block in batched(signatures, _BLOCK):
        rows = np.array(block, np.float32)[:, 1:].reshape(2 * len(block), -1)
        # The sums are small whole numbers, so every machine gets the same signs.
        signs = rows @ _directions(rows.shape[1]) > 0
        # Plain signs would add up to a faint copy of the picture. Their parity hides them.
        bits = signs.reshape(len(block), -1, _SIGNS_A_BIT).sum(2) % 2
        marks += [np.packbits(row).tobytes().hex() for row in bits]
    return marks


def among(marks: Iterable[str], seen: Sequence[str]) -> np.ndarray:
    """For each mark, whether its film is one of those seen."""
    known, found = _signs(seen).mT, []
    for block in batched(marks, _BLOCK):
        alike = (_signs(block) @ known).max(2, initial=0).T / _BITS
        found += list((alike >= _SAME_FILM).any(1))
    return np.array(found, bool)


def _signs(marks: Sequence[str]) -> np.ndarray:
    """As (kind, image, bit). An empty signature sets no bit, and must match nothing."""
    flat = np.unpackbits(np.frombuffer(bytes.fromhex("".join(marks)), np.uint8))
    bits = flat.reshape(len(marks), 2, _BITS).swapaxes(0, 1)
    return (2 * bits.astype(np.float32) - 1) * bits.any(2, keepdims=True)


def saw_more(about: Mapping[str, Any]) -> bool:
    """Whether a model saw films that its file does not mark: it is of 0.1.0, or starts from one."""
    return bool(about.get("saw_more", "seen" not in about))
