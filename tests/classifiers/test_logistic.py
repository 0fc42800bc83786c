import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import l1_min_c

from fishervec.classifiers.lasso import LogisticTask
from fishervec.classifiers.logistic import SparseLogisticRegression
from fishervec.data.labels import read_labels


def problem(seed, count=200, width=600):
    """Correlated features, of which five matter."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, width)) + rng.normal(size=(count, 1)) / 2
    truth = rng.random(count) < expit(3 * x[:, :5] @ [1, -1, 1, -1, 1] - 2)
    return x.astype(np.float32), truth


def solve(x, truth, share, used=None):
    task = LogisticTask(x.T.copy(), truth, np.ones_like(truth) if used is None else used)
    penalty = share * task.largest_penalty()
    fit = task.solve(penalty, task.empty_fit(), 0.001)
    weights = np.zeros(x.shape[1])
    weights[fit.features] = fit.weights
    return weights, fit.intercept, penalty


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
@pytest.mark.parametrize("share", [0.3, 0.03])
@pytest.mark.parametrize("seed", range(3))
def test_the_solution_is_liblinears(seed, share):
    x, truth = problem(seed)
    weights, intercept, penalty = solve(x, truth, share)
    # liblinear penalises the intercept, but hardly so on a large constant feature.
    settings = {"solver": "liblinear", "intercept_scaling": 1000, "tol": 1e-7, "max_iter": 10_000}
    oracle = LogisticRegression(C=1 / penalty, l1_ratio=1, random_state=0, **settings)
    oracle.fit(x.astype(float), truth)
    assert_allclose(weights, oracle.coef_[0], atol=0.02)
    assert intercept == pytest.approx(oracle.intercept_[0], abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_the_solution_meets_the_conditions_of_a_minimum(seed):
    x, truth = problem(seed)
    x *= np.random.default_rng(seed).lognormal(size=x.shape[1]).astype(np.float32)
    weights, intercept, penalty = solve(x, truth, 0.02)
    errors = expit(x @ weights + intercept) - truth
    pull = -errors @ x / penalty
    assert abs(errors.mean()) < 1e-3
    assert_allclose(pull[weights != 0], np.sign(weights[weights != 0]), atol=0.05)
    assert abs(pull[weights == 0]).max() < 1.01


def test_the_largest_penalty_is_the_first_to_leave_no_weight():
    x, _ = problem(0)
    truth = x[:, 0] > np.median(x[:, 0])
    assert [np.count_nonzero(solve(x, truth, share)[0]) for share in (1.01, 0.99)] == [0, 1]
    least_cost = l1_min_c(x, truth, loss="log", fit_intercept=False)
    assert solve(x, truth, 1)[2] == pytest.approx(1 / least_cost, rel=1e-4)


def test_unused_examples_do_not_count():
    x, truth = problem(0)
    used = np.arange(len(x)) % 3 > 0
    assert_allclose(solve(x, truth, 0.1, used)[0], solve(x[used], truth[used], 0.1)[0], atol=5e-3)


def fit(x, truth, **settings):
    targets = read_labels(truth[:, None], len(x))
    return SparseLogisticRegression(**settings).learn(x.copy(), targets, [slice(None)])


def test_cross_validation_finds_the_few_features_that_matter():
    x, truth = problem(0, count=600)
    chosen, loose = fit(x, truth), fit(x, truth, C=3000)
    assert chosen.C_.item() <= 10
    assert set(np.argsort(-abs(chosen.coef_[0]))[:5]) == set(range(5))
    assert np.count_nonzero(chosen.coef_) < np.count_nonzero(loose.coef_) / 2
    x, truth = problem(1, count=2000)
    assert np.mean((chosen.logits(x)[:, 0] > 0) == truth) > np.mean(
        (loose.logits(x)[:, 0] > 0) == truth
    )


def test_neither_units_nor_threads_change_the_model():
    x, truth = problem(0)
    model = fit(x, truth, n_jobs=1)
    assert_array_equal(fit(x, truth, n_jobs=3).coef_, model.coef_)
    assert_allclose(fit(x * 1024, truth).logits(x * 1024), model.logits(x), atol=1e-4)
