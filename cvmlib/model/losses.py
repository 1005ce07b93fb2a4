"""The losses, each with the way its outputs are read. Add a loss to `LOSSES`, and nowhere else.

`logits` is (images, outputs) and `target` holds class numbers from 0. Any further argument is
`class_weights` or a setting. The notebooks show each docstring. Only tensor methods are used, so
that settings can be checked against this table without importing torch.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from torch import Tensor


def _log_probability_of(target: Tensor, logits: Tensor) -> Tensor:
    return logits.log_softmax(1).gather(1, target[:, None])[:, 0]


def _ranks(logits: Tensor) -> Tensor:
    return logits.new_tensor(range(logits.shape[1]))


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    r"""Cross-entropy, $-\log p_y$. It does not know that the classes have an order."""
    return -_log_probability_of(target, logits).mean()


def weighted(logits: Tensor, target: Tensor, class_weights: Tensor) -> Tensor:
    r"""$-w_y \log p_y$, where the weight $w_y \propto 1 / \sqrt{n_y}$ favours a rare class."""
    return focal(logits, target, class_weights)


def focal(logits: Tensor, target: Tensor, class_weights: Tensor, gamma: float = 0) -> Tensor:
    r"""$-w_y (1 - p_y)^\gamma \log p_y$, so easy images count for less (Lin et al., 2017)."""
    log_probability = _log_probability_of(target, logits)
    # The floor keeps the gradient finite for γ < 1 when an image is certain.
    focus = (-log_probability.expm1()).clamp(min=1e-12) ** gamma
    weights = class_weights[target]
    return -(weights * focus * log_probability).sum() / weights.sum()


def soft_labels(logits: Tensor, target: Tensor, sigma: float) -> Tensor:
    r"""$-\sum_k q_k \log p_k$, against the soft label $q_k \propto e^{-(k - y)^2 / 2\sigma^2}$."""
    labels = (-0.5 * ((_ranks(logits) - target[:, None]) / sigma) ** 2).softmax(1)
    return -(labels * logits.log_softmax(1)).sum(1).mean()


def _binary_cross_entropy(logits: Tensor, passed: Tensor) -> Tensor:
    return logits.logaddexp(logits.new_zeros(())) - logits * passed


def thresholds(logits: Tensor, target: Tensor) -> Tensor:
    r"""The mean over thresholds $k$ of $-\log s_k$ if $y > k$, and else of $-\log (1 - s_k)$."""
    return _binary_cross_entropy(logits, target[:, None] > _ranks(logits)).mean()


def corn(logits: Tensor, target: Tensor) -> Tensor:
    r"""$-\log s_k$ for each $k < y$, and $-\log (1 - s_y)$ (Shi, Cao and Raschka, 2021)."""
    reached = target[:, None] >= _ranks(logits)
    losses = _binary_cross_entropy(logits, target[:, None] > _ranks(logits))
    return (losses * reached).sum() / reached.sum()


def _softmax(logits: Tensor) -> Tensor:
    return logits.softmax(1)


def _between(above: Tensor) -> Tensor:
    """Class probabilities from falling probabilities of being above each threshold."""
    ones = above.new_ones(len(above), 1)
    return (-above).diff(dim=1, prepend=-ones, append=0 * ones)


def _sorted_thresholds(logits: Tensor) -> Tensor:
    # Independent outputs can cross. Sorting repairs that, and keeps the number passed.
    return _between(logits.sigmoid().sort(dim=1, descending=True).values)


def _chained_thresholds(logits: Tensor) -> Tensor:
    return _between(logits.sigmoid().cumprod(1))


@dataclass(frozen=True)
class Loss:
    function: Callable[..., Tensor]
    sampler: Literal["shuffle", "weighted"] = "shuffle"
    head: Literal["classes", "thresholds", "shared"] = "classes"
    """`shared` thresholds have one weight vector, and differ only in their biases."""
    probabilities: Callable[[Tensor], Tensor] = _softmax

    @property
    def needs(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)[2:]

    def decide(self, probabilities: Tensor) -> Tensor:
        """The likeliest class or, for a threshold head, the number of thresholds passed."""
        if self.head == "classes":
            return probabilities.argmax(1)
        return (probabilities.cumsum(1)[:, :-1] < 0.5).sum(1)


LOSSES = {
    "ce": Loss(cross_entropy),
    "weighted": Loss(weighted, sampler="weighted"),
    "focal": Loss(focal, sampler="weighted"),
    "ordinal": Loss(thresholds, head="thresholds", probabilities=_sorted_thresholds),
    "soft": Loss(soft_labels, sampler="weighted"),
    "coral": Loss(thresholds, head="shared", probabilities=_sorted_thresholds),
    "corn": Loss(corn, head="thresholds", probabilities=_chained_thresholds),
}
