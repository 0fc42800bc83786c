"""Each descriptor's own posteriors, for the uses that need more than their sums."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.densities.statistics import Counting, as_floats, check_likelihood
from fishervec.descriptors.sets import DescriptorSet
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.mixture import BLOCK, PackedMixture
from fishervec.kernels.posteriors import Listed, list_posteriors, weigh_listed


class TermWeights(NamedTuple):
    """A weight for each of the statistics."""

    counts: Doubles  # (K,)
    first: Doubles  # (K, D)
    second: Doubles


class Assigned(NamedTuple):
    """Descriptors, with what a mixture says of them."""

    block: DescriptorSet
    mixture: PackedMixture
    log_densities: Floats
    posteriors: Listed

    @property
    def nbytes(self) -> int:
        arrays = (self.block.values, self.log_densities, *self.posteriors)
        return sum(array.nbytes for array in arrays)

    def pairs(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the descriptor and the component of each listed posterior."""
        ends, places, _ = self.posteriors
        starts = np.repeat(np.arange(len(ends)) * BLOCK, np.diff(ends, prepend=0))
        return starts + places % BLOCK, places // BLOCK


def assign(block: DescriptorSet, mixture: PackedMixture, counting: Counting) -> Assigned:
    values, (centre, scales, _, groups, peaks) = as_floats(
        block.values, mixture, len(mixture.centre)
    )
    log_densities = np.empty(len(values), np.float32)
    listed = list_posteriors(values, centre, scales, groups, peaks, *counting[:2], log_densities)
    check_likelihood(log_densities.sum())
    return Assigned(block, mixture, log_densities, listed)


def weigh_terms(assigned: Assigned, weights: TermWeights) -> Floats:
    """Return what each descriptor adds to a weighted sum of the statistics."""
    block, mixture, _, listed = assigned
    values, (centre, scales, shifts, *_) = as_floats(block.values, mixture, len(mixture.centre))
    padded = np.zeros((2, *scales.shape), np.float32)
    padded[..., : len(centre)] = weights.first, weights.second
    on_counts = weights.counts.astype(np.float32)
    return weigh_listed(values, *listed, centre, scales, shifts, on_counts, *padded)
