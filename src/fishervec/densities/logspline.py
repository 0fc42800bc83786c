"""A density of one variable whose logarithm is a natural cubic spline."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_array, check_flag, check_list, check_real, check_whole
from fishervec.densities import splines
from fishervec.densities.knots import (
    MAX_KNOTS,
    count_distinct,
    middle_third,
    place_knots,
    sort_values,
    starting_knots,
)
from fishervec.densities.newton import FEWEST_KNOTS, Likelihood
from fishervec.densities.quadrature import Bounds, Distribution, integrate
from fishervec.descriptors.sets import DescriptorSet, as_set
from fishervec.errors import InputError
from fishervec.execution import single_threaded_blas
from fishervec.kernels.compiler import Doubles
from fishervec.storage.component import Component, RandomState, make_rng

_SMALLEST, _LARGEST = 1e-30, 1e30  # sixth powers must fit in a float
_DIGITS = 1e-10  # the least range, as a share of the values
_FARTHEST = 1e8


@dataclass(eq=False, repr=False)
class Logspline(DensityMixin, Component):
    """Estimate the density of one variable, as the exponential of a natural cubic spline.

    Values are of shape (n,) or (n, 1).

    Parameters
    ----------
    knots : int or sequence of float, optional
        A number K, for knots at the k / (K + 1) quantiles, or the knots themselves. By default
        there are about 4 n^0.2 at quantiles, and more towards the extremes.
    delete : bool
        Delete the least significant inner knot, again and again, and keep the fit with the least
        −2 log-likelihood + ``penalty`` · (K − 1).
    penalty : float, optional
        2 is Akaike's criterion. The default is log n, as in R's ``logspline``.
    lower, upper : float
        The density is 0 outside these bounds.

    Attributes
    ----------
    knots_ : array of shape (K,)
    coef_ : array of shape (K − 1,)
        The log-density at each knot from the second, less that at the first.
    """

    _learnt = ("knots_", "coef_")

    knots: int | Sequence[float] | None = None
    _: KW_ONLY
    delete: bool = True
    penalty: float | None = None
    lower: float = -math.inf
    upper: float = math.inf

    @classmethod
    def from_parameters(cls, knots: ArrayLike, coef: ArrayLike, **settings: Any) -> Self:
        """Make a fitted density from ``knots_`` and ``coef_``."""
        density = cls(np.array(knots, np.float64).tolist(), **settings)
        density._check_settings()
        density.knots_, density.coef_ = np.array(knots, np.float64), np.array(coef, np.float64)
        density._prepare()
        return density

    @single_threaded_blas()
    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Maximise the likelihood. A weight says how many times a value counts in it."""
        self._check_settings()
        values, weights = self._read_sample(X, sample_weight)
        count = len(values) if weights is None else weights.sum()
        knots = self._first_knots(values, weights)
        bounds = float(self.lower), float(self.upper)
        likelihood = Likelihood(knots, splines.measure_cells(knots, values, weights), bounds)
        fits = list(likelihood.deletions()) if self.delete else [likelihood.fit_all()]
        penalty = math.log(max(count, len(values))) if self.penalty is None else self.penalty
        fits.sort(key=lambda fit: penalty * len(fit.kept) - 2 * count * fit.likelihood)
        for fit in fits if any(fit.converged for fit in fits) else []:
            kept, coef = knots[fit.kept], fit.heights[1:] - fit.heights[0]
            # Heights that dive across a gap can lose a slowly decaying tail to rounding.
            if np.isfinite(log_density(kept, coef, bounds)).all():
                self.knots_, self.coef_ = kept, coef
                self._prepare()
                return self
        raise InputError(
            "no maximum of the likelihood was found: the values have outliers or gaps that the "
            "knots cannot follow. Give other knots, or take logarithms"
        )

    def score_samples(self, X: ArrayLike) -> Doubles:
        """Return the logarithm of the density at each value."""
        check_is_fitted(self)
        values = _read_values(X)
        inside = np.isfinite(values) & (self._bounds[0] <= values) & (values <= self._bounds[1])
        places = splines.locate(self.knots_, np.where(inside, values, 0))
        return np.where(inside, splines.evaluate(self._spline, *places), -np.inf)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Return the mean log-likelihood."""
        return float(self.score_samples(X).mean())

    def pdf(self, X: ArrayLike) -> Doubles:
        """Return the density at each value."""
        return np.exp(self.score_samples(X))

    def cdf(self, X: ArrayLike) -> Doubles:
        """Return the probability of being at most each value."""
        check_is_fitted(self)
        return self._distribution.cdf(_read_values(X))

    def quantile(self, levels: ArrayLike) -> Doubles:
        """Return the value at which `cdf` reaches each level."""
        check_is_fitted(self)
        levels = _read_values(levels)
        if ((levels < 0) | (levels > 1)).any():
            raise InputError("levels must lie between 0 and 1")
        inner = self._distribution.quantile(levels).clip(*self._bounds)
        return np.select([levels == 0, levels == 1], self._bounds, inner)

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> Doubles:
        """Draw values, of shape (n_samples,)."""
        check_whole("n_samples", n_samples, 0, 2**40)
        return self.quantile(make_rng(random_state).uniform(2.0**-54, 1, n_samples))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags

    def _read_sample(self, X: ArrayLike, given: Any) -> tuple[Doubles, Doubles | None]:
        """Return the values that count, sorted, with their weights."""
        values = _read_values(X)
        weights = as_set(DescriptorSet(values[:, None], None, given)).weights
        if weights is not None:
            values, weights = values[weights > 0], weights[weights > 0].astype(np.float64)
            check_real("the largest weight", float(weights.max(initial=0)), _SMALLEST, _LARGEST)
        values, weights = sort_values(values, weights)
        if not np.isfinite(values).all():
            raise InputError("the values hold infinity")
        needed = self.knots if isinstance(self.knots, Integral) else FEWEST_KNOTS
        if (distinct := count_distinct(values)) < needed:
            raise InputError(
                f"{needed} knots need as many distinct values, and there are {distinct}"
            )
        low, high = values[[0, -1]].tolist()
        if low < self.lower or high > self.upper:
            raise InputError(f"the values go from {low:g} to {high:g}, beyond lower or upper")
        check_real("the values' range", high - low, max(_SMALLEST, _DIGITS * abs(low)), _LARGEST)
        if high - low > _FARTHEST * middle_third(values, weights):
            raise InputError(
                f"the values' range is over {_FARTHEST:g} times that of their middle third: "
                "leave out the outliers, or take logarithms"
            )
        return values, weights

    def _first_knots(self, values: Doubles, weights: Doubles | None) -> Doubles:
        if isinstance(self.knots, Integral):
            return place_knots(values, weights, int(self.knots))
        if self.knots is not None:
            return np.array(self.knots, np.float64)
        return starting_knots(values, weights)

    def _check_settings(self) -> None:
        check_flag("delete", self.delete)
        if self.penalty is not None:
            check_real("penalty", self.penalty, 0, 1e9)
        check_real("lower", self.lower, -math.inf, math.inf)
        check_real("upper", self.upper, self.lower, math.inf)
        if isinstance(self.knots, Integral):
            check_whole("knots", self.knots, FEWEST_KNOTS, MAX_KNOTS)
        elif self.knots is not None:
            check_list("knots", self.knots, MAX_KNOTS)
            for knot in self.knots:  # type: ignore[union-attr]
                check_real(
                    "each of knots", knot, max(self.lower, -_LARGEST), min(self.upper, _LARGEST)
                )
            gaps = np.diff(np.array(self.knots, np.float64))
            if len(gaps) + 1 < FEWEST_KNOTS or gaps.min() < _SMALLEST:
                raise InputError(f"knots must be at least {FEWEST_KNOTS} increasing numbers")

    def _prepare(self) -> None:
        check_array("coef", self.coef_, (len(self.knots_) - 1,))
        self._bounds = float(self.lower), float(self.upper)
        self._spline = log_density(self.knots_, self.coef_, self._bounds)
        if not np.isfinite(self._spline).all():
            raise InputError("the density has an unbounded tail that does not decay")
        self._distribution = Distribution(self.knots_, self._spline, self._bounds)


def log_density(knots: Doubles, coef: Doubles, bounds: Bounds) -> Doubles:
    """Return log f, of eq. 5 in the 2011 paper, as a spline. It is infinite if there is none."""
    spline = np.tensordot(coef, splines.natural_basis(knots), 1)
    spline[:, 0] -= integrate(knots, spline, bounds)[0]
    return spline


def _read_values(given: ArrayLike) -> Doubles:
    values = np.atleast_1d(given)
    if values.dtype.kind not in "buif" or values.shape[1:] not in ((), (1,)):
        raise InputError(
            f"expected real numbers of shape (n,) or (n, 1), not {values.dtype} {values.shape}"
        )
    if np.isnan(values).any():
        raise InputError("the values hold NaN")
    return values.astype(np.float64).ravel()
