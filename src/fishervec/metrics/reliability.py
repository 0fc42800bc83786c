"""Whether probabilities come true as often as they say."""

from typing import NamedTuple, Self

import numpy as np

from fishervec.kernels.compiler import Doubles
from fishervec.metrics.counting import Counter
from fishervec.metrics.outcome import Outcome

BINS = 15  # of equal width


class Reliability(NamedTuple):
    """Sums over the claims in each bin of probability. Each is (bins, weightings)."""

    claims: Doubles
    expected: Doubles
    came_true: Doubles

    @classmethod
    def of(cls, outcome: Outcome, counter: Counter | None = None) -> Self:
        """The claims are each image's top class or, for a model of tags, all its probabilities."""
        truth, scores, chosen, exclusive = outcome
        counter = counter or Counter.plain(len(scores))
        sums = np.zeros((3, BINS, counter.weights.shape[1]))
        claimed = truth.known & (chosen | (not exclusive))
        for rows, facts, chances in zip(claimed.T, truth.matrix.T, scores.T, strict=True):
            own, bins = counter.take(rows), (chances[rows] * BINS).astype(int).clip(0, BINS - 1)
            false, true = own.tally(bins + BINS * facts[rows], 2 * BINS).reshape(2, BINS, -1)
            sums += false + true, own.tally(bins, BINS, chances[rows]), true
        return cls(*sums)

    @property
    def error(self) -> Doubles:
        """The expected calibration error."""
        gaps = np.abs(self.expected - self.came_true)
        return gaps.sum(axis=0) / self.claims.sum(axis=0).clip(1e-300)
