"""Power and L2 normalisation of a signature."""

import math

import numpy as np

from fishervec.kernels import simd
from fishervec.kernels.compiler import Floats, Out1, kernel, step
from fishervec.kernels.simd import broadcast, load, store
from fishervec.kernels.target import LANES

_RUN = 64 * LANES  # values, whose squares are summed in float32


@step
def _to_unit_length(vector: Floats, start: int, stop: int) -> None:
    """Values are squared as shares of the largest, so that none overflows or vanishes."""
    whole, sizes = stop - (stop - start) % LANES, broadcast(0, LANES)
    for i in range(start, whole, LANES):
        sizes = simd.maximum(sizes, simd.absolute(load(vector, i, LANES)))
    largest = simd.largest(sizes)
    for i in range(whole, stop):
        largest = max(largest, abs(vector[i]))
    if largest < 1e-37:
        return
    gain, square = np.float32(1 / largest), 0.0
    for first in range(start, whole, _RUN):
        squares = broadcast(0, LANES)
        for i in range(first, min(first + _RUN, whole), LANES):
            share = load(vector, i, LANES) * gain
            squares += share * share
        square += simd.total(squares)
    for i in range(whole, stop):
        square += (vector[i] * gain) ** 2
    factor = np.float32(gain / math.sqrt(square))
    for i in range(start, whole, LANES):
        store(vector, i, load(vector, i, LANES) * factor)
    for i in range(whole, stop):
        vector[i] *= factor


@kernel
def normalize(vector: Out1, power: float, group: int, l2: bool) -> None:
    """Replace each v by sign(v) · |v| ** power. Zeros stay.

    Then scale each ``group`` values to length 1, unless that is 0, and the whole if asked.
    """
    if power == 0.5:  # the usual case, which has an instruction
        for i in range(len(vector)):
            vector[i] = math.copysign(math.sqrt(abs(vector[i])), vector[i])
    elif power != 1:
        for i in range(len(vector)):
            vector[i] = math.copysign(abs(vector[i]) ** power, vector[i])
    for start in range(0, len(vector) if group else 0, max(group, 1)):
        _to_unit_length(vector, start, start + group)
    if l2:
        _to_unit_length(vector, 0, len(vector))
