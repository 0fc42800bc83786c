import numpy as np
import pytest
from sklearn import metrics

from fishervec.data.labels import Tags, read_labels
from fishervec.metrics import measure_as_voc, measure_ranking, summarize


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
