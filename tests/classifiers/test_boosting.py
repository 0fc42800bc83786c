import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

import fishervec as fv


def tagged(count, seed):
    """The first two labels follow feature 0, and the third the size of feature 1."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 12))
    logits = 3 * np.column_stack([x[:, 0], x[:, 0] - 0.5, np.abs(x[:, 1]) - 1])
    return x, (rng.logistic(size=logits.shape) < logits).astype(int)


def test_it_ranks_as_well_as_scikit_learns_boosting_and_is_calibrated():
    (x, y), (new, truth) = tagged(1500, 0), tagged(5000, 1)
    chances = (
        fv.SharedBoosting(200, learning_rate=0.3, max_features=12).fit(x, y).predict_proba(new)
    )
    for known, own, scores in zip(y.T, truth.T, chances.T, strict=True):
        peer = HistGradientBoostingClassifier(max_depth=1).fit(x, known).decision_function(new)
        assert roc_auc_score(own, scores) > roc_auc_score(own, peer) - 0.015
    for low in np.arange(0, 1, 0.25):
        inside = (low <= chances) & (chances < low + 0.25)
        assert truth[inside].mean() == pytest.approx(chances[inside].mean(), abs=0.05)


def test_classes_that_follow_one_feature_share_its_stump():
    model = fv.SharedBoosting(1, max_features=12).fit(*tagged(1500, 0))
    assert set(model.features_) == {0}
    assert ((model.steps_ > 0) == [True, True, False]).all()
    assert np.abs(model.thresholds_ - 0.25).max() < 0.5


def test_each_form_of_labels_comes_back():
    x = np.arange(40.0)[:, None]
    names = np.repeat(["a", "b", "c", "d"], 10).tolist()
    lists = [["low"] * (i < 20) + ["mid"] * (10 <= i < 30) for i in range(40)]
    matrix = np.column_stack([x < 20, x > 9]).astype(int).tolist()
    for labels in names, lists, matrix, [0] * 20 + [1] * 20:
        model = fv.SharedBoosting(100).fit(x, labels)
        assert list(map(np.ndarray.tolist, map(np.array, model.predict(x)[::7]))) == labels[::7]
        assert model.score(x, labels) >= 0.95
    assert cross_val_score(fv.SharedBoosting(50), x, names, cv=5).mean() > 0.8


def test_the_result_does_not_depend_on_threads_or_on_a_features_units():
    x, y = tagged(300, 0)
    one = fv.SharedBoosting(100, max_features=4, n_jobs=1).fit(x, y).decision_function(x)
    two = fv.SharedBoosting(100, max_features=4, n_jobs=2).fit(np.exp(x), y)
    assert_array_equal(two.decision_function(np.exp(x)), one)


def test_constant_features_give_the_labels_shares():
    _, y = tagged(600, 0)
    chances = fv.SharedBoosting(20).fit(np.ones((600, 3)), y).predict_proba([[0, 1, 2]])
    assert_allclose(chances[0], y.mean(axis=0), atol=0.03)


def test_long_runs_on_easy_data_stay_finite_and_right():
    x = np.repeat([[0], [1]], 20, axis=0)
    model = fv.SharedBoosting(5000, learning_rate=1).fit(x, x[:, 0])
    assert_allclose(model.predict_proba([[0], [1]]), np.eye(2), atol=0.1)


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        ([[np.nan]] * 4, {}, "NaN"),
        ([[1e300]] * 4, {}, "too large"),
        ([1, 2, 3, 4], {}, "2D array"),
        ([[1]] * 5, {}, "labels for 4"),
        ([[1]] * 4, {"n_rounds": 0}, "n_rounds"),
        ([[1]] * 4, {"learning_rate": 2}, "learning_rate"),
    ],
)
def test_bad_input(x, settings, message):
    with pytest.raises(fv.InputError, match=message):
        fv.SharedBoosting(**settings).fit(x, [0, 0, 1, 1])


def test_new_rows_need_as_many_features():
    with pytest.raises(fv.InputError, match="has 2 features, but SharedBoosting is expecting 12"):
        fv.SharedBoosting(1).fit(*tagged(50, 0)).predict([[1, 2]])


@pytest.mark.parametrize("values", [(1, 0, 0), (0, 1, 1), (0, 1, 2)])
def test_a_rare_value_is_told_from_a_common_one(values):
    x = np.repeat(values, [20, 1960, 20])[:, None]
    is_rare = np.arange(2000) < 20
    model = fv.SharedBoosting(20)
    assert cross_val_score(model, x, is_rare, scoring="roc_auc", cv=2).tolist() == [1, 1]
