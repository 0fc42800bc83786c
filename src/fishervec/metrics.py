"""From scores to figures of merit. docs/command-line.md defines each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import auc, average_precision_score, roc_curve

from fishervec.data.labels import Targets

RANKING_MEASURES = ("auc", "average_precision", "eer", "max_f1")


def measure_ranking(truth: NDArray[np.bool_], scores: NDArray[Any]) -> dict[str, float]:
    """Measure how well one class's scores put its images first. Both sides must be present."""
    false_rate, recall, _ = roc_curve(truth, scores, drop_intermediate=False)
    positives, negatives = truth.sum(), (~truth).sum()
    hits = recall * positives
    return {
        "auc": float(auc(false_rate, recall)),
        "average_precision": float(average_precision_score(truth, scores)),
        # The false-positive rate less the miss rate rises along the curve, and passes 0 once.
        "eer": float(np.interp(0, false_rate + recall - 1, false_rate)),
        "max_f1": float(np.max(2 * hits / (hits + false_rate * negatives + positives))),
    }


def measure_as_voc(truth: NDArray[np.bool_], scores: NDArray[Any]) -> dict[str, float]:
    """The same, with the AUC of VOC 2006 and the average precision of VOC 2007."""
    false_rate, recall, _ = roc_curve(truth, scores, drop_intermediate=False)
    hits = truth[np.argsort(-scores, kind="stable")].cumsum()
    precision = hits / np.arange(1, len(hits) + 1)
    at_each_tenth = [precision[10 * hits >= tenths * hits[-1]].max() for tenths in range(11)]
    return measure_ranking(truth, scores) | {
        "auc": float(np.diff(false_rate) @ recall[:-1]),
        "average_precision": float(np.mean(at_each_tenth)),
    }


CONVENTIONS = {"sklearn": measure_ranking, "voc": measure_as_voc}


def summarize(targets: Targets, scores: NDArray[Any], convention: str) -> dict[str, Any]:
    """Measure each class, and average over the classes for which a measure is defined."""
    truth, classes = targets.matrix, targets.classes.astype(str).tolist()
    is_single_label = bool((truth.sum(axis=1) == 1).all() and targets.known.all())
    correct = scores.argmax(axis=1) == truth.argmax(axis=1)
    per_class: dict[str, dict[str, Any]] = {}
    for name, members, known, column in zip(
        classes, truth.T, targets.known.T, scores.T, strict=True
    ):
        figures = per_class[name] = {"images": int(members.sum())}
        if is_single_label:
            figures["accuracy"] = float(correct[members].mean()) if members.any() else None
        figures |= dict.fromkeys(RANKING_MEASURES)
        if members.any() and not members[known].all():
            figures |= CONVENTIONS[convention](members[known], column[known])

    def mean(measure: str) -> float | None:
        defined = [row[measure] for row in per_class.values() if row[measure] is not None]
        return float(np.mean(defined)) if defined else None

    summary: dict[str, Any] = {"images": len(truth)}
    if is_single_label:
        summary |= {"accuracy": float(correct.mean()), "mean_class_accuracy": mean("accuracy")}
    return (
        summary | {f"mean_{name}": mean(name) for name in RANKING_MEASURES} | {"classes": per_class}
    )
