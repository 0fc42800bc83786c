"""The visual vocabulary: a Gaussian mixture with diagonal covariances."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_array, check_choice, check_features, check_real, check_whole
from fishervec.densities.adaptation import adapt, check_adaptation, least_variances
from fishervec.densities.assignment import likeliest_of, log_densities_of, posteriors_of
from fishervec.densities.em import Corpus, Expectation, expect, maximize
from fishervec.densities.seeding import STARTS, Seeding
from fishervec.densities.statistics import LIKELIHOOD_ONLY, Counting, Statistics
from fishervec.descriptors.sets import BLOCK_ROWS, DescriptorSet, as_rows
from fishervec.errors import InputError
from fishervec.execution import cut
from fishervec.kernels.compiler import Doubles
from fishervec.kernels.mixture import Mixture, PackedMixture, pack_mixture
from fishervec.storage.component import Component, RandomState, make_rng

if TYPE_CHECKING:
    from sklearn.mixture import GaussianMixture

MAX_COMPONENTS = 65_536

Values = ArrayLike | DescriptorSet


@dataclass(eq=False, repr=False)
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
    passes : int
        The most further EM iterations over all descriptors, which are read a block at a time.
    random_state : int, optional
    n_jobs : int, optional
        Threads; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    weights_ : array of shape (K,)
    means_, variances_ : arrays of shape (K, D)
    n_iter_ : int
    n_samples_seen_ : float
        The weight of all descriptors given so far, against which `partial_fit` weighs new ones.
    """

    _learnt = ("weights_", "means_", "variances_", "n_iter_", "n_samples_seen_")
    _is_tied: ClassVar[bool] = False

    n_components: int = 64
    _: KW_ONLY
    init: str = "k-means++"
    max_iter: int = 20
    tol: float = 1e-3
    variance_floor: float = 0.01
    max_samples: int = 256_000
    passes: int = 0
    random_state: RandomState = 0
    n_jobs: int | None = -1

    @classmethod
    def from_parameters(cls, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> Self:
        """Make a fitted vocabulary from weights (K,), means (K, D) and variances (K, D)."""
        mixture = Mixture(
            *(np.array(part, np.float64, order="C") for part in (weights, means, variances))
        )
        check_array("weights", mixture.weights, (None,))
        return cls(len(mixture.weights))._adopt(mixture, iterations=0)

    @classmethod
    def from_sklearn(cls, mixture: "GaussianMixture") -> Self:
        """Take the parameters of a fitted scikit-learn mixture, diagonal or spherical."""
        check_is_fitted(mixture)
        check_choice("covariance_type", mixture.covariance_type, ("diag", "spherical"))
        means = mixture.means_
        variances = np.broadcast_to(mixture.covariances_.reshape(len(means), -1), means.shape)
        return cls.from_parameters(mixture.weights_, means, variances)

    def to_sklearn(self) -> "GaussianMixture":
        """Return a fitted scikit-learn mixture with the same parameters."""
        from sklearn.mixture import GaussianMixture

        check_is_fitted(self)
        other = GaussianMixture(len(self.weights_), covariance_type="diag")
        other.weights_ = self.weights_ / self.weights_.sum()
        other.means_, other.covariances_ = self.means_.copy(), self.variances_.copy()
        other.precisions_, other.precisions_cholesky_ = 1 / self.variances_, self.variances_**-0.5
        other.n_features_in_, other.n_iter_ = self.n_features_in_, self.n_iter_
        other.converged_, other.lower_bound_ = True, -math.inf
        return other

    def fit(self, X: Values, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from descriptors of shape (n, D). A weight says how many times one counts."""
        self._check_settings()
        given = as_rows(X, sample_weight)
        parts = [given.take(slice(own.start, own.stop)) for own in cut(len(given), BLOCK_ROWS)]
        return self.learn(given, Corpus(parts))

    def learn(self, given: DescriptorSet, whole: Corpus) -> Self:
        """Fit to ``given``, which stands for ``whole``. Only full passes read that."""
        rng = make_rng(self.random_state)
        sample = self._draw_sample(given, rng)
        if len(sample) < self.n_components:
            raise InputError(
                f"{self.n_components} components need at least as many descriptors "
                f"of a weight above zero, and n_samples={len(sample)}"
            )
        settings = int(self.n_components), self.init, float(self.variance_floor), self._is_tied
        seeding = Seeding(sample, *settings, rng, self.n_jobs)
        fitting, tol = seeding.fitting, float(self.tol)
        mixture, iterations = fitting.converge(seeding.start(), int(self.max_iter), tol)
        mixture = mixture._replace(means=mixture.means + seeding.origin)
        mixture, passes = fitting.pass_over(mixture, whole, int(self.passes), tol)
        return self._adopt(mixture, iterations + passes, given.total)

    def partial_fit(
        self, X: Values, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from one more batch, by one step of EM in which the earlier ones keep their weight.

        The first batch is fitted as by `fit`, so it should be a fair sample of all.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        given = self._read(X, sample_weight)
        if not given.total:
            return self
        sums = expect(self.mixture, given, self.n_jobs, self._is_tied)
        floor = least_variances(self.mixture, self.variance_floor)
        # A constant dimension has no spread of its own, and would shrink with every batch.
        floor = np.where(
            sums.second.sum(axis=0) < 1e-6 * sums.total, self.variances_.min(axis=0), floor
        )
        # Under the mixture that they gave, earlier descriptors have z of mean 0 and variance 1.
        earlier = self.n_samples_seen_ or sums.total
        sums.counts += earlier * self.weights_
        sums.second[...] += earlier * self.weights_[:, None]
        mixture = maximize(self.mixture, sums, floor, len(given), self._is_tied)
        return self._adopt(mixture, self.n_iter_ + 1, earlier + sums.total)

    def adapt(self, X: Values, *, relevance: float = 10, iterations: int = 2) -> Self:
        """Return a new vocabulary: this one, adapted to the descriptors of a class by MAP.

        Each of this one's Gaussians counts as ``relevance`` descriptors, in every iteration.
        """
        check_adaptation(relevance, iterations)
        sample = self._draw_sample(self._read(X), make_rng(self.random_state))
        floor = least_variances(self.mixture, self.variance_floor)
        mixture = adapt(self.mixture, sample, relevance, iterations, floor, self.n_jobs)
        return type(self)(**self.get_params())._adopt(mixture, int(iterations))

    @property
    def mixture(self) -> Mixture:
        return Mixture(self.weights_, self.means_, self.variances_)

    @property
    def packed(self) -> PackedMixture:
        return self._packed

    def statistics(self, X: Values, sample_weight: ArrayLike | None = None) -> Statistics:
        """Return the sums ``counts``, ``first``, ``second``, ``total`` and ``log_likelihood``."""
        return self._add_up(self._read(X, sample_weight), Counting(hard=self._is_tied))

    def predict_proba(self, X: ArrayLike) -> Doubles:
        """Return each component's posterior, of shape (n, K). Those below 1e-12 are 0."""
        return posteriors_of(self._read(X).values, self.packed, self._is_tied, self.n_jobs)

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """Return each row's likeliest component."""
        return likeliest_of(self._read(X).values, self.packed, self.n_jobs)

    def score_samples(self, X: ArrayLike) -> Doubles:
        """Return log p(x) for each row of ``X``."""
        return log_densities_of(self._read(X).values, self.packed, self.n_jobs)

    def score(self, X: Values, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean of log p(x) over the rows of ``X``."""
        log_likelihood, count = self._likelihood(X, sample_weight)
        return log_likelihood / count

    def bic(self, X: Values) -> float:
        """Return the Bayesian information criterion. Lower is better."""
        log_likelihood, count = self._likelihood(X)
        parameters = 2 * self.means_.size + len(self.weights_) - 1
        return parameters * math.log(count) - 2 * log_likelihood

    def sample(
        self, n_samples: int = 1, random_state: RandomState = None
    ) -> tuple[Doubles, NDArray[np.int64]]:
        """Draw descriptors. Return them and their components. The default seed is the model's."""
        check_is_fitted(self)
        check_whole("n_samples", n_samples, 0, 2**40)
        rng = make_rng(self.random_state if random_state is None else random_state)
        chosen = rng.choice(len(self.weights_), n_samples, p=self.weights_ / self.weights_.sum())
        return rng.normal(self.means_[chosen], np.sqrt(self.variances_[chosen])), chosen

    def _read(self, X: Values, sample_weight: ArrayLike | None = None) -> DescriptorSet:
        check_is_fitted(self)
        given = as_rows(X, sample_weight, allow_empty=True)
        if len(given):
            check_features(self, given.values)
        return given

    def _add_up(self, given: DescriptorSet, counting: Counting) -> Statistics:
        return Expectation(self.mixture, counting, self.packed).of(given, self.n_jobs)

    def _likelihood(self, X: Values, sample_weight: ArrayLike | None = None) -> tuple[float, float]:
        sums = self._add_up(self._read(X, sample_weight), LIKELIHOOD_ONLY)
        if not sums.total:
            raise InputError("there are no descriptors to score")
        return sums.log_likelihood, float(sums.total)

    def _draw_sample(self, given: DescriptorSet, rng: np.random.Generator) -> DescriptorSet:
        if given.weights is not None:
            given = given.take(given.weights > 0)
        if len(given) <= self.max_samples:
            return given
        return given.take(np.sort(rng.choice(len(given), int(self.max_samples), replace=False)))

    def _adopt(self, mixture: Mixture, iterations: int, seen: float = 0) -> Self:
        self.weights_, self.means_, self.variances_ = mixture
        self.n_iter_, self.n_samples_seen_ = iterations, float(seen)
        self._prepare()
        return self

    def _check_settings(self) -> None:
        check_whole("n_components", self.n_components, 1, MAX_COMPONENTS)
        check_choice("init", self.init, STARTS)
        check_whole("max_iter", self.max_iter, 1, 100_000)
        check_whole("passes", self.passes, 0, 100_000)
        check_real("tol", self.tol, 0, np.inf)
        check_real("variance_floor", self.variance_floor, 1e-12, 1)
        check_whole("max_samples", self.max_samples, int(self.n_components), 2**40)

    def _prepare(self) -> None:
        check_array("weights", self.weights_, (None,))
        check_array("means", self.means_, (len(self.weights_), None))
        check_array("variances", self.variances_, self.means_.shape)
        self.weights_, self.means_, self.variances_ = (
            np.ascontiguousarray(own, float) for own in self.mixture
        )
        if self.weights_.min() <= 0 or abs(self.weights_.sum() - 1) > 1e-3:
            raise InputError("weights must be positive and add up to 1")
        if self.variances_.min() < 1e-70:  # 1/σ has to fit in a float32
            raise InputError("variances must be positive")
        check_real("n_samples_seen_", self.n_samples_seen_, 0, np.inf)
        self.n_features_in_ = self.means_.shape[1]
        self._packed = pack_mixture(*self.mixture)


class Codebook(GaussianVocabulary):
    """K-means: weights and variances are all equal, and a descriptor goes to the nearest mean."""

    _is_tied = True
