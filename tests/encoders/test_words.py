import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fishervec as fv
from tests import reference, samples

SIZES = [(1, 1, 1), (70, 5, 3), (500, 130, 50), (9000, 16, 8)]


@pytest.mark.parametrize(("count", "components", "dimension"), SIZES)
def test_counts_equal_equation_15_and_the_likeliest_words(count, components, dimension):
    mixture = samples.mixture(components, dimension)
    x = samples.draw(count, *mixture)
    gamma = reference.posteriors(x, *mixture)
    soft, hard = (
        fv.BagOfWords.from_parameters(*mixture, assignment=name).transform([x, None])
        for name in ("soft", "hard")
    )
    assert_allclose(soft[0], gamma.mean(axis=0), atol=2e-6)
    assert_array_equal(
        (hard[0] * count).round(), np.bincount(gamma.argmax(1), minlength=components)
    )
    assert not np.any([soft[1], hard[1]])


def test_soft_counts_equal_scikit_learns_posteriors():
    from benchmarks.steps import as_sklearn

    mixture = samples.mixture(20, 6)
    x = samples.draw(300, *mixture).astype(float)
    expected = as_sklearn(*mixture, float).predict_proba(x).mean(axis=0)
    assert_allclose(fv.BagOfWords.from_parameters(*mixture).transform([x])[0], expected, atol=1e-6)


def test_the_weight_gradient_is_a_function_of_the_histogram():
    weights = (mixture := samples.mixture(7, 4))[0]
    sets = [samples.draw(90, *samples.mixture(7, 4, 5))]
    (shares,) = fv.BagOfWords.from_parameters(*mixture).transform(sets)
    settings = {"convention": "perronnin2007", "normalization": "none", "power": 1, "l2": False}
    encoder = fv.FisherVector.from_parameters(*mixture, gradients=["weights"], **settings)
    expected = 90 * (shares[1:] / weights[1:] - shares[0] / weights[0])
    assert_allclose(encoder.transform(sets)[0], expected, atol=1e-3)


def test_equal_words_share_a_hard_count():
    encoder = fv.BagOfWords.from_parameters([0.5, 0.5], [[0], [0]], [[1], [1]], assignment="hard")
    assert encoder.transform([[[0.3], [2]]]).tolist() == [[0.5, 0.5]]


def test_the_likelihood_is_the_weighted_mean():
    mixture = samples.mixture(9, 5)
    x, weights = samples.draw(200, *mixture), np.arange(200) % 3
    found = fv.LogLikelihood.from_parameters(*mixture).transform(
        [fv.DescriptorSet(x, None, weights)]
    )
    expected = np.average(reference.log_densities(x, *mixture), weights=weights)
    assert found.item() == pytest.approx(expected, rel=1e-6)
