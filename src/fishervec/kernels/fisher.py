"""From statistics to gradients. Equations are those of Perronnin and Dance 2007.

The statistics are Σγ, Σγz and Σγz², with z = (x − μ) / σ. Each gradient is multiplied by a factor
of its own, which holds the 1 / σ of eqs. 10 and 11 and any normalisation.
"""

from fishervec.kernels.compiler import Double, InDoubles, Out1, Sums1, Sums2, kernel


@kernel
def write_gradients(
    counts: Sums1,
    first: Sums2,
    second: Sums2,
    count: Double,
    dimension: int,
    exponent: Double,
    weights: InDoubles,
    factors: InDoubles,
    of_weights: bool,
    of_means: bool,
    of_deviations: bool,
    as_in_2007: bool,
    noise: Double,
    out: Out1,
) -> None:
    """Write the chosen blocks one after another, times T ** ``exponent`` for T = ``count``.

    A mean z below ``noise`` counts as 0.
    """
    at, scale = 0, count**exponent
    for k in range(as_in_2007, len(weights) * of_weights):
        if as_in_2007:  # eq. 9: N − 1 terms, because the first weight is 1 less the others
            gradient = counts[k] / weights[k] - counts[0] / weights[0]
        else:  # its later form: N terms, by the α of w = softmax(α)
            gradient = counts[k] - count * weights[k]
        out[at] = scale * factors[at] * gradient
        at += 1
    for k in range(len(weights) * of_means):  # eq. 10
        row, own, least = out[at:], factors[at:], noise * counts[k]
        # A small set reaches few components, and the others' sums need not be read.
        for d in range(0 if counts[k] else dimension):
            row[d] = 0
        for d in range(dimension if counts[k] else 0):
            row[d] = 0 if abs(first[k, d]) < least else scale * own[d] * first[k, d]
        at += dimension
    for k in range(len(weights) * of_deviations):  # eq. 11
        row, own, held = out[at:], factors[at:], counts[k]
        for d in range(0 if held else dimension):
            row[d] = 0
        for d in range(dimension if held else 0):
            row[d] = scale * own[d] * (second[k, d] - held)
        at += dimension
