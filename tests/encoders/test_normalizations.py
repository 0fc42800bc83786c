"""The vector of the 2007 paper: its sizes, its Fisher information and its three normalisations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fishervec as fv
from fishervec.densities.em import Mixture
from fishervec.encoders.fisher import GRADIENTS, fisher_information
from tests import reference, samples

PAPER = {"convention": "perronnin2007", "power": 1, "l2": False, "gradients": GRADIENTS}


def raw_gradient(x, weights, means, variances):
    """Eqs. 9 to 11."""
    gamma, sigmas = reference.posteriors(x, weights, means, variances), np.sqrt(variances)
    offsets = np.asarray(x, float)[:, None] - means
    return np.r_[
        (gamma[:, 1:] / weights[1:] - gamma[:, :1] / weights[0]).sum(axis=0),
        np.einsum("tk,tkd->kd", gamma, offsets / variances).ravel(),
        np.einsum("tk,tkd->kd", gamma, offsets**2 / sigmas**3 - 1 / sigmas).ravel(),
    ]


def information_ratios(spread, seed, count=25, sets=8000):
    """Eq. 2 by Monte Carlo, over what eqs. 12 to 14 give."""
    weights, means, variances = samples.mixture(4, 3, seed)
    mixture = Mixture(weights, means + spread * np.eye(4, 3), variances)
    x = samples.draw(count * sets, *mixture, seed=seed).reshape(sets, count, 3)
    raw, scaled = (
        fv.FisherVector.from_parameters(*mixture, normalization=name, n_jobs=1, **PAPER).transform(
            x
        )
        for name in ("none", "fisher")
    )
    closed_form = np.concatenate([f.ravel() for f in fisher_information(mixture, True).values()])
    ratios = np.mean(np.square(raw, dtype=float), axis=0) / (count * closed_form)
    assert_allclose(np.mean(np.square(scaled, dtype=float), axis=0), ratios, rtol=1e-4)
    return ratios


@pytest.mark.parametrize("seed", range(3))
def test_equations_12_to_14_agree_with_monte_carlo_on_separated_mixtures(seed):
    ratios = information_ratios(spread=15, seed=seed)
    assert_allclose(ratios, 1, atol=0.1)  # each has a standard error of 0.02 to 0.03
    assert ratios.mean() == pytest.approx(1, abs=0.015)


def test_they_overstate_the_information_of_overlapping_mixtures():
    assert information_ratios(spread=0, seed=0).mean() < 0.7


@pytest.mark.parametrize(
    ("gradients", "size"),
    [(GRADIENTS[:1], 127), (["means"], 6400), (GRADIENTS[1:], 12_800), (GRADIENTS, 12_927)],
)
def test_the_sizes_are_those_of_table_2(gradients, size):
    mixture = samples.mixture(128, 50)
    encoder = fv.FisherVector.from_parameters(*mixture, **PAPER | {"gradients": gradients})
    assert encoder.transform([samples.draw(550, *mixture)]).shape == (1, size)


@pytest.mark.parametrize("seed", range(3))
def test_no_normalisation_gives_equations_9_to_11(seed):
    mixture = samples.mixture(6, 5, seed)
    x = samples.draw(70, *samples.mixture(6, 5, seed + 9))
    (actual,) = fv.FisherVector.from_parameters(*mixture, normalization="none", **PAPER).transform(
        [x]
    )
    assert reference.relative_error(actual, raw_gradient(x, *mixture)) < 1e-5


def test_the_range_of_the_training_sets_becomes_minus_one_to_one():
    known, new = samples.draw(4000, *samples.mixture(3, 4)).reshape(2, 40, 50, 4)
    encoder = fv.FisherVector(3, normalization="range", **PAPER).fit([*known, None])
    raw_known, raw_new = (
        np.array([raw_gradient(x, *encoder.vocabulary_.mixture) for x in sets])
        for sets in (known, new)
    )
    low, high = raw_known.min(axis=0), raw_known.max(axis=0)
    expected = 2 * (raw_new - low) / (high - low) - 1
    assert abs(expected).max() > 1
    assert_allclose(whole := encoder.transform(new), expected.clip(-1, 1), atol=1e-4)
    assert_allclose(abs(encoder.transform(known)).max(axis=0), 1, atol=1e-5)
    assert_array_equal(encoder.set_params(gradients=["means"]).transform(new), whole[:, 2:14])


def test_a_range_that_was_never_learnt_is_refused():
    sets = [samples.draw(50, *samples.mixture(3, 4))]
    with pytest.raises(fv.InputError, match="call fit"):
        fv.FisherVector(3).fit(sets).set_params(normalization="range").transform(sets)
