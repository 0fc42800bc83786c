"""A cheap starting point for EM, and the variance floor that goes with it."""

import math

import numpy as np

from fishervec.densities.em import Mixture, expect, maximize
from fishervec.descriptors.sets import DescriptorSet
from fishervec.execution import single_threaded_blas
from fishervec.kernels.compiler import Doubles

_SEED_POOL = 16  # descriptors per component to choose seeds from
_INFLATED = 1000  # short of this, a floor that blurs tight clusters helps classification
_ROUNDING = 1e-13  # float32 resolves no smaller share of a variance
_WARM_UP = (64, 64, 64, 64, 128, 128)  # descriptors per component in each early iteration


def seed_mixture(
    sample: DescriptorSet,
    components: int,
    variances: Doubles,
    variance_floor: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Mixture, Doubles]:
    """Spread the means by k-means++, then let them settle by EM on small subsets.

    Returns the mixture, and the least variance that each dimension may have.
    """

    def subset(per_component: int) -> DescriptorSet:
        size = min(len(sample), max(per_component * components, 64 * per_component))
        return sample.take(rng.choice(len(sample), size, replace=False))

    means, local = _spread_means(subset(_SEED_POOL).values.astype(np.float64), components, rng)
    # Outliers and distant clusters inflate the overall variance, but not that about the seeds.
    # Where that is nothing, the values are discrete, and only the overall variance has a scale.
    inflated = (variances > _INFLATED * local) & (local > _ROUNDING * variances)
    floor = variance_floor * np.where(inflated, local, variances)
    # One narrow, round Gaussian for all makes the first E step nearly a k-means assignment.
    start = np.maximum(np.minimum(local.mean() / 4, variances), floor)
    mixture = Mixture(np.full(components, 1 / components), means, np.tile(start, (components, 1)))
    for per_component in _WARM_UP:
        part = subset(per_component)
        mixture = maximize(mixture, expect(mixture, part, n_jobs), floor, len(part))
    return mixture, floor


@single_threaded_blas()
def _spread_means(points: Doubles, count: int, rng: np.random.Generator) -> tuple[Doubles, Doubles]:
    """Greedy k-means++. Also returns each dimension's mean square about the nearest seeds."""
    centred = points - points.mean(axis=0)
    lengths = np.einsum("ij,ij->i", centred, centred)
    trials = 2 + int(math.log(count))
    nearest = np.full(len(points), np.inf)
    candidates = rng.integers(len(points), size=1)
    seeds, owners = [], np.zeros(len(points), np.intp)
    for _ in range(count):
        distances = lengths[candidates, None] + lengths - 2 * centred[candidates] @ centred.T
        np.clip(distances, 0, nearest, out=distances)
        best = distances.sum(axis=1).argmin()
        seeds.append(candidates[best])
        owners[distances[best] < nearest] = candidates[best]
        nearest = distances[best]
        cumulative = nearest.cumsum()
        candidates = cumulative.searchsorted(rng.random(trials) * cumulative[-1])
    return points[seeds], np.square(points - points[owners]).mean(axis=0)
