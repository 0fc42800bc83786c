"""Power and L2 normalisation of a signature."""

import math

import numpy as np

from fishervec.kernels.compiler import Out1, kernel


@kernel
def normalize(vector: Out1, power: float, l2: bool) -> None:
    """Replace each v by sign(v) · |v| ** power, then scale to length 1 if asked. Zeros stay."""
    if power == 0.5:  # the usual case, which has an instruction
        for i in range(len(vector)):
            vector[i] = math.copysign(math.sqrt(abs(vector[i])), vector[i])
    elif power != 1:
        for i in range(len(vector)):
            vector[i] = math.copysign(abs(vector[i]) ** power, vector[i])
    square = 0.0
    for i in range(len(vector) if l2 else 0):
        square += np.float64(vector[i]) ** 2
    if square:
        factor = np.float32(1 / math.sqrt(square))
        for i in range(len(vector)):
            vector[i] *= factor
