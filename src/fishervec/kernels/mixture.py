"""A diagonal Gaussian mixture, and how it is laid out for the kernels.

They compute from z = (x − μ) / σ. That takes two fused multiply-adds per dimension, as many as the
expanded square x² − 2xμ + μ², and cannot cancel.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numba import types

from fishervec.kernels.compiler import (
    Doubles,
    Floats,
    In1,
    In2,
    In3,
    InDoubles,
    InDoubles2,
    kernel,
    numba_type,
    round_up,
    scratch,
)
from fishervec.kernels.estimates import GROUP, NO_ESTIMATOR, Estimator, lay_out_estimator
from fishervec.kernels.target import WIDE

HALF_WIDE = WIDE // 2
FARTHEST = 1024  # deviations from the centre, at which float32 leaves z an error of 1e-4
UNREACHED = 1e-3  # the count that a component is taken to hold before it holds any

# `PackedMixture.tables`
Tables = Annotated[
    tuple[Floats, Floats, Floats, Floats, Floats, Estimator],
    types.Tuple(
        [
            *map(numba_type, (In1, In2, In2, In3, In1)),
            types.Tuple([types.Array(types.int32, 3, "C", readonly=True), *[numba_type(In1)] * 3]),
        ]
    ),
]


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
    estimator: Estimator = NO_ESTIMATOR

    @property
    def tables(self) -> Tables:
        return self.centre, self.scales, self.shifts, self.groups, self.peaks, self.estimator


def pack_mixture(
    weights: Doubles, means: Doubles, variances: Doubles, centred: bool = True
) -> PackedMixture:
    """Unless it is ``centred`` on its mean, the origin serves as the centre."""
    tables, farthest = lay_out_mixture(weights, means, variances, centred)
    exact = Mixture(weights, means, variances) if farthest > FARTHEST else None
    return PackedMixture(*tables[:-1], exact, tables[-1])


@kernel
def lay_out_mixture(
    weights: InDoubles, means: InDoubles2, variances: InDoubles2, centred: bool
) -> tuple[Tables, float]:
    """Return the tables, and the largest shift."""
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
        peaks[k] = math.log2(weights[k]) - (log_volume + math.log2(volume)) / 2  # eq. 7 at z = 0
    estimator = lay_out_estimator(weights, scales, shifts, peaks, dimension)
    return (centre, scales, shifts, groups, peaks, estimator), farthest
