"""Each descriptor's own posteriors, for the uses that need more than their sums."""

from typing import NamedTuple

import numpy as np

from fishervec.densities.statistics import Counting, as_floats, find_posteriors
from fishervec.descriptors.sets import DescriptorSet
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.mixture import PackedMixture
from fishervec.kernels.posteriors import Listed, weigh_listed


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


def assign(block: DescriptorSet, mixture: PackedMixture, counting: Counting) -> Assigned:
    listed, log_densities = find_posteriors(
        *as_floats(block.values, mixture, len(mixture.centre)), counting
    )
    return Assigned(block, mixture, log_densities, listed)


def weigh_terms(assigned: Assigned, weights: TermWeights) -> Floats:
    """Return what each descriptor adds to a weighted sum of the statistics."""
    block, mixture, _, listed = assigned
    values, (centre, scales, shifts, *_) = as_floats(block.values, mixture, len(mixture.centre))
    padded = np.zeros((2, *scales.shape), np.float32)
    padded[..., : len(centre)] = weights.first, weights.second
    on_counts = weights.counts.astype(np.float32)
    return weigh_listed(values, *listed, centre, scales, shifts, on_counts, *padded)
