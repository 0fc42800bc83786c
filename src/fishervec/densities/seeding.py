"""A cheap starting point for EM, and the variance floor that goes with it."""

import math
from collections.abc import Sequence

import numpy as np

from fishervec.densities.em import Fitting
from fishervec.descriptors.sets import DescriptorSet, split
from fishervec.errors import InputError
from fishervec.kernels.compiler import Doubles
from fishervec.kernels.em import split_into, spread_above
from fishervec.kernels.mixture import FARTHEST, Mixture
from fishervec.kernels.seeds import add_offsets, mean_squares, spread_seeds

STARTS = ("k-means++", "split")

_POOL, _LEAST_POOL = 16, 4  # descriptors per component to choose seeds from: the more, if few
_LARGE_POOL = 4096
_INFLATED = 1000  # short of this, a floor that blurs tight clusters helps classification
_ROUNDING, _DOUBLE_ROUNDING = 1e-13, 1e-24  # the least share of a variance that a float resolves
# Early iterations: the descriptors per component in each, and whether they are assigned hard.
_WARM_UP = [(64, False)] * 4 + [(128, False)] * 2
# Soft steps turn the halves along the data, but may never part them. Hard steps do.
_AFTER_SPLIT = [(128, False)] * 2 + [(128, True)] * 3 + [(128, False)] * 3
_FEWEST_COMPONENTS = 64  # that subsets are sized for, and that a split vocabulary's floor is from


class Seeding:
    """Its mixtures, and the sample of ``fitting``, are measured from ``origin``."""

    def __init__(
        self,
        sample: DescriptorSet,
        components: int,
        init: str,
        variance_floor: float,
        tied: bool,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        self._components, self._init, self._rng = components, init, rng
        mean, variances = _mean_and_variances(sample.values)
        count = min(components, _FEWEST_COMPONENTS) if init == "split" else components
        seeds, self._local = self._seeds(sample, count, mean, variances)
        # Outliers and distant clusters inflate the overall variance, but not that about the seeds.
        # Where that is nothing, the values are discrete, and only the overall variance has a scale.
        rounding = _DOUBLE_ROUNDING if sample.values.itemsize > 4 else _ROUNDING
        inflated = (variances > _INFLATED * self._local) & (self._local > rounding * variances)
        floor = variance_floor * np.where(inflated, self._local, variances)

        values, self.origin = sample.values, np.zeros_like(mean)
        is_single = values.dtype == np.float32
        # Converted once, not in each iteration, unless narrow components would feel the rounding.
        if (variances / floor).max() < FARTHEST**2:
            if not is_single or (mean**2 / floor).max() > FARTHEST**2:
                self.origin, values = mean, np.empty(values.shape, np.float32)
                np.subtract(sample.values, mean, out=values)
            values = np.ascontiguousarray(values)
        self._mean, self._means = mean - self.origin, seeds - self.origin
        self.fitting = Fitting(
            DescriptorSet(values, None, sample.weights), variances, floor, tied, n_jobs
        )

    def start(self) -> Mixture:
        return self._split() if self._init == "split" else self._scatter()

    def _scatter(self) -> Mixture:
        """Let the seeds settle, unless the sample is so small that EM proper costs no more."""
        fitting, variances = self.fitting, np.empty_like(self._means)
        # One narrow, round Gaussian for all makes the first E step nearly a k-means assignment.
        variances[:] = np.maximum(
            np.minimum(self._local.mean() / 4, fitting.variances), fitting.floor
        )
        if fitting.tied:
            variances[:] = variances.mean()
        mixture = Mixture(np.full(self._components, 1 / self._components), self._means, variances)
        sized_for = max(self._components, _FEWEST_COMPONENTS)
        return self._settle(
            mixture, [s for s in _WARM_UP if 2 * s[0] * sized_for <= len(fitting.sample)]
        )

    def _split(self) -> Mixture:
        """Grow from one Gaussian: split each, or the heaviest if there is no room, and settle."""
        floor = self.fitting.floor
        mixture = Mixture(np.ones(1), self._mean[None], self.fitting.variances[None].copy())
        while (size := len(mixture.weights)) < self._components:
            # A heap of identical descriptors from flat regions would only give two copies.
            can_split = spread_above(mixture.variances, floor) > 0
            donors = np.lexsort((-mixture.weights, ~can_split))
            donors = donors[: min(can_split.sum() or size, self._components - size)]
            room = [np.zeros((len(donors), *part.shape[1:])) for part in mixture]
            mixture = Mixture(*map(np.concatenate, zip(mixture, room, strict=True)))
            for empty, donor in enumerate(donors.tolist(), start=size):
                split_into(*mixture, donor, empty, floor)
            mixture = self._settle(mixture, _AFTER_SPLIT)
        return mixture

    def _seeds(
        self, sample: DescriptorSet, count: int, mean: Doubles, variances: Doubles
    ) -> tuple[Doubles, Doubles]:
        """Return means that are spread out, and each dimension's mean square about the nearest."""
        size = max(min(_POOL * max(count, _FEWEST_COMPONENTS), _LARGE_POOL), _LEAST_POOL * count)
        pool = self._subset(sample, size, by_weight=True).values
        points, centre = pool, mean.astype(np.float32)
        if pool.dtype != np.float32:
            points, centre = (
                np.subtract(pool, mean, out=np.empty(pool.shape, np.float32)),
                0 * centre,
            )
        first = int(self._rng.integers(len(pool)))
        draws = self._rng.random((count - 1, 2 + int(math.log(count))))
        gain = min(variances.max() ** -0.5, 1e37)
        seeds, owners = spread_seeds(
            points := np.ascontiguousarray(points), centre, gain, first, draws
        )
        if pool.dtype == np.float32:
            local = mean_squares(points, owners)
        else:  # whose finer gaps the points have lost
            local = np.square(np.subtract(pool, pool[owners], dtype=np.float64)).mean(axis=0)
        return pool[seeds].astype(np.float64, order="C"), local

    def _settle(self, mixture: Mixture, schedule: Sequence[tuple[int, bool]]) -> Mixture:
        """Run EM on small subsets."""
        for per_component, hard in schedule:
            size = per_component * max(len(mixture.weights), _FEWEST_COMPONENTS)
            mixture = self.fitting.step(mixture, self._subset(self.fitting.sample, size), hard)
        return mixture

    def _subset(self, sample: DescriptorSet, size: int, by_weight: bool = False) -> DescriptorSet:
        if by_weight and sample.weights is not None:
            shares = sample.weights / sample.weights.sum(dtype=np.float64)
            return sample.take(
                self._rng.choice(len(sample), size, p=shares / shares.sum(dtype=np.float64))
            )
        if size >= len(sample):
            return sample
        return sample.take(self._rng.choice(len(sample), size, replace=False))


def _mean_and_variances(values: np.ndarray) -> tuple[Doubles, Doubles]:
    """Each dimension's mean, and a variance that is above 0 even if the dimension is constant."""
    origin = values[0].astype(np.float64)  # about a data point, a constant gives exactly 0
    sums, squares = np.zeros((2, values.shape[1]))
    if values.dtype == np.float32:
        add_offsets(np.ascontiguousarray(values), origin, sums, squares)
    else:
        for block in split(values):
            with np.errstate(over="ignore", invalid="ignore"):
                offsets = np.subtract(block.values, origin, dtype=np.float64)
                sums += offsets.sum(axis=0)
                squares += np.einsum("ij,ij->j", offsets, offsets)
    if not squares.max() < 1e70:
        raise InputError("the descriptors hold NaN, infinity or values too large to square")
    mean = sums / len(values)
    variances = squares / len(values) - mean**2
    if not (varying := variances > 0).all():
        variances[~varying] = variances[varying].mean() if varying.any() else 1
    return origin + mean, variances
