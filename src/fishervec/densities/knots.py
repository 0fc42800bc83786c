"""Where a spline's knots go."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels.compiler import Doubles

MAX_KNOTS = 128

_STEPS = 1024  # between the quantiles that are looked at
_COMMON = 0.01  # the share of the sample that makes a value common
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


def place_knots(
    values: Doubles, weights: Doubles | None, count: int, rounding: float = 1e-9
) -> Doubles:
    """Return ``count`` increasing knots for sorted values, at the k / (count + 1) quantiles.

    Knots keep off a value that many share, such as the response to flat sky. There they would
    coincide, and rounding would decide its cell. ``rounding`` is a share of the range.
    """
    levels, fine = np.arange(1, count + 1) / (count + 1), np.linspace(0, 1, _STEPS + 1)
    knots, edges = np.split(quantiles(values, weights, np.append(levels, fine)), [count])
    spread = (edges[-9] - edges[8]) or (edges[-1] - edges[0])  # outliers apart
    if spread <= 1e-11 * abs(edges[0]) + 1e-300:
        return edges[0] + (np.arange(count) - count // 2 - 0.5) * max(abs(edges[0]), 1)
    blur = rounding * spread
    near = edges.searchsorted(knots + blur) - edges.searchsorted(knots - blur)
    if near.max() <= _COMMON * _STEPS and (np.diff(knots) > 0).all():
        return knots

    # Knots go inside the steps from one value to another. A value counts for one cell at most.
    steps = np.flatnonzero(np.diff(edges) > blur)
    shares = np.diff(steps, prepend=-1).clip(max=max(1, len(steps) / (count + 1))).cumsum()
    chosen, each = np.unique(steps[shares.searchsorted(levels * shares[-1])], return_counts=True)
    inside = (
        np.linspace(edges[i], edges[i + 1], n + 2)[1:-1] for i, n in zip(chosen, each, strict=True)
    )
    return np.concatenate(list(inside))


def starting_knots(values: Doubles, weights: Doubles | None) -> Doubles:
    """Return more knots than a density of these sorted values needs, to delete from."""
    room = min(count_distinct(values) // _VALUES_PER_KNOT, MAX_KNOTS // 2)
    size = len(values) if weights is None else max(len(values), weights.sum())
    count = max(1, min(round(4 * size**0.2), room - 2))
    # Tails are straight beyond the last knot, so knots follow them out, ever rarer.
    levels = 4.0 ** -np.arange(1, 16) / (count + 1)
    levels = levels[levels * size >= _VALUES_PER_KNOT][: max(0, room - count - 2) // 2]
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
    """Its width or, if it is all one value, that between the nearest others."""
    low, high = quantiles(values, weights, np.array([1 / 3, 2 / 3]))
    return float(high - low or np.ptp(place_knots(values, weights, 2)))


def count_distinct(values: Doubles) -> int:
    return len(values) - int(np.count_nonzero(values[1:] == values[:-1]))
