"""Posteriors and additive statistics of a diagonal Gaussian mixture.

Descriptors go through in blocks, one descriptor in each lane, so that the softmax over components
needs no work across lanes. Everything is computed from z = (x − μ) / σ. That takes two fused
multiply-adds per dimension, as many as the expanded square x² − 2xμ + μ², and cannot cancel.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels import simd
from fishervec.kernels.compiler import (
    Doubles,
    Floats,
    In1,
    In2,
    In3,
    InDoubles,
    InDoubles2,
    Out1,
    Sums1,
    Sums2,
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
# The rows of `lanes`, which has one column for each descriptor of a block.
EVIDENCE, LOG_DENSITY, SPARE, LANE_ROWS = range(4)

FARTHEST = 1024  # deviations from the centre, at which float32 leaves z an error of 1e-4
UNREACHED = 1e-3  # the count that a component is taken to hold before it holds any
_CACHED_SUMS = 2**15  # components times dimensions
_TILE = 256  # dimensions, whose values of several blocks stay in cache
_HALF_LOG2_E = 0.5 / LN2


# The rows of some blocks; each block's γ, a row for each component; its masks; how many blocks.
Batch = tuple[Floats, Floats, NDArray[np.int64], int]


class Mixture(NamedTuple):
    weights: Doubles  # (K,)
    means: Doubles  # (K, D)
    variances: Doubles  # (K, D)


class PackedMixture(NamedTuple):
    """A mixture as the kernel reads it: z = (x − centre) · scales + shifts."""

    centre: Floats  # (D,)
    scales: Floats  # (K, padded D)
    shifts: Floats  # (K, padded D)
    groups: Floats  # (K / GROUP, D, 2 · GROUP): the same numbers, in the order they are used
    peaks: Floats  # (padded K,): log2 of the weighted density at each mean
    exact: Mixture | None  # kept if a shift exceeds FARTHEST


def pack_mixture(
    weights: Doubles, means: Doubles, variances: Doubles, centred: bool = True
) -> PackedMixture:
    """Unless it is ``centred`` on its mean, the origin serves as the centre."""
    centre, scales, shifts, groups, peaks, farthest = lay_out_mixture(
        weights, means, variances, centred
    )
    exact = Mixture(weights, means, variances) if farthest > FARTHEST else None
    return PackedMixture(centre, scales, shifts, groups, peaks, exact)


@kernel
def lay_out_mixture(
    weights: InDoubles, means: InDoubles2, variances: InDoubles2, centred: bool
) -> tuple[Floats, Floats, Floats, Floats, Floats, float]:
    """Return the arrays of `PackedMixture`, and the largest shift."""
    components, dimension = means.shape
    rows, columns = round_up(components, GROUP), round_up(dimension, HALF_WIDE)
    mean, centre = np.zeros(dimension), np.empty(dimension, np.float32)
    for k in range(components * centred):
        for d in range(dimension):
            mean[d] += weights[k] * means[k, d]
    for d in range(dimension):
        centre[d] = mean[d]
    scales, shifts = scratch(components, columns), scratch(components, columns)
    groups = np.zeros((rows // GROUP, dimension, 2 * GROUP), np.float32)
    peaks, farthest = np.full(rows, -np.inf, np.float32), 0.0
    for k in range(components):
        log_volume, volume = dimension * math.log2(2 * math.pi), 1.0
        for d in range(dimension):
            scales[k, d] = 1 / math.sqrt(variances[k, d])
            shifts[k, d] = (centre[d] - means[k, d]) * scales[k, d]
        for d in range(dimension):
            groups[k // GROUP, d, k % GROUP] = scales[k, d]
            groups[k // GROUP, d, GROUP + k % GROUP] = shifts[k, d]
            farthest, volume = max(farthest, abs(shifts[k, d])), volume * variances[k, d]
            if not 1e-100 < volume < 1e100:  # one logarithm serves many dimensions
                log_volume, volume = log_volume + math.log2(volume), 1.0
        peaks[k] = math.log2(weights[k]) - (log_volume + math.log2(volume)) / 2
    return centre, scales, shifts, groups, peaks, farthest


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
def _add_vector(
    batch: Batch,
    index: tuple[int, int],
    scale: Vector,
    shift: Vector,
    first: Doubles,
    second: Doubles,
) -> None:
    """Add the masked descriptors to one vector's worth of one component's sums."""
    (rows, posteriors, masks, blocks), (k, d) = batch, index
    sum_z = sum_z2 = broadcast(0, scale)
    for block in range(blocks):
        mask, own = masks[block, k], posteriors[block * masks.shape[1] + k]
        while mask:
            t = simd.lowest_bit(mask)
            mask &= mask - 1
            z = load(rows, (block * BLOCK + t, d), scale) * scale + shift
            weighted = z * own[t]
            sum_z += weighted
            sum_z2 += weighted * z
    simd.add_to_doubles(first, index, sum_z)
    simd.add_to_doubles(second, index, sum_z2)


@step
def weigh_components(
    columns: Floats,
    size: int,
    groups: Floats,
    peaks: Floats,
    hard: bool,
    out: Floats,
    lanes: Floats,
) -> None:
    """Write each w · p(x) as a share of the largest, and fill EVIDENCE and LOG_DENSITY.

    A hard assignment keeps only the largest, whose logarithm then stands for log p(x).
    """
    for t in range(0, size, WIDE):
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
def read_lanes(source: Floats, start: int, size: int, default: float, lanes: Floats) -> Vector:
    """One number for each descriptor of a block, or ``default`` if there are none; then zeros."""
    for t in range(BLOCK):
        lanes[SPARE, t] = 0 if t >= size else source[start + t] if len(source) else default
    return load(lanes, (SPARE, 0), BLOCK)


@step
def own_share(own: Vector, rival: Vector, hard: bool) -> Vector:
    """p / (p + q) from log p and log q: what one half of a joined mixture gets of a descriptor."""
    if hard:
        return simd.where_less(own, rival, 0, simd.where_less(rival, own, 1, 0.5))
    odds = exp2(simd.absolute(own - rival) * (-1 / LN2))
    return simd.where_less(own, rival, odds, 1) / (1 + odds)


@step
def inverse_of_heaviest(weights: Floats) -> float:
    heaviest = 1e-30 if len(weights) else 1.0
    for own in weights:
        heaviest = max(heaviest, own)
    return 1 / heaviest


@step
def count_block(
    joints: Floats,
    lane: int,
    share: Vector,
    least: Vector,
    per_weight: float,
    counts: Doubles,
    kept: Floats,
    masks: NDArray[np.int64],
    reached: NDArray[np.int64],
) -> None:
    """Count, keep and mask the γ = ``joints`` · ``share`` that matter, from ``lane`` on."""
    # Listing the components that the block reaches takes no branch for the processor to guess.
    length = 0
    for k in range(len(counts)):
        posterior = load(joints, (k, lane), BLOCK) * share
        cut = least * np.float32(min(1, UNREACHED + counts[k] * per_weight))
        store(kept, (k, 0), simd.where_less(cut, posterior, posterior, 0))
        masks[k], reached[length] = simd.lanes_above(posterior, cut), k
        length += masks[k] != 0
    for i in range(length):
        counts[reached[i]] += simd.total(load(kept, (reached[i], 0), BLOCK))


@step
def add_moments(
    batch: Batch,
    scales: Floats,
    shifts: Floats,
    reached: NDArray[np.int64],
    first: Doubles,
    second: Doubles,
) -> None:
    """Add the γ that `count_block` kept of some blocks. Empty moments are skipped."""
    (_, _, masks, blocks), dimension, length = batch, first.shape[1], 0
    for k in range(len(first) if dimension else 0):
        mask, reached[length] = 0, k
        for block in range(blocks):
            mask |= masks[block, k]
        length += mask != 0
    for tile in range(0, dimension, _TILE):
        for i in range(length):
            k = reached[i]
            for d in range(tile, min(tile + _TILE, dimension - HALF_WIDE), WIDE):
                scale, shift = load(scales, (k, d), WIDE), load(shifts, (k, d), WIDE)
                _add_vector(batch, (k, d), scale, shift, first, second)
    for i in range(length if dimension % WIDE else 0):
        at = (reached[i], dimension - HALF_WIDE)
        half_scale, half_shift = load(scales, at, HALF_WIDE), load(shifts, at, HALF_WIDE)
        _add_vector(batch, at, half_scale, half_shift, first, second)


@kernel
def add_statistics(
    values: In2,
    weights: In1,
    rivals: In1,
    centre: In1,
    scales: In2,
    shifts: In2,
    groups: In3,
    peaks: In1,
    negligible: float,
    hard: bool,
    counts: Sums1,
    first: Sums2,
    second: Sums2,
    log_densities: Out1,
) -> float:
    """Add Σγ to ``counts``, Σγz to ``first`` and Σγz² to ``second``; return Σ weight · log p(x).

    γ is a descriptor's posterior (eq. 8 of Perronnin and Dance) times its weight. ``weights`` may
    be empty, for all 1. Each log p(x) goes into ``log_densities``, unless that is empty. If the
    mixture is half of a joined one, ``rivals`` has the other half's log p(x).

    A γ is left out when it is below the share ``negligible`` both of its descriptor and of what the
    component already holds. The second test is for the signed root, which magnifies the few, tiny
    terms of a component that a small set barely reaches.
    """
    components, dimension = scales.shape
    # The sums are visited once for several blocks: the more, the less of them stays in cache.
    together = min(8 if scales.size > _CACHED_SUMS else 3, -(-len(values) // BLOCK))
    rows, columns = scratch(together * BLOCK, dimension), scratch(dimension, BLOCK)
    kept, lanes = scratch(together * len(peaks), BLOCK), scratch(LANE_ROWS, BLOCK)
    masks, reached = np.empty((together, len(peaks)), np.int64), np.empty(components, np.int64)
    per_weight, log_likelihood, block = inverse_of_heaviest(weights), 0.0, 0
    for start in range(0, len(values), BLOCK):
        joints = kept[block * len(peaks) : (block + 1) * len(peaks)]
        size = read_block(values, start, centre, rows[block * BLOCK :], columns)
        weigh_components(columns, size, groups, peaks, hard, joints, lanes)
        for t in range(min(size, len(log_densities))):
            log_densities[start + t] = lanes[LOG_DENSITY, t]
        weight = read_lanes(weights, start, size, 1, lanes)
        logs = load(lanes, (LOG_DENSITY, 0), BLOCK)
        log_likelihood += simd.total(weight * logs)
        share = weight / simd.maximum(load(lanes, (EVIDENCE, 0), BLOCK), 1)
        if len(rivals):
            share *= own_share(logs, read_lanes(rivals, start, size, 0, lanes), hard)
        least = weight * negligible
        count_block(joints, 0, share, least, per_weight, counts, joints, masks[block], reached)
        block += 1
        if block == together or start + size == len(values):
            add_moments((rows, kept, masks, block), scales, shifts, reached, first, second)
            block = 0
    return log_likelihood
