"""Greedy k-means++, and the spreads that a variance floor is made from."""

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels import simd
from fishervec.kernels.compiler import (
    Doubles,
    Floats,
    In1,
    In2,
    Indices,
    InDoubles,
    InDoubles2,
    Sums1,
    kernel,
    round_up,
    scratch,
    step,
)
from fishervec.kernels.joints import BLOCK, read_block
from fishervec.kernels.mixture import HALF_WIDE
from fishervec.kernels.simd import broadcast, load, store
from fishervec.kernels.target import WIDE


@step
def _try_seed(panel: Floats, seed: Floats, nearest: Floats, out: Floats) -> float:
    """Write a block's squared distances, were this seed added, and return their sum."""
    cost = 0.0
    for t in range(0, BLOCK, WIDE):
        distance = broadcast(0, WIDE)
        for d in range(len(seed)):
            gap = load(panel, (d, t), WIDE) - seed[d]
            distance += gap * gap
        distance = simd.minimum(distance, load(nearest, t, WIDE))
        store(out, t, distance)
        cost += simd.total(distance)
    return cost


@kernel
def spread_seeds(
    points: In2, centre: In1, gain: float, first: int, draws: InDoubles2
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the rows of the seeds, and of each point's nearest one.

    There is a row of uniform ``draws`` for each seed after the first: one for each candidate.
    ``gain`` brings the points' spread near 1, so that no square overflows or vanishes.
    """
    count, dimension = points.shape
    padded, height = round_up(count, BLOCK), round_up(dimension, HALF_WIDE)
    # Points lie in lanes. A panel stays in cache for all the candidates.
    rows, panels = scratch(BLOCK, height), scratch(padded // BLOCK * height, BLOCK)
    for start in range(0, count, BLOCK):
        panel = panels[start // BLOCK * height :]
        read_block(points, start, centre, rows, panel)
        for d in range(dimension):
            store(panel, (d, 0), load(panel, (d, 0), BLOCK) * gain)
    nearest, trials = scratch(1, padded)[0], scratch(draws.shape[1], padded)
    nearest[:count].fill(np.inf)
    seeds, owners = np.empty(len(draws) + 1, np.int64), np.zeros(count, np.int64)
    candidates, costs = np.full(len(trials), first), np.empty(len(trials))
    places, cumulative = scratch(len(trials), dimension), np.empty(count)

    for seed in range(len(seeds)):
        tried = len(trials) if seed else 1
        for trial in range(tried):
            costs[trial] = 0
            for d in range(dimension):
                places[trial, d] = (points[candidates[trial], d] - centre[d]) * gain
        for start in range(0, count, BLOCK):
            panel = panels[start // BLOCK * height :]
            for trial in range(tried):
                costs[trial] += _try_seed(
                    panel, places[trial], nearest[start:], trials[trial, start:]
                )
        best, running = 0, 0.0
        for trial in range(tried):
            best = trial if costs[trial] < costs[best] else best
        seeds[seed] = candidates[best]
        for t in range(count):
            owners[t] = seeds[seed] if trials[best, t] < nearest[t] else owners[t]
            nearest[t] = trials[best, t]
            cumulative[t] = running = running + nearest[t]
        for trial in range(len(trials) if seed < len(draws) else 0):
            candidates[trial] = np.searchsorted(cumulative, draws[seed, trial] * running)
    return seeds, owners


@kernel
def mean_squares(points: In2, owners: Indices) -> Doubles:
    """Return each dimension's mean square about the rows ``owners``."""
    squares = np.zeros(points.shape[1])
    for t in range(len(points)):
        point, owner = points[t], points[owners[t]]
        for d in range(len(point)):
            squares[d] += np.float64(point[d] - owner[d]) ** 2 * (1 / len(points))
    return squares


@kernel
def add_offsets(points: In2, origin: InDoubles, sums: Sums1, squares: Sums1) -> None:
    """Add up each dimension's offsets from ``origin``, and their squares."""
    for point in points:
        for d in range(len(point)):
            offset = point[d] - origin[d]
            sums[d] += offset
            squares[d] += offset * offset
