"""Exponentials and logarithms of whole vectors. LLVM's own would call the C library per lane."""

import math

from fishervec.kernels import simd
from fishervec.kernels.compiler import step
from fishervec.kernels.simd import Vector

LN2 = math.log(2)
HALF_LOG2_E = 0.5 / LN2  # turns a squared distance into bits


@step
def exp2(exponent: Vector) -> Vector:
    """2 ** exponent within 4e-6 of its size, for exponents up to 0. Never below 2 ** -60."""
    exponent = simd.maximum(exponent, -60)  # keeps later products clear of slow subnormals
    whole = simd.nearest_whole(exponent)
    x = exponent - whole
    series = LN2**3 / 6 + x * (LN2**4 / 24 + x * (LN2**5 / 120))
    return (1 + x * (LN2 + x * (LN2**2 / 2 + x * series))) * simd.power_of_two(whole)


@step
def log(positive: Vector) -> Vector:
    """The natural logarithm within 1e-6, from log m = 2 artanh((m − 1) / (m + 1))."""
    whole = simd.exponent_of(positive * math.sqrt(2))
    mantissa = positive * simd.power_of_two(0 - whole)  # between 1 / √2 and √2
    x = (mantissa - 1) / (mantissa + 1)
    square = x * x
    return whole * LN2 + x * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))
