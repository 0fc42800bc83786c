"""What a model said of labelled images."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fishervec.data.labels import Targets
from fishervec.kernels.compiler import Doubles


class Outcome(NamedTuple):
    truth: Targets
    scores: Doubles  # (images, classes): probabilities
    chosen: NDArray[np.bool_]  # (images, classes): the labels given
    exclusive: bool  # whether the model gives exactly one

    @property
    def is_single_label(self) -> bool:
        """Whether each image has one true label, whatever the model was trained on."""
        return bool((self.truth.matrix.sum(axis=1) == 1).all() and self.truth.known.all())

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)(
            self.truth.take(rows), self.scores[rows], self.chosen[rows], self.exclusive
        )
