"""Signatures that are the statistics times fixed factors: Fisher vectors, VLAD, histograms."""

from typing import NamedTuple

import numpy as np

from fishervec.densities.assignment import TermWeights
from fishervec.densities.statistics import Statistics
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.fisher import write_gradients


class GradientWriter(NamedTuple):
    """The arguments of `write_gradients` that do not depend on the set."""

    exponent: float  # of T, by which all is multiplied
    weights: Doubles
    factors: Doubles
    of_weights: bool = False
    of_means: bool = False
    of_deviations: bool = False
    as_in_2007: bool = False
    noise: float = 0

    def write(self, sums: Statistics, out: Floats) -> None:
        first, second = sums.moments
        write_gradients(
            sums.counts, first, second, sums.total, len(sums.mixture.centre), *self, out
        )

    def transpose(self, multipliers: Doubles, total: float, dimension: int) -> TermWeights:
        """Return the weights on the statistics that give ``multipliers`` times the signature."""
        scaled, count = multipliers * self.factors * total**self.exponent, len(self.weights)
        on_counts, moments = np.zeros(count), np.zeros((2, count, dimension))
        start = (count - self.as_in_2007) * self.of_weights
        moments[[self.of_means, self.of_deviations]] = scaled[start:].reshape(-1, count, dimension)
        if self.of_weights:
            own = scaled[:start]
            on_counts = np.append(-own.sum(), own) / self.weights if self.as_in_2007 else own
        return TermWeights(on_counts - moments[1].sum(axis=1), *moments)
