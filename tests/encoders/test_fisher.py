import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import fishervec as fv
from fishervec.descriptors.projection import Pca
from tests import reference, samples

MIXTURE = samples.mixture(4, 6)


def located(count, seed=0):
    positions = np.random.default_rng(seed).random((count, 2))
    return fv.DescriptorSet(samples.draw(count, *MIXTURE, seed=seed), positions)


@pytest.mark.parametrize("offset", [0, 10_000])
def test_the_projection_equals_scikit_learns(offset):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(9000, 20)) @ rng.normal(size=(20, 20)) + offset).astype(np.float32)
    expected = PCA(7, svd_solver="full").fit_transform(x.astype(float))
    assert_allclose(Pca(7).fit(x).project(x, x[:, :0]), expected, atol=1e-4)


@pytest.mark.parametrize("pca", [None, 3])
def test_positions_are_appended_after_the_projection(pca):
    sets = [located(200, seed) for seed in range(3)]
    encoder = fv.FisherVector(4, pca=pca, positions=True).fit(sets)
    values, words = sets[0].values, encoder.vocabulary_
    if pca:
        values = (values - encoder.projection_.mean_) @ encoder.projection_.components_.T
    features = np.hstack([values, sets[0].positions])
    expected = reference.improved_vector(features, words.weights_, words.means_, words.variances_)
    assert reference.relative_error(encoder.transform(sets)[0], expected) < 1e-3


def test_each_cell_of_a_pyramid_encodes_its_own_descriptors():
    found, levels = located(9000), [(1, 1), (3, 1), (2, 2)]
    found.positions[:2] = [(0, 0), (1, 1)]
    x, y = np.minimum(found.positions, 0.999).T
    cells = [
        found.values[((y * rows).astype(int) == row) & ((x * columns).astype(int) == column)]
        for rows, columns in levels
        for row, column in np.ndindex(rows, columns)
    ]
    expected = fv.FisherVector.from_parameters(*MIXTURE).transform(cells).ravel() / np.sqrt(8)
    actual = fv.FisherVector.from_parameters(*MIXTURE, pyramid=levels).transform([found])[0]
    assert reference.relative_error(actual, expected) < 1e-3


def test_an_empty_cell_or_set_gives_zeros():
    top = fv.DescriptorSet(located(20).values, np.full((20, 2), 0.1))
    encoder = fv.FisherVector.from_parameters(*MIXTURE, pyramid=[(2, 1)])
    signatures = encoder.transform([top, np.empty((0, 6)), None, []])
    assert_allclose(signatures[0, :48], reference.improved_vector(top.values, *MIXTURE), atol=1e-3)
    assert_array_equal(signatures[0, 48:], 0)
    assert_array_equal(signatures[1:], 0)


@pytest.mark.parametrize("seed", range(5))
def test_order_does_not_matter_and_a_weight_is_a_repeat(seed):
    rng, x = np.random.default_rng(seed), located(150, seed).values
    repeats = rng.integers(0, 4, len(x))
    sets = [fv.DescriptorSet(x, weights=repeats), rng.permutation(x.repeat(repeats, axis=0))]
    assert (
        reference.relative_error(*fv.FisherVector.from_parameters(*MIXTURE).transform(sets)) < 1e-3
    )


def test_any_real_type_and_memory_order_gives_the_same():
    x = np.random.default_rng(0).integers(0, 256, (300, 10), np.uint8)
    sets = [x, x.astype(np.float32), np.asfortranarray(x, float), x.tolist()]
    for pca in (None, 4):
        signatures = fv.FisherVector(3, pca=pca).fit_transform(iter(sets))
        assert_allclose(signatures, signatures[[1] * 4], atol=1e-5)


def test_a_projection_wider_than_the_data_adds_no_noise():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(500, 2)) @ rng.normal(size=(2, 6))).astype(np.float32)
    mean_gradients = fv.FisherVector(1, pca=4).fit([x]).transform([x[:50]])[0, :4]
    assert_array_equal(mean_gradients != 0, [True, True, False, False])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.full((3, 6), np.nan), "set 1: .*NaN"),
        (np.zeros((3, 5)), "set 1: expected descriptors of 6 values, not 5"),
        (np.zeros(6), "set 1: .*2-dimensional"),
        (fv.DescriptorSet(np.zeros((3, 6)), weights=-np.ones(3)), "set 1: weights"),
    ],
)
def test_a_bad_set_is_named(bad, message):
    with pytest.raises(fv.InputError, match=message):
        fv.FisherVector.from_parameters(*MIXTURE).transform([located(5), bad])


@pytest.mark.parametrize("settings", [{"positions": True}, {"pyramid": [(2, 2)]}])
def test_missing_positions_are_refused(settings):
    with pytest.raises(fv.InputError, match="need sets with positions"):
        fv.FisherVector(2, **settings).fit_transform([located(50).values])


def test_it_works_in_a_scikit_learn_pipeline_and_survives_pickle():
    steps = fv.DenseSift(bin_sizes=(4,)), fv.FisherVector(4, pca=8), LinearSVC()
    pipeline = clone(make_pipeline(*steps)).fit(*samples.textures(5))
    images, labels = samples.textures(4, seed=100)
    assert pickle.loads(pickle.dumps(pipeline)).predict(images).tolist() == labels


def test_a_memory_mapped_encoder_gives_the_same(tmp_path):
    sets = [located(100)]
    encoder = fv.FisherVector(3, pca=4).fit(sets)
    joblib.dump(encoder, tmp_path / "encoder")
    mapped = joblib.load(tmp_path / "encoder", mmap_mode="r")
    assert_array_equal(mapped.transform(sets), encoder.transform(sets))
