"""Expectation-maximisation for a diagonal Gaussian mixture."""

from typing import NamedTuple

import numpy as np

from fishervec.densities.statistics import Counting, Statistics
from fishervec.descriptors.sets import DescriptorSet, split
from fishervec.execution import map_ordered
from fishervec.kernels.compiler import Doubles
from fishervec.kernels.mixture import pack_mixture

_NEGLIGIBLE = 1e-4  # such posteriors move a parameter far less than sampling noise does
_EMPTY = 0.01  # of an average descriptor's weight
_SPLIT_OFFSET = 0.2  # deviations


class Mixture(NamedTuple):
    weights: Doubles  # (K,)
    means: Doubles  # (K, D)
    variances: Doubles  # (K, D)


def expect(
    mixture: Mixture, sample: DescriptorSet, n_jobs: int | None, hard: bool = False
) -> Statistics:
    """The E step."""
    packed, counting = pack_mixture(*mixture), Counting(_NEGLIGIBLE, hard)

    def add_chunk(chunk: DescriptorSet) -> Statistics:
        statistics = Statistics.zeros(packed, counting)
        statistics.add(chunk.values, chunk.weights)
        return statistics

    statistics = Statistics.zeros(packed, counting)
    for part in map_ordered(add_chunk, list(split(sample)), n_jobs):
        statistics += part
    return statistics


def maximize(mixture: Mixture, statistics: Statistics, floor: Doubles, size: int) -> Mixture:
    """The M step, from the statistics of ``size`` descriptors."""
    least = _EMPTY * statistics.total / size
    counts = np.maximum(statistics.counts, least)
    shift = statistics.first / counts[:, None]
    spread = statistics.second / counts[:, None] - shift**2
    updated = Mixture(
        counts / counts.sum(),
        mixture.means + shift * np.sqrt(mixture.variances),
        np.maximum(spread * mixture.variances, floor),
    )
    for empty in np.flatnonzero(statistics.counts < least).tolist():
        # Not simply the heaviest: that may be a heap of identical descriptors from flat regions.
        donor = np.argmax(updated.weights * (spread_above(updated, floor) + 1e-9))
        split_into(updated, int(donor), empty, floor)
    return updated


def spread_above(mixture: Mixture, floor: Doubles) -> Doubles:
    """How far each component is from the floor: 0 if it has nothing to share."""
    return np.log(mixture.variances / floor).sum(axis=1)


def split_into(mixture: Mixture, donor: int, empty: int, floor: Doubles) -> None:
    """Give an empty component half of another, and move their means apart."""
    weights, means, variances = mixture
    offset = _SPLIT_OFFSET * np.sqrt(variances[donor]) * (variances[donor] > floor)
    means[empty], means[donor] = means[donor] + offset, means[donor] - offset
    variances[empty] = variances[donor]
    weights[empty] = weights[donor] = (weights[donor] + weights[empty]) / 2
