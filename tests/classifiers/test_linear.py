"""What both linear classifiers do alike."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import MinMaxScaler

from fishervec.classifiers.calibration import probabilities
from fishervec.classifiers.logistic import SparseLogisticRegression
from fishervec.classifiers.svm import LinearSvm
from fishervec.data.labels import read_labels

pytestmark = pytest.mark.parametrize("kind", [LinearSvm, SparseLogisticRegression])

HALVES = [slice(0, 20), slice(20, 40)]


def tagged(count, seed):
    rng = np.random.default_rng(seed)
    truth = rng.random((count, 2)) < 0.4
    return (rng.normal(size=(count, 40)) + 0.5 * np.tile(truth, 20)).astype(np.float32), truth


def test_averaging_adds_the_scores_of_systems_trained_apart(kind):
    x, truth = tagged(200, 0)
    targets = read_labels(truth, len(x))
    fused = kind(fusion="average", C=3).learn(x.copy(), targets, HALVES)
    for half in HALVES:
        alone = kind(C=3).learn(x[:, half].copy(), targets, [slice(None)])
        for ours, theirs in zip(fused.coef_[:, half], alone.coef_, strict=True):
            assert np.corrcoef(ours, theirs)[0, 1] > 0.9999
    # Two copies of one system count equally, whatever their units.
    twins = kind(fusion="average").learn(np.hstack([x[:, :20], 8 * x[:, :20]]), targets, HALVES)
    assert_allclose(twins.coef_[:, :20], 8 * twins.coef_[:, 20:], atol=1e-6)


def test_an_ignored_label_is_left_out_of_its_class_only(kind):
    x, truth = tagged(600, 0)
    hidden = truth & (np.arange(600) < 450)[:, None] & [True, False]
    new, new_truth = tagged(2000, 1)

    def logits(labels):
        return kind(C=3).learn(x.copy(), read_labels(labels, 600), HALVES).logits(new)

    ignoring, misled = logits(np.ma.array(truth, mask=hidden)), logits(truth & ~hidden)
    aucs = [roc_auc_score(new_truth[:, 0], scores[:, 0]) for scores in (ignoring, misled)]
    assert aucs[0] > aucs[1] + 0.015
    assert np.corrcoef(ignoring[:, 1], logits(truth)[:, 1])[0, 1] > 0.999


def test_a_matrix_for_each_class_gives_what_one_matrix_gives(kind):
    x, truth = tagged(200, 0)
    targets = read_labels(truth, len(x))
    together = kind(C=3, fusion="average").learn(x.copy(), targets, HALVES)
    apart = kind(C=3, fusion="average").learn(iter([x.copy(), x[:, ::-1].copy()]), targets, HALVES)
    assert_allclose(
        [apart.logit(0, x[0]), apart.logit(1, x[0, ::-1])], together.logits(x[0]), atol=0.02
    )


def test_identical_signatures_give_the_share_of_each_tag(kind):
    targets = read_labels([[1, 0], [1, 1], [0, 0], [1, 0]] * 25, 100)
    model = kind().learn(np.ones((100, 40), np.float32), targets, HALVES)
    assert_allclose(probabilities(model.logits(np.ones(40)), False), [0.75, 0.25], atol=0.02)


def test_range_scaling_is_scikit_learns_min_max_scaling(kind):
    (x, truth), (new, _) = tagged(200, 0), tagged(50, 1)
    units = np.append(np.geomspace(1e-4, 1e4, 39), 0).astype(np.float32)
    x, new, targets = x * units, new * units, read_labels(truth, 200)
    new[0, 0] = 1e6  # far outside its range
    scaler = MinMaxScaler(clip=True).fit(x)
    expected = kind(C=3).learn(scaler.transform(x), targets, HALVES).logits(scaler.transform(new))
    assert_allclose(
        kind(C=3, scaling="range").learn(x, targets, HALVES).logits(new), expected, atol=0.05
    )
