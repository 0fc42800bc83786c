"""Bases of piecewise cubics. Equations are those of Le Borgne and Muñoz Fuentes 2011.

K knots make K + 1 half-open cells. A basis is an array (functions, cells, 4): in each cell, the
coefficients of 1, u, u² and u³, where u is measured from the cell's origin. The mean of any such
function follows from the cells' moments, the means of uᵖ within each and 0 outside it.
"""

from math import comb
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from fishervec.kernels.cells import POWERS
from fishervec.kernels.compiler import Doubles

SQUARED_POWERS = 2 * POWERS - 1  # the moments that a product of two cubics needs
DEGREES = {"binary": 0, "linear": 1, "cubic": 3}


def origins(knots: Doubles) -> Doubles:
    """Each cell's lower knot, except that the first cell has only an upper one."""
    return np.concatenate([knots[..., :1], knots], axis=-1)


def locate(knots: Doubles, values: NDArray[Any]) -> tuple[NDArray[np.intp], Doubles]:
    """Return each value's cell, and its distance from that cell's origin."""
    cells = knots.searchsorted(values, side="right")
    return cells, values - origins(knots)[cells]


def evaluate(spline: Doubles, cells: NDArray[np.intp], distances: Doubles) -> Doubles:
    """Return the values of one function (cells, 4), at places as `locate` gives them."""
    a, b, c, d = spline.T[:, cells]
    return a + distances * (b + distances * (c + distances * d))


def measure_cells(knots: Doubles, values: Doubles, weights: Doubles | None) -> Doubles:
    """Return a sample's moments, of shape (cells, `SQUARED_POWERS`)."""
    cells, distances = locate(knots, values)
    term = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    moments = np.empty((len(knots) + 1, SQUARED_POWERS))
    for column in moments.T:
        column[:] = np.bincount(cells, term, len(column))
        term *= distances
    return moments


def natural_basis(knots: Doubles) -> Doubles:
    """The K − 1 natural cubic splines that are 1 at one knot, from the second, and 0 at the others.

    With the constant they span all natural splines, and unlike truncated powers they are well
    conditioned.
    """
    splines = scipy.interpolate.CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    basis = np.zeros((len(knots) - 1, len(knots) + 1, POWERS))
    basis[:, 1:-1] = splines.c[::-1].T
    for power in (0, 1):
        basis[:, [0, -1], power] = splines(knots[[0, -1]], power).T
    return basis


def power_basis(knots: Doubles, degree: int, between: bool) -> Doubles:
    """(y − t) ** degree for each knot t, from it up to the next one or to infinity: eqs. 17, 18.

    ``knots`` is (D, K), and the result (D, K, cells, degree + 1).
    """
    count = knots.shape[1]
    inside = np.eye(count, count + 1, 1) if between else 1 - np.tri(count, count + 1)
    gaps = origins(knots)[:, None, :] - knots[:, :, None]
    basis = np.empty((*gaps.shape, degree + 1))
    term = np.broadcast_to(inside, gaps.shape)
    for power in range(degree, -1, -1):
        basis[..., power], term = comb(degree, power) * term, term * gaps
    return basis


def means_of(basis: Doubles, moments: Doubles) -> Doubles:
    """Return each function's mean (eq. 8). Both arrays may have a dimension's axis in front."""
    flat = moments[..., : basis.shape[-1]].reshape(*moments.shape[:-2], -1, 1)
    return (basis.reshape(*basis.shape[:-2], -1) @ flat)[..., 0]


def centre_basis(basis: Doubles, moments: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """Return the functions' means, then two arrays (..., functions, n).

    The products of a row of the first with a row of the second add up to a covariance.
    """
    powers = np.arange(basis.shape[-1])
    means = means_of(basis, moments)
    centred = basis.copy()
    centred[..., 0] -= means[..., None]
    weighted = (centred.swapaxes(-3, -2) @ moments[..., powers + powers[:, None]]).swapaxes(-3, -2)
    shape = (*means.shape, -1)
    return means, centred.reshape(shape), weighted.reshape(shape)


def means_and_deviations(basis: Doubles, moments: Doubles) -> tuple[Doubles, Doubles]:
    """Both are (D, functions). The variances are the diagonal of the Fisher information: eq. 15."""
    means, centred, weighted = centre_basis(basis, moments)
    return means, np.sqrt(np.einsum("dfi,dfi->df", centred, weighted).clip(0))
