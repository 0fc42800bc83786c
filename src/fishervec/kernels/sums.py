"""The additive statistics of a diagonal Gaussian mixture: Σγ, Σγz and Σγz²."""

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels import simd
from fishervec.kernels.compiler import (
    Doubles,
    Floats,
    In1,
    In2,
    Out1,
    Sums1,
    Sums2,
    kernel,
    scratch,
    step,
)
from fishervec.kernels.elementary import LN2, exp2
from fishervec.kernels.joints import (
    BLOCK,
    LANE_ROWS,
    LOG_DENSITY,
    occupancy_factor,
    read_block,
    read_lanes,
    weigh_components,
)
from fishervec.kernels.mixture import HALF_WIDE, UNREACHED, Tables
from fishervec.kernels.simd import Vector, broadcast, load, store
from fishervec.kernels.target import LANES

_NEAR_SUMS, _CACHED_SUMS = 2**12, 2**15  # components times dimensions
_RUN = LANES * 4  # dimensions that share one walk over a mask
_TILE = 256  # dimensions, whose values of several blocks stay in cache

# The rows of some blocks; each block's γ, a row for each component; its masks; how many blocks.
Batch = tuple[Floats, Floats, NDArray[np.int64], int]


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
    whole = dimension - dimension % _RUN
    for tile in range(0, whole, _TILE):
        for k in reached[:length]:
            for d in range(tile, min(tile + _TILE, whole), _RUN):
                scale, shift = load(scales, (k, d), _RUN), load(shifts, (k, d), _RUN)
                _add_vector(batch, (k, d), scale, shift, first, second)
    for d in range(whole, dimension, HALF_WIDE):
        for k in reached[:length]:
            half_scale, half_shift = (
                load(scales, (k, d), HALF_WIDE),
                load(shifts, (k, d), HALF_WIDE),
            )
            _add_vector(batch, (k, d), half_scale, half_shift, first, second)


@kernel
def add_statistics(
    values: In2,
    weights: In1,
    rivals: In1,
    mixture: Tables,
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
    centre, scales, shifts, _, peaks, _ = mixture
    components, dimension = scales.shape
    # The sums are visited once for several blocks: the more, the less of them stays in cache.
    together = min(
        8 if scales.size > _CACHED_SUMS else 3 + 3 * (scales.size > _NEAR_SUMS),
        -(-len(values) // BLOCK),
    )
    rows, columns = scratch(together * BLOCK, dimension), scratch(dimension, BLOCK)
    kept, lanes = scratch(together * len(peaks), BLOCK), scratch(LANE_ROWS, BLOCK)
    masks, reached = np.empty((together, len(peaks)), np.int64), np.empty(components, np.int64)
    per_weight, log_likelihood, block = inverse_of_heaviest(weights), 0.0, 0
    for start in range(0, len(values), BLOCK):
        joints = kept[block * len(peaks) : (block + 1) * len(peaks)]
        own = rows[block * BLOCK :]
        size = read_block(values, start, centre, own, columns)
        weigh_components(own, columns, size, mixture, negligible, hard, joints, lanes)
        for t in range(min(size, len(log_densities))):
            log_densities[start + t] = lanes[LOG_DENSITY, t]
        weight = read_lanes(weights, start, size, 1, lanes)
        logs = load(lanes, (LOG_DENSITY, 0), BLOCK)
        log_likelihood += simd.total(weight * logs)
        share = occupancy_factor(lanes, 0, weight)
        if len(rivals):
            share *= own_share(logs, read_lanes(rivals, start, size, 0, lanes), hard)
        least = weight * negligible
        count_block(joints, 0, share, least, per_weight, counts, joints, masks[block], reached)
        block += 1
        if block == together or start + size == len(values):
            add_moments((rows, kept, masks, block), scales, shifts, reached, first, second)
            block = 0
    return log_likelihood
