import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import FastICA
from sklearn.exceptions import NotFittedError

import fishervec as fv
from fishervec.descriptors import grid
from fishervec.descriptors.ica import Ica
from fishervec.kernels.correlation import saves_time
from tests import reference, samples

IMAGES = [samples.clouds(60, 70, seed=seed) for seed in range(3)]


def learn(count=8, **settings):
    return fv.IcaFilters(count, **{"size": 6, "n_patches": 3000, "max_iter": 3} | settings).fit(
        IMAGES
    )


@pytest.mark.parametrize(
    ("count", "size", "step", "normalize", "is_fourier"),
    [
        (70, 16, 1, False, True),
        (33, 16, 2, False, True),
        (5, 11, 1, False, True),
        (256, 16, 1, False, True),
        (9, 16, 5, False, False),
        (36, 6, 1, False, False),
        (35, 6, 2, True, False),
    ],
)
@pytest.mark.parametrize("shape", [(45, 83), (16, 16), (70, 17), (21, 39)])
def test_responses_are_correlations(count, size, step, normalize, is_fourier, shape):
    filters = learn(count, size=size, step=step, normalize=normalize, max_iter=1)
    image = samples.clouds(*shape, seed=9)
    noise = filters.noise if normalize else None
    expected = reference.filter_responses(image, filters.filters_, filters.offsets_, step, noise)
    assert (saves_time(size, step) and not normalize) == is_fourier
    assert_allclose(filters.describe(image).values, expected, atol=5e-4)


@pytest.mark.parametrize("size", [6, 16])
def test_blocks_and_scales_give_the_same_responses(size, monkeypatch):
    filters, image = learn(size=size, scales=(1, 2)), samples.clouds(64, 80)
    whole = filters.describe(image)
    half = fv.read_image(image, 32 * 40)
    expected = reference.filter_responses(half, filters.filters_, filters.offsets_, 1)
    assert_allclose(whole.values[-len(expected) :], expected, atol=5e-4)
    monkeypatch.setattr(grid, "BLOCK_ROWS", 500)
    blocks = list(filters.transform([image]).blocks([0])[0])
    assert max(map(len, blocks)) <= 500
    assert_array_equal(np.vstack([block.values for block in blocks]), whole.values)


@pytest.mark.parametrize("normalize", [False, True])
def test_responses_are_white_over_the_training_patches(normalize):
    filters = learn(35, normalize=normalize, n_patches=10**6)
    responses = np.vstack([found.values for found in filters.transform(IMAGES)])
    assert_allclose(responses.mean(axis=0), 0, atol=1e-3)
    assert_allclose(np.cov(responses.T), np.eye(35), atol=2e-3)


def test_ica_finds_the_sources_that_scikit_learn_finds():
    rng = np.random.default_rng(0)
    sources = np.hstack([rng.laplace(size=(20_000, 6)), rng.uniform(-2, 2, (20_000, 3))])
    mixed = sources @ rng.normal(size=(9, 12)) + 5
    ours = Ica(9).fit(mixed).project(mixed, mixed[:, :0])
    theirs = FastICA(9, random_state=0, tol=1e-8).fit_transform(mixed)
    for other, least in (sources, 0.995), (theirs, 0.9995):
        assert np.abs(np.corrcoef(ours.T, other.T)[:9, 9:]).max(axis=0).min() > least


def test_filters_do_not_depend_on_threads_and_survive_a_pickle():
    one, two = (learn(n_patches=9000, n_jobs=jobs) for jobs in (1, 2))
    assert_array_equal(one.filters_, two.filters_)
    assert not np.allclose(one.filters_, learn(n_patches=9000, random_state=1).filters_)
    assert_array_equal(pickle.loads(pickle.dumps(one)).describe(IMAGES[0]), one.describe(IMAGES[0]))


def test_sets_keep_the_settings_and_filters_that_they_were_made_with():
    filters = learn()
    sets, before = filters.transform(IMAGES), filters.describe(IMAGES[0]).values
    assert len(filters.set_params(step=5).describe(IMAGES[0])) == 11 * 13
    filters.set_params(random_state=5).fit(iter(IMAGES))
    assert_array_equal(sets[0].values, before)


def test_images_that_span_few_directions_leave_the_other_filters_at_zero():
    flat = [np.full((30, 30), level) for level in (0.2, 0.8)]
    found = fv.IcaFilters(4, size=6).fit(flat).describe(flat[0]).values
    assert_allclose(np.abs(found), np.tile([1, 0, 0, 0], (25**2, 1)), atol=1e-4)


def test_the_picture_shows_each_filter():
    filters = learn(5)
    sheet = np.asarray(filters.picture(zoom=2))
    assert sheet.shape == (2 * 13 + 1, 3 * 13 + 1)
    last = filters.filters_[4] / np.abs(filters.filters_[4]).max()
    assert_allclose(sheet[14:26:2, 14:26:2] / 127.5 - 1, last, atol=0.005)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"count": 37}, "n_filters must be a whole number from 1 to 36"),
        ({"count": 36, "normalize": True}, "from 1 to 35"),
        ({"n_patches": 8}, "n_patches"),
        ({"size": 32, "count": 900, "scales": [1.5]}, "900 filters need more patches"),
        ({"max_iter": -1}, "max_iter"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(fv.InputError, match=message):
        learn(**settings)


def test_filters_must_be_learnt_for_their_settings():
    with pytest.raises(NotFittedError):
        fv.IcaFilters().describe(IMAGES[0])
    for change in {"size": 8}, {"n_filters": 4}, {"normalize": True}:
        with pytest.raises(fv.InputError, match="call fit"):
            learn().set_params(**change).transform(IMAGES)


def test_ica_keeps_dimensions_of_very_different_units():
    values = np.random.default_rng(0).laplace(3, size=(2000, 3)) * [1e6, 1, 1e-6]
    assert_allclose(
        np.cov(Ica(3).fit(values).project(values, values[:, :0]).T), np.eye(3), atol=1e-3
    )


def test_small_numpy_integers_are_settings_too():
    filters = learn(np.uint8(255), size=np.uint8(16), step=np.uint8(1), max_iter=np.uint8(1))
    assert_array_equal(filters.filters_, learn(255, size=16, max_iter=1).filters_)
    assert filters.picture(np.uint8(16)).size == (16 * 257 + 1,) * 2
