import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fishervec as fv
from tests import reference, samples


@pytest.mark.parametrize(("relevance", "iterations"), [(10, 1), (10, 3), (0.5, 2), (300, 2)])
@pytest.mark.parametrize("origin", [0, 1e4])
def test_adaptation_equals_the_formulas(relevance, iterations, origin):
    weights, means, variances = samples.mixture(6, 5)
    prior = weights, means + origin, variances
    x = samples.draw(900, *samples.mixture(6, 5, 1)).astype(float) + origin
    universal = fv.GaussianVocabulary.from_parameters(*prior)
    adapted = universal.adapt(x, relevance=relevance, iterations=iterations)
    expected = reference.adapted(x, prior, relevance, iterations)
    for ours, theirs in zip(adapted.mixture, expected, strict=True):
        assert_allclose(ours, theirs, rtol=0, atol=2e-3)
    assert adapted.score(x) > universal.score(x)
    assert_array_equal(universal.means_, prior[1])


def test_a_gaussian_that_the_class_never_reaches_stays_where_it_was():
    universal = fv.GaussianVocabulary.from_parameters([0.5, 0.5], [[0], [100]], [[1], [2]])
    universal.set_params(variance_floor=1e-6)
    weights, means, variances = universal.adapt([[0.5], [1.5]] * 5, relevance=10).mixture
    assert_allclose(weights, [2 / 3, 1 / 3])
    assert_allclose(means[:, 0], [0.5, 100], atol=1e-5)
    assert_allclose(variances[:, 0], [(12.5 + 10) / 20 - 0.25, 2], atol=1e-5)


def test_no_descriptors_leave_the_vocabulary_and_identical_ones_do_not_collapse_it():
    universal = fv.GaussianVocabulary.from_parameters([1], [[0, 0]], [[1, 1]])
    assert universal.adapt([]).variances_.tolist() == [[1, 1]]
    assert_allclose(universal.adapt(np.zeros((50_000, 2))).variances_, 0.01)


def test_bad_input_is_refused():
    universal = fv.GaussianVocabulary.from_parameters(*samples.mixture(2, 3))
    with pytest.raises(fv.InputError, match="relevance must be"):
        universal.adapt(np.ones((5, 3)), relevance=0)
    with pytest.raises(fv.InputError, match="expecting 3 features"):
        universal.adapt(np.ones((5, 4)))
    with pytest.raises(fv.InputError, match="NaN"):
        universal.adapt(np.full((5, 3), np.nan))
