"""A starting point for EM that costs about as much as two of its iterations."""

import math

import numpy as np

from fishervec.densities.em import Mixture, expect, maximize
from fishervec.descriptors.sets import DescriptorSet
from fishervec.execution import single_threaded_blas
from fishervec.kernels.compiler import Doubles

_SEED_POOL = 16  # descriptors per component to choose seeds from
_WARM_UP = (64, 64, 64, 64, 128, 128)  # descriptors per component in each early iteration


def seed_mixture(
    sample: DescriptorSet,
    components: int,
    variances: Doubles,
    floor: Doubles,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Mixture:
    """Spread the means by k-means++, then let them settle by EM on small subsets."""

    def subset(per_component: int) -> DescriptorSet:
        size = min(len(sample), max(per_component * components, 64 * per_component))
        return sample.take(rng.choice(len(sample), size, replace=False))

    means, leftover = _spread_means(subset(_SEED_POOL).values.astype(np.float64), components, rng)
    # One narrow, round Gaussian for all makes the first E step nearly a k-means assignment.
    start = np.maximum(np.minimum(leftover / 4, variances), floor)
    mixture = Mixture(np.full(components, 1 / components), means, np.tile(start, (components, 1)))
    for per_component in _WARM_UP:
        part = subset(per_component)
        mixture = maximize(mixture, expect(mixture, part, n_jobs), floor, len(part))
    return mixture


@single_threaded_blas()
def _spread_means(points: Doubles, count: int, rng: np.random.Generator) -> tuple[Doubles, float]:
    """Greedy k-means++. Also returns the mean squared distance to a seed, per dimension."""
    centred = points - points.mean(axis=0)
    lengths = np.einsum("ij,ij->i", centred, centred)
    trials = 2 + int(math.log(count))
    nearest = np.full(len(points), np.inf)
    candidates = rng.integers(len(points), size=1)
    seeds = []
    for _ in range(count):
        distances = lengths[candidates, None] + lengths - 2 * centred[candidates] @ centred.T
        np.clip(distances, 0, nearest, out=distances)
        best = distances.sum(axis=1).argmin()
        seeds.append(candidates[best])
        nearest = distances[best]
        cumulative = nearest.cumsum()
        candidates = cumulative.searchsorted(rng.random(trials) * cumulative[-1])
    return points[seeds], nearest.mean() / points.shape[1]
