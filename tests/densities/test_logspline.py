import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.model_selection import GridSearchCV

import fishervec as fv
from benchmarks.r_logspline import RSCRIPT, run_r
from fishervec.densities.knots import place_knots
from tests import reference

needs_r = pytest.mark.skipif(not RSCRIPT.exists(), reason="run `make oracles`")

# Each has a distribution, and the bounds to fit it with.
CASES = {
    "normal": (stats.norm(), {}),
    "heavy": (stats.t(3), {}),
    "skewed": (stats.gamma(2), {"lower": 0}),
    "mirrored": (stats.weibull_max(1.5), {"upper": 0}),
    "bounded": (stats.beta(1, 3), {"lower": 0, "upper": 1}),
    "two humps": (stats.dgamma(4), {}),
}


def draw(name, count=2000):
    return CASES[name][0].rvs(count, np.random.default_rng(0)), CASES[name][1]


def run_r_with_knots(code, x, knots):
    """Given knots, logspline 2.1.22 allots too few coefficients to its C code, and may crash.

    They get the room here that they have otherwise, and R checks that nothing writes past it.
    """
    repair = (
        "options(CBoundsCheck = TRUE); "
        "roomy <- function(...) { given <- list(...); "
        "given$cf <- c(given$cf, double(50)); do.call(.C, given) }; "
        "body(oldlogspline) <- do.call(substitute, list(body(oldlogspline), list(.C = roomy)))"
    )
    return run_r(f"{repair}; {code}", x=x, t=knots)


def expectation(density, function):
    edges = [density.lower, *density.knots_, density.upper]
    pieces = itertools.pairwise(edges)
    return sum(
        integrate.quad_vec(lambda y: function(y) * density.pdf(y), *own)[0] for own in pieces
    )


@pytest.mark.parametrize("name", CASES)
def test_the_fit_has_mass_1_and_the_samples_means_of_the_basis(name):
    x, bounds = draw(name)
    density = fv.Logspline(6, delete=False, **bounds).fit(x)
    assert_allclose(density.knots_, np.quantile(x, np.arange(1, 7) / 7))

    def basis(y):
        return reference.spline_basis(np.atleast_1d(y), density.knots_, "natural")

    assert_allclose(expectation(density, lambda _: 1), 1, atol=1e-8)
    assert_allclose(expectation(density, basis)[0], basis(x).mean(axis=0), atol=1e-6)  # eq. 8
    assert np.ptp(density.score_samples(x) - basis(x) @ density.coef_) < 1e-8  # eq. 5


@needs_r
@pytest.mark.parametrize("name", CASES)
def test_given_knots_give_rs_density(name):
    x, bounds = draw(name)
    knots = np.quantile(x, [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
    extra = "".join(f", {side[0]}bound = {value}" for side, value in bounds.items())
    code = f"doldlogspline(x, oldlogspline(x, knots = t, delete = FALSE{extra}))"
    ours = fv.Logspline(knots, delete=False, **bounds).fit(x)
    assert_allclose(ours.pdf(x), run_r_with_knots(code, x, knots), rtol=1e-4)


@needs_r
@pytest.mark.parametrize("name", ["normal", "heavy", "two humps"])
@pytest.mark.parametrize("penalty", [2, 7])
def test_deletion_keeps_the_knots_that_r_keeps(name, penalty):
    x, _ = draw(name)
    knots = np.quantile(x, [0, 0.01, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.99, 1])
    code = f"fit <- oldlogspline(x, knots = t, penalty = {penalty}); t[fit$coef[-(1:2)] != 0]"
    ours = fv.Logspline(knots, penalty=penalty).fit(x)
    assert_allclose(ours.knots_, run_r_with_knots(code, x, knots))


@pytest.mark.parametrize("name", CASES)
def test_the_defaults_come_close_to_the_truth(name):
    x, bounds = draw(name, 5000)
    density, truth = fv.Logspline(**bounds).fit(x), CASES[name][0]
    new = truth.rvs(50_000, np.random.default_rng(1))
    # Between the two humps the density falls to 0, which no spline's exponential does.
    most = 0.015 if name == "two humps" else 0.004
    assert -1e-4 < np.mean(truth.logpdf(new) - density.score_samples(new)) < most


@pytest.mark.parametrize("name", CASES)
def test_cdf_quantiles_and_samples_agree_with_the_density(name):
    x, bounds = draw(name)
    density = fv.Logspline(**bounds).fit(x)
    levels = np.array([1e-9, 0.001, 0.3, 0.5, 0.97, 1 - 1e-9])
    places = density.quantile(levels)
    assert_allclose(density.cdf(places), levels, rtol=1e-6)
    for low, high, mass in zip(places, places[1:], np.diff(levels), strict=False):
        assert integrate.quad(lambda y: density.pdf(y)[0], low, high)[0] == pytest.approx(
            mass, 1e-5
        )
    assert stats.kstest(density.sample(20_000, random_state=0), density.cdf).pvalue > 0.01
    assert density.quantile([0, 1]).tolist() == [density.lower, density.upper]
    outside = [-np.inf, density.lower - 1, density.upper + 1, np.inf]
    assert_allclose(
        [density.cdf(outside), density.pdf(outside)], [[0, 0, 1, 1], [0] * 4], atol=1e-12
    )


def test_weights_count_as_repeats():
    x, times = draw("heavy", 300)[0], np.random.default_rng(0).integers(0, 4, 300)
    density = fv.Logspline([-3, -1, -0.3, 0, 0.5, 1, 3])
    weighted = density.fit(x, sample_weight=times).pdf(x)
    assert_allclose(density.fit(x.repeat(times)[:, None]).pdf(x), weighted, rtol=1e-5)


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (-1, 0), (1, 1e7)])
def test_units_do_not_matter(scale, shift):
    x = draw("two humps")[0]
    moved = fv.Logspline().fit(x * scale + shift).pdf(x * scale + shift) * abs(scale)
    assert_allclose(moved, fv.Logspline().fit(x).pdf(x), rtol=1e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.standard_cauchy(3000),
        lambda rng: rng.normal(size=3000) + 1000 * (rng.random(3000) < 0.3),
        lambda rng: np.append(rng.normal(size=3000), 1000),
        lambda rng: rng.lognormal(0, 3, 3000),
        lambda rng: rng.beta(0.3, 0.3, 20_000),
        lambda rng: rng.normal(size=3000).round(1),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_awkward_samples(make, seed):
    x = make(np.random.default_rng(seed))
    assert stats.kstest(x, fv.Logspline().fit(x).cdf).statistic < 0.04


def test_a_grid_search_finds_that_two_humps_need_knots():
    search = GridSearchCV(fv.Logspline(delete=False), {"knots": [3, 9]}, cv=3)
    assert search.fit(draw("two humps")[0][:, None]).best_params_ == {"knots": 9}


@pytest.mark.parametrize("seed", range(30))
def test_knots_always_increase_and_keep_off_a_common_value(seed):
    rng = np.random.default_rng(seed)
    count, share = rng.integers(2, 40), rng.choice([0.1, 0.5, 0.9])
    flat = rng.random(5000) < share
    x = np.where(flat, 0.25 + rng.normal(0, 1e-7, 5000), rng.normal(size=5000))
    assert np.abs(place_knots(np.sort(x), None, count, 2e-5) - 0.25).min() > 1e-5
    for values in x, x.round(), x[:2], x[:1], flat * 1e9, np.full(5, -3.0):
        assert (np.diff(place_knots(np.sort(values), None, count)) > 0).all()


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        ([], {}, "distinct values, and there are 0"),
        ([1, 1, 2, 2], {}, "distinct values, and there are 2"),
        ([1, 2, 3, 4], {"knots": 5}, "5 knots need"),
        ([1, 2, 3, np.nan], {}, "NaN"),
        ([1, 2, 3, np.inf], {}, "infinity"),
        ([*range(100), 1e15], {}, "take logarithms"),
        (1e12 + np.arange(9), {}, "range must be"),
        ([1, 2, 3], {"knots": np.array([3, 2, 1], np.uint8)}, "increasing"),
        (np.eye(3), {}, "shape"),
        (["a", "b"], {}, "real numbers"),
        ([1, 2, 3], {"lower": 2}, "beyond lower or upper"),
        ([1, 2, 3], {"lower": 5, "upper": 0}, "upper must be"),
        ([1, 2, 3], {"knots": [1, 3, 2]}, "increasing"),
        ([1, 2, 3], {"knots": [0, 2, 3], "lower": 1}, "each of knots"),
        ([1, 2, 3], {"knots": 2}, "knots must be"),
    ],
)
def test_bad_input(values, settings, message):
    with pytest.raises(fv.InputError, match=message):
        fv.Logspline(**settings).fit(values)


def test_a_rising_tail_needs_a_bound():
    with pytest.raises(fv.InputError, match="does not decay"):
        fv.Logspline.from_parameters([0, 1, 2], [1, 2])
    density = fv.Logspline.from_parameters([0, 1, 2], [1, 2], upper=3)
    assert_allclose(density.pdf([-4, 0.5, 3]), np.exp([-7, -2.5, 0]))
