import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fishervec as fv
from tests import samples


def grow(x, components, **settings):
    return fv.GaussianVocabulary(components, init="split", **settings).fit(x)


def test_one_gaussian_is_the_mean_and_the_variance():
    x = samples.draw(2000, *samples.mixture(3, 4))
    assert_allclose(grow(x, 1).mixture[1:], [[x.mean(axis=0)], [x.var(axis=0)]], atol=1e-4)


@pytest.mark.parametrize("centre", [(5,), (5, 0), (5, -5), (5, 5), (0, 1, -5)])
def test_the_halves_part_whichever_way_two_clusters_lie(centre):
    centres = np.array([centre, np.negative(centre)])
    model = grow(samples.draw(4000, [0.5, 0.5], centres, np.ones_like(centres)), 2)
    assert_allclose(model.means_[np.argsort(-model.means_ @ centre)], centres, atol=0.1)


def test_the_heaviest_is_split_when_there_is_room_for_one():
    x = samples.draw(20_000, [0.35, 0.35, 0.3], np.array([[-12], [-6], [20]]), np.ones((3, 1)))
    model = grow(x, 3, variance_floor=1e-4, max_iter=60, tol=0)
    assert_allclose(np.sort(model.means_[:, 0]), [-12, -6, 20], atol=0.1)


@pytest.mark.parametrize("components", [12, 32])
def test_it_fits_as_well_as_spread_seeds(components):
    weights, means, variances = samples.mixture(components, 8)
    x, new = samples.draw(30_000, weights, 2 * means, variances).reshape(2, -1, 8)
    grown, spread = (
        [
            fv.GaussianVocabulary(components, init=init, random_state=n).fit(x).score(new)
            for n in range(5)
        ]
        for init in ("split", "k-means++")
    )
    assert np.mean(grown) > np.mean(spread) - 0.12


def test_identical_descriptors_take_one_word():
    x = np.vstack([np.full((5000, 4), 9), samples.draw(5000, *samples.mixture(8, 4))])
    assert (np.abs(grow(x, 16).means_ - 9).max(axis=1) < 1).sum() == 1


def test_it_goes_beyond_2048_distinct_words_on_any_number_of_threads():
    x = np.random.default_rng(0).random((20_000, 3), np.float32)
    one, two = (grow(x, 2100, max_iter=1, variance_floor=1e-3, n_jobs=n) for n in (1, 2))
    assert len(np.unique(one.means_.round(4), axis=0)) == 2100
    assert one.score(x) > -0.2  # the true density is 1
    assert_array_equal(one.means_, two.means_)
