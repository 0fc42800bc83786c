import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.svm import LinearSVC

from fishervec.classifiers import svm
from fishervec.classifiers.calibration import calibrate, probabilities
from fishervec.classifiers.gram import gram_matrix
from fishervec.data.folds import assign_folds, choose_subset
from fishervec.data.labels import read_labels

HALVES = [slice(0, 200), slice(200, 400)]


def signatures(counts, seed, signal=(0.25, 0.25)):
    """Two noisy channels, each of which holds as much of the class as ``signal`` says."""
    labels = np.repeat(np.arange(len(counts)), counts)
    centres = np.random.default_rng(99).normal(size=(len(counts), 400)) * np.repeat(signal, 200)
    noise = np.random.default_rng(seed).normal(size=(len(labels), 400))
    return (3 + centres[labels] + noise).astype(np.float32), labels


def fit(x, labels, **settings):
    return svm.LinearSvm(**settings).learn(x.copy(), read_labels(labels, len(x)), HALVES)


def accuracy(model, classes, signal=(0.25, 0.25)):
    x, labels = signatures([200] * classes, 1000, signal)
    return balanced_accuracy_score(labels, model.logits(x).argmax(axis=1))


def test_the_logits_are_a_rising_function_of_liblinears_scores():
    x, labels = signatures([30] * 3, 0)
    x[:, HALVES[1]] *= 1000
    model = fit(x, labels, C=2, weigh_channels=False)
    centred = x - x.mean(axis=0)
    scaled = np.hstack(
        [centred[:, c] / np.sqrt(2 * centred[:, c].var(axis=0).sum()) for c in HALVES]
    )
    oracle = LinearSVC(C=2, intercept_scaling=0.5, tol=1e-8).fit(scaled, labels)
    for ours, theirs in zip(model.logits(x).T, oracle.decision_function(scaled).T, strict=True):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.99999


def test_a_channel_of_noise_is_turned_down():
    signal = (0.2, 0)
    data = signatures([100] * 4, 0, signal)
    model, equal = fit(*data), fit(*data, weigh_channels=False)
    assert model.channel_weights_[1] <= 0.2
    assert accuracy(model, 4, signal) > accuracy(equal, 4, signal) + 0.02


def test_five_images_a_class_do_as_well_as_fixed_settings():
    chosen, fixed = [], []
    for seed in range(6):
        data = signatures([5] * 4, seed)
        chosen.append(accuracy(fit(*data), 4))
        fixed.append(accuracy(fit(*data, C=1, weigh_channels=False), 4))
    assert np.mean(chosen) > np.mean(fixed) - 0.02 > 0.8


@pytest.mark.parametrize("counts", [(100, 5), (100, 100, 5, 5)])
def test_classes_twenty_times_smaller_are_still_predicted(counts):
    models = [fit(*signatures(counts, seed)) for seed in range(3)]
    assert np.mean([accuracy(model, len(counts)) for model in models]) > 0.85


@pytest.mark.parametrize("seed", range(5))
def test_strong_regularisation_does_not_shift_the_classes(seed):
    data = signatures([5] * 12, seed, (0.3, 0.3))
    strong, usual = (accuracy(fit(*data, C=C), 12, (0.3, 0.3)) for C in (0.001, 1))
    assert strong > usual - 0.05


def test_a_rare_tag_is_still_given():
    x, labels = signatures([100, 100, 10], 0, (0.35, 0.35))
    model = fit(x, np.column_stack([labels > 0, labels == 2]))
    x, labels = signatures([500, 500, 50], 1, (0.35, 0.35))
    given = probabilities(model.logits(x), exclusive=False) > 0.5
    assert min(f1_score(labels > 0, given[:, 0]), f1_score(labels == 2, given[:, 1])) > 0.9


def test_identical_signatures_give_even_odds():
    x = np.ones((10, 400), np.float32)
    assert_allclose(probabilities(fit(x, [0] * 7 + [1] * 3).logits(x), True), 0.5, atol=0.03)


def test_selection_on_a_subset_gives_as_good_a_model(monkeypatch):
    data = signatures([60] * 4, 0, (0.25, 0))
    whole = accuracy(fit(*data), 4, (0.25, 0))
    monkeypatch.setattr(svm, "_SELECTION_IMAGES", 150)
    assert accuracy(fit(*data), 4, (0.25, 0)) == pytest.approx(whole, abs=0.02)


@pytest.mark.parametrize("exclusive", [True, False])
def test_calibration_recovers_the_true_probabilities(exclusive):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (20_000, 3))
    true = probabilities(logits, exclusive)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    targets = read_labels(labels if exclusive else rng.random(true.shape) < true, len(true))
    scores = logits * (0.1, 0.3, 0.02) - (1, 0.5, 1)
    slopes, offsets, _ = calibrate(scores, targets)
    assert_allclose(probabilities(scores * slopes + offsets, exclusive), true, atol=0.06)


def test_folds_and_subsets_keep_every_class():
    targets = read_labels([0] * 100 + [1] * 5 + [2] * 10, 115)
    folds = assign_folds(targets, 5, np.random.default_rng(0))
    assert [targets.matrix[folds == fold].sum(axis=0).tolist() for fold in range(5)] == [
        [20, 1, 2]
    ] * 5
    subset = choose_subset(targets, 20, np.random.default_rng(0))
    assert targets.matrix[subset].sum(axis=0).min() == 5
    assert 20 <= len(subset) <= 30


def test_the_gram_matrix_is_the_same_on_any_number_of_threads():
    x = np.random.default_rng(0).normal(size=(1100, 60)).astype(np.float32)[:, 5:]
    assert_allclose(gram_matrix(x, 1), x.astype(float) @ x.T, atol=1e-4)
    assert_array_equal(gram_matrix(x, 1), gram_matrix(x, 3))
