"""The signature against finite differences of the log-likelihood, and against the peers."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import fishervec as fv
from benchmarks import vlfeat
from tests import reference, samples

ALL = ("weights", "means", "deviations")
RAW = {"power": 1, "l2": False}
SIZES = [(1, 100, 50), (10, 1, 50), (500, 100, 50), (9000, 16, 8)]


def encode(x, mixture, **settings):
    return fv.FisherVector.from_parameters(*mixture, **settings).transform([x])[0]


def finite_differences(function, point, step=1e-6):
    nudges = step * np.eye(point.size).reshape(-1, *point.shape)
    return np.array([function(point + h) - function(point - h) for h in nudges]) / (2 * step)


@pytest.mark.parametrize("convention", ["perronnin2007", "improved"])
@pytest.mark.parametrize("seed", range(3))
def test_gradients_equal_finite_differences(convention, seed):
    w, means, variances = mixture = samples.mixture(4, 3, seed)
    sigmas, count = np.sqrt(variances), 50
    x = samples.draw(count, *samples.mixture(4, 3, seed + 9))

    def likelihood(w=w, means=means, sigmas=sigmas):
        return reference.log_densities(x, w, means, sigmas**2).sum()

    if convention == "perronnin2007":
        by_weights = finite_differences(lambda rest: likelihood(np.r_[1 - rest.sum(), rest]), w[1:])
        weight_information = count * (1 / w[1:] + 1 / w[0])  # eq. 12
    else:
        by_weights = finite_differences(lambda alpha: likelihood(softmax(alpha)), np.log(w))
        weight_information = count * w
    by_means = finite_differences(lambda m: likelihood(means=m), means)
    by_sigmas = finite_differences(lambda s: likelihood(sigmas=s), sigmas)
    mean_information = (count * w[:, None] / variances).ravel()  # eq. 13; eq. 14 is twice this
    information = np.r_[weight_information, mean_information, 2 * mean_information]
    expected = np.r_[by_weights, by_means, by_sigmas] / np.sqrt(information)
    if convention == "improved":
        expected /= np.sqrt(count)
    actual = encode(x, mixture, gradients=ALL, convention=convention, **RAW)
    assert reference.relative_error(actual, expected) < 3e-4


@pytest.mark.parametrize("chosen", [c for n in (1, 2) for c in itertools.permutations(ALL, n)])
@pytest.mark.parametrize(("convention", "terms"), [("improved", 5), ("perronnin2007", 4)])
def test_any_subset_is_a_part_of_the_whole(chosen, convention, terms):
    mixture = samples.mixture(5, 3)
    x = samples.draw(40, *mixture)
    whole = encode(x, mixture, gradients=ALL, convention=convention, **RAW)
    block_of_each = np.repeat(ALL, [terms, 15, 15])
    part = encode(x, mixture, gradients=chosen, convention=convention, **RAW)
    assert_array_equal(part, whole[np.isin(block_of_each, chosen)])


@pytest.mark.parametrize(("count", "components", "dimension"), SIZES)
@pytest.mark.parametrize("spread", [1, 3])
def test_the_default_equals_the_definition(count, components, dimension, spread):
    weights, means, variances = samples.mixture(components, dimension)
    mixture = (weights, spread * means, variances)
    x = samples.draw(count, *mixture) + np.float32(0.1)
    assert (
        reference.relative_error(encode(x, mixture), reference.improved_vector(x, *mixture)) < 1e-3
    )


@pytest.fixture(scope="module")
def real():
    """A photograph's descriptors, and a mixture learnt from another photograph."""
    data = pytest.importorskip("skimage.data")
    known, new = (fv.DenseSift(step=8).describe(x).values for x in (data.camera(), data.coffee()))
    directions = np.linalg.eigh(np.cov(known.T))[1][:, -64:].astype(np.float32)
    model = fv.GaussianVocabulary(64, max_iter=5).fit(known @ directions)
    return new @ directions, (model.weights_, model.means_, model.variances_)


@samples.needs_vlfeat
@pytest.mark.parametrize("improved", [True, False])
@pytest.mark.parametrize("stride", [1, 20])
def test_vectors_equal_vlfeats(real, improved, stride):
    x, mixture = real[0][::stride], real[1]
    expected = vlfeat.fisher_vector(x.astype(float), *mixture, improved=improved)
    assert reference.relative_error(encode(x, mixture, **{} if improved else RAW), expected) < 1e-3


@pytest.mark.parametrize("improved", [True, False])
@pytest.mark.parametrize("stride", [1, 20, 1000])
def test_vectors_equal_scikit_images(real, improved, stride):
    from benchmarks.steps import as_sklearn, fisher_vector

    x, mixture = real[0][::stride], real[1]
    expected = fisher_vector(x.astype(float), as_sklearn(*mixture, float), improved=improved)
    expected[-mixture[1].size :] *= -1  # its deviation block has the opposite sign to eq. 11
    actual = encode(x, mixture, gradients=ALL, **{} if improved else RAW)
    assert reference.relative_error(actual, expected) < 1e-3


def test_the_two_conventions_scale_differently_with_the_set():
    mixture = samples.mixture(3, 4)
    x = samples.draw(30, *mixture)
    for convention, factor in (("improved", 1), ("perronnin2007", 2)):
        once, four_times = (
            encode(np.tile(x, (n, 1)), mixture, convention=convention, **RAW) for n in (1, 4)
        )
        assert_allclose(four_times, factor * once, atol=1e-4)
