"""The visual vocabulary: a Gaussian mixture with diagonal covariances."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_array, check_choice, check_real, check_whole
from fishervec.densities.adaptation import least_variances, maximize_posterior
from fishervec.densities.em import Mixture, expect, maximize
from fishervec.densities.seeding import Seeding
from fishervec.densities.statistics import LIKELIHOOD_ONLY, Statistics
from fishervec.descriptors.sets import DescriptorSet, as_set, split
from fishervec.errors import InputError
from fishervec.execution import map_ordered, track
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.mixture import pack_mixture
from fishervec.storage.component import Component, RandomState, make_rng

MAX_COMPONENTS = 65_536
STARTS = {"k-means++": Seeding.scatter, "split": Seeding.split}


class GaussianVocabulary(DensityMixin, Component):
    """A mixture of diagonal Gaussians, fitted by EM on a bounded, seeded sample.

    Parameters
    ----------
    n_components : int
    init : {"k-means++", "split"}
        Start from spread means, or grow from one Gaussian by splitting, as in the 2007 paper.
    max_iter : int
        The most EM iterations over the sample.
    tol : float
        Stop when the mean log-likelihood changes by less. 0 runs every iteration.
    variance_floor : float
        No variance falls below this share of its dimension's overall variance. Where
        outliers or distant clusters inflate that 1,000 times, the variance about the seeds is used.
    max_samples : int
        Learn from a random sample of at most this many descriptors.
    random_state : int, optional
    n_jobs : int, optional
        Threads; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    weights_ : array of shape (K,)
    means_, variances_ : arrays of shape (K, D)
    n_iter_ : int
    """

    _learnt = ("weights_", "means_", "variances_", "n_iter_")

    def __init__(
        self,
        n_components: int = 64,
        *,
        init: str = "k-means++",
        max_iter: int = 20,
        tol: float = 1e-3,
        variance_floor: float = 0.01,
        max_samples: int = 256_000,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.variance_floor = variance_floor
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_parameters(cls, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> Self:
        """Make a fitted vocabulary from weights (K,), means (K, D) and variances (K, D)."""
        mixture = Mixture(*(np.array(part, np.float64) for part in (weights, means, variances)))
        check_array("weights", mixture.weights, (None,))
        return cls(len(mixture.weights))._adopt(mixture, iterations=0)

    def fit(self, X: ArrayLike | DescriptorSet, y: object = None) -> Self:
        """Learn from descriptors of shape (n, D)."""
        self._check_settings()
        rng = make_rng(self.random_state)
        sample = self._draw_sample(as_set(X), rng)
        if len(sample) < self.n_components:
            raise InputError(
                f"{self.n_components} components need at least as many descriptors, "
                f"and there are {len(sample)}"
            )
        origin, variances = _centre_and_spread(sample)
        centred = np.subtract(sample.values, origin).astype(np.float32, order="C", copy=False)
        sample = DescriptorSet(centred, None, sample.weights)

        seeding = Seeding(sample, variances, self.variance_floor, rng, self.n_jobs)
        mixture, floor = STARTS[self.init](seeding, int(self.n_components))
        previous, iterations = -np.inf, 0
        for _ in track(range(self.max_iter), self.max_iter, "Learning words"):
            statistics = expect(mixture, sample, self.n_jobs)
            mixture = maximize(mixture, statistics, floor, len(sample))
            iterations += 1
            likelihood = statistics.log_likelihood / statistics.total
            if abs(likelihood - previous) < self.tol:
                break
            previous = likelihood
        return self._adopt(mixture._replace(means=mixture.means + origin), iterations)

    def adapt(
        self, X: ArrayLike | DescriptorSet, *, relevance: float = 10, iterations: int = 2
    ) -> Self:
        """Return a new vocabulary: this one, adapted to the descriptors of a class by MAP.

        Each of this one's Gaussians counts as ``relevance`` descriptors, in every iteration.
        """
        check_is_fitted(self)
        check_adaptation(relevance, iterations)
        sample = self._draw_sample(as_set(X), make_rng(self.random_state))
        prior = mixture = self.mixture
        floor = least_variances(prior, self.variance_floor)
        for _ in range(iterations if len(sample) else 0):
            statistics = expect(mixture, sample, self.n_jobs)
            mixture = maximize_posterior(prior, mixture, statistics, relevance, floor)
        return type(self)(**self.get_params())._adopt(mixture, int(iterations))

    @property
    def mixture(self) -> Mixture:
        return Mixture(self.weights_, self.means_, self.variances_)

    def score_samples(self, X: ArrayLike) -> Doubles:
        """Return log p(x) for each row of ``X``."""
        check_is_fitted(self)

        def score_block(block: DescriptorSet) -> Floats:
            log_densities = np.empty(len(block), np.float32)
            Statistics.zeros(self.packed, LIKELIHOOD_ONLY).add(block.values, None, log_densities)
            return log_densities

        return np.concatenate([np.empty(0), *map_ordered(score_block, list(split(X)), self.n_jobs)])

    def score(self, X: ArrayLike | DescriptorSet, y: object = None) -> float:
        """Return the mean of log p(x) over the rows of ``X``."""
        given = as_set(X)
        if not len(given):
            raise InputError("there are no descriptors to score")
        return float(np.average(self.score_samples(given.values), weights=given.weights))

    def _draw_sample(self, given: DescriptorSet, rng: np.random.Generator) -> DescriptorSet:
        if given.weights is not None:
            given = given.take(given.weights > 0)
        if len(given) <= self.max_samples:
            return given
        return given.take(np.sort(rng.choice(len(given), self.max_samples, replace=False)))

    def _adopt(self, mixture: Mixture, iterations: int) -> Self:
        self.weights_, self.means_, self.variances_ = mixture
        self.n_iter_ = iterations
        self._prepare()
        return self

    def _check_settings(self) -> None:
        check_whole("n_components", self.n_components, 1, MAX_COMPONENTS)
        check_choice("init", self.init, STARTS)
        check_whole("max_iter", self.max_iter, 1, 100_000)
        check_real("tol", self.tol, 0, np.inf)
        check_real("variance_floor", self.variance_floor, 1e-12, 1)
        check_whole("max_samples", self.max_samples, int(self.n_components), 2**40)

    def _prepare(self) -> None:
        check_array("weights", self.weights_, (None,))
        check_array("means", self.means_, (len(self.weights_), None))
        check_array("variances", self.variances_, self.means_.shape)
        self.weights_, self.means_, self.variances_ = (
            np.asarray(own, float) for own in self.mixture
        )
        if self.weights_.min() <= 0 or abs(self.weights_.sum() - 1) > 1e-3:
            raise InputError("weights must be positive and add up to 1")
        if self.variances_.min() < 1e-70:  # 1/σ has to fit in a float32
            raise InputError("variances must be positive")
        self.n_features_in_ = self.means_.shape[1]
        self.packed = pack_mixture(*self.mixture)


def check_adaptation(relevance: float, iterations: int) -> None:
    check_real("relevance", relevance, 1e-6, 1e12)
    check_whole("iterations", iterations, 1, 1000)


def _centre_and_spread(sample: DescriptorSet) -> tuple[np.ndarray, Doubles]:
    """Each dimension's mean, and a variance that is above 0 even if the dimension is constant."""
    values = sample.values
    if not np.isfinite(values).all():
        raise InputError("the descriptors hold NaN or infinity")
    origin = values[0].astype(np.float64)  # about a data point, a constant gives exactly 0
    sums, squares = np.zeros((2, values.shape[1]))
    for block in split(values):
        offsets = block.values - origin
        sums += offsets.sum(axis=0)
        squares += np.einsum("ij,ij->j", offsets, offsets)
    mean = sums / len(values)
    variances = squares / len(values) - mean**2
    varying = variances > 0
    variances[~varying] = variances[varying].mean() if varying.any() else 1
    return (origin + mean).astype(np.result_type(values, np.float32)), variances
