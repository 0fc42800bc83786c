import numpy as np
import pytest
from numpy.testing import assert_allclose

import fishervec as fv
from fishervec.densities.statistics import Counting, Statistics
from fishervec.kernels.target import PAIRS_PAY
from tests import reference, samples


def add(x, mixture, weights=None):
    sums = Statistics.zeros(fv.GaussianVocabulary.from_parameters(*mixture).packed, Counting())
    log_densities = np.empty(len(x), np.float32)
    sums.add(x, weights, log_densities)
    return sums, log_densities


def check(x, mixture, weights=None, tolerance=3e-4):
    sums, log_densities = add(x, mixture, weights)
    expected = reference.statistics(x, *mixture, weights)
    for actual, wanted in zip((sums.counts, sums.first, sums.second), expected, strict=True):
        assert np.linalg.norm(actual - wanted) <= tolerance * np.linalg.norm(wanted)
    logs = reference.log_densities(x, *mixture)
    each = np.ones(len(x)) if weights is None else weights
    assert_allclose(log_densities, logs, rtol=1e-5, atol=tolerance)
    assert sums.log_likelihood == pytest.approx(logs @ each, rel=tolerance)
    assert sums.total == pytest.approx(each.sum())


@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 300])
@pytest.mark.parametrize(
    ("components", "dimension"), [(1, 50), (100, 50), (3, 1), (64, 64), (5, 97)]
)
def test_statistics_at_awkward_sizes(count, components, dimension):
    mixture = samples.mixture(components, dimension)
    check(samples.draw(count, *mixture), mixture)


@pytest.mark.parametrize("count", [1, 130, 512, 700])
def test_a_large_mixture_whose_blocks_are_summed_together(count):
    mixture = samples.mixture(70, 540)
    check(samples.draw(count, *mixture), mixture, tolerance=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_weighted_statistics_at_random_sizes(seed):
    rng = np.random.default_rng(seed)
    count, components, dimension = rng.integers(2, [200, 40, 140])
    mixture = samples.mixture(components, dimension, seed)
    weights = rng.random(count) * (rng.random(count) < 0.8) * 10.0 ** rng.integers(-6, 6)
    check(samples.draw(count, *mixture), mixture, weights)


def overlapping(components, dimension, seed=0):
    """Many components are in reach of each descriptor, and some are a hundred times as narrow."""
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(components, dimension)) * 3 / np.sqrt(dimension)
    variances = np.exp(rng.normal(size=means.shape) / np.sqrt(dimension))
    variances[::7] *= 1e-4
    return rng.dirichlet(np.full(components, 5.0)), means, variances


@pytest.mark.parametrize("seed", range(12))
def test_estimated_densities_change_no_sum(seed):
    rng = np.random.default_rng(seed)
    count, components, dimension = rng.integers([1, 64, 48], [300, 200, 100])
    mixture = overlapping(components, dimension, seed)
    x = samples.draw(count, *mixture)
    x[::11] *= 10.0 ** rng.integers(0, 2)
    estimator = fv.GaussianVocabulary.from_parameters(*mixture).packed.estimator
    assert len(estimator[1]) == dimension * PAIRS_PAY
    check(x, mixture, rng.random(count))


@pytest.mark.parametrize(("unit", "offset"), [(1e-20, 0), (1e20, 0), (1, 1e3)])
def test_estimates_hold_in_any_unit_and_place(unit, offset):
    weights, means, variances = overlapping(100, 50)
    x = (samples.draw(200, weights, means, variances) + np.float32(offset)) * np.float32(unit)
    check(x, (weights, (means + offset) * unit, variances * unit**2))


@pytest.mark.parametrize("far", [0, 1e3, 1e12])
def test_estimates_leave_the_likeliest_component_exact(far):
    """At 1e12 the fourth powers that scale the features overflow."""
    mixture = overlapping(101, 50)
    x = samples.draw(2000, *mixture)
    x[::50, 3] += far
    vocabulary = fv.GaussianVocabulary.from_parameters(*mixture)
    assert (vocabulary.predict(x) == reference.log_joints(x, *mixture).argmax(axis=1)).all()
    assert vocabulary.score(x) == pytest.approx(reference.log_densities(x, *mixture).mean(), 1e-5)


def test_statistics_of_parts_add_up():
    mixture = samples.mixture(8, 10)
    x = samples.draw(500, *mixture)
    whole, parts = add(x, mixture)[0], add(x[:123], mixture)[0]
    parts += add(x[123:], mixture)[0]
    assert_allclose(parts.moments, whole.moments, atol=0.01)
    assert parts.counts.sum() == pytest.approx(500, rel=1e-4)
    assert parts.log_likelihood == pytest.approx(whole.log_likelihood)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e4), (np.float64, 1e9)])
def test_data_far_from_the_origin_do_not_cancel(dtype, offset):
    weights, means, variances = samples.mixture(6, 20)
    x = (samples.draw(400, weights, means, variances).astype(float) + offset).astype(dtype)
    check(x, (weights, means + offset, variances))


def test_narrow_components_far_apart_do_not_cancel():
    mixture = (np.array([0.5, 0.5]), np.array([[-10.0] * 8, [10.0] * 8]), np.full((2, 8), 1e-4))
    check(samples.draw(400, *mixture), mixture)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_units_do_not_matter(unit):
    weights, means, variances = samples.mixture(4, 6)
    x = samples.draw(100, weights, means, variances) * np.float32(unit)
    check(x, (weights, means * unit, variances * unit**2))


def test_a_point_far_from_every_component_goes_to_the_nearest():
    check(np.full((1, 12), 1000, np.float32), samples.mixture(7, 12))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e30])
@pytest.mark.parametrize("shape", [(4, 6), (101, 50)])
def test_values_without_a_density_are_refused(bad, shape):
    mixture = samples.mixture(*shape)
    x = samples.draw(100, *mixture)
    x[70, 3] = bad
    with pytest.raises(fv.InputError, match="NaN"):
        add(x, mixture)
