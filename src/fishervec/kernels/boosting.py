"""Rounds of JointBoost with regression stumps, on binned features.

An example's weights are one row: those of the classes that it has, then those that it lacks. A
feature's histogram is a sum of such rows. The search for classes has a cut in each lane.
"""

import math

import numpy as np

from fishervec.kernels import simd
from fishervec.kernels.compiler import (
    Bytes2,
    Floats,
    Indices2,
    Out2,
    OutIndices2,
    kernel,
    round_up,
    scratch,
    step,
)
from fishervec.kernels.simd import Vector, broadcast, load, store
from fishervec.kernels.target import LANES

BINS = 32

_TINY = 1e-12  # weights add up to 1. None falls below this, where floats would soon be subnormal.
_W_BELOW, _Z_BELOW, _W_ABOVE, _Z_ABOVE = range(4)  # Σw and Σwz, on each side of a cut


def new_weights(present: Floats, absent: Floats) -> Floats:
    """Lay out two arrays of shape (examples, classes)."""
    count, classes = present.shape
    weights = scratch(count, round_up(2 * classes, LANES))
    weights[:, : 2 * classes] = np.hstack([present, absent]) / (present.sum() + absent.sum())
    return weights


@step
def _fill_histogram(bins: np.ndarray, feature: int, weights: Floats, histogram: Floats) -> None:
    for column in range(0, weights.shape[1], LANES):
        for cut in range(BINS):
            store(histogram, (cut, column), broadcast(0, LANES))
        for i in range(len(weights)):
            place = (bins[feature, i], column)
            store(
                histogram, place, load(histogram, place, LANES) + load(weights, (i, column), LANES)
            )


@step
def _cumulate(histogram: Floats, sums: Floats, alone: Floats) -> None:
    """Fill each class's sums for every cut, and what a constant alone would gain it."""
    for c in range(len(sums)):
        w_below = z_below = w_above = z_above = np.float32(0)
        for cut in range(BINS):
            present, absent = histogram[cut, c], histogram[cut, len(sums) + c]
            w_below, z_below = w_below + (present + absent), z_below + (present - absent)
            sums[c, _W_BELOW, cut], sums[c, _Z_BELOW, cut] = w_below, z_below
            # From the other end, because a difference from the total would cancel.
            back = BINS - 1 - cut
            sums[c, _W_ABOVE, back], sums[c, _Z_ABOVE, back] = w_above, z_above
            present, absent = histogram[back, c], histogram[back, len(sums) + c]
            w_above, z_above = w_above + (present + absent), z_above + (present - absent)
        alone[c] = z_below * z_below / (w_below + np.float32(_TINY))


@step
def _gains(sums: Floats, c: int, pooled: Floats) -> Vector:
    """How much each cut lowers Σw(z − h)² over the pooled classes and the class ``c``."""
    w_below = load(pooled, (_W_BELOW, 0), BINS) + load(sums, (c, _W_BELOW, 0), BINS)
    z_below = load(pooled, (_Z_BELOW, 0), BINS) + load(sums, (c, _Z_BELOW, 0), BINS)
    w_above = load(pooled, (_W_ABOVE, 0), BINS) + load(sums, (c, _W_ABOVE, 0), BINS)
    z_above = load(pooled, (_Z_ABOVE, 0), BINS) + load(sums, (c, _Z_ABOVE, 0), BINS)
    return (z_below * z_below * w_above + z_above * z_above * w_below) / (w_below * w_above)


@step
def _grow_subset(
    sums: Floats, alone: Floats, order: np.ndarray, pooled: Floats, at_cuts: Floats
) -> tuple[np.float32, int]:
    """Add the best class for as long as that gains. Return the gain and the subset's size.

    The subset leads ``order``. ``pooled`` gets its sums, and ``at_cuts`` its gain at each cut.
    """
    for part in range(4):
        store(pooled, (part, 0), broadcast(0 if part % 2 else _TINY, BINS))
    best = forgone = np.float32(0)
    for size in range(len(order)):
        top, chosen = np.float32(-np.inf), size
        for place in range(size, len(order)):
            gain = simd.largest(_gains(sums, order[place], pooled)) - alone[order[place]]
            if gain > top:
                top, chosen = gain, place
        if size and top - forgone <= best:
            return best, size
        c = order[chosen]
        order[chosen], order[size] = order[size], c
        store(at_cuts, 0, _gains(sums, c, pooled))
        for part in range(4):
            place_of = (part, 0)
            store(pooled, place_of, load(pooled, place_of, BINS) + load(sums, (c, part, 0), BINS))
        best, forgone = top - forgone, forgone + alone[c]
    return best, len(order)


@step
def _reweigh(bins: np.ndarray, feature: int, cut: int, factors: Floats, weights: Floats) -> None:
    """Multiply each row by its side's factors, and keep the sum near 1."""
    total = broadcast(0, LANES)
    for i in range(len(weights)):
        for column in range(0, weights.shape[1], LANES):
            total += load(weights, (i, column), LANES)
    scale = np.float32(1) / simd.total(total)
    for i in range(len(weights)):
        side = int(bins[feature, i] > cut)
        for column in range(0, weights.shape[1], LANES):
            old = load(weights, (i, column), LANES)
            new = simd.maximum(old * load(factors, (side, column), LANES) * scale, _TINY)
            store(weights, (i, column), simd.where_less(0, old, new, 0))


@kernel
def boost(
    bins: Bytes2,
    candidates: Indices2,
    rate: float,
    weights: Out2,
    splits: OutIndices2,
    values: Out2,
) -> None:
    """Run one round for each row of candidate features, and update the weights.

    A round's row of ``splits`` gets its feature and the last bin below the cut. Its row of
    ``values`` gets each class's score below the cut, then each class's above.
    """
    classes = values.shape[1] // 2
    histogram, factors = scratch(BINS, weights.shape[1]), scratch(2, weights.shape[1])
    sums, pooled = scratch(4 * classes, BINS).reshape(classes, 4, BINS), scratch(4, BINS)
    alone, at_cuts, order = scratch(1, classes)[0], scratch(1, BINS)[0], np.arange(classes)
    for turn in range(len(candidates)):
        best = np.float32(-np.inf)
        for feature in candidates[turn]:
            _fill_histogram(bins, feature, weights, histogram)
            _cumulate(histogram, sums, alone)
            gain, size = _grow_subset(sums, alone, order, pooled, at_cuts)
            if gain <= best:
                continue
            best, cut = gain, 0
            for other in range(1, BINS):
                cut = other if at_cuts[other] > at_cuts[cut] else cut
            splits[turn, 0], splits[turn, 1] = feature, cut
            for place in range(classes):
                c = order[place]
                below = above = sums[c, _Z_BELOW, -1] / (sums[c, _W_BELOW, -1] + np.float32(_TINY))
                if place < size:
                    below = pooled[_Z_BELOW, cut] / pooled[_W_BELOW, cut]
                    above = pooled[_Z_ABOVE, cut] / pooled[_W_ABOVE, cut]
                values[turn, c], values[turn, classes + c] = rate * below, rate * above
        for side in range(2):
            for c in range(classes):
                factors[side, c] = math.exp(-values[turn, side * classes + c])
                factors[side, classes + c] = 1 / factors[side, c]
        _reweigh(bins, splits[turn, 0], splits[turn, 1], factors, weights)
