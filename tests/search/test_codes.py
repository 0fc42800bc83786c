import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from fishervec.search.compression import Compressor
from fishervec.search.neighbours import Lists, Neighbours


def signatures(count, seed=0, width=120):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(count, width)) * np.linspace(2, 0.2, width) + 1).astype(np.float32)


def learn(x, *settings):
    return Compressor(*settings).learn(x, [slice(None)], 2)


def test_scores_are_cosines_after_scikit_learns_pca_and_partial_whitening():
    x, new = signatures(1500), signatures(50, 1)
    pca = PCA(32, svd_solver="full").fit(x.astype(float))
    expected = normalize(pca.transform(new) / pca.explained_variance_**0.125)
    found = learn(x, 8).project(new)
    assert_allclose(found @ found.T, expected @ expected.T, atol=0.01)


def test_a_channel_counts_the_same_at_any_scale():
    x, halves = signatures(100), [slice(0, 60), slice(60, 120)]
    found = [
        Compressor(8).learn(own, halves, 1).project(own)
        for own in (x, x * np.repeat(np.float32([1, 1000]), 60))
    ]
    assert_allclose(*(own @ own.T for own in found), atol=1e-3)


def test_sign_codes_are_the_signs():
    compressor = learn(x := signatures(200), 5, "sign")
    vectors = compressor.project(x)
    assert_array_equal(compressor.encode(vectors), np.packbits(vectors > 0, 1, bitorder="little"))
    assert_allclose(compressor.decode(compressor.encode(vectors)), np.sign(vectors) / 40**0.5, 1e-5)


@pytest.mark.parametrize("count", [1, 2, 10, 300])
def test_two_bits_keep_what_they_can_of_a_gaussian_however_few_were_learnt_from(count):
    compressor = learn(x := signatures(count), 64)
    codes = compressor.encode(vectors := compressor.project(x))
    assert codes.shape == (count, 64)
    # Max's best quantiser of four levels leaves an error of 0.1175, and the bound is 1/16.
    cosine = np.vecdot(vectors, compressor.decode(codes)).mean()
    assert (1 - 0.1175) ** 0.5 - 0.01 < cosine < (1 - 1 / 16) ** 0.5


def test_signatures_that_are_all_zero_give_no_nan():
    compressor = learn(x := np.zeros((3, 20), np.float32), 4)
    assert_array_equal(compressor.project(x), 0)


@pytest.mark.parametrize("settings", [(16,), (3,), (8, "sign")])
def test_lists_find_what_brute_force_does(settings):
    compressor = learn(signatures(500), *settings)
    codes = compressor.encode(compressor.project(signatures(4000, 1)))
    queries = compressor.project(signatures(100, 2))
    truth = queries.astype(float) @ compressor.decode(codes).T
    best = -np.sort(-truth)[:, :10]
    assert_allclose(Neighbours(compressor, codes, None).search(queries, 10, 2)[0], best, atol=1e-5)
    lists = Lists().learn(compressor, codes, np.random.default_rng(0), 2)
    assert lists.probes_ < len(lists.centres_)
    scores, rows = Neighbours(compressor, codes, lists).search(queries, 10, 2)
    assert_allclose(scores, np.take_along_axis(truth, rows, 1), atol=1e-5)
    assert np.mean(scores >= best[:, -1:] - 1e-5) > 0.9
    everything = Neighbours(compressor, codes, lists).search(queries[:1], 10**6, 1)[1]
    assert sorted(everything[0]) == list(range(4000))


@pytest.mark.parametrize("inverted", [False, True])
def test_groups_hold_all_copies_however_many(inverted):
    compressor = learn(x := signatures(1000), 24)
    x[100:200], x[[7, 900]] = x[100], x[3] + signatures(2, 1) / 20
    codes = compressor.encode(compressor.project(x))
    lists = Lists().learn(compressor, codes, np.random.default_rng(0), 2) if inverted else None
    neighbours = Neighbours(compressor, codes, lists)
    assert [own.tolist() for own in neighbours.groups(0.8, 2)] == [[*range(100, 200)], [3, 7, 900]]
    assert [len(own) for own in neighbours.groups(1, 2)] == [100]
    codes[200:230] = codes[100] ^ (np.arange(24) == 0)
    assert len(Neighbours(compressor, codes, lists).groups(0.8, 2)[0]) >= (100 if inverted else 130)
