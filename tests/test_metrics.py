from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from fishervec.classifiers.calibration import decide, probabilities
from fishervec.data.labels import Tags, read_labels
from fishervec.metrics import intervals, ranking, summary
from fishervec.metrics.counting import Counter
from fishervec.metrics.outcome import Outcome


def measure_ranking(truth, scores):
    return {key: own.item() for key, own in ranking.measure_ranking(truth, scores).items()}


def measure_as_voc(truth, scores):
    return {key: own.item() for key, own in ranking.measure_as_voc(truth, scores).items()}


def summarize(truth, scores, convention):
    return summary.summarize(Outcome(truth, scores, scores >= 0.5, False), convention)


def drawn(count, exclusive, seed=0, sharpness=1):
    """Labels that follow known probabilities, and a model that is calibrated at sharpness 1."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 2, (count, 3)) - (0, 1, 2)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    truth = read_labels(labels if exclusive else logits > rng.logistic(size=logits.shape), count)
    scores = probabilities(logits * sharpness, exclusive)
    return Outcome(truth, scores, decide(scores, exclusive), exclusive)


def test_a_worked_example():
    figures = measure_ranking(np.array([1, 0, 1, 0], bool), np.array([0.9, 0.8, 0.7, 0.1]))
    assert figures == pytest.approx(
        {"auc": 0.75, "average_precision": 5 / 6, "eer": 0.5, "max_f1": 0.8}
    )


@pytest.mark.parametrize(
    ("scores", "auc", "eer"), [([1, 1, 0], 1, 0), ([0, 0, 1], 0, 1), ([1] * 3, 0.5, 0.5)]
)
def test_perfect_reversed_and_tied_rankings(scores, auc, eer):
    figures = measure_ranking(np.array([True, True, False]), np.array(scores))
    assert (figures["auc"], figures["eer"]) == (auc, eer)


@pytest.mark.parametrize("seed", range(5))
def test_measures_equal_a_search_over_thresholds(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(300) < 0.3
    scores = (truth + rng.normal(size=300)).round(2)
    figures = measure_ranking(truth, scores)
    decisions = scores >= np.unique(scores)[:, None]
    f1 = 2 * (decisions & truth).sum(axis=1) / (decisions.sum(axis=1) + truth.sum())
    worse_rate = np.maximum(decisions[:, ~truth].mean(axis=1), 1 - decisions[:, truth].mean(axis=1))
    assert figures["max_f1"] == pytest.approx(f1.max())
    assert figures["eer"] == pytest.approx(worse_rate.min(), abs=0.012)
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert figures["average_precision"] == pytest.approx(
        metrics.average_precision_score(truth, scores)
    )


def test_a_class_without_images_is_left_out_of_the_means():
    truth = np.eye(3, dtype=bool)[[0, 0, 0, 1]]
    scores = np.array([[0.8, 0.1, 0.1], [0.7, 0.2, 0.1], [0.3, 0.1, 0.6], [0.1, 0.8, 0.1]])
    figures = summarize(read_labels(truth, 4), scores, "sklearn")
    assert (figures["accuracy"], figures["mean_auc"]) == (0.75, 1)
    assert figures["mean_class_accuracy"] == pytest.approx(5 / 6)
    assert figures["classes"]["2"]["auc"] is None
    assert "accuracy" not in summarize(read_labels(truth | truth[::-1], 4), scores, "sklearn")


def test_vocs_conventions_on_a_worked_example():
    truth, scores = np.array([1, 0, 1, 0, 0, 1], bool), np.array([9, 8, 7, 5, 3, 3])
    figures = measure_as_voc(truth, scores)
    # Of nine pairs, five are in order and one is tied.
    assert (figures["auc"], measure_ranking(truth, scores)["auc"]) == pytest.approx(
        (5 / 9, 5.5 / 9)
    )
    assert figures["average_precision"] == pytest.approx((4 * 1 + 3 * 2 / 3 + 4 * 0.5) / 11)


@pytest.mark.parametrize("seed", range(5))
def test_vocs_conventions_equal_their_definitions(seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(200) < 37
    scores = truth + rng.normal(size=200)
    precision, recall, _ = metrics.precision_recall_curve(truth, scores)
    best = [precision[:-1][recall[:-1] >= level / 10].max() for level in range(11)]
    assert measure_as_voc(truth, scores)["average_precision"] == pytest.approx(np.mean(best))
    tied = scores.round()
    assert measure_as_voc(truth, tied)["auc"] == pytest.approx(
        np.mean(tied[truth, None] > tied[~truth])
    )


@pytest.mark.parametrize("convention", ["sklearn", "voc"])
def test_an_ignored_label_is_not_scored(convention):
    labels = [Tags(["a"]), Tags(["b"], ignored=["a"]), Tags([])]
    scores = np.array([[0.5, 0.5], [0.9, 0.4], [0.1, 0.1]])
    figures = summarize(read_labels(labels, 3), scores, convention)["classes"]
    assert (figures["a"]["auc"], figures["b"]["auc"]) == (1, 0.5)


def test_equal_groups_of_ties_keep_the_credit_between_them():
    truth, scores = np.array([1, 0] * 3, bool), np.repeat([3, 2, 1], 2)
    assert measure_as_voc(truth, scores)["auc"] == pytest.approx(3 / 9)


@pytest.mark.parametrize("exclusive", [True, False])
def test_decisions_are_measured_as_in_scikit_learn(exclusive):
    outcome = drawn(300, exclusive)
    figures = summary.summarize(outcome)
    keys = ("precision", "accuracy" if exclusive else "recall", "f1")
    found = [[own[key] for own in figures["classes"].values()] for key in keys]
    expected = metrics.precision_recall_fscore_support(outcome.truth.matrix, outcome.chosen)[:3]
    assert np.array(found) == pytest.approx(np.array(expected))
    assert figures["mean_f1"] == pytest.approx(expected[2].mean())
    assert summary.weakest_classes(figures) == [str(index) for index in expected[2].argsort()]


@pytest.mark.parametrize("exclusive", [True, False])
def test_the_calibration_error_equals_its_definition(exclusive):
    outcome = drawn(5000, exclusive, sharpness=3)
    claimed = outcome.chosen if exclusive else outcome.truth.known
    chances, facts = outcome.scores[claimed], outcome.truth.matrix[claimed]
    bins = [(low / 15 <= chances) & (chances < (low + 1) / 15 + (low == 14)) for low in range(15)]
    gaps = [b.mean() * abs(chances[b].mean() - facts[b].mean()) for b in bins if b.any()]
    assert summary.summarize(outcome)["calibration_error"] == pytest.approx(sum(gaps))
    assert summary.summarize(drawn(5000, exclusive))["calibration_error"] < 0.025 < sum(gaps) / 3


@pytest.mark.parametrize("convention", ["sklearn", "voc"])
@pytest.mark.parametrize("exclusive", [True, False])
def test_a_weight_is_the_same_as_repeating_an_image(exclusive, convention):
    outcome, weights = drawn(100, exclusive), np.random.default_rng(0).integers(1, 4, (100, 2))
    weighed = summary.measure(outcome, convention, Counter(np.arange(100), weights * 1.0))[0]
    for column, counts in enumerate(weights.T):
        repeated = summary.summarize(outcome.take(np.repeat(np.arange(100), counts)), convention)
        for key, values in weighed.items():
            assert values[column] == pytest.approx(repeated[key]), key


def spans(outcome):
    return intervals.find_intervals(outcome, summary.summarize(outcome))


@pytest.mark.parametrize("exclusive", [True, False])
def test_intervals_hold_the_true_figure_about_19_times_in_20(exclusive):
    true = summary.summarize(drawn(100_000, exclusive, seed=999))
    found = [spans(drawn(300, exclusive, seed)) for seed in range(100)]
    for key in ("mean_auc", "mean_average_precision", "mean_f1", *["accuracy"] * exclusive):
        assert 88 <= sum(own[key][0] <= true[key] <= own[key][1] for own in found) <= 99, key


def test_an_interval_heeds_copies_and_few_images_but_not_blocks(monkeypatch):
    outcome, rows = drawn(400, True), np.repeat(np.arange(400), 4)
    expected = spans(outcome)["accuracy"]
    copied = outcome.take(rows)._replace(truth=replace(outcome.truth.take(rows), groups=rows))
    assert spans(copied)["accuracy"] == pytest.approx(expected)
    monkeypatch.setattr(intervals, "_BLOCKS", 150)
    monkeypatch.setattr(intervals, "_VALUES_TOGETHER", 10_000)
    assert spans(outcome)["accuracy"] == pytest.approx(expected, abs=0.007)
    right = np.flatnonzero((outcome.chosen == outcome.truth.matrix).all(axis=1))[:10]
    assert spans(outcome.take(right))["accuracy"] == pytest.approx((0.7225, 1), abs=1e-4)
