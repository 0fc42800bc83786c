"""Estimates of a mixture's log densities in 16-bit integers, each with a bound on its error.

A log density is a constant plus the product of the features (u, u²) with a component's weights.
Integers take the two products of a dimension in one instruction, where floats need two. Features
and weights are each scaled to one length, so that no sum overflows.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels import simd
from fishervec.kernels.compiler import Doubles, Floats, routine, step
from fishervec.kernels.elementary import HALF_LOG2_E
from fishervec.kernels.simd import Vector, add_pair_products, broadcast, load, store
from fishervec.kernels.target import PAIRS_PAY, WIDE

GROUP = 4  # components whose sums stay in registers together

_LENGTH = 2**15 - 2
_FEWEST_COMPONENTS, _FEWEST_DIMENSIONS = 64, 48  # at which this saves time

# Weights (K / GROUP, D, GROUP), in pairs; the gains (D,) that make u of x − centre; each
# component's constant and the worth of 1 in its sum (padded K,). D is 0 if it saves no time.
Estimator = tuple[NDArray[np.int32], Floats, Floats, Floats]
_NONE = np.empty(0, np.float32)
NO_ESTIMATOR: Estimator = (np.empty((0, 0, GROUP), np.int32), _NONE, _NONE, _NONE)


@routine
def lay_out_estimator(
    weights: Doubles, scales: Floats, shifts: Floats, peaks: Floats, dimension: int
) -> Estimator:
    components = len(weights)
    if not (PAIRS_PAY and components >= _FEWEST_COMPONENTS and dimension >= _FEWEST_DIMENSIONS):
        components = dimension = 0
    codes = np.zeros((len(peaks) // GROUP, dimension, GROUP), np.int32)
    gains, squares = np.empty(dimension, np.float32), np.zeros(dimension)
    constants, units = peaks.copy(), np.zeros(len(peaks), np.float32)
    for k in range(components):
        for d in range(dimension):
            deviation = 1 / np.float64(scales[k, d])
            squares[d] += weights[k] * (deviation**2 + (shifts[k, d] * deviation) ** 2)
    for d in range(dimension):
        gains[d] = 1 / math.sqrt(squares[d])
    linear, quadratic = np.empty(dimension), np.empty(dimension)
    for k in range(components):
        at_centre = length = 0.0
        for d in range(dimension):
            scale, shift = np.float64(scales[k, d]) / gains[d], np.float64(shifts[k, d])
            linear[d], quadratic[d] = 2 * scale * shift, scale**2
            at_centre, length = at_centre + shift**2, length + linear[d] ** 2 + quadratic[d] ** 2
        gain = _LENGTH / math.sqrt(length)
        constants[k], units[k] = peaks[k] - HALF_LOG2_E * at_centre, HALF_LOG2_E / gain
        for d in range(dimension):
            low, high = np.int32(np.rint(linear[d] * gain)), np.int32(np.rint(quadratic[d] * gain))
            codes[k // GROUP, d, k % GROUP] = high << 16 | low & 0xFFFF
    return codes, gains, constants, units


@step
def _quantize(columns: Floats, t: int, gains: Floats) -> Vector:
    """Replace WIDE descriptors by their features, in pairs. Return the worth of 1 in each."""
    length = broadcast(1, WIDE)  # never 0
    for d in range(len(gains)):
        u = load(columns, (d, t), WIDE) * gains[d]
        square = u * u
        length += square * (1 + square)
    unit = simd.sqrt(length) * (1 / _LENGTH)
    gain = 1 / unit
    for d in range(len(gains)):
        u = load(columns, (d, t), WIDE) * gains[d]
        store(columns, (d, t), simd.pair_up(u * gain, u * gain * u))
    return unit


@step
def estimate_log_joints(
    columns: Floats, t: int, estimator: Estimator, out: Floats
) -> tuple[Vector, Vector]:
    """Estimate log2(w · p(x)) of each component for WIDE descriptors, whose columns it spoils.

    Return the least that the largest can be, and each error's bound over its component's unit.
    """
    codes, gains, constants, units = estimator
    unit = _quantize(columns, t, gains)
    # Each of 2D features and weights is off by at most a half, and by Cauchy–Schwarz the sizes of
    # either add up to at most √(2D) times their length. The 1 is for the floats' rounding.
    doubt = unit * ((math.sqrt(2 * len(gains)) + 1) * _LENGTH)
    least = broadcast(-np.inf, WIDE)
    for g in range(len(codes)):
        sum0 = sum1 = sum2 = sum3 = broadcast(0, WIDE)
        for d in range(len(gains)):
            features = load(columns, (d, t), WIDE)
            sum0 = add_pair_products(sum0, features, codes[g, d, 0])
            sum1 = add_pair_products(sum1, features, codes[g, d, 1])
            sum2 = add_pair_products(sum2, features, codes[g, d, 2])
            sum3 = add_pair_products(sum3, features, codes[g, d, 3])
        k = g * GROUP
        for product in (sum0, sum1, sum2, sum3):
            log_joint = constants[k] - simd.from_integers(product) * unit * units[k]
            # The unit of a far outlier overflows, and not every lane and row is computed again.
            store(out, (k, t), simd.maximum(log_joint, -3e38))
            least = simd.maximum(log_joint - doubt * units[k], least)
            k += 1
    return least, doubt
