"""Where a spline's knots go."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels.compiler import Doubles

MAX_KNOTS = 128

_STEPS = 8  # quantiles looked at between two knots
_CROWDED = 2e-5  # of the range: a step this short lies within one repeated value
_VALUES_PER_KNOT = 4  # distinct ones, for a start that is chosen automatically
_NARROWEST = 1e-6  # of the middle third: no cell of such a start is narrower
_GROWTH = 8  # from one cell's width to its neighbour's, in such a start


def sort_values(values: NDArray[Any], weights: Doubles | None) -> tuple[Doubles, Doubles | None]:
    if weights is None:
        return np.sort(values).astype(np.float64), None
    order = np.argsort(values)
    return values[order].astype(np.float64), weights[order]


def quantiles(values: Doubles, weights: Doubles | None, levels: Doubles) -> Doubles:
    """Interpolate between sorted values as `np.quantile` does, but with optional weights."""
    if weights is None:
        return np.interp(levels * (len(values) - 1), np.arange(len(values)), values)
    places = weights.cumsum() - (weights + weights[0]) / 2
    return np.interp(levels * places[-1], places, values)


def place_knots(values: Doubles, weights: Doubles | None, count: int) -> Doubles:
    """Return ``count`` increasing knots for sorted values, at the k / (count + 1) quantiles.

    A value that many share, such as the response to flat sky, is passed over. Knots on it would
    coincide, and rounding would decide their cells.
    """
    fine = quantiles(values, weights, np.linspace(0, 1, _STEPS * (count + 1) + 1))
    spread = (fine[-2] - fine[1]) or (fine[-1] - fine[0])
    if spread <= 1e-11 * abs(fine[0]):
        return fine[0] + (np.arange(count) - count // 2 - 0.5) * max(abs(fine[0]), 1)
    steps = np.flatnonzero(np.diff(fine) > _CROWDED * spread)
    places = np.arange(1, count + 1) * len(steps) / (count + 1)
    whole, part = np.divmod(places, 1)
    if count < len(steps) < len(fine) - 1:
        part = np.full(count, 0.5)  # either end of a step may be such a value
    own = steps[whole.astype(int)]
    return fine[own] + part * (fine[own + 1] - fine[own])


def starting_knots(values: Doubles, weights: Doubles | None) -> Doubles:
    """Return more knots than a density of these sorted values needs, to delete from."""
    room = min(count_distinct(values) // _VALUES_PER_KNOT, MAX_KNOTS // 2)
    count = max(1, min(round(2 * len(values) ** 0.2), room - 2))
    # Tails are straight beyond the last knot, so knots follow them out, ever rarer.
    levels = 4.0 ** -np.arange(1, 16) / (count + 1)
    levels = levels[levels * len(values) >= _VALUES_PER_KNOT][: max(0, room - count - 2) // 2]
    outer = quantiles(values, weights, np.concatenate([[0, 1], levels, 1 - levels]))
    knots = place_knots(values, weights, count)
    least = _NARROWEST * middle_third(values, weights)
    for knot in outer:
        if np.abs(knots - knot).min() > least:
            knots = np.union1d(knots, knot)
    # One cubic cannot both leave a cluster and cross a long gap, so widths may grow only by steps.
    while len(knots) < min(room, 2 * count + len(outer)):
        widths = np.diff(knots)
        growth = np.log(widths[1:] / widths[:-1])
        worst = np.abs(growth).argmax()
        if abs(growth[worst]) < np.log(2 * _GROWTH):
            break
        reach = np.sign(growth[worst]) * _GROWTH * widths[worst : worst + 2].min()
        knots = np.union1d(knots, knots[worst + 1] + reach)
    return knots


def middle_third(values: Doubles, weights: Doubles | None) -> float:
    return float(np.ptp(place_knots(values, weights, 2)))


def count_distinct(values: Doubles) -> int:
    return len(values) - int(np.count_nonzero(values[1:] == values[:-1]))
