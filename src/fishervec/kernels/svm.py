"""Linear SVMs with the squared hinge loss, by dual coordinate descent on a Gram matrix."""

import numpy as np

from fishervec.kernels.compiler import Floats, In1, In2, Indices, Out2, kernel

MAX_PASSES = 1000


def solve_duals(
    gram: Floats,
    signs: Floats,
    costs: Floats,
    tolerance: float,
    offsets: Floats | None = None,
    start: tuple[Floats, Floats] | None = None,
) -> tuple[Floats, Floats]:
    """Minimise ½‖w‖² + Σ cost · max(0, 1 − sign · w·x)² for each row of ``signs`` and ``costs``.

    An example of cost 0 takes no part, but is scored: cross-validation needs no copy of ``gram``.
    Nor does centring: ``offsets[i] + offsets[j]`` is added to each of its entries.
    ``tolerance`` bounds the largest violation of the optimality conditions, in margins.
    Returns the coefficients a of w = Σ a·x and the scores w·x, each (problems, examples).
    ``start`` is such a pair to go on from, whose w may also hold other examples. It is overwritten.
    """
    coefficients, scores = start or np.zeros((2, *signs.shape), np.float32)
    offsets = np.zeros(len(gram), np.float32) if offsets is None else offsets
    # A new order for every pass converges many times faster than a fixed one.
    rng = np.random.default_rng(0)
    # A step costs a whole row. Skipping the slight ones makes the last passes cheap, of which two
    # copies with different labels need hundreds. A block of a larger problem needs them all.
    slight = 0 if start else tolerance / 2
    for _ in range(MAX_PASSES):
        order = rng.permutation(len(gram))
        if _descend(gram, offsets, signs, costs, order, slight, coefficients, scores) < tolerance:
            break
    return coefficients, scores


@kernel
def shift_and_scale(rows: Out2, shift: In1, gain: In1) -> None:
    for row in rows:
        for j in range(len(row)):
            row[j] = (row[j] - shift[j]) * gain[j]


@kernel
def _descend(
    gram: In2,
    offsets: In1,
    signs: In2,
    costs: In2,
    order: Indices,
    slight: float,
    coefficients: Out2,
    scores: Out2,
) -> float:
    """Visit each example once, for all problems while its row is in cache; return the violation."""
    worst, row = 0.0, np.empty(len(gram), np.float32)
    for i in order:
        is_read, own = False, offsets[i]
        for p in range(len(signs)):
            if costs[p, i] == 0:
                continue
            sign, ridge = signs[p, i], 0.5 / costs[p, i]
            alpha = sign * coefficients[p, i]
            gradient = sign * scores[p, i] - 1 + ridge * alpha
            curvature = gram[i, i] + 2 * own + ridge
            move = max(-gradient / curvature, -alpha)
            if abs(move) * curvature <= slight:
                continue
            worst = max(worst, abs(move) * curvature)
            change = np.float32(sign * move)
            coefficients[p, i] += change
            for j in range(0 if is_read else len(gram)):
                row[j] = gram[i, j] + (own + offsets[j])
            is_read = True
            for j in range(len(gram)):
                scores[p, j] += change * row[j]
    return worst
