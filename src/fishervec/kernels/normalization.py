"""Power and L2 normalisation of a signature."""

import math

import numpy as np

from fishervec.kernels import simd
from fishervec.kernels.compiler import Floats, Out1, kernel, step
from fishervec.kernels.target import WIDE


@step
def _length(vector: Floats) -> float:
    whole = len(vector) - len(vector) % WIDE
    square = 0.0
    for i in range(0, whole, WIDE):
        part = simd.load(vector, i, WIDE)
        square += simd.total(part * part)
    for i in range(whole, len(vector)):
        square += vector[i] * vector[i]
    return math.sqrt(square)


@kernel
def normalize(vector: Out1, power: float, l2: bool) -> None:
    """Replace each v by sign(v) · |v| ** power, then scale to length 1 if asked. Zeros stay."""
    if power == 0.5:  # the usual case, which has an instruction
        for i in range(len(vector)):
            vector[i] = math.copysign(math.sqrt(abs(vector[i])), vector[i])
    elif power != 1:
        for i in range(len(vector)):
            vector[i] = math.copysign(abs(vector[i]) ** power, vector[i])
    length = _length(vector) if l2 else 0
    if length:
        factor = np.float32(1 / length)
        for i in range(len(vector)):
            vector[i] *= factor
