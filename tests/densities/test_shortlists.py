import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

import fishervec as fv
from fishervec.densities.em import Expectation
from fishervec.densities.shortlists import shortlists_pay
from fishervec.densities.statistics import Counting, pairs_of
from fishervec.kernels.mixture import Mixture, pack_mixture
from tests import reference, samples


@pytest.mark.parametrize("seed", range(6))
def test_the_sums_are_those_of_the_listed_components_alone(seed):
    rng = np.random.default_rng(seed)
    count, components, dimension = rng.integers([1, 20, 1], [400, 70, 40])
    weights, means, variances = samples.mixture(components, dimension, seed)
    before = Mixture(weights, 3 * means, variances)
    after = Mixture(
        np.roll(weights, 1), before.means + rng.normal(0, 0.2, means.shape), variances * 1.3
    )
    x, each = samples.draw(count, *before), rng.uniform(0.5, 2, count) if seed % 2 else None
    block = fv.DescriptorSet(x, weights=each)

    shortlist = Expectation(before, Counting()).shortlist([block])
    sums = Expectation(after, Counting(0)).of_shortlisted((block, shortlist))

    is_listed = np.zeros((count, components), bool)
    is_listed[pairs_of((*shortlist, None))] = True
    earlier = reference.posteriors(x, *before)
    assert earlier[~is_listed].max() < 1.01e-4
    assert earlier[is_listed].min() > 0.99e-4
    joints = np.where(is_listed, reference.log_joints(x, *after), -np.inf)
    shares = np.ones(count) if each is None else each
    gamma = softmax(joints, axis=1) * shares[:, None]
    z = (x[:, None] - after.means) / np.sqrt(after.variances)
    assert_allclose(sums.counts, gamma.sum(axis=0), atol=2e-4)
    assert_allclose(sums.first, np.einsum("tk,tkd->kd", gamma, z), atol=1e-3)
    assert_allclose(sums.second, np.einsum("tk,tkd->kd", gamma, z**2), atol=1e-3)
    assert_allclose(sums.log_likelihood, shares @ logsumexp(joints, axis=1), rtol=1e-5)
    assert_allclose(sums.total, shares.sum(), rtol=1e-6)


def test_a_fit_is_as_good_as_one_without_lists_and_threads_change_nothing(monkeypatch):
    x, held_out = np.split(samples.crowded(24_000), 2)
    one, many = (fv.GaussianVocabulary(256, n_jobs=n).fit(x) for n in (1, 3))
    assert_array_equal(one.means_, many.means_)
    monkeypatch.setattr("fishervec.densities.em.shortlists_pay", lambda *_: False)
    dense = fv.GaussianVocabulary(256).fit(x)
    assert not np.array_equal(one.means_, dense.means_)
    assert_allclose(one.score(held_out), dense.score(held_out), atol=0.02)


@pytest.mark.parametrize(("spread", "pays"), [(1, False), (2.3, True), (4, False)])
def test_lists_are_kept_unless_they_are_very_long_or_very_short(spread, pays):
    weights, means, variances = samples.mixture(256, 48)
    mixture = weights, spread * means, variances
    sample = fv.DescriptorSet(samples.draw(1000, *mixture))
    assert shortlists_pay(sample, pack_mixture(*mixture)) == pays
