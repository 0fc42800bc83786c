"""The supervised signatures against plain ones on the 2N Gaussians of the joined vocabularies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import fishervec as fv
from fishervec.encoders import per_class
from fishervec.encoders.fisher import GRADIENTS
from tests import reference, samples

LABELS = ["a", "b", "c"] * 6


def labelled_sets(seed=0, count=150, dimension=7):
    rng = np.random.default_rng(seed)
    shifts = dict(zip("abc", 0.6 * np.eye(3, dimension), strict=True))
    return [
        fv.DescriptorSet(
            samples.draw(count, *samples.mixture(5, dimension), seed=seed + index) + shifts[label],
            rng.random((count, 2)),
            rng.integers(0, 3, count),
        )
        for index, label in enumerate(LABELS)
    ]


def joined(model, index):
    halves = model.encoder_.vocabulary_.mixture, model.vocabularies_[index].mixture
    weights, means, variances = map(np.concatenate, zip(*halves, strict=True))
    return weights / 2, means, variances


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (fv.FisherVector, {"gradients": GRADIENTS, "convention": "perronnin2007", "power": 1}),
        (fv.FisherVector, {"pyramid": [(1, 1), (2, 1)]}),
        (fv.BagOfWords, {}),
        (fv.BagOfWords, {"assignment": "hard"}),
    ],
)
@pytest.mark.parametrize("dimension", [7, 50])
def test_a_class_signature_is_the_plain_one_on_both_vocabularies(kind, settings, dimension):
    model = fv.PerClassEncoder(kind(5, **settings)).fit(labelled_sets(dimension=dimension), LABELS)
    new = [*labelled_sets(100, dimension=dimension)[:3], None]
    found = list(model.transform(new))
    assert len(found) == 3
    for index, signatures in enumerate(found):
        expected = kind.from_parameters(*joined(model, index), **settings).transform(new)
        assert reference.relative_error(signatures, expected) < 1e-3


def test_the_supervised_vector_equals_the_definition():
    model = fv.PerClassEncoder(fv.FisherVector(5)).fit(labelled_sets(), LABELS)
    x = labelled_sets(100, count=9000)[0].values
    for index, (signature,) in enumerate(model.transform([x])):
        expected = reference.improved_vector(x, *joined(model, index))
        assert reference.relative_error(signature, expected) < 1e-3


def test_the_map_decoder_is_a_ratio_of_likelihoods_that_finds_the_class():
    model = fv.PerClassEncoder(fv.LogLikelihood(5)).fit(labelled_sets(), LABELS)
    new = [found.values for found in labelled_sets(100)]
    scores = np.hstack(list(model.transform(new)))
    universal, *own = (
        np.array([reference.log_densities(x, *words.mixture).mean() for x in new])
        for words in (model.encoder_.vocabulary_, *model.vocabularies_)
    )
    assert_allclose(scores.T, own - universal, atol=1e-5)
    assert model.classes_[scores.argmax(axis=1)].tolist() == LABELS


def test_each_class_is_adapted_to_its_own_sets():
    sets = [found.values for found in labelled_sets()]
    model = fv.PerClassEncoder(fv.BagOfWords(5), relevance=3, iterations=1).fit(sets, LABELS)
    expected = reference.adapted(np.vstack(sets[1::3]), model.encoder_.vocabulary_.mixture, 3, 1)
    assert_allclose(model.vocabularies_[1].means_, expected[1], atol=1e-3)


def test_a_large_class_is_adapted_to_a_sample_of_all_its_sets():
    sets = np.random.default_rng(0).normal(size=(40, 500, 1)) + np.arange(40)[:, None, None]
    model = fv.PerClassEncoder(fv.BagOfWords(1, max_samples=2000)).fit(sets, [0] * 30 + [1] * 10)
    assert [own.means_.item() for own in model.vocabularies_] == pytest.approx(
        [14.5, 34.5], abs=0.6
    )


def test_training_signatures_do_not_give_their_labels_away():
    rng = np.random.default_rng(0)
    sets, labels = rng.normal(size=(200, 30, 20)), rng.integers(2, size=200)
    model = fv.PerClassEncoder(fv.LogLikelihood(16))
    honest, seen = list(model.fit_transform(sets, labels)), list(model.transform(sets))
    assert roc_auc_score(labels, honest[1]) < 0.62 < 0.8 < roc_auc_score(labels, seen[1])


def test_threads_change_nothing():
    one, three = (
        list(
            fv.PerClassEncoder(fv.FisherVector(5), n_jobs=n).fit_transform(labelled_sets(), LABELS)
        )
        for n in (1, 3)
    )
    assert_array_equal(one, three)


def test_what_cannot_work_is_refused(monkeypatch):
    with pytest.raises(fv.InputError, match="does not go with class vocabularies"):
        fv.PerClassEncoder(fv.FisherVector(normalization="range")).fit(labelled_sets(), LABELS)
    with pytest.raises(fv.InputError, match="must be a FisherVector"):
        fv.PerClassEncoder(fv.DenseSift()).fit(labelled_sets(), LABELS)
    monkeypatch.setattr(per_class, "MAX_HELD_BYTES", 1000)
    with pytest.raises(fv.InputError, match="hold all descriptors in memory"):
        fv.PerClassEncoder(fv.FisherVector(5)).fit(labelled_sets(), LABELS)
