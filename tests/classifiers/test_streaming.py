import shutil
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import LinearSVC

import fishervec as fv
from fishervec.classifiers import descent, svm
from fishervec.classifiers.calibration import probabilities
from fishervec.classifiers.linear import MAX_IMAGES
from fishervec.classifiers.streamed import Streamed
from fishervec.data.folds import assign_folds, hold_out
from fishervec.data.labels import read_labels
from fishervec.metrics.summary import summarize
from fishervec.storage.rows import StoredRows
from tests import samples
from tests.classifiers.test_svm import HALVES, fit, signatures


def on_disk(x):
    stored = StoredRows(*x.shape)
    stored.keep(rows := np.random.default_rng(0).permutation(len(x)), x[rows])
    return stored


def stream(x, labels, nested=False, **settings):
    model = svm.LinearSvm(solver="streaming", **settings)
    return model.learn(on_disk(x), read_labels(labels, len(x)), HALVES, nested=nested)


def test_each_run_reaches_liblinears_weights_on_its_own_images(monkeypatch):
    monkeypatch.setattr(descent, "GAP", 1e-5)
    monkeypatch.setattr(descent, "_COLUMNS", 150)
    x, labels = signatures([200] * 3, 0)
    x = (x - 3) / 20
    used = np.array([np.arange(600) % 3 > 0, np.ones(600, bool)])
    ignored = np.arange(600) % 7 == 0
    tags = np.ma.array(np.eye(3, dtype=int)[labels], mask=ignored[:, None] & [True, False, False])
    solver = descent.Descent(Streamed(on_disk(x), 2), read_labels(tags, 600), used, 1.5, 0.25, 2)
    for weights, rows in zip(solver.solve(np.random.default_rng(0)), used, strict=True):
        for index, own in enumerate([rows & ~ignored, rows, rows]):
            oracle = LinearSVC(C=1.5, intercept_scaling=0.5, tol=1e-8, random_state=0)
            oracle.fit(x[own], labels[own] == index)
            assert_allclose(weights[index], oracle.coef_[0], atol=0.01)


@pytest.mark.parametrize("settings", [{}, {"fusion": "average"}, {"scaling": "range"}])
def test_it_keeps_the_gram_solvers_choices_and_probabilities(settings):
    x, labels = signatures([100] * 4, 0, (0.2, 0))
    x[:, HALVES[1]] *= 1000
    x[:, 0] = 7
    ours, gram = stream(x, labels, **settings), fit(x, labels, **settings)
    assert_array_equal([*ours.C_, *ours.channel_weights_], [*gram.C_, *gram.channel_weights_])
    new = signatures([100] * 4, 1, (0.2, 0))[0] * np.repeat([1, 1000], 200)
    chances = [probabilities(own.logits(new), True) for own in (ours, gram)]
    assert np.abs(np.subtract(*chances)).mean() < 0.01


def test_a_few_folds_calibrate_a_large_set_and_estimate_it(monkeypatch):
    monkeypatch.setattr("fishervec.data.folds._ENOUGH_HELD", 1000)
    monkeypatch.setattr(svm, "_SELECTION_IMAGES", 300)
    x, labels = signatures([1500] * 3, 0, (0.1, 0))
    model = stream(x, labels, nested=True, folds=10)
    outcome = model.validation_.unseen()
    assert len(outcome.scores) == 900
    new, truth = signatures([2000] * 3, 1, (0.1, 0))
    chances = probabilities(model.logits(new), True)
    accuracy = np.mean(chances.argmax(axis=1) == truth)
    assert 0.6 < accuracy < 0.9
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)
    assert outcome.truth.share_matched(outcome.chosen) == pytest.approx(accuracy, abs=0.04)


def test_random_labels_are_estimated_at_chance():
    x, _ = signatures([900], 0)
    labels = np.random.default_rng(0).integers(3, size=900)
    outcome = stream(x, labels, nested=True).validation_.unseen()
    assert outcome.truth.share_matched(outcome.chosen) == pytest.approx(1 / 3, abs=0.05)


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(descent, "_COLUMNS", 64)
    data = signatures([150] * 3, 0)
    assert_array_equal(stream(*data, n_jobs=1).coef_, stream(*data, n_jobs=3).coef_)


def test_a_pass_reads_each_row_once_for_all_classes(monkeypatch):
    monkeypatch.setattr(descent, "MAX_PASSES", 1)
    x, labels = signatures([3] * 200, 0)
    streamed, read, rows = Streamed(stored := on_disk(x), 1), stored.read, []
    stored.read = lambda *own: rows.extend(own[0]) or read(*own)
    used = np.ones((3, 600), bool)
    descent.Descent(streamed, read_labels(labels, 600), used, 1, 1, 1).solve(
        np.random.default_rng(0)
    )
    assert sorted(rows) == list(range(600))


@pytest.mark.slow
def test_the_signatures_are_never_all_held(monkeypatch):
    monkeypatch.setattr(svm, "_SELECTION_IMAGES", 200)
    x, labels = signatures([10_000] * 2, 0)
    stream(x[::100], labels[::100])
    stored, targets = on_disk(x), read_labels(labels, len(x))
    tracemalloc.start()
    svm.LinearSvm(n_jobs=1).learn(stored, targets, HALVES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 8


@pytest.mark.parametrize(
    ("counts", "folds", "scored"),
    [
        ([2000] * 25, 2, 10_000),
        ([500] * 25, 4, 5000),
        ([2000] * 24 + [5], 10, 48_005),
        ([20_000] + [20] * 999, 2, 4194),
    ],
)
def test_rare_classes_get_more_folds_and_are_thinned_last(counts, folds, scored):
    labels, rng = np.repeat(np.arange(len(counts)), counts), np.random.default_rng(0)
    targets = read_labels(labels, len(labels))
    runs, weights = hold_out(targets, dealt := assign_folds(targets, 10, rng), rng)
    assert (runs, np.count_nonzero(weights)) == (folds, scored)
    assert not weights[dealt >= runs].any()
    assert_allclose(np.bincount(labels, weights), np.bincount(labels[dealt < runs]))


@pytest.mark.parametrize("tagged", [False, True])
def test_thinning_common_classes_moves_neither_the_model_nor_its_estimate(monkeypatch, tagged):
    monkeypatch.setattr("fishervec.data.folds._ENOUGH_HELD", 0)
    monkeypatch.setattr("fishervec.data.folds._ENOUGH_OF_A_CLASS", 0)
    monkeypatch.setattr(svm, "_SELECTION_IMAGES", 100)
    x, labels = signatures([3000, 3000, 200, 200], 0, (0.12, 0.12))
    labels = [[int(own) + 2] for own in labels] if tagged else labels
    found = []
    for most in (10**6, 4 * 500):
        monkeypatch.setattr("fishervec.data.folds._MOST_SCORES", most)
        model = stream(x, labels, nested=True, C=0.3, weigh_channels=False)
        figures = summarize(model.validation_.unseen())
        found.append([*probabilities(model.logits(x), not tagged).mean(axis=0), figures["mean_f1"]])
    assert figures["images"] == 500
    assert_allclose(*found, atol=0.03)


@pytest.mark.slow
def test_weights_that_do_not_settle_are_averaged(caplog):
    x, labels = signatures([300] * 4, 0)
    x, new = x[:, :60].copy(), signatures([500] * 4, 1)
    model = svm.LinearSvm(C=1000, folds=2).learn(on_disk(x), read_labels(labels, 1200), [slice(60)])
    oracle = LinearSVC(C=1000).fit(x, labels).score(new[0][:, :60], new[1])
    assert np.mean(model.logits(new[0][:, :60]).argmax(axis=1) == new[1]) > oracle - 0.04
    assert "lower C" in caplog.text


def test_training_streams_by_itself_from_a_cache_or_from_none(home, monkeypatch):
    shutil.copy("train/down/0.png", "train/down/copy.png")
    data, test = fv.read_dataset("train"), fv.read_dataset("test")
    held = fv.ImageClassifier(samples.SMALL_RECIPE).fit(*data)
    monkeypatch.setattr(svm, "_GRAM_BYTES", 1000)
    monkeypatch.setattr(fv.ImageEncoder, "encode_all", None)
    models = [
        fv.ImageClassifier(samples.SMALL_RECIPE).fit(*data, cache=own) for own in (None, "c", "c")
    ]
    for model in models[1:]:
        assert_array_equal(model.classifier_.coef_, models[0].classifier_.coef_)
    assert (models[2].n_cached_, models[2].estimate_["accuracy"]) == (16, 1)
    assert_allclose(
        models[0].predict_proba(test.images), held.predict_proba(test.images), atol=0.02
    )


def test_too_little_disk_is_said_before_encoding(home, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(9, 9, 0))
    recipe = samples.SMALL_RECIPE | {"classifier": {"solver": "streaming"}}
    with pytest.raises(fv.InputError, match="give a cache folder on a larger disk"):
        fv.ImageClassifier(recipe).fit(*fv.read_dataset("train"))


@pytest.mark.parametrize(
    "recipe",
    [
        "perronnin2007",
        {"base": "fast", "adaptation": {}},
        {"base": "fast", "classifier": {"solver": "gram"}},
    ],
)
def test_what_cannot_stream_has_a_limit(recipe):
    labels = ["a", "b"] * (MAX_IMAGES // 2 + 1)
    with pytest.raises(fv.InputError, match="training takes up to 30,000"):
        fv.ImageClassifier(recipe).fit(["missing.jpg"] * len(labels), labels)
