"""Users' own descriptors, in every form, and the inputs that go wrong in other libraries."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fishervec as fv
from tests import reference, samples

MIXTURE = samples.mixture(4, 6)
STACK = samples.draw(7 * 50, *MIXTURE).reshape(7, 50, 6)
KINDS = [fv.FisherVector, fv.Vlad, fv.BagOfWords, fv.LogLikelihood, fv.SplineFisherVector]


class Lazy:
    """No registered sequence, like a torch or an HDF5 data set. It reads into one buffer."""

    def __init__(self):
        self.buffer = np.empty_like(STACK[0])

    def __len__(self):
        return len(STACK)

    def __getitem__(self, index):
        self.buffer[:] = STACK[index]
        return self.buffer

    def __iter__(self):
        raise AssertionError("it must not be read whole")


def assert_right(encoder, x, tolerance=1e-3):
    """Before the root, which would magnify the reference's own rounding about 0."""
    weights = (mixture := encoder.vocabulary_.mixture).weights
    counts, first, second = reference.statistics(x, *mixture)
    blocks = first / weights[:, None] ** 0.5, (second.T - counts).T / (2 * weights[:, None]) ** 0.5
    found = encoder.set_params(power=1, l2=False).transform([x])[0]
    assert reference.relative_error(found, np.ravel(blocks) / len(x)) < tolerance


@pytest.mark.parametrize("kind", KINDS)
def test_every_container_gives_the_same(kind, tmp_path):
    np.save(tmp_path / "all.npy", STACK)
    for index, own in enumerate(STACK):
        np.save(tmp_path / f"{index}.npy", own)
    ragged = np.empty(len(STACK), object)
    ragged[:] = list(STACK)
    expected, lazy = kind(3).fit_transform(list(STACK)), Lazy()
    for sets in (
        STACK,
        np.asfortranarray(STACK),
        ragged,
        np.load(tmp_path / "all.npy", mmap_mode="r"),
        [tmp_path / f"{index}.npy" for index in range(len(STACK))],
        lazy,
        (lazy[index] for index in range(len(lazy))),
        (np.broadcast_to(lazy[index], (50, 6)) for index in range(len(lazy))),  # read-only
        dict(enumerate(STACK)).values(),
    ):
        assert_array_equal(kind(3, n_jobs=1).fit_transform(sets), expected)


def test_a_generator_is_streamed_once_and_then_refused():
    encoder, many = fv.FisherVector.from_parameters(*MIXTURE), [*STACK] * 30
    sets = iter(many)
    assert_array_equal(encoder.transform(sets), encoder.transform(many))
    with pytest.raises(fv.InputError, match="read only once"):
        encoder.transform(sets)
    with pytest.raises(fv.InputError, match="set 210: "):
        encoder.transform(iter([*many, np.ones((2, 2))]))


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "u8", "f2", ">f4", "f8", np.longdouble])
def test_any_real_type_gives_the_right_value(dtype):
    top = {"?": 2, "i1": 128}.get(dtype, 256)
    x = np.random.default_rng(0).integers(0, top, (400, 12)).astype(dtype)
    encoder = fv.FisherVector(np.int32(3), max_iter=np.uint8(9), max_samples=np.int16(900)).fit([x])
    weights, means, variances = encoder.vocabulary_.mixture
    assert_allclose(
        weights @ (variances + means**2), (x.astype(float) ** 2).mean(axis=0), rtol=0.02
    )
    assert_right(encoder, x[:300:3])


@pytest.mark.parametrize("kind", KINDS)
def test_masks_hide_padding_even_if_it_is_nan(kind):
    lengths = np.array([50, 0, 3, 20, 49, 1, 30])
    keep = np.arange(50) < lengths[:, None]
    padded = np.where(keep[..., None], STACK, np.nan)
    expected = (
        kind(3).fit(STACK).transform([own[:n] for own, n in zip(STACK, lengths, strict=True)])
    )
    masked = [fv.DescriptorSet(own, weights=mask) for own, mask in zip(padded, keep, strict=True)]
    for sets in masked, np.ma.masked_invalid(padded):
        assert_allclose(kind(3).fit(STACK).transform(sets), expected, atol=1e-5)
        assert np.isfinite(kind(3).fit_transform(sets)).all()


@pytest.mark.parametrize(
    "encoder",
    [
        fv.FisherVector(9, pca=4),
        fv.FisherVector(70),
        fv.FisherVector(2100, max_iter=1),
        fv.Vlad(5),
        fv.BagOfWords(6),
    ],
    ids=repr,
)
def test_a_small_set_gets_the_same_bits_in_any_company(encoder):
    rng = np.random.default_rng(0)
    sizes = [*rng.integers(0, 40, 150), 64, 64, 63, 1, 65, 128, 700, 9000]
    sets = [samples.draw(size, *MIXTURE, seed=n) for n, size in enumerate(rng.permutation(sizes))]
    sets[5], sets[6] = sets[5].astype(float), None
    alone = encoder.fit(sets).transform([fv.DescriptorSet(own) for own in sets])
    assert_array_equal(encoder.transform(sets), alone)


@pytest.mark.parametrize("kind", KINDS)
def test_a_set_can_be_encoded_in_pieces(kind):
    whole = fv.DescriptorSet(np.vstack(STACK), np.random.default_rng(0).random((350, 2)))
    encoder = kind(3, pyramid=[(1, 1), (2, 1)], pca=4).fit([whole.take(slice(100))])
    top = whole.positions[:, 1] < 0.4
    pieces = [encoder.statistics(own) for own in (whole.take(top), None, whole.take(~top))]
    pieces[2] = pickle.loads(pickle.dumps(pieces[2]))
    for _ in range(2):  # adding changes none of them
        assert_allclose(encoder.signature_of(sum(pieces)), encoder.transform([whole])[0], atol=1e-3)
    assert (pieces[0] + pieces[2]).cells[0].total == 350
    other = kind(3, pyramid=[(1, 1), (2, 1)], pca=4).fit([whole.take(top)])
    with pytest.raises(fv.InputError, match="another encoder"):
        other.signature_of(pieces[0])
    with pytest.raises(fv.InputError, match="another encoder"):
        other.statistics(whole) + pieces[0]


@pytest.mark.parametrize("settings", [{"pca": 3}, {"ica": True}])
def test_a_projection_heeds_the_weights(settings):
    x, repeats = np.vstack(STACK), np.where(STACK[..., 0].ravel() > 1, 20, 1)
    weighted, repeated = (
        fv.SplineFisherVector(3, **settings).fit([own]).projection_
        for own in (fv.DescriptorSet(x, None, repeats), x.repeat(repeats, axis=0))
    )
    assert_allclose(weighted.mean_, repeated.mean_, atol=1e-5)
    assert_allclose(
        *(own.components_.T @ own.components_ for own in (weighted, repeated)), atol=1e-3
    )


def test_changes_after_fitting_take_effect():
    encoder = fv.FisherVector(3).fit(STACK)
    encoder.transform(STACK)
    encoder.vocabulary_.partial_fit(STACK[0] + 1)
    assert_right(encoder, STACK[1])


def test_float32_around_ten_thousand():
    x = samples.draw(5000, *MIXTURE) + np.float32(10_000)
    encoder = fv.FisherVector(4).fit([x])
    assert 0.5 < encoder.vocabulary_.variances_.mean() < 1.5
    assert_right(encoder, x[:500])


@pytest.mark.parametrize(
    ("dtype", "gap", "spread"),
    [("f4", 1e4, 0.02), ("f4", 1e3, 1e-3), ("f8", 1e6, 1.0), ("f8", 1e4, 1e-5)],
)
def test_two_tight_clusters_far_apart(dtype, gap, spread):
    noise = np.random.default_rng(0).normal(size=(4000, 5)) * spread
    x = (noise + gap * (np.arange(4000) % 2)[:, None]).astype(dtype)
    encoder = fv.FisherVector(2).fit([x])
    order = encoder.vocabulary_.means_[:, 0].argsort()
    for component, own in zip(order, (x[::2], x[1::2]), strict=True):
        assert_allclose(
            encoder.vocabulary_.variances_[component], own.var(axis=0, dtype=float), rtol=1e-3
        )
    assert_right(encoder, x[:300])
    finer = fv.FisherVector(6).fit([x])
    assert_right(finer, x[:300])
    expected = reference.posteriors(x[:300], *finer.vocabulary_.mixture)
    assert_allclose(finer.vocabulary_.predict_proba(x[:300]), expected, atol=1e-3)
    assert_allclose(
        finer.vocabulary_.score_samples(x[:9]),
        reference.log_densities(x[:9], *finer.vocabulary_.mixture),
        atol=1e-3,
    )


def test_a_constant_dimension_changes_no_other():
    x = np.vstack(STACK)
    wider = np.insert(x, 2, 7.1, axis=1)
    encoder = fv.FisherVector(1, power=1, l2=False)
    plain, found = (encoder.fit([own]).transform([own[:40]]).reshape(2, -1) for own in (x, wider))
    assert_allclose(np.delete(found, 2, axis=1), plain, atol=1e-5)
    assert_allclose(found[:, 2], [0, -(0.5**0.5)], atol=1e-5)
    assert_right(fv.FisherVector(4).fit([wider]), wider[:40])


def test_all_points_equal():
    x = np.full((50, 3), 0.1, np.float32)
    found = fv.FisherVector(4).fit_transform([x])[0]
    assert_allclose(found[:12], 0, atol=1e-3)
    assert (found[12:] < 0).all() and np.linalg.norm(found) == pytest.approx(1)
    assert_array_equal(fv.Vlad(4).fit_transform([x]), 0)


@pytest.mark.parametrize("distance", [50, 1e4, 1e9])
def test_a_point_far_from_every_component(distance):
    x = np.vstack([STACK[0], np.full((1, 6), distance, np.float32)])
    encoder = fv.FisherVector.from_parameters(*MIXTURE)
    assert (
        reference.relative_error(encoder.transform([x])[0], reference.improved_vector(x, *MIXTURE))
        < 1e-3
    )
    assert_allclose(
        encoder.vocabulary_.predict_proba(x), reference.posteriors(x, *MIXTURE), atol=1e-4
    )


@pytest.mark.parametrize("count", [6, 100])
def test_as_many_components_as_dimensions(count):
    mixture = samples.mixture(6, 6)
    assert_right(fv.FisherVector.from_parameters(*mixture), samples.draw(count, *mixture))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: np.vstack([x, x[:1] * np.nan]), "NaN"),
        (lambda x: np.vstack([x, x[:1] * np.inf]), "infinity"),
        (lambda x: x[:, :5], "expected descriptors of 6 values, not 5"),
        (lambda x: x.astype(complex), "real numbers"),
        (lambda x: np.ma.masked_less(x, -2), "whole descriptors"),
        (lambda x: "gone.npy", "gone.npy"),
    ],
)
def test_a_bad_set_is_named_in_fit_and_in_transform(kind, spoil, message):
    sets = [*STACK, spoil(STACK[0]), *STACK] * 2
    for call in kind(3, max_samples=40).fit, kind(3).fit(STACK).transform:
        with pytest.raises(fv.InputError, match=f"^set (7|22): .*{message}"):
            call(sets if call.__name__ == "transform" else sets[:15])


def test_too_few_descriptors_and_a_single_set_are_refused():
    with pytest.raises(fv.InputError, match=r"64 components need .* n_samples=50"):
        fv.FisherVector().fit([STACK[0], None])
    for single in STACK[0], "one.npy", {"a": STACK[0]}:
        with pytest.raises(fv.InputError, match="put a single set in a list"):
            fv.FisherVector(2).fit(single)


@pytest.mark.parametrize("improved", [True, False])
def test_scikit_images_layout(improved):
    feature = pytest.importorskip("skimage.feature")
    plain = {} if improved else {"power": 1, "l2": False}
    gradients = ("weights", "means", "deviations")
    encoder = fv.FisherVector.from_parameters(
        *MIXTURE, gradients=gradients, convention="scikit-image", **plain
    )
    expected = feature.fisher_vector(
        STACK[0].astype(float), encoder.vocabulary_.to_sklearn(), improved=improved
    )
    assert reference.relative_error(encoder.transform(STACK[:1])[0], expected) < 1e-3
