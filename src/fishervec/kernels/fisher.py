"""From statistics to normalised gradients. Equations are those of Perronnin and Dance 2007.

Each function takes Σγ, Σγz or Σγz², with z = (x − μ) / σ, and divides a gradient by the root of
its Fisher information for one descriptor. The σ in eqs. 10 and 11 cancels that in eqs. 13 and 14.
"""

import math

from fishervec.kernels.compiler import (
    Double,
    Doubles,
    Floats,
    InDoubles,
    Out1,
    Sums1,
    Sums2,
    kernel,
    step,
)


@step
def _weight_gradients(counts: Doubles, weights: Doubles, scale: float, out: Floats) -> None:
    """Eqs. 9 and 12: N − 1 terms, because the first weight is 1 less the others."""
    for k in range(1, len(weights)):
        gradient = counts[k] / weights[k] - counts[0] / weights[0]
        out[k - 1] = scale * gradient / math.sqrt(1 / weights[k] + 1 / weights[0])


@step
def _softmax_gradients(
    counts: Doubles, count: float, weights: Doubles, scale: float, out: Floats
) -> None:
    """Their later form: N terms, by the α of w = softmax(α)."""
    for k in range(len(weights)):
        out[k] = scale * (counts[k] - count * weights[k]) / math.sqrt(weights[k])


@step
def _mean_gradients(first: Doubles, size: int, weights: Doubles, scale: float, out: Floats) -> None:
    """Eqs. 10 and 13."""
    for k in range(len(weights)):
        factor, row = scale / math.sqrt(weights[k]), out[k * size :]
        for d in range(size):
            row[d] = factor * first[k, d]


@step
def _deviation_gradients(
    counts: Doubles, second: Doubles, size: int, weights: Doubles, scale: float, out: Floats
) -> None:
    """Eqs. 11 and 14."""
    for k in range(len(weights)):
        factor, count, row = scale / math.sqrt(2 * weights[k]), counts[k], out[k * size :]
        for d in range(size):
            row[d] = factor * (second[k, d] - count)


@kernel
def write_gradients(
    counts: Sums1,
    first: Sums2,
    second: Sums2,
    count: Double,
    weights: InDoubles,
    dimension: int,
    of_weights: bool,
    of_means: bool,
    of_deviations: bool,
    as_in_2007: bool,
    out: Out1,
) -> None:
    """Write the chosen blocks one after another, for a set of T = ``count``."""
    # Eqs. 12–14 have a factor T, so the paper divides its sums by √T. Later work averages them.
    scale = 1 / (math.sqrt(count) if as_in_2007 else count)
    if of_weights and as_in_2007:
        _weight_gradients(counts, weights, scale, out)
        out = out[len(weights) - 1 :]
    elif of_weights:
        _softmax_gradients(counts, count, weights, scale, out)
        out = out[len(weights) :]
    if of_means:
        _mean_gradients(first, dimension, weights, scale, out)
        out = out[len(weights) * dimension :]
    if of_deviations:
        _deviation_gradients(counts, second, dimension, weights, scale, out)
