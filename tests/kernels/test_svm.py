import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import LinearSVC

from fishervec.kernels.svm import solve_duals


@pytest.mark.parametrize("cost", [0.05, 1, 10])
@pytest.mark.parametrize("dimension", [5, 200])
def test_weights_and_held_out_scores_equal_liblinears(cost, dimension):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(81, dimension)) / np.sqrt(dimension)
    signs = np.sign(x[:, :2].T + 0.1 * rng.normal(size=(2, 81)))
    used = np.arange(81) % 4 > 0
    gram, signs, costs = (np.array(a, "f4", order="C") for a in (x @ x.T, signs, [cost * used] * 2))
    coefficients, scores = solve_duals(gram, signs, costs, 1e-5)
    assert_array_equal(coefficients[:, ~used], 0)
    for problem, labels in enumerate(signs):
        oracle = LinearSVC(C=cost, fit_intercept=False, dual=False, tol=1e-10).fit(
            x[used], labels[used]
        )
        assert_allclose(coefficients[problem] @ x, oracle.coef_[0], atol=1e-3)
        assert_allclose(scores[problem], oracle.decision_function(x), atol=1e-3)
