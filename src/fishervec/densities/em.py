"""Expectation-maximisation for a diagonal Gaussian mixture."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fishervec.densities.statistics import Counting, Statistics, as_weights
from fishervec.descriptors.sets import BLOCK_ROWS, DescriptorSet, split
from fishervec.execution import track
from fishervec.kernels import em
from fishervec.kernels.compiler import Doubles
from fishervec.kernels.mixture import FARTHEST, Mixture, pack_mixture


def expect(
    mixture: Mixture, sample: DescriptorSet, n_jobs: int | None, hard: bool = False
) -> Statistics:
    """The E step."""
    packed, counting = pack_mixture(*mixture), Counting(em.NEGLIGIBLE, hard)
    return Statistics.of(packed, counting, list(split(sample)), n_jobs)


def maximize(
    mixture: Mixture, sums: Statistics, floor: Doubles, size: int, tied: bool = False
) -> Mixture:
    """The M step, from the statistics of ``size`` descriptors."""
    updated = Mixture(*map(np.array, mixture))
    em.maximize(*updated, sums.counts, *sums.moments, sums.total / size, floor, tied)  # type: ignore[call-arg]
    return updated


@dataclass(frozen=True)
class Fitting:
    """A sample to be fitted."""

    sample: DescriptorSet
    variances: Doubles  # of each dimension over all
    floor: Doubles  # the least that a component may have
    tied: bool  # makes it k-means
    n_jobs: int | None

    def step(self, mixture: Mixture, part: DescriptorSet, hard: bool) -> tuple[Mixture, float]:
        """Return the next mixture, and the mean log-likelihood of this one."""
        sums = expect(mixture, part, self.n_jobs, hard or self.tied)
        updated = maximize(mixture, sums, self.floor, len(part), self.tied)
        return updated, sums.log_likelihood / sums.total

    def converge(self, mixture: Mixture, max_iter: int, tol: float) -> tuple[Mixture, int]:
        """Return the last mixture, which may be the first one changed, and the iterations."""
        values, weights = self.sample.values, as_weights(self.sample.weights)
        # No point lies more than √n deviations from the mean.
        is_near = len(values) * (self.variances / self.floor).max() < FARTHEST**2
        if len(values) <= BLOCK_ROWS and is_near and values.dtype == np.float32:
            total = weights.sum(dtype=np.float64) if len(weights) else len(values)
            settings: Any = self.floor, self.tied, max_iter, tol
            return mixture, em.iterate(values, weights, total, *mixture, *settings)
        previous = -np.inf
        for iteration in track(range(max_iter), max_iter, "Learning words"):
            mixture, likelihood = self.step(mixture, self.sample, hard=False)
            if abs(likelihood - previous) < tol:
                return mixture, iteration + 1
            previous = likelihood
        return mixture, max_iter
