"""Statistics under the universal mixture joined with a class's, each with half of the weight.

A posterior over all 2N Gaussians is the posterior within one half, times that half's share of
p(x). So the universal half's densities are computed once, and serve every class.
"""

import numpy as np

from fishervec.densities.assignment import Assigned
from fishervec.densities.statistics import Statistics, as_floats, as_weights
from fishervec.kernels.mixture import Mixture
from fishervec.kernels.posteriors import add_listed


def join(universal: Mixture, adapted: Mixture) -> Mixture:
    """The model with the label as a latent variable, for two labels: eq. 16 of the 2007 paper."""
    weights, means, variances = map(np.concatenate, zip(universal, adapted, strict=True))
    return Mixture(weights / 2, means, variances)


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
