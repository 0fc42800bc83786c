"""From statistics to normalised gradients. Equations are those of Perronnin and Dance 2007."""

import math
from collections.abc import Callable

import numpy as np

from fishervec.densities.gaussian import GaussianVocabulary
from fishervec.densities.statistics import Statistics
from fishervec.kernels.compiler import Doubles, Floats

GRADIENTS = ("weights", "means", "deviations")  # in the order of the signature
CONVENTIONS = ("improved", "perronnin2007")


def weight_gradient(sums: Statistics, vocabulary: GaussianVocabulary) -> Doubles:
    """Eq. 9: N − 1 terms, because the first weight is 1 less the others."""
    ratios = sums.counts / vocabulary.weights_
    return ratios[1:] - ratios[0]


def softmax_weight_gradient(sums: Statistics, vocabulary: GaussianVocabulary) -> Doubles:
    """The later form of eq. 9: N terms, by the α of w = softmax(α)."""
    return sums.counts - sums.total * vocabulary.weights_


def mean_gradient(sums: Statistics, vocabulary: GaussianVocabulary) -> Doubles:
    """Eq. 10, times σ."""
    return sums.first


def deviation_gradient(sums: Statistics, vocabulary: GaussianVocabulary) -> Doubles:
    """Eq. 11, times σ."""
    return sums.second - sums.counts[:, None]


Gradient = Callable[[Statistics, GaussianVocabulary], Doubles]


def gradient_and_information(
    name: str, convention: str, weights: Doubles
) -> tuple[Gradient, Doubles]:
    """A gradient, and its Fisher information for one descriptor.

    The σ that eqs. 10 and 11 divide by cancels against that in eqs. 13 and 14, so neither has it.
    """
    if name == "means":
        return mean_gradient, weights[:, None]  # eq. 13
    if name == "deviations":
        return deviation_gradient, 2 * weights[:, None]  # eq. 14
    if convention == "perronnin2007":
        return weight_gradient, 1 / weights[1:] + 1 / weights[0]  # eq. 12
    return softmax_weight_gradient, weights


def divisor(convention: str, total: float) -> float:
    """The information of T descriptors is T times that of one; later work averages instead."""
    return math.sqrt(total) if convention == "perronnin2007" else total


def apply_power(vector: Floats, power: float) -> None:
    """sign(v) · |v| ** power, in place."""
    if power != 1:
        np.copysign(np.abs(vector) ** float(power), vector, out=vector)


def apply_l2(vector: Floats) -> None:
    length = math.sqrt(np.einsum("i,i", vector, vector, dtype=np.float64))
    if length:
        vector /= length
