"""Signatures of many small sets in one call. Sets that fit share a block of the mixture kernel.

Each signature is, bit for bit, the one that its set would get alone.
"""

import numpy as np

from fishervec.kernels.compiler import (
    Double,
    In2,
    Indices,
    InDoubles,
    Out2,
    kernel,
    scratch,
)
from fishervec.kernels.fisher import write_gradients
from fishervec.kernels.joints import (
    BLOCK,
    LANE_ROWS,
    LOG_DENSITY,
    occupancy_factor,
    read_block,
    read_lanes,
    weigh_components,
)
from fishervec.kernels.mixture import Tables
from fishervec.kernels.normalization import normalize
from fishervec.kernels.sums import add_moments, add_statistics, count_block


@kernel
def encode_small_sets(
    values: In2,
    ends: Indices,
    mixture: Tables,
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
    centre, scales, shifts, _, peaks, _ = mixture
    components, dimension = scales.shape
    rows, columns = scratch(BLOCK, dimension), scratch(dimension, BLOCK)
    # Twice as wide, so that a whole vector can be read from any lane.
    joints, lanes = scratch(len(peaks), 2 * BLOCK), scratch(LANE_ROWS, 2 * BLOCK)
    kept, reached = scratch(components, BLOCK), np.empty(components, np.int64)
    masks = np.empty((1, components), np.int64)
    width = dimension * (of_means or of_deviations)
    counts, moments = np.zeros(components), scratch(2 * components, 2 * width).view(np.float64)
    first, second = moments[:components], moments[components:]
    at, block_start, block_end, log_likelihood = 0, 0, 0, 0.0
    nothing = np.empty(0, np.float32)
    for s in range(len(ends)):
        count = ends[s] - at
        if count > BLOCK:
            given, sums = (values[at : ends[s]], nothing, nothing), (counts, first, second)
            log_likelihood += add_statistics(*given, mixture, negligible, hard, *sums, nothing)
        else:
            if at >= block_end:
                block_start = at
                for later in ends[s:]:
                    if later > at + BLOCK:
                        break
                    block_end = later
                size = read_block(values[:block_end], at, centre, rows, columns)
                weigh_components(rows, columns, size, mixture, negligible, hard, joints, lanes)
                for t in range(size):
                    log_likelihood += lanes[LOG_DENSITY, t]
            lane, present = at - block_start, read_lanes(nothing, 0, count, 1, lanes)
            share = occupancy_factor(lanes, lane, present)
            count_block(
                joints, lane, share, present * negligible, 1.0, counts, kept, masks[0], reached
            )
            add_moments((rows[lane:], kept, masks, 1), scales, shifts, reached, first, second)
        at = ends[s]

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
