"""Posteriors and additive statistics of a diagonal Gaussian mixture.

Descriptors go through in blocks, one descriptor in each lane, so that the softmax over components
needs no work across lanes. Everything is computed from z = (x − μ) / σ. That takes two fused
multiply-adds per dimension, as many as the expanded square x² − 2xμ + μ², and cannot cancel.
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
    Out1,
    Sums1,
    Sums2,
    aligned_zeros,
    kernel,
    round_up,
    scratch,
    step,
)
from fishervec.kernels.elementary import LN2, exp2, log
from fishervec.kernels.simd import Vector, broadcast, load, store
from fishervec.kernels.target import LANES, WIDE

BLOCK = 64  # descriptors: one bit each in a mask
GROUP = 4  # components whose distances stay in registers together
HALF_WIDE = WIDE // 2

_UNREACHED = 1e-3  # the count that a component is taken to hold before it holds any
_HALF_LOG2_E = 0.5 / LN2


class PackedMixture(NamedTuple):
    """A mixture as the kernel reads it: z = (x − centre) · scales + shifts."""

    centre: Floats  # (D,)
    scales: Floats  # (K, padded D)
    shifts: Floats  # (K, padded D)
    groups: Floats  # (K / GROUP, D, 2 · GROUP): the same numbers, in the order they are used
    peaks: Floats  # (padded K,): log2 of the weighted density at each mean


def pack_mixture(weights: Doubles, means: Doubles, variances: Doubles) -> PackedMixture:
    components, dimension = means.shape
    rows, columns = round_up(components, GROUP), round_up(dimension, HALF_WIDE)
    centre = (weights @ means).astype(np.float32)
    scales, shifts = aligned_zeros(rows, columns), aligned_zeros(rows, columns)
    scales[:components, :dimension] = variances**-0.5
    shifts[:components, :dimension] = (centre - means) * scales[:components, :dimension]
    grouped = [part[:, :dimension].reshape(-1, GROUP, dimension) for part in (scales, shifts)]
    groups = np.ascontiguousarray(np.concatenate(grouped, axis=1).transpose(0, 2, 1))
    peaks = np.full(rows, -np.inf, np.float32)
    peaks[:components] = np.log2(weights) - 0.5 * np.log2(2 * np.pi * variances).sum(axis=1)
    return PackedMixture(centre, scales[:components], shifts[:components], groups, peaks)


@step
def _read_block(values: Floats, start: int, centre: Floats, rows: Floats, columns: Floats) -> None:
    """Copy a block, centred, into ``rows`` and its transpose into ``columns``."""
    dimension = len(centre)
    whole = dimension - dimension % LANES
    for t in range(min(BLOCK, len(values) - start)):
        for d in range(0, whole, LANES):
            store(rows, (t, d), load(values, (start + t, d), LANES) - load(centre, d, LANES))
        for d in range(whole, dimension):
            rows[t, d] = values[start + t, d] - centre[d]
    for t in range(0, BLOCK, LANES):
        for d in range(0, dimension, LANES):
            simd.transpose_square(rows, (t, d), columns, (d, t))


@step
def _log_joints(columns: Floats, t: int, groups: Floats, peaks: Floats, out: Floats) -> Vector:
    """Write log2(w · p(x)) of each component for WIDE descriptors; return the largest."""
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
            log_joint = peaks[k] - _HALF_LOG2_E * distance
            store(out, (k, t), log_joint)
            best = simd.maximum(best, log_joint)
            k += 1
    return best


@step
def _add_moments(
    rows: Floats,
    posteriors: Floats,
    mask: int,
    index: tuple[int, int],
    scale: Vector,
    shift: Vector,
    first: Doubles,
    second: Doubles,
) -> None:
    """Add the masked descriptors to one vector's worth of one component's sums."""
    k, d = index
    sum_z = sum_z2 = broadcast(0, scale)
    while mask:
        t = simd.lowest_bit(mask)
        mask &= mask - 1
        z = load(rows, (t, d), scale) * scale + shift
        weighted = z * posteriors[k, t]
        sum_z += weighted
        sum_z2 += weighted * z
    simd.add_to_doubles(first, index, sum_z)
    simd.add_to_doubles(second, index, sum_z2)


@kernel
def add_statistics(
    values: In2,
    weights: In1,
    centre: In1,
    scales: In2,
    shifts: In2,
    groups: In3,
    peaks: In1,
    negligible: float,
    counts: Sums1,
    first: Sums2,
    second: Sums2,
    log_densities: Out1,
) -> float:
    """Add Σγ to ``counts``, Σγz to ``first`` and Σγz² to ``second``; return Σ weight · log p(x).

    γ is a descriptor's posterior (eq. 8 of Perronnin and Dance) times its weight. ``weights`` may
    be empty, for all 1. Each log p(x) goes into ``log_densities``, unless that is empty.

    A γ is left out when it is below the share ``negligible`` both of its descriptor and of what the
    component already holds. The second test is for the signed root, which magnifies the few, tiny
    terms of a component that a small set barely reaches.
    """
    components, dimension = scales.shape
    rows, columns = scratch(BLOCK, dimension), scratch(dimension, BLOCK)
    posteriors, per_lane = scratch(len(peaks), BLOCK), scratch(3, BLOCK)
    evidences, logs, lane_weights = per_lane[0], per_lane[1], per_lane[2]
    reached = np.empty((components, 2), np.int64)
    heaviest = 1e-30 if len(weights) else 1.0
    for own in weights:
        heaviest = max(heaviest, own)
    per_weight, log_likelihood = 1 / heaviest, 0.0
    for start in range(0, len(values), BLOCK):
        size = min(BLOCK, len(values) - start)
        _read_block(values, start, centre, rows, columns)

        for t in range(0, size, WIDE):
            best = _log_joints(columns, t, groups, peaks, posteriors)
            evidence = broadcast(0, WIDE)
            for k in range(components):
                joint = exp2(load(posteriors, (k, t), WIDE) - best)
                store(posteriors, (k, t), joint)
                evidence += joint
            store(evidences, t, evidence)
            store(logs, t, best * LN2 + log(evidence))

        for t in range(BLOCK):
            lane_weights[t] = 0 if t >= size else weights[start + t] if len(weights) else 1
        for t in range(min(size, len(log_densities))):
            log_densities[start + t] = logs[t]
        weight = load(lane_weights, 0, BLOCK)
        log_likelihood += simd.total(weight * load(logs, 0, BLOCK))
        share = weight / simd.maximum(load(evidences, 0, BLOCK), 1)

        # Listing the components that the block reaches takes no branch for the processor to guess.
        length = 0
        for k in range(components):
            posterior = load(posteriors, (k, 0), BLOCK) * share
            cut = weight * (negligible * np.float32(min(1, _UNREACHED + counts[k] * per_weight)))
            store(posteriors, (k, 0), simd.where_less(cut, posterior, posterior, 0))
            mask = simd.lanes_above(posterior, cut)
            reached[length, 0], reached[length, 1] = k, mask
            length += mask != 0
        for i in range(length):
            k, mask = reached[i, 0], reached[i, 1]
            counts[k] += simd.total(load(posteriors, (k, 0), BLOCK))
            for d in range(0, dimension - HALF_WIDE, WIDE):
                scale, shift = load(scales, (k, d), WIDE), load(shifts, (k, d), WIDE)
                _add_moments(rows, posteriors, mask, (k, d), scale, shift, first, second)
            if dimension % WIDE:
                at = (k, dimension - HALF_WIDE)
                half_scale, half_shift = load(scales, at, HALF_WIDE), load(shifts, at, HALF_WIDE)
                _add_moments(rows, posteriors, mask, at, half_scale, half_shift, first, second)
    return log_likelihood
