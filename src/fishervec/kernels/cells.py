"""Sums over the cells between knots, for each dimension of many descriptors.

Dimensions lie in lanes, so nothing is searched or scattered: each knot is compared with every
value of a chunk while that is in the first-level cache.
"""

from typing import NamedTuple

import numpy as np

from fishervec.kernels import simd
from fishervec.kernels.compiler import (
    Doubles,
    Floats,
    In1,
    In2,
    In3,
    Sums1,
    Sums2,
    aligned_zeros,
    kernel,
    round_up,
    routine,
    scratch,
    step,
)
from fishervec.kernels.simd import add_to_doubles, broadcast, load, store, where_less
from fishervec.kernels.target import WIDE

POWERS = 4  # of a value's distance from its cell's origin: 0 to 3

_GROUP = WIDE // 2  # dimensions
_CHUNK = 128  # descriptors, summed in float32
_TOGETHER = 4  # knots that share each load


class PackedKnots(NamedTuple):
    """Values are measured from ``centre`` and multiplied by ``gain``, so cubes cannot overflow."""

    centre: Floats  # (padded D,)
    gain: Floats
    edges: Floats  # (−∞, the K knots, and ∞ up to a multiple of _TOGETHER; padded D)


def pack_knots(knots: Doubles) -> PackedKnots:
    """Lay out increasing knots of shape (D, K)."""
    dimension, count = knots.shape
    centre, gain = aligned_zeros(2, round_up(dimension, _GROUP))
    centre[:dimension] = knots[:, count // 2]
    reach = np.abs(knots.T - centre[:dimension]).max(axis=0)
    gain[:dimension] = 2.0 ** -np.frexp(reach)[1].clip(-99)  # a power of two rounds nothing
    edges = aligned_zeros(round_up(count, _TOGETHER) + 2, len(centre))
    edges[0], edges[count + 1 :] = -np.inf, np.inf
    edges[1 : count + 1, :dimension] = (knots.T - centre[:dimension]) * gain[:dimension]
    return PackedKnots(centre, gain, edges)


@routine
def _new_chunk(dimension: int) -> Floats:
    # The odd length keeps the groups out of one another's cache sets.
    return scratch(dimension // _GROUP * (_CHUNK + 1), _GROUP).reshape(-1, _CHUNK + 1, _GROUP)


@step
def _read_chunk(values: Floats, start: int, chunk: Floats) -> int:
    count, whole = min(_CHUNK, len(values) - start), values.shape[1] // _GROUP
    for t in range(count):
        for group in range(whole):
            store(chunk, (group, t, 0), load(values, (start + t, group * _GROUP), _GROUP))
        for lane in range(values.shape[1] - whole * _GROUP):
            chunk[whole, t, lane] = values[start + t, whole * _GROUP + lane]
    return count


@step
def _count_below(chunk: Floats, weights: Floats, edges: Floats, group: int, out: Doubles) -> None:
    column = group * _GROUP
    for k in range(1, len(edges) - 1, _TOGETHER):
        knot0, knot1 = load(edges, (k, column), _GROUP), load(edges, (k + 1, column), _GROUP)
        knot2, knot3 = load(edges, (k + 2, column), _GROUP), load(edges, (k + 3, column), _GROUP)
        sum0 = sum1 = sum2 = sum3 = broadcast(0, _GROUP)
        for t in range(len(weights)):
            value, weight = load(chunk, (group, t, 0), _GROUP), weights[t]
            sum0 = where_less(value, knot0, sum0 + weight, sum0)
            sum1 = where_less(value, knot1, sum1 + weight, sum1)
            sum2 = where_less(value, knot2, sum2 + weight, sum2)
            sum3 = where_less(value, knot3, sum3 + weight, sum3)
        for i, total in enumerate((sum0, sum1, sum2, sum3)):
            add_to_doubles(out, (k + i, column), total)


@step
def _add_powers(chunk: Floats, weights: Floats, edges: Floats, group: int, out: Doubles) -> None:
    column = group * _GROUP
    for cell in range(len(out) // POWERS):
        low, high = load(edges, (cell, column), _GROUP), load(edges, (cell + 1, column), _GROUP)
        origin = low if cell else high
        sum0 = sum1 = sum2 = sum3 = broadcast(0, _GROUP)
        for t in range(len(weights)):
            value = load(chunk, (group, t, 0), _GROUP)
            weight = where_less(value, low, 0, where_less(value, high, weights[t], 0))
            distance = value - origin
            first = weight * distance
            second = first * distance
            sum0 += weight
            sum1 += first
            sum2 += second
            sum3 += second * distance
        for power, total in enumerate((sum0, sum1, sum2, sum3)):
            add_to_doubles(out, (cell * POWERS + power, column), total)


@kernel
def add_cell_sums(
    values: In2,
    weights: In1,
    centre: In1,
    gain: In1,
    edges: In2,
    counts_only: bool,
    firsts: Sums1,
    sums: Sums2,
) -> None:
    """Add the weighted values to ``firsts``, and one of two things to ``sums``.

    With ``counts_only``, row k gets the weight below ``edges[k]``. Otherwise each cell has
    `POWERS` rows. Empty ``weights`` are all 1.
    """
    chunk = _new_chunk(len(centre))
    ones = np.ones(_CHUNK, np.float32)
    for start in range(0, len(values), _CHUNK):
        count = _read_chunk(values, start, chunk)
        own = weights[start : start + count] if len(weights) else ones[:count]
        for group in range(len(chunk)):
            middle, unit = load(centre, group * _GROUP, _GROUP), load(gain, group * _GROUP, _GROUP)
            total = weight = broadcast(0, _GROUP)
            for t in range(count):
                value = (load(chunk, (group, t, 0), _GROUP) - middle) * unit
                store(chunk, (group, t, 0), value)
                total += value * own[t]
                weight += own[t]
            add_to_doubles(firsts, group * _GROUP, total)
            if counts_only:
                # Rounded just as the other rows are, so that an empty cell's difference is 0.
                add_to_doubles(sums, (len(edges) - 1, group * _GROUP), weight)
                _count_below(chunk, own, edges, group, sums)
            else:
                _add_powers(chunk, own, edges, group, sums)


@kernel
def sum_cubics(values: In2, centre: In1, gain: In1, edges: In2, cubics: In3) -> Floats:
    """For each descriptor, add up one piecewise cubic of each dimension.

    ``cubics`` is (cells, `POWERS`, padded D), in the units of `PackedKnots`.
    """
    chunk, terms = _new_chunk(len(centre)), np.zeros(len(values), np.float32)
    own = scratch(_CHUNK, _GROUP)
    for start in range(0, len(values), _CHUNK):
        count = _read_chunk(values, start, chunk)
        for group in range(len(chunk)):
            at = group * _GROUP
            middle, unit = load(centre, at, _GROUP), load(gain, at, _GROUP)
            for t in range(count):
                store(chunk, (group, t, 0), (load(chunk, (group, t, 0), _GROUP) - middle) * unit)
            for cell in range(len(cubics)):
                low, origin = (
                    load(edges, (cell, at), _GROUP),
                    load(edges, (max(cell, 1), at), _GROUP),
                )
                a, b = load(cubics, (cell, 0, at), _GROUP), load(cubics, (cell, 1, at), _GROUP)
                c, d = load(cubics, (cell, 2, at), _GROUP), load(cubics, (cell, 3, at), _GROUP)
                for t in range(count):
                    value = load(chunk, (group, t, 0), _GROUP)
                    u = value - origin
                    inside = a + u * (b + u * (c + u * d))
                    store(own, (t, 0), where_less(value, low, load(own, (t, 0), _GROUP), inside))
            for t in range(count):
                terms[start + t] += simd.total(load(own, (t, 0), _GROUP))
    return terms
