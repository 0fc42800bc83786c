"""Statistics under the universal mixture joined with a class's, each with half of the weight.

A posterior over all 2N Gaussians is the posterior within one half, times that half's share of
p(x). So the universal half's densities are computed once, and serve every class.
"""

from typing import NamedTuple

import numpy as np

from fishervec.densities.em import Mixture
from fishervec.densities.statistics import (
    Counting,
    Statistics,
    as_floats,
    as_weights,
    check_likelihood,
)
from fishervec.descriptors.sets import DescriptorSet
from fishervec.kernels.compiler import Floats
from fishervec.kernels.mixture import PackedMixture
from fishervec.kernels.posteriors import Listed, add_listed, list_posteriors


class Assigned(NamedTuple):
    """Descriptors, with what the universal mixture says of them."""

    block: DescriptorSet
    universal: PackedMixture
    log_densities: Floats
    posteriors: Listed

    @property
    def nbytes(self) -> int:
        arrays = (self.block.values, self.log_densities, *self.posteriors)
        return sum(array.nbytes for array in arrays)


def join(universal: Mixture, adapted: Mixture) -> Mixture:
    weights, means, variances = map(np.concatenate, zip(universal, adapted, strict=True))
    return Mixture(weights / 2, means, variances)


def assign(block: DescriptorSet, universal: PackedMixture, counting: Counting) -> Assigned:
    values, (centre, scales, _, groups, peaks) = as_floats(
        block.values, universal, len(universal.centre)
    )
    log_densities = np.empty(len(values), np.float32)
    listed = list_posteriors(values, centre, scales, groups, peaks, *counting[:2], log_densities)
    check_likelihood(log_densities.sum())
    return Assigned(block, universal, log_densities, listed)


def add_joined(sums: Statistics, assigned: Assigned) -> None:
    """Add to statistics of two halves, whose mixture is the class's.

    Their log-likelihood becomes that of the class less that of the universal mixture.
    """
    block, universal, log_densities, listed = assigned
    rivals = np.empty(len(block), np.float32)
    sums.add(block.values, block.weights, rivals, log_densities)
    values, (centre, scales, shifts, *_) = as_floats(block.values, universal, len(universal.centre))
    given = values, as_weights(block.weights), log_densities, rivals
    half = sums.counts[: len(scales)], *sums.moments[:, : len(scales)]
    sums.log_likelihood -= add_listed(
        *given, *listed, centre, scales, shifts, *sums.counting[:2], *half
    )
