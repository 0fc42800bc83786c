import numpy as np
import pytest
from numpy.testing import assert_allclose

import fishervec as fv
from fishervec.descriptors.sets import split
from fishervec.encoders.per_class import ClassEncoder
from fishervec.encoders.shares import share_out
from tests import reference, samples

ALL = ("weights", "means", "deviations")
ENCODERS = [
    fv.FisherVector(5),
    fv.FisherVector(5, gradients=ALL, pca=4, positions=True),
    fv.FisherVector(5, gradients=ALL, convention="perronnin2007", power=1, l2=False),
    fv.FisherVector(5, gradients=["weights", "deviations"], normalization="none"),
    fv.FisherVector(5, gradients=["means"], pyramid=[(1, 1), (2, 2)]),
    fv.FisherVector(5, convention="scikit-image"),
    fv.BagOfWords(5, power=0.5),
    fv.BagOfWords(5, assignment="hard"),
    fv.LogLikelihood(5),
    fv.SplineFisherVector(5, signature="simple"),
    fv.SplineFisherVector(6, linear_term=False, power=0.5, pyramid=[(1, 1), (3, 1)]),
    fv.SplineFisherVector(4, basis="natural", pca=3, ica=True),
    fv.SplineFisherVector(4, basis="cubic", support="above"),
    fv.SplineFisherVector(9, basis="linear", signature="centered"),
]


def described(count, seed=1, dimension=37):
    values = samples.draw(count, *samples.mixture(5, dimension), seed=seed) + 3
    return fv.DescriptorSet(values, np.random.default_rng(seed).random((count, 3), np.float32))


def raw_cells(writer, part):
    cells = {}
    for cell, sums in writer.measure([part]).items():
        writer.write_cell(sums, cells.setdefault(cell, np.empty(writer.size, np.float32)))
    return cells


def check_against_single_descriptors(encoder, writer, cells):
    """A descriptor's raw term is the raw signature of a set that has no other, scaled."""
    given = described(150, seed=2)
    contributions = np.random.default_rng(0).normal(size=(cells, writer.size))
    alone = [raw_cells(writer, given.take(slice(t, t + 1))) for t in range(len(given))]
    expected = np.zeros(len(given))
    for cell, raw in raw_cells(writer, given).items():
        rows = [t for t, own in enumerate(alone) if cell in own]
        terms = np.array([alone[t][cell] for t in rows], float)
        terms /= len(rows) ** (0.5 if getattr(encoder, "convention", "") == "perronnin2007" else 1)
        margin = 0.1 * np.median(abs(raw[raw != 0]))
        parts = terms / np.where(raw == 0, np.inf, raw + np.sign(raw) * margin)
        expected[rows] += (parts + (1 - parts.sum(axis=0)) / len(rows)) @ contributions[cell]

    blocks = [given.take(slice(0, 70)), given.take(slice(70, None))]
    found = share_out(encoder, writer, writer.measure(blocks), contributions.ravel(), blocks)
    assert_allclose(found.shares, expected, atol=2e-3 * abs(expected).max())
    assert_allclose(found.positions, given.positions)
    assert found.shares.sum() == pytest.approx(contributions.sum(), abs=1e-4)


@pytest.mark.parametrize("encoder", ENCODERS, ids=repr)
def test_shares_follow_each_descriptors_own_terms(encoder):
    encoder.fit([described(2000)])
    cells = sum(rows * columns for rows, columns in encoder.pyramid)
    encoder.size = encoder.n_features_out_ // cells
    check_against_single_descriptors(encoder, encoder, cells)


@pytest.mark.parametrize("kind", [fv.FisherVector, fv.BagOfWords, fv.LogLikelihood])
def test_shares_on_a_class_vocabulary(kind):
    encoder = kind(5).fit([described(2000)])
    writer = ClassEncoder(encoder, encoder.vocabulary_.adapt(described(300, 3).values + 0.1))
    writer.size = encoder.cell_size(10)
    check_against_single_descriptors(encoder, writer, 1)


def test_vlads_terms_are_each_descriptors_offset():
    encoder, given = (
        fv.Vlad(5, intra_normalize=False, l2=False).fit([described(900)]),
        described(30),
    )
    multipliers = np.random.default_rng(0).normal(size=encoder.n_features_out_)
    expected = encoder.transform(given.values[:, None]) @ multipliers
    assert_allclose(encoder.term_weigher(multipliers, 30)(given), expected, atol=1e-3)


def test_terms_in_a_range_are_scaled_as_the_signature_is():
    sets = [described(200, seed) for seed in range(30)]
    encoder = fv.FisherVector(5, normalization="range", power=1, l2=False).fit(sets)
    signatures = encoder.transform(sets[:2])
    multipliers = np.random.default_rng(0).normal(size=encoder.n_features_out_)
    weigh = encoder.term_weigher(multipliers, 200)
    first, second = (weigh(encoder.features(own)).sum() for own in sets[:2])
    assert first - second == pytest.approx((signatures[0] - signatures[1]) @ multipliers, rel=1e-3)


def test_an_empty_cell_has_no_one_to_share_with():
    encoder = fv.BagOfWords(5, pyramid=[(1, 2)]).fit([described(500)])
    left = (given := described(100)).take(given.positions[:, 0] < 0.5)
    found = share_out(encoder, encoder, encoder.measure([left]), np.arange(10.0), split(left))
    assert (found.shares.sum(), found.unshared) == pytest.approx((10, 35))


def test_a_word_likes_its_likeliest_descriptor():
    mixture, given = samples.mixture(9, 6), described(200, dimension=6)
    mixture[1][0] += 100
    rows, liking = fv.FisherVector.from_parameters(*mixture).favourites(given)
    joints = reference.log_joints(given.values, *mixture)
    joints[joints < joints.max(axis=1, keepdims=True)] = -np.inf
    assert_allclose(liking, joints.max(axis=0), rtol=1e-4)
    assert rows.tolist() == joints.argmax(axis=0).tolist()
    assert liking[0] == -np.inf
