import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans

import fishervec as fv
from benchmarks import vlfeat
from tests import samples

MIXTURE = samples.mixture(7, 37)
X = samples.draw(300, *MIXTURE)
CENTERS = np.vstack([MIXTURE[1], np.full(37, 50)])  # the last is never the nearest


@pytest.mark.parametrize("intra", [False, True])
@pytest.mark.parametrize("count", [1, 20, 300])
def test_it_equals_its_definition(count, intra):
    nearest = np.linalg.norm(X[:count, None] - CENTERS, axis=2).argmin(axis=1)
    sums = np.array([(X[:count][nearest == k] - own).sum(axis=0) for k, own in enumerate(CENTERS)])
    if intra:
        sums /= np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-30)
    found = fv.Vlad.from_centers(CENTERS, intra_normalize=intra, l2=False).transform([X[:count]])
    assert_allclose(found[0], sums.ravel(), atol=2e-4)


@samples.needs_vlfeat
@pytest.mark.parametrize(("intra", "root", "l2"), list(itertools.product([False, True], repeat=3)))
def test_it_equals_vlfeats(intra, root, l2):
    encoder = fv.Vlad.from_centers(CENTERS, intra_normalize=intra, power=0.5 if root else 1, l2=l2)
    expected = vlfeat.vlad(X, CENTERS, intra + 2 * root + 4 * (not l2))
    assert_allclose(encoder.transform([X])[0], expected, atol=1e-3 * abs(expected).max())


@pytest.mark.parametrize("count", [3000, 20_000])
def test_its_centres_are_those_of_k_means(count):
    x = samples.draw(count, *samples.mixture(8, 3)) * np.float32([1, 5, 0.2])
    centers = fv.Vlad(8, max_iter=200, tol=1e-9).fit([x]).vocabulary_.means_
    onward = KMeans(8, init=centers, max_iter=1).fit(x)
    assert_allclose(onward.cluster_centers_, centers, atol=0.02)
    assert onward.inertia_ < 1.05 * KMeans(8, random_state=0).fit(x).inertia_


def test_one_centre_gives_the_centred_mean():
    offset = X[:20].mean(axis=0) - X.mean(axis=0)
    found = fv.Vlad(1).fit([X]).transform([X[:20]])[0]
    assert_allclose(found, offset / np.linalg.norm(offset), atol=1e-5)


def test_gaussians_of_other_shapes_and_class_vocabularies_are_refused():
    with pytest.raises(fv.InputError, match="from_centers"):
        fv.Vlad.from_parameters(*MIXTURE)
    with pytest.raises(fv.InputError, match="must be a FisherVector"):
        fv.PerClassEncoder(fv.Vlad(2)).fit([X] * 4, [0, 1] * 2)


@pytest.mark.parametrize("far", [1e3, 1e4, 1e7])
def test_a_distant_centre_does_not_blur_the_near_ones(far):
    encoder = fv.Vlad.from_centers([[0, 0], [1, 0], [far, far]], intra_normalize=False, l2=False)
    found = encoder.transform([[[0.1, 0.2], [far + 0.5, far]]])[0]
    assert_allclose(found, [0.1, 0.2, 0, 0, 0.5, 0], atol=1e-3)


def test_offsets_that_cancel_give_zeros_and_a_tie_is_shared():
    encoder = fv.Vlad.from_centers([[0, 0], [10, 3], [4, 20]])
    assert not encoder.transform([np.uint8([[9, 3], [11, 3]])]).any()
    assert not fv.Vlad(2).fit_transform([np.full((9, 3), 0.1)]).any()
    assert not fv.Vlad(20).fit_transform([X[:20]]).any()
    tied = fv.Vlad.from_centers([[0, 0], [2, 0]], intra_normalize=False, l2=False)
    assert_allclose(tied.transform([[[1, 1]]])[0], [0.5, 0.5, -0.5, 0.5], atol=1e-6)
