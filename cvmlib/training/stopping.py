"""Early stopping on the validation loss, by Keras's rule."""

import math
from copy import deepcopy

from torch import nn


class EarlyStopping:
    def __init__(self, network: nn.Module, patience: int, min_delta: float) -> None:
        self._network, self._patience, self._min_delta = network, patience, min_delta
        self._best_loss, self._best_epoch = math.inf, 0
        self._best_weights: dict = {}

    def is_due(self, epoch: int, loss: float) -> bool:
        """Whether `patience` epochs in a row failed to beat the best loss by `min_delta`."""
        if loss < self._best_loss - self._min_delta:
            self._best_loss, self._best_epoch = loss, epoch
            self._best_weights = deepcopy(self._network.state_dict())
        return epoch - self._best_epoch >= self._patience

    def restore(self) -> int:
        """Put the best weights back, and return their epoch."""
        self._network.load_state_dict(self._best_weights)
        return self._best_epoch
