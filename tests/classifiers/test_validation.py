from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import f1_score

from fishervec.classifiers import selection, svm
from fishervec.classifiers.boosting import SharedBoosting
from fishervec.classifiers.logistic import SparseLogisticRegression
from fishervec.classifiers.validation import choose_thresholds
from fishervec.data.labels import read_labels
from fishervec.metrics.summary import summarize

CHANNELS = [slice(start, start + 5) for start in range(0, 40, 5)]


@pytest.fixture
def greedy(monkeypatch):
    """A search that takes every step that looks better, and so chases noise."""
    monkeypatch.setattr(selection, "_EVIDENCE", 0)


@pytest.mark.slow
def test_the_choice_of_settings_does_not_inflate_the_estimate(greedy):
    found = {False: [], True: []}
    for seed in range(12):
        x = np.random.default_rng(seed).normal(size=(80, 40)).astype(np.float32)
        for nested, own in found.items():
            model = svm.LinearSvm(n_jobs=1).learn(
                x.copy(), read_labels([0, 1] * 40, 80), CHANNELS, nested=nested
            )
            own.append(summarize(model.validation_.unseen())["accuracy"])
    assert np.mean(found[True]) < 0.54 < 0.57 < np.mean(found[False])


@pytest.mark.parametrize(("classes", "each"), [(2, 2), (2, 3), (3, 2), (5, 2)])
@pytest.mark.parametrize("kind", [svm.LinearSvm, SparseLogisticRegression])
def test_a_tiny_class_is_not_betrayed_by_its_absence_from_a_fold(kind, classes, each):
    targets, found = read_labels(list(range(classes)) * each, classes * each), []
    for seed in range(12):
        x = np.random.default_rng(seed).normal(size=(classes * each, 200)).astype(np.float32)
        model = kind(n_jobs=1).learn(x, targets, [slice(None)], nested=True)
        found.append(summarize(model.validation_.unseen())["accuracy"])
    assert np.mean(found) < 1 / classes + 0.17


@pytest.mark.parametrize("count", [5, 10])
@pytest.mark.parametrize("form", ["single", "tags"])
def test_a_parts_labels_have_no_say_in_what_is_said_of_it(form, count, greedy, monkeypatch):
    rng, folds = np.random.default_rng(0), np.arange(150) % count
    monkeypatch.setattr(svm.LinearSvm, "assign_folds", lambda *_: folds)
    labels, own = rng.integers(3, size=150), folds == 2
    x = (rng.normal(size=(150, 40)) + (labels[:, None] == np.arange(40))).astype(np.float32)
    scores = []
    for given in labels, np.where(own, (labels + 1) % 3, labels):
        targets = read_labels(given if form == "single" else np.eye(3)[given], 150)
        model = svm.LinearSvm().learn(
            x.copy(), targets, [*CHANNELS[:2], slice(10, 40)], nested=True
        )
        scores.append(model.validation_.held_out[1 + 2, own])
    assert_allclose(*scores, atol=0.02)


@pytest.mark.parametrize("folds", [2, 3, 5, 12])
@pytest.mark.parametrize("kind", [svm.LinearSvm, SparseLogisticRegression, SharedBoosting])
def test_the_estimate_is_near_the_accuracy_on_new_data(kind, folds, monkeypatch):
    monkeypatch.setattr(svm, "_SELECTION_IMAGES", 300 if folds == 5 else 2500)
    labels = np.arange(4500) % 3
    x = np.random.default_rng(0).normal(size=(4500, 40)).astype(np.float32)
    x[np.arange(4500), labels] += 2
    model = (
        kind(folds=folds)
        if kind is not SharedBoosting
        else kind(300, learning_rate=0.1, folds=folds)
    )
    model.learn(x[:450].copy(), read_labels(labels[:450], 450), CHANNELS, nested=True)
    accuracy = (model.logits(x[450:]).argmax(axis=1) == labels[450:]).mean()
    shortfall = accuracy - summarize(model.validation_.unseen())["accuracy"]
    assert -0.04 < shortfall < 0.04 + 0.08 / folds


@pytest.mark.parametrize("seed", range(20))
def test_tiny_classes_with_copies_and_ignored_labels_get_probabilities(seed, greedy):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([4, 6, 30]))
    labels = np.append([0, 0, 1, 1], rng.integers(2, size=count - 4) * (seed % 3 > 0))
    targets = read_labels(labels if seed % 2 else np.eye(2)[labels], count)
    targets.known[4:] &= (rng.random((count - 4, 2)) < 0.7) | targets.matrix[4:] | bool(seed % 2)
    targets = replace(targets, groups=np.append([0, 1, 2, 3], rng.integers(9, size=count - 4)))
    x = rng.normal(size=(count, 40)).astype(np.float32)
    nested, plain = (
        svm.LinearSvm().learn(x.copy(), targets, [slice(0, 20), slice(20, 40)], nested=n)
        for n in (1, 0)
    )
    scores = nested.validation_.unseen().scores
    assert ((scores >= 0) & (scores <= 1)).all()
    assert (nested.coef_ == plain.coef_).all()


def test_thresholds_come_near_the_best_f1_for_common_and_rare_tags():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(100_000, 3)) * (3, 1.5, 1) - (0, 3, 5)
    truth = logits > rng.logistic(size=logits.shape)
    thresholds = choose_thresholds(logits[:50_000], read_labels(truth[:50_000], 50_000))
    for facts, chances, own in zip(
        truth[50_000:].T, expit(logits[50_000:]).T, thresholds, strict=True
    ):
        best = max(f1_score(facts, chances >= other) for other in np.geomspace(0.01, 0.8, 10))
        assert f1_score(facts, chances >= own) > best - 0.02
    assert thresholds[0] > 0.4 > 0.1 > thresholds[2]
