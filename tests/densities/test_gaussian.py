import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.mixture import GaussianMixture

import fishervec as fv
from fishervec.densities.em import expect, maximize
from fishervec.kernels.mixture import Mixture
from tests import reference, samples

SEPARATED = (
    np.array([0.2, 0.3, 0.5]),
    np.array([[-8.0, 0], [0, 6], [7, -2]]),
    np.array([[1, 2], [0.7, 1], [2, 0.5]]),
)


def iterate(mixture, x, floor=1e-6):
    statistics = expect(mixture, fv.DescriptorSet(x), 1)
    return maximize(mixture, statistics, np.full(x.shape[1], floor), len(x))


@pytest.mark.parametrize("offset", [0, 10_000])
def test_a_known_mixture_is_recovered(offset):
    model = fv.GaussianVocabulary(3).fit(samples.draw(20_000, *SEPARATED) + np.float32(offset))
    order = model.means_[:, 0].argsort()
    assert_allclose(model.weights_[order], SEPARATED[0], atol=0.01)
    assert_allclose(model.means_[order], SEPARATED[1] + offset, atol=0.06)
    assert_allclose(model.variances_[order], SEPARATED[2], rtol=0.06)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_iteration_equals_scikit_learns():
    start = Mixture(*samples.mixture(5, 7))
    x = samples.draw(20_000, *samples.mixture(5, 7, seed=3))
    oracle = GaussianMixture(
        5,
        covariance_type="diag",
        max_iter=1,
        reg_covar=0,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=1 / start.variances,
    ).fit(x.astype(float))
    expected = (oracle.weights_, oracle.means_, oracle.covariances_)
    for actual, wanted in zip(iterate(start, x), expected, strict=True):
        assert_allclose(actual, wanted, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_the_likelihood_never_falls(seed):
    x = samples.draw(1000, *samples.mixture(6, 4, seed))
    models = [fv.GaussianVocabulary(8, max_iter=n, tol=0).fit(x) for n in range(1, 7)]
    assert [model.n_iter_ for model in models] == [1, 2, 3, 4, 5, 6]
    assert (np.diff([model.score(x) for model in models]) > 0).all()


def test_score_is_the_mean_log_density():
    x = samples.draw(9000, *SEPARATED)
    model = fv.GaussianVocabulary.from_parameters(*SEPARATED)
    assert_allclose(model.score_samples(x), reference.log_densities(x, *SEPARATED), atol=1e-4)
    assert model.score(x) == pytest.approx(reference.log_densities(x, *SEPARATED).mean())


def test_one_component_is_the_mean_and_variance_even_of_bytes():
    x = np.random.default_rng(0).integers(0, 256, (500, 50), np.uint8)
    model = fv.GaussianVocabulary(np.int64(1)).fit(x)
    assert_allclose(model.means_[0], x.mean(axis=0), rtol=1e-5)
    assert_allclose(model.variances_[0], x.var(axis=0), rtol=1e-4)


def test_tight_clusters_far_apart_keep_their_variances():
    far = (SEPARATED[0], 1000 * SEPARATED[1], SEPARATED[2])
    model = fv.GaussianVocabulary(3).fit(samples.draw(20_000, *far))
    assert_allclose(model.variances_[model.means_[:, 0].argsort()], SEPARATED[2], rtol=0.06)


@pytest.mark.parametrize("seed", range(4))
def test_an_outlier_does_not_widen_the_other_components(seed):
    clean = np.random.default_rng(seed).normal(size=(2000, 5))
    model = fv.GaussianVocabulary(8, random_state=seed).fit(np.vstack([clean, [1e4] * 5]))
    assert model.score(clean) == pytest.approx(-2.5 * np.log(2 * np.pi * np.e), abs=0.1)


def test_identical_descriptors_rest_on_the_floor():
    x = samples.draw(3000, *samples.mixture(4, 10))
    x[:2700] = 0
    model = fv.GaussianVocabulary(32).fit(x)
    floor = 0.01 * x.var(axis=0, dtype=float)
    assert (model.variances_ >= floor * 0.999).all()
    assert_allclose(model.variances_[model.weights_.argmax()], floor, rtol=1e-3)
    assert np.isfinite(model.score(x))


@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_fewer_distinct_points_than_components(distinct):
    points = np.random.default_rng(0).random((distinct, 6))
    points[:, 0] = 0.1
    model = fv.GaussianVocabulary(16).fit(np.repeat(points, 40, axis=0))
    nearest = np.linalg.norm(model.means_[:, None] - points, axis=2)
    assert nearest.min(axis=0).max() < 1e-5
    assert_allclose(np.bincount(nearest.argmin(axis=1), model.weights_), 1 / distinct, atol=0.01)


def test_an_empty_component_is_put_back_to_work():
    x = samples.draw(3000, *SEPARATED)
    mixture = Mixture(np.full(3, 1 / 3), np.array([[-8.0, 0], [3, 2], [500, 500]]), np.ones((3, 2)))
    for _ in range(60):
        mixture = iterate(mixture, x)
    assert_allclose(np.sort(mixture.weights), SEPARATED[0], atol=0.03)


def test_the_sample_is_bounded_and_threads_change_nothing():
    x = samples.draw(40_000, *samples.mixture(6, 5))
    one, three = (fv.GaussianVocabulary(6, max_samples=30_000, n_jobs=n).fit(x) for n in (1, 3))
    assert_array_equal(one.means_, three.means_)
    few = fv.GaussianVocabulary(1, max_samples=1).fit(x)
    assert (x == few.means_).all(axis=1).any()


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((3, 2)), "at least as many descriptors"),
        (np.full((9, 2), np.nan), "NaN"),
        (np.zeros(9), "2D array"),
        (np.zeros((9, 2), complex), "Complex data"),
    ],
)
def test_unusable_data_are_refused(x, message):
    with pytest.raises(fv.InputError, match=message):
        fv.GaussianVocabulary(4).fit(x)


def test_it_converts_to_and_from_scikit_learn_and_agrees_with_it():
    x = samples.draw(9000, *samples.mixture(5, 7)).astype(float)
    for kind in ("diag", "spherical"):
        theirs = GaussianMixture(5, covariance_type=kind, random_state=0).fit(x)
        ours = fv.GaussianVocabulary.from_sklearn(theirs)
        assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-4)
        assert (ours.predict(x) == theirs.predict(x)).mean() > 0.999
        assert_allclose(ours.to_sklearn().score_samples(x), theirs.score_samples(x))
    assert ours.bic(x) == pytest.approx(ours.to_sklearn().bic(x), abs=0.1)
    with pytest.raises(fv.InputError, match="covariance_type"):
        fv.GaussianVocabulary.from_sklearn(GaussianMixture(2).fit(x))


def test_bic_finds_the_number_of_components():
    x = samples.draw(3000, *SEPARATED)
    assert np.argmin([fv.GaussianVocabulary(k).fit(x).bic(x) for k in range(1, 7)]) + 1 == 3


def test_samples_follow_the_mixture():
    model = fv.GaussianVocabulary.from_parameters(*SEPARATED)
    x, components = model.sample(50_000)
    assert_allclose(np.bincount(components) / len(x), SEPARATED[0], atol=0.01)
    assert_allclose([x[components == k].mean(axis=0) for k in range(3)], SEPARATED[1], atol=0.05)
    assert_allclose([x[components == k].var(axis=0) for k in range(3)], SEPARATED[2], rtol=0.05)
    assert_array_equal(model.sample(5)[0], model.sample(5, random_state=0)[0])


@pytest.mark.parametrize("count", [2000, 20_000])
def test_a_weight_is_a_repeat(count):
    x = samples.draw(count, *SEPARATED)
    repeats = np.random.default_rng(0).integers(0, 3, count) * (1 + 4 * (x[:, 0] < -4))
    x[repeats == 0] = np.nan
    weighted = fv.GaussianVocabulary(3, tol=0).fit(x, sample_weight=repeats)
    repeated = fv.GaussianVocabulary(3, tol=0).fit(x.repeat(repeats, axis=0))
    for ours, expected in zip(weighted.mixture, repeated.mixture, strict=True):
        assert_allclose(
            ours[weighted.means_[:, 0].argsort()],
            expected[repeated.means_[:, 0].argsort()],
            atol=1e-3,
        )
    assert weighted.score(x, sample_weight=repeats) == pytest.approx(
        repeated.score(x.repeat(repeats, axis=0)), abs=1e-4
    )


def test_batches_of_any_size_give_one_gaussian_the_mean_and_variance_of_all(tmp_path):
    x = samples.draw(3000, *SEPARATED) + np.linspace(0, 9, 3000)[:, None] + 10_000
    model = fv.GaussianVocabulary(1)
    for batch in np.split(x, [100, 101, 101, 2000]):
        model.partial_fit(batch).save(tmp_path / "words.fv")
        model = fv.load(tmp_path / "words.fv")
    assert_allclose(model.mixture[1:], [[x.mean(axis=0)], [x.var(axis=0)]], atol=1e-3)
    assert model.n_samples_seen_ == 3000


def test_a_constant_dimension_does_not_shrink_in_a_stream():
    x = np.insert(samples.draw(5000, *SEPARATED), 1, 3.0, axis=1)
    model = fv.GaussianVocabulary(3).fit(x[:100])
    before = model.variances_[:, 1]
    for batch in np.split(x, 50):
        model.partial_fit(batch)
    assert_allclose(model.variances_[:, 1], before)


def test_a_stream_comes_near_a_whole_fit():
    weights, means, variances = samples.mixture(8, 6)
    x, new = samples.draw(40_000, weights, 3 * means, variances).reshape(2, -1, 6)
    model = fv.GaussianVocabulary(8).fit(x[:200])
    first = model.score(new)
    for batch in np.split(x[200:], 99):
        model.partial_fit(batch)
    whole = fv.GaussianVocabulary(8).fit(x).score(new)
    assert whole - model.score(new) < (whole - first) / 2


def test_statistics_are_the_sums_and_add_up():
    mixture = samples.mixture(5, 7)
    x, model = samples.draw(20_000, *mixture), fv.GaussianVocabulary.from_parameters(*mixture)
    parts = [model.statistics(own) for own in np.split(x, [10, 10, 9000])]
    for sums in sum(parts), parts[0] + parts[2] + parts[3], model.statistics(x):
        for found, expected in zip(
            (sums.counts, sums.first, sums.second), reference.statistics(x, *mixture), strict=True
        ):
            assert_allclose(found, expected, rtol=1e-4, atol=0.02)
        assert sums.log_likelihood / sums.total == pytest.approx(
            reference.log_densities(x, *mixture).mean()
        )
    with pytest.raises(fv.InputError, match="different vocabularies"):
        parts[0] + fv.GaussianVocabulary(5).fit(x).statistics(x)


def test_em_in_one_kernel_equals_em_on_threads(monkeypatch):
    x = samples.draw(3000, *samples.mixture(6, 5))
    whole = fv.GaussianVocabulary(6).fit(x)
    monkeypatch.setattr("fishervec.densities.em.BLOCK_ROWS", 0)
    stepped = fv.GaussianVocabulary(6).fit(x)
    assert whole.n_iter_ == stepped.n_iter_ < 20
    assert_allclose(whole.means_, stepped.means_, atol=1e-5)
