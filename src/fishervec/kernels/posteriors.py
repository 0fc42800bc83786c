"""Posteriors that are found once and used many times: against other rivals, or as EM goes on.

A list holds only the few that matter. An entry's place is component · BLOCK + lane, and the entries
of block b end at ``ends[b]``.
"""

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels import simd
from fishervec.kernels.compiler import (
    Floats,
    In1,
    In2,
    Indices,
    Out1,
    Sums1,
    Sums2,
    kernel,
    scratch,
)
from fishervec.kernels.elementary import LN2, exp2, log
from fishervec.kernels.joints import (
    BLOCK,
    EVIDENCE,
    LANE_ROWS,
    LOG_DENSITY,
    occupancy_factor,
    one_log_joint,
    read_block,
    read_lanes,
    weigh_components,
)
from fishervec.kernels.mixture import HALF_WIDE, Tables
from fishervec.kernels.simd import broadcast, load, store
from fishervec.kernels.sums import add_moments, count_block, inverse_of_heaviest, own_share
from fishervec.kernels.target import LANES

Listed = tuple[NDArray[np.int64], NDArray[np.int64], Floats]  # ends, places, posteriors


@kernel
def list_posteriors(
    values: In2,
    mixture: Tables,
    negligible: float,
    hard: bool,
    log_densities: Out1,
) -> Listed:
    """List the posteriors above ``negligible``, and write each log p(x)."""
    centre, scales, _, _, peaks, _ = mixture
    components, dimension = scales.shape
    rows, columns = scratch(BLOCK, dimension), scratch(dimension, BLOCK)
    joints, lanes = scratch(len(peaks), BLOCK), scratch(LANE_ROWS, BLOCK)
    ends = np.empty(-(-len(values) // BLOCK), np.int64)
    places, posteriors, length = np.empty(0, np.int64), np.empty(0, np.float32), 0
    for start in range(0, len(values), BLOCK):
        size = read_block(values, start, centre, rows, columns)
        weigh_components(rows, columns, size, mixture, negligible, hard, joints, lanes)
        for t in range(size):
            log_densities[start + t] = lanes[LOG_DENSITY, t]
        present = read_lanes(log_densities[:0], start, size, 1, lanes)
        share = occupancy_factor(lanes, 0, present)
        for k in range(components):
            if length + BLOCK > len(places):
                places = np.concatenate((places, np.empty(length + BLOCK, np.int64)))
                posteriors = np.concatenate((posteriors, np.empty(length + BLOCK, np.float32)))
            posterior = load(joints, (k, 0), BLOCK) * share
            store(joints, (k, 0), posterior)
            mask = simd.lanes_above(posterior, negligible)
            while mask:
                t = simd.lowest_bit(mask)
                mask &= mask - 1
                places[length], posteriors[length] = k * BLOCK + t, joints[k, t]
                length += 1
        ends[start // BLOCK] = length
    return ends, places[:length].copy(), posteriors[:length].copy()


@kernel
def renew_posteriors(
    values: In2, ends: Indices, places: Indices, mixture: Tables, log_densities: Out1
) -> Floats:
    """Return the posteriors of the listed places as if there were no others. Write log p(x)."""
    centre, scales, _, _, _, _ = mixture
    rows, columns = scratch(BLOCK, scales.shape[1]), scratch(scales.shape[1], BLOCK)
    lanes, joints = scratch(LANE_ROWS, BLOCK), np.zeros(len(places) + LANES, np.float32)
    best, evidence, first = lanes[LOG_DENSITY], lanes[EVIDENCE], 0
    for start in range(0, len(values), BLOCK):
        size, last = read_block(values, start, centre, rows, columns), ends[start // BLOCK]
        own, listed = joints[first:], places[first:last]
        store(best, 0, broadcast(-np.inf, BLOCK))
        store(evidence, 0, broadcast(0, BLOCK))
        for i, place in enumerate(listed):
            own[i] = one_log_joint(rows, place % BLOCK, place // BLOCK, mixture)
        for i, place in enumerate(listed):
            best[place % BLOCK] = max(best[place % BLOCK], own[i])
        for i, place in enumerate(listed):
            own[i] -= best[place % BLOCK]
        for i in range(0, len(listed), LANES):
            store(own, i, exp2(simd.minimum(load(own, i, LANES), 0)))
        for i, place in enumerate(listed):
            evidence[place % BLOCK] += own[i]
        store(best, 0, load(best, 0, BLOCK) * LN2 + log(load(evidence, 0, BLOCK)))
        store(evidence, 0, occupancy_factor(lanes, 0, broadcast(1, BLOCK)))
        for i, place in enumerate(listed):
            own[i] *= evidence[place % BLOCK]
        for t in range(size):
            log_densities[start + t] = best[t]
        first = last
    return joints[: len(places)]


@kernel
def add_listed(
    values: In2,
    weights: In1,
    log_densities: In1,
    rivals: In1,
    ends: Indices,
    places: Indices,
    posteriors: In1,
    centre: In1,
    scales: In2,
    shifts: In2,
    negligible: float,
    hard: bool,
    counts: Sums1,
    first: Sums2,
    second: Sums2,
) -> float:
    """`add_statistics` without computing any density."""
    components, dimension = scales.shape
    rows, columns = scratch(BLOCK, dimension), scratch(dimension, BLOCK)
    joints, lanes = scratch(components, BLOCK), scratch(LANE_ROWS, BLOCK)
    masks, reached = np.empty((1, components), np.int64), np.empty(components, np.int64)
    flat = joints.reshape(-1)
    per_weight, log_likelihood, entry = inverse_of_heaviest(weights), 0.0, 0
    for start in range(0, len(values), BLOCK):
        size = read_block(values, start, centre, rows, columns)
        for k in range(components):
            store(joints, (k, 0), broadcast(0, BLOCK))
        for i in range(np.uint64(entry), np.uint64(ends[start // BLOCK])):
            flat[np.uint64(places[i])] = posteriors[i]
        entry = ends[start // BLOCK]
        weight = read_lanes(weights, start, size, 1, lanes)
        logs = read_lanes(log_densities, start, size, 0, lanes)
        log_likelihood += simd.total(weight * logs)
        share = weight
        if len(rivals):
            share *= own_share(logs, read_lanes(rivals, start, size, 0, lanes), hard)
        least = weight * negligible
        count_block(joints, 0, share, least, per_weight, counts, joints, masks[0], reached)
        add_moments((rows, joints, masks, 1), scales, shifts, reached, first, second)
    return log_likelihood


@kernel
def weigh_listed(
    values: In2,
    ends: Indices,
    places: Indices,
    posteriors: In1,
    centre: In1,
    scales: In2,
    shifts: In2,
    on_counts: In1,
    on_first: In2,
    on_second: In2,
) -> Floats:
    """Return what each descriptor adds to a weighted sum of Σγ, Σγz and Σγz²."""
    dimension = scales.shape[1]
    rows, columns = scratch(BLOCK, dimension), scratch(dimension, BLOCK)
    terms, entry = np.zeros(len(values), np.float32), 0
    for start in range(0, len(values), BLOCK):
        read_block(values, start, centre, rows, columns)
        while entry < ends[start // BLOCK]:
            k, t = divmod(places[entry], BLOCK)
            moments = broadcast(0, HALF_WIDE)
            for d in range(0, dimension, HALF_WIDE):
                scale, shift = load(scales, (k, d), HALF_WIDE), load(shifts, (k, d), HALF_WIDE)
                z = load(rows, (t, d), HALF_WIDE) * scale + shift
                moments += z * (load(on_first, (k, d), z) + z * load(on_second, (k, d), z))
            terms[start + t] += posteriors[entry] * (on_counts[k] + simd.total(moments))
            entry += 1
    return terms
