"""Maximum likelihood for a logspline: Newton–Raphson, and deleting knots one by one."""

from collections.abc import Iterator
from math import factorial
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
from numpy.typing import NDArray
from scipy.linalg import null_space

from fishervec.densities.quadrature import Bounds, integrate
from fishervec.densities.splines import centre_basis, locate, means_of, natural_basis, origins
from fishervec.kernels.cells import POWERS
from fishervec.kernels.compiler import Doubles

FEWEST_KNOTS = 3

_MAX_STEPS, _MAX_HALVINGS = 200, 60
_TOLERANCE = 1e-13  # of the mean log-likelihood that the next step promises
_GOOD_ENOUGH = 1e-7  # if rounding or the number of steps ends the search first


class Fit(NamedTuple):
    kept: NDArray[np.intp]  # which of the first knots
    basis: Doubles
    theta: Doubles
    covariance: Doubles  # of θ, for a sample of one
    likelihood: float  # the mean
    converged: bool

    @property
    def heights(self) -> Doubles:
        """The log-density at each kept knot, up to a constant."""
        return self.theta @ self.basis[:, 1 + self.kept, 0]


class Likelihood:
    """A sample's likelihood under the natural splines on some knots, or on any of their subsets.

    A spline without a knot is one whose third derivative does not jump there, so all fits share
    the first one's cells, and the sample is read once.
    """

    def __init__(self, knots: Doubles, moments: Doubles, bounds: Bounds) -> None:
        self._knots, self._moments, self._bounds = knots, moments, bounds
        self._units = np.pad(np.diff(knots), 1, "edge")[:, None] ** np.arange(POWERS)

    def fit_all(self) -> Fit:
        # Where cells differ widely in width, even cardinal splines are nearly parallel.
        cardinal = natural_basis(self._knots) * self._units
        orthonormal = np.linalg.qr(cardinal.reshape(len(cardinal), -1).T).Q.T
        basis = orthonormal.reshape(cardinal.shape) / self._units
        basis[:, [0, -1], 2:] = 0  # rounding would bend a long tail
        return self._maximize(np.arange(len(self._knots)), basis)

    def deletions(self) -> Iterator[Fit]:
        """Yield the fit on all knots, then each without the inner knot of least Wald statistic."""
        yield (fit := self.fit_all())
        while len(fit.kept) > FEWEST_KNOTS:
            jumps = np.diff(fit.basis[:, :, 3]).T[fit.kept[1:-1]]
            jumps /= np.linalg.norm(jumps, axis=1, keepdims=True)
            moves, sizes = jumps @ fit.covariance, jumps @ fit.theta
            ratios = sizes / np.vecdot(moves, jumps)
            weakest = np.argmin(sizes * ratios)
            smooth = null_space(jumps[[weakest]]).T
            guess = smooth @ (fit.theta - moves[weakest] * ratios[weakest])
            kept = np.delete(fit.kept, 1 + weakest)
            basis = np.tensordot(smooth, fit.basis, 1)
            yield (fit := self._maximize(kept, basis, guess, least=fit.likelihood - 1))

    def _maximize(
        self, kept: NDArray[np.intp], basis: Doubles, guess: Doubles | None = None, least: float = 0
    ) -> Fit:
        """Start from ``guess`` if its likelihood is above ``least``."""
        observed = means_of(basis, self._moments)

        def measure(theta: Doubles) -> tuple[float, Doubles, Doubles]:
            spline = (theta @ basis.reshape(len(basis), -1)).reshape(-1, POWERS)
            normalizer, moments = integrate(self._knots, spline, self._bounds)
            return float(theta @ observed) - normalizer, theta, moments

        starts = [] if guess is None else [measure(guess)]
        if not starts or starts[0][0] < least:
            starts.append(
                measure(np.tensordot(basis * self._units, self._hump(kept) * self._units))
            )
        likelihood, theta, moments = max(starts, key=itemgetter(0))
        if not np.isfinite(likelihood):  # the cells' widths differ by more than floats can bear
            return Fit(kept, basis, theta, np.eye(len(theta)), likelihood, converged=False)
        for _ in range(_MAX_STEPS):
            expected, centred, weighted = centre_basis(basis, moments)
            covariance = _invert(centred @ weighted.T)
            gradient = observed - expected  # eq. 7 of the 2011 paper, divided by n
            step = covariance @ gradient
            if (promised := step @ gradient / 2) < _TOLERANCE:
                break
            trials = (measure(theta + step / 2**halvings) for halvings in range(_MAX_HALVINGS))
            if not (better := next((own for own in trials if own[0] > likelihood), None)):
                break
            likelihood, theta, moments = better
        return Fit(kept, basis, theta, covariance, likelihood, bool(promised < _GOOD_ENOUGH))

    def _hump(self, kept: NDArray[np.intp]) -> Doubles:
        """A natural spline through three points of a hump is concave, so both its tails decay."""
        knots, places = self._knots[kept], origins(self._knots)
        margins = np.minimum(knots - knots[0], knots[-1] - knots)
        corners = knots[[0, margins.argmax(), -1]]
        # One that is low for its margin stays gentle, where any other would overshoot.
        own = natural_basis(corners)[0] * 4 * margins.max() / np.ptp(knots)
        cells, distances = locate(corners, places)
        cells[0] = 0
        derivatives = (polyder(own[cells].T, power) / factorial(power) for power in range(POWERS))
        hump = np.column_stack([polyval(distances, part, tensor=False) for part in derivatives])
        hump[:, 0] -= hump[0, 0]
        return np.asarray(hump, np.float64)


def _invert(information: Doubles) -> Doubles:
    """Directions that rounding has flattened get the least curvature that can be trusted."""
    scale = information.diagonal().clip(1e-30) ** -0.5
    values, vectors = np.linalg.eigh(information * scale * scale[:, None])
    vectors = vectors * scale[:, None]
    return vectors / np.abs(values).clip(1e-14) @ vectors.T
