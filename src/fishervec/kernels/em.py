"""The parts of EM that NumPy would spend more time calling than computing."""

import math
from typing import Any

import numpy as np

from fishervec.kernels.compiler import (
    Double,
    Doubles,
    In1,
    In2,
    InDoubles,
    InDoubles2,
    Sums1,
    Sums2,
    kernel,
)
from fishervec.kernels.mixture import lay_out_mixture
from fishervec.kernels.sums import add_statistics

NEGLIGIBLE = 1e-4  # such posteriors move a parameter far less than sampling noise does

_EMPTY = 0.01  # of an average descriptor's weight
_SPLIT_OFFSET = 0.2  # deviations


@kernel
def spread_above(variances: InDoubles2, floor: InDoubles) -> Doubles:
    """How far each component is from the floor: 0 if it has nothing to share."""
    spreads = np.zeros(len(variances))
    for k in range(len(variances)):
        for d in range(len(floor)):
            spreads[k] += math.log(variances[k, d] / floor[d])
    return spreads


@kernel
def split_into(
    weights: Sums1, means: Sums2, variances: Sums2, donor: int, empty: int, floor: InDoubles
) -> None:
    """Give an empty component half of another, and move their means apart."""
    for d in range(len(floor)):
        mean, variance = means[donor, d], variances[donor, d]
        offset = _SPLIT_OFFSET * math.sqrt(variance) * (variance > floor[d])
        means[empty, d], means[donor, d], variances[empty, d] = (
            mean + offset,
            mean - offset,
            variance,
        )
    weights[empty] = weights[donor] = (weights[donor] + weights[empty]) / 2


@kernel
def maximize(
    weights: Sums1,
    means: Sums2,
    variances: Sums2,
    counts: Sums1,
    first: Sums2,
    second: Sums2,
    average_weight: Double,
    floor: InDoubles,
    tied: bool,
) -> None:
    """The M step, in place. If ``tied``, weights and variances are all alike, as in k-means."""
    least, total = _EMPTY * average_weight, 0.0
    for k in range(len(weights)):
        weights[k] = max(counts[k], least)
        total, inverse = total + weights[k], 1 / weights[k]
        for d in range(len(floor)):
            shift, variance = first[k, d] * inverse, variances[k, d]
            means[k, d] += shift * math.sqrt(variance)
            variances[k, d] = max((second[k, d] * inverse - shift**2) * variance, floor[d])
    for k in range(len(weights)):
        weights[k] /= total

    spreads = np.empty(0)
    for empty in range(len(weights)):
        if counts[empty] < least:
            spreads = spreads if len(spreads) else spread_above(variances, floor)
            # The heaviest may be a heap of identical descriptors from flat regions.
            donor = 0
            for k in range(len(weights)):
                if weights[k] * (spreads[k] + 1e-9) > weights[donor] * (spreads[donor] + 1e-9):
                    donor = k
            split_into(weights, means, variances, donor, empty, floor)
            spreads[empty] = spreads[donor]
    if tied:
        shared = 0.0
        for k in range(len(weights)):
            for d in range(len(floor)):
                shared += weights[k] * variances[k, d] / len(floor)
        weights.fill(1 / len(weights))
        variances.fill(shared)


@kernel
def iterate(
    values: In2,
    each: In1,
    total: Double,
    weights: Sums1,
    means: Sums2,
    variances: Sums2,
    floor: InDoubles,
    tied: bool,
    max_iter: int,
    tol: Double,
) -> int:
    """Run all of EM on a sample too small for threads. Return the number of iterations."""
    previous, nothing = -np.inf, np.empty(0, np.float32)
    for iteration in range(max_iter):
        mixture = lay_out_mixture(weights, means, variances, True)[0]
        shape = mixture[1].shape
        sums = np.zeros(len(weights)), np.zeros(shape), np.zeros(shape)
        cut: Any = np.float32(NEGLIGIBLE)
        likelihood = (
            add_statistics(values, each, nothing, mixture, cut, tied, *sums, nothing) / total
        )
        maximize(weights, means, variances, *sums, total / len(values), floor, tied)
        if abs(likelihood - previous) < tol:
            return iteration + 1
        previous = likelihood
    return max_iter
