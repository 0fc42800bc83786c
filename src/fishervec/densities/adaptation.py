"""Class vocabularies: the universal mixture adapted by the maximum a posteriori criterion."""

import numpy as np

from fishervec.densities.statistics import Statistics
from fishervec.kernels.compiler import Doubles
from fishervec.kernels.mixture import Mixture


def maximize_posterior(
    prior: Mixture, current: Mixture, statistics: Statistics, relevance: float, floor: Doubles
) -> Mixture:
    """The M step, in which each Gaussian of the prior counts as ``relevance`` descriptors.

    The statistics are under ``current``. Sums about the prior's means do not cancel.
    """
    counts = statistics.counts[:, None]
    sigmas, offsets = np.sqrt(current.variances), current.means - prior.means
    first = sigmas * statistics.first + counts * offsets
    second = current.variances * statistics.second + (2 * first - counts * offsets) * offsets
    held = counts + relevance
    shifts = first / held
    variances = (second + relevance * prior.variances) / held - shifts**2
    return Mixture(held[:, 0] / held.sum(), prior.means + shifts, np.maximum(variances, floor))


def least_variances(mixture: Mixture, variance_floor: float) -> Doubles:
    """That share of each dimension's overall variance, or the narrowest Gaussian's if less."""
    weights, means, variances = mixture
    overall = weights @ (variances + (means - weights @ means) ** 2)
    return np.minimum(variance_floor * overall, variances.min(axis=0))
