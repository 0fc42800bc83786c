"""Each component's weighted density w · p(x), for a block of descriptors.

One descriptor lies in each lane, so that the softmax over components needs no work across lanes.
A large mixture's densities are estimated first, and only those that matter are computed.
Equations are those of Perronnin and Dance 2007.
"""

import numpy as np

from fishervec.kernels import simd
from fishervec.kernels.compiler import Floats, step
from fishervec.kernels.elementary import HALF_LOG2_E, LN2, exp2, log
from fishervec.kernels.estimates import GROUP, estimate_log_joints
from fishervec.kernels.mixture import HALF_WIDE, Tables
from fishervec.kernels.simd import Vector, broadcast, load, store
from fishervec.kernels.target import LANES, WIDE

BLOCK = 64  # descriptors: one bit each in a mask
# The rows of `lanes`, which has one column for each descriptor of a block.
EVIDENCE, LOG_DENSITY, SPARE, LANE_ROWS = range(4)

# An estimate stands if it is this many bits, and this many bounds of its error, below the largest.
# It is then typically off by 0.2% of a posterior that is under 1.6%.
_CLEAR_BITS, _CLEAR_BOUNDS = 6, 4
_FINEST = 1e-7  # who asks for smaller posteriors than this gets no estimates


@step
def read_block(values: Floats, start: int, centre: Floats, rows: Floats, columns: Floats) -> int:
    """Copy a block, centred, into ``rows`` and its transpose into ``columns``; return its size."""
    size, dimension = min(BLOCK, len(values) - start), len(centre)
    whole, flat = dimension - dimension % LANES, values.reshape(-1)
    for t in range(size):
        for d in range(0, whole, LANES):
            store(rows, (t, d), load(values, (start + t, d), LANES) - load(centre, d, LANES))
    if whole < dimension:
        # A vector that runs on into the next row is harmless: the padding's scales are 0.
        for d in range(dimension - whole):
            columns[0, d] = centre[whole + d]
        for d in range(dimension - whole, LANES):
            columns[0, d] = 0
        rest = load(columns, (0, 0), LANES)
        for t in range(size):
            at = (start + t) * dimension + whole
            if at + LANES <= len(flat):
                store(rows, (t, whole), load(flat, at, LANES) - rest)
            else:
                for d in range(whole, dimension):
                    rows[t, d] = values[start + t, d] - centre[d]
    for t in range(0, BLOCK, LANES):
        for d in range(0, dimension, LANES):
            simd.transpose_square(rows, (t, d), columns, (d, t))
    return size


@step
def _log_joints(columns: Floats, t: int, groups: Floats, peaks: Floats, out: Floats) -> Vector:
    """Write each log2(w · p(x)), by eq. 7, for WIDE descriptors; return the largest."""
    best = broadcast(-np.inf, WIDE)
    for g in range(len(groups)):
        sum0 = sum1 = sum2 = sum3 = broadcast(0, WIDE)
        for d in range(groups.shape[1]):
            x = load(columns, (d, t), WIDE)
            z = x * groups[g, d, 0] + groups[g, d, GROUP]
            sum0 += z * z
            z = x * groups[g, d, 1] + groups[g, d, GROUP + 1]
            sum1 += z * z
            z = x * groups[g, d, 2] + groups[g, d, GROUP + 2]
            sum2 += z * z
            z = x * groups[g, d, 3] + groups[g, d, GROUP + 3]
            sum3 += z * z
        k = g * GROUP
        for distance in (sum0, sum1, sum2, sum3):
            log_joint = peaks[k] - HALF_LOG2_E * distance
            store(out, (k, t), log_joint)
            best = simd.maximum(best, log_joint)
            k += 1
    return best


@step
def one_log_joint(rows: Floats, t: int, k: int, mixture: Tables) -> float:
    """`_log_joints` for one descriptor and one component, with dimensions in lanes."""
    _, scales, shifts, _, peaks, _ = mixture
    distance = broadcast(0, HALF_WIDE)
    for d in range(0, scales.shape[1], HALF_WIDE):
        scale, shift = load(scales, (k, d), HALF_WIDE), load(shifts, (k, d), HALF_WIDE)
        z = load(rows, (t, d), HALF_WIDE) * scale + shift
        distance += z * z
    return peaks[k] - np.float32(HALF_LOG2_E) * simd.total(distance)


@step
def _refined_log_joints(
    rows: Floats, columns: Floats, t: int, size: int, mixture: Tables, hard: bool, out: Floats
) -> Vector:
    """`_log_joints`, with estimates for the components that are clearly far from the largest."""
    _, scales, _, _, _, estimator = mixture
    _, _, _, units = estimator
    least, doubt = estimate_log_joints(columns, t, estimator, out)
    least, doubt = (least, doubt) if hard else (least - _CLEAR_BITS, doubt * _CLEAR_BOUNDS)
    present = np.int64(~np.uint64(0) >> np.uint64(64 - min(size - t, WIDE)))
    for k in range(len(scales)):
        is_clear = simd.lanes_above(least, load(out, (k, t), WIDE) + doubt * units[k])
        mask = ~is_clear & present
        while mask:
            lane = t + simd.lowest_bit(mask)
            mask &= mask - 1
            out[k, lane] = one_log_joint(rows, lane, k, mixture)
    best = broadcast(-np.inf, WIDE)
    for k in range(len(scales)):
        best = simd.maximum(best, load(out, (k, t), WIDE))
    return best


@step
def weigh_components(
    rows: Floats,
    columns: Floats,
    size: int,
    mixture: Tables,
    negligible: float,
    hard: bool,
    out: Floats,
    lanes: Floats,
) -> None:
    """Write each w · p(x) as a share of the largest, and fill EVIDENCE and LOG_DENSITY (eq. 5).

    A hard assignment keeps only the largest, whose logarithm then stands for log p(x).
    """
    _, _, _, groups, peaks, (_, gains, _, _) = mixture
    for t in range(0, size, WIDE):
        if len(gains) and (hard or negligible >= _FINEST):
            best = _refined_log_joints(rows, columns, t, size, mixture, hard, out)
        else:
            best = _log_joints(columns, t, groups, peaks, out)
        evidence = broadcast(0, WIDE)
        for k in range(len(out)):
            below = load(out, (k, t), WIDE) - best
            joint = simd.where_less(below, 0, 0, 1) if hard else exp2(below)
            store(out, (k, t), joint)
            evidence += joint
        store(lanes, (EVIDENCE, t), evidence)
        store(lanes, (LOG_DENSITY, t), best * LN2 if hard else best * LN2 + log(evidence))


@step
def occupancy_factor(lanes: Floats, lane: int, weight: Vector) -> Vector:
    """What turns the output of `weigh_components` into the occupancy γ (eq. 8), times a weight."""
    return weight / simd.maximum(load(lanes, (EVIDENCE, lane), BLOCK), 1)


@step
def read_lanes(source: Floats, start: int, size: int, default: float, lanes: Floats) -> Vector:
    """One number for each descriptor of a block, or ``default`` if there are none; then zeros."""
    for t in range(BLOCK):
        lanes[SPARE, t] = 0 if t >= size else source[start + t] if len(source) else default
    return load(lanes, (SPARE, 0), BLOCK)
