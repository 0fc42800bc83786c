"""Signatures of many small sets in one call. Sets that fit share a block of the mixture kernel.

Each signature is, bit for bit, the one that its set would get alone.
"""

import numpy as np

from fishervec.kernels import simd
from fishervec.kernels.compiler import (
    Double,
    In1,
    In2,
    In3,
    Indices,
    InDoubles,
    Out2,
    kernel,
    scratch,
)
from fishervec.kernels.fisher import write_gradients
from fishervec.kernels.mixture import (
    BLOCK,
    EVIDENCE,
    LANE_ROWS,
    LOG_DENSITY,
    add_block,
    read_block,
    read_lanes,
    weigh_components,
)
from fishervec.kernels.normalization import normalize
from fishervec.kernels.simd import load


@kernel
def encode_small_sets(
    values: In2,
    ends: Indices,
    centre: In1,
    scales: In2,
    shifts: In2,
    groups: In3,
    peaks: In1,
    negligible: float,
    hard: bool,
    exponent: Double,
    weights: InDoubles,
    factors: InDoubles,
    of_weights: bool,
    of_means: bool,
    of_deviations: bool,
    as_in_2007: bool,
    noise: Double,
    power: float,
    group: int,
    l2: bool,
    out: Out2,
) -> float:
    """Set s ends at row ``ends[s]`` of ``values``, and none is empty. Return Σ log p(x)."""
    components, dimension = scales.shape
    rows, columns = scratch(BLOCK, dimension), scratch(dimension, BLOCK)
    # Twice as wide, so that a whole vector can be read from any lane.
    joints, lanes = scratch(len(peaks), 2 * BLOCK), scratch(LANE_ROWS, 2 * BLOCK)
    kept, reached = scratch(components, BLOCK), np.empty((components, 2), np.int64)
    width = dimension * (of_means or of_deviations)
    counts, moments = np.zeros(components), scratch(2 * components, 2 * width).view(np.float64)
    first, second = moments[:components], moments[components:]
    at, block_start, block_end, log_likelihood = 0, 0, 0, 0.0
    for s in range(len(ends)):
        count = ends[s] - at
        while at < ends[s]:
            if at == block_end:
                block_start, block_end = at, min(ends[s], at + BLOCK)
                for later in ends[s + 1 :]:
                    if later > at + BLOCK:
                        break
                    block_end = later
                size = read_block(values[:block_end], at, centre, rows, columns)
                weigh_components(columns, size, groups, peaks, hard, joints, lanes)
                for t in range(size):
                    log_likelihood += lanes[LOG_DENSITY, t]
            lane, size = at - block_start, min(ends[s], block_end) - at
            present = read_lanes(centre[:0], 0, size, 1, lanes)
            share = present / simd.maximum(load(lanes, (EVIDENCE, lane), BLOCK), 1)
            block, sums = (rows[lane:], joints, lane, kept), (counts, first, second)
            add_block(block, share, present * negligible, 1.0, scales, shifts, reached, sums)
            at += size

        blocks = (of_weights, of_means, of_deviations, as_in_2007, noise)
        write_gradients(
            counts,
            first,
            second,
            float(count),
            len(centre),
            exponent,
            weights,
            factors,
            *blocks,
            out[s],
        )
        normalize(out[s], power, group, l2)
        for k in range(components):
            if counts[k]:
                counts[k] = 0
                for d in range(width):
                    first[k, d] = second[k, d] = 0
    return log_likelihood
