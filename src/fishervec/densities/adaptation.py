"""Class vocabularies: the universal mixture adapted by the maximum a posteriori criterion."""

import numpy as np

from fishervec.checks import check_real, check_whole
from fishervec.densities.em import expect
from fishervec.densities.statistics import Statistics
from fishervec.descriptors.sets import DescriptorSet
from fishervec.kernels.compiler import Doubles
from fishervec.kernels.mixture import Mixture


def adapt(
    prior: Mixture,
    sample: DescriptorSet,
    relevance: float,
    iterations: int,
    floor: Doubles,
    n_jobs: int | None,
) -> Mixture:
    """Run EM from the prior, which stays fixed."""
    mixture = prior
    for _ in range(iterations if len(sample) else 0):
        statistics = expect(mixture, sample, n_jobs)
        mixture = maximize_posterior(prior, mixture, statistics, relevance, floor)
    return mixture


def check_adaptation(relevance: float, iterations: int) -> None:
    check_real("relevance", relevance, 1e-6, 1e12)
    check_whole("iterations", iterations, 1, 1000)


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
