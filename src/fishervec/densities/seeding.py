"""A cheap starting point for EM, and the variance floor that goes with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fishervec.densities.em import Mixture, expect, maximize, split_into, spread_above
from fishervec.descriptors.sets import DescriptorSet
from fishervec.execution import single_threaded_blas
from fishervec.kernels.compiler import Doubles

_SEED_POOL = 16  # descriptors per component to choose seeds from
_INFLATED = 1000  # short of this, a floor that blurs tight clusters helps classification
_ROUNDING = 1e-13  # float32 resolves no smaller share of a variance
# Early iterations: the descriptors per component in each, and whether they are assigned hard.
_WARM_UP = [(64, False)] * 4 + [(128, False)] * 2
# Soft steps turn the halves along the data, but may never part them. Hard steps do.
_AFTER_SPLIT = [(128, False)] * 2 + [(128, True)] * 3 + [(128, False)] * 3
_FLOOR_SEEDS = 64


@dataclass(frozen=True)
class Seeding:
    """Each way to start returns a mixture, and the least variance that each dimension may have."""

    sample: DescriptorSet  # centred
    variances: Doubles
    variance_floor: float
    rng: np.random.Generator
    n_jobs: int | None

    def scatter(self, components: int) -> tuple[Mixture, Doubles]:
        """Spread the means by k-means++, then let them settle."""
        means, local, floor = self._seeds(components)
        # One narrow, round Gaussian for all makes the first E step nearly a k-means assignment.
        start = np.maximum(np.minimum(local.mean() / 4, self.variances), floor)
        weights = np.full(components, 1 / components)
        mixture = Mixture(weights, means, np.tile(start, (components, 1)))
        return self._settle(mixture, floor, _WARM_UP), floor

    def split(self, components: int) -> tuple[Mixture, Doubles]:
        """Grow from one Gaussian: split each, or the heaviest if there is no room, and settle."""
        floor = self._seeds(min(components, _FLOOR_SEEDS))[2]
        mixture = Mixture(np.ones(1), np.zeros((1, len(floor))), self.variances[None])
        while (size := len(mixture.weights)) < components:
            # A heap of identical descriptors from flat regions would only give two copies.
            can_split = spread_above(mixture, floor) > 0
            donors = np.lexsort((-mixture.weights, ~can_split))
            donors = donors[: min(can_split.sum() or size, components - size)]
            room = [np.zeros((len(donors), *part.shape[1:])) for part in mixture]
            mixture = Mixture(*map(np.concatenate, zip(mixture, room, strict=True)))
            for empty, donor in enumerate(donors.tolist(), start=size):
                split_into(mixture, donor, empty, floor)
            mixture = self._settle(mixture, floor, _AFTER_SPLIT)
        return mixture, floor

    def _seeds(self, count: int) -> tuple[Doubles, Doubles, Doubles]:
        """Return means, each dimension's variance about them, and its floor."""
        pool = self._subset(count, _SEED_POOL).values.astype(np.float64)
        means, local = _spread_means(pool, count, self.rng)
        # Outliers and distant clusters inflate the overall variance, but not that about the seeds.
        # Where that is nothing, the values are discrete, and only the overall variance has a scale.
        inflated = (self.variances > _INFLATED * local) & (local > _ROUNDING * self.variances)
        return means, local, self.variance_floor * np.where(inflated, local, self.variances)

    def _settle(
        self, mixture: Mixture, floor: Doubles, schedule: Sequence[tuple[int, bool]]
    ) -> Mixture:
        """Run EM on small subsets."""
        for per_component, hard in schedule:
            part = self._subset(len(mixture.weights), per_component)
            mixture = maximize(mixture, expect(mixture, part, self.n_jobs, hard), floor, len(part))
        return mixture

    def _subset(self, components: int, per_component: int) -> DescriptorSet:
        size = min(len(self.sample), per_component * max(components, 64))
        return self.sample.take(self.rng.choice(len(self.sample), size, replace=False))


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
