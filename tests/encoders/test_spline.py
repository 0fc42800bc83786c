import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fishervec as fv
from tests import reference, samples

VARIANTS = [
    *(
        {"basis": b, "support": s}
        for b in ("cubic", "linear", "binary")
        for s in ("above", "between")
    ),
    {"basis": "binary", "linear_term": False},
    {"basis": "cubic", "linear_term": False},
    {"basis": "natural"},
]


def draw(count, dimension=3, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.laplace(size=(count, dimension)) * (1 + seed / 4) + seed / 3).astype(np.float32)


def basis_of(encoder, values):
    settings = encoder.basis, encoder.support, encoder.linear_term
    pairs = zip(values.T, encoder.knots_, strict=True)
    return np.hstack([reference.spline_basis(y, knots, *settings) for y, knots in pairs])


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize(("dimension", "count"), [(1, 3), (37, 6), (64, 8)])
def test_the_three_signatures_follow_their_equations(variant, dimension, count):
    train, new = draw(1000, dimension), draw(300, dimension, seed=1)
    encoder = fv.SplineFisherVector(count, **variant).fit([train])
    levels = np.arange(1, count + 1) / (count + 1)
    assert_allclose(encoder.knots_, np.quantile(train.astype(float), levels, axis=0).T, atol=1e-12)
    known, own = basis_of(encoder, train), basis_of(encoder, new).mean(axis=0)
    centred = own - known.mean(axis=0)
    expected = {"simple": own, "centered": centred, "normalized": centred / known.std(axis=0)}
    for name, values in expected.items():
        found = encoder.set_params(signature=name).transform([new])[0]
        assert_allclose(found, values, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("count", [4, 16])
def test_the_natural_signature_is_the_gradient_of_the_logsplines_likelihood(count):
    train, new = draw(5000), draw(400, seed=2)
    encoder = fv.SplineFisherVector(count, basis="natural", signature="centered").fit([train])
    gradient = []
    for knots, known, own in zip(encoder.knots_, train.T, new.T, strict=True):
        theta = fv.Logspline(knots, delete=False).fit(known).coef_
        for move in 1e-5 * np.eye(count - 1):
            up, down = (fv.Logspline.from_parameters(knots, theta + m) for m in (move, -move))
            gradient.append((up.score(own) - down.score(own)) / 2e-5)
    assert np.abs(gradient).max() > 0.1
    assert_allclose(encoder.transform([new])[0], gradient, atol=1e-5)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_weights_count_as_repeats_and_training_data_give_zeros(variant):
    values, times = draw(9000), np.random.default_rng(0).integers(0, 4, 9000)
    weighted = fv.DescriptorSet(values, None, times / 3)
    encoder = fv.SplineFisherVector(5, **variant).fit([weighted])
    assert_allclose(encoder.transform([weighted, values.repeat(times, 0), None]), 0, atol=2e-5)
    levels = np.arange(1, 6) / 6
    assert_allclose(encoder.knots_.T, np.quantile(values.repeat(times, 0), levels, 0), atol=5e-3)


def test_a_value_on_a_knot_lies_in_the_cell_above():
    encoder = fv.SplineFisherVector(3, linear_term=False, signature="simple")
    encoder.fit([np.arange(129, dtype=np.uint8)[:, None]])
    assert encoder.knots_.tolist() == [[32, 64, 96]]
    assert encoder.transform([[[31], [32], [64], [64]]]).tolist() == [[0.25, 0.5, 0]]


def test_each_cell_of_a_pyramid_is_the_signature_of_its_part():
    values, places = draw(600), np.random.default_rng(0).random((600, 2))
    encoder = fv.SplineFisherVector(5, basis="cubic", power=0.5, l2=True).fit([draw(900, seed=1)])
    top = places[:, 1] < 0.5
    expected = encoder.transform([values, values[top], values[~top]]).ravel() / np.sqrt(3)
    encoder.set_params(pyramid=[(1, 1), (2, 1)])
    assert_allclose(encoder.transform([fv.DescriptorSet(values, places)])[0], expected, atol=1e-4)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize(("scale", "shift"), [(1e-10, 0), (1e10, 0), (1, 1e4), (1, 1e9 + 17)])
def test_the_normalised_signature_has_no_units(variant, scale, shift):
    sets = [draw(500, seed=seed).astype(float) for seed in range(2)]
    encoder = fv.SplineFisherVector(6, **variant)
    expected = encoder.fit_transform(sets)
    assert_allclose(encoder.fit_transform([x * scale + shift for x in sets]), expected, atol=1e-3)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("value", [0, 0.3, 1000])
def test_a_constant_dimension_gives_zeros(variant, value):
    train = np.hstack([np.full((500, 1), value, np.float32), draw(500, 1)])
    found = fv.SplineFisherVector(5, **variant).fit([train]).transform([draw(50, 2, seed=1)])
    constant, other = found.reshape(2, -1)
    assert_array_equal(constant, 0)
    assert np.abs(other).max() > 0.05


def test_ica_shows_what_mixed_dimensions_hide():
    rng = np.random.default_rng(0)
    turn = np.array([[1, 1], [1, -1]])
    # Both kinds have the same distribution in each dimension.
    sets = [rng.laplace(size=(3000, 2)) * spread @ turn for spread in [(1, 1.5), (1.5, 1)]]
    plain, unmixed = (
        np.abs(fv.SplineFisherVector(8, ica=ica).fit_transform(sets)).max() for ica in (False, True)
    )
    assert plain < 0.04 < 0.1 < unmixed


def test_flat_regions_are_counted_alike_whatever_their_rounding():
    images = [samples.clouds(60, 120, seed=seed) for seed in range(2)]
    for image in images:
        image[:, 25:] = 0.9
    filters = fv.IcaFilters(12, max_iter=5).fit(images)
    encoder = fv.SplineFisherVector(signature="simple").fit(filters.transform(images))
    exact = reference.filter_responses(images[0], filters.filters_, filters.offsets_, 1)
    assert_allclose(*encoder.transform([filters.describe(images[0]), exact]), atol=1e-3)


def test_an_images_responses_are_never_all_held():
    image = samples.clouds(700, 700)
    filters = fv.IcaFilters(32, max_iter=1).fit([image])
    encoder = fv.SplineFisherVector().fit(filters.transform([image[:99, :99]]))
    expected = encoder.transform([filters.describe(image)])
    tracemalloc.start()
    found = encoder.transform(filters.transform([image]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found, expected, atol=1e-5)
    assert peak < 685**2 * 32 * 4 / 5


@pytest.mark.parametrize("basis", ["binary", "natural"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e300])
def test_values_that_are_not_finite_are_refused(basis, bad):
    encoder = fv.SplineFisherVector(basis=basis).fit([draw(500)])
    with pytest.raises(fv.InputError, match="set 1: the descriptors hold NaN"):
        encoder.transform([draw(5), [[0, bad, 0]]])


def test_bad_settings_and_dimensions():
    encoder = fv.SplineFisherVector().fit([draw(500)])
    with pytest.raises(fv.InputError, match="of 3 values, not 4"):
        encoder.transform([draw(5, 4)])
    for change in {"n_knots": 8}, {"ica": True}, {"pca": 2}:
        with pytest.raises(fv.InputError, match="call fit"):
            fv.SplineFisherVector().fit([draw(500)]).set_params(**change).transform([])
    for change in {"basis": "x"}, {"support": "x"}, {"signature": "x"}, {"n_knots": 1}:
        with pytest.raises(fv.InputError, match=f"{next(iter(change))} must be"):
            fv.SplineFisherVector(**change).fit([draw(500)])
    with pytest.raises(fv.InputError, match="too many for 2,000 dimensions"):
        fv.SplineFisherVector(128).fit([draw(5, 2000)])
    with pytest.raises(fv.InputError, match="too large for a signature"):
        fv.SplineFisherVector(basis="cubic", signature="simple").fit_transform([draw(500) * 1e14])
