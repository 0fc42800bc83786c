"""Every figure of an evaluation, for each class and over all."""

from typing import Any

import numpy as np

from fishervec.checks import check_real, check_whole
from fishervec.errors import InputError
from fishervec.kernels.compiler import Doubles
from fishervec.metrics.counting import Counter
from fishervec.metrics.outcome import Outcome
from fishervec.metrics.ranking import CONVENTIONS, RANKING_MEASURES
from fishervec.metrics.reliability import Reliability

Measures = dict[str, Doubles | None]  # None where the images do not define one

_ACRONYMS = {"auc": "AUC", "eer": "EER", "f1": "F1"}


def summarize(outcome: Outcome, convention: str = "sklearn") -> dict[str, Any]:
    """Return the figures as plain numbers."""
    truth = outcome.truth
    overall, by_class = measure(
        outcome, convention, Counter.plain(len(truth.matrix), truth.weights)
    )
    names, counts = truth.classes.astype(str).tolist(), truth.matrix.sum(axis=0).tolist()
    classes = {
        name: {"images": count} | _as_numbers(own)
        for name, count, own in zip(names, counts, by_class, strict=True)
    }
    return {"images": len(truth.matrix)} | _as_numbers(overall) | {"classes": classes}


def measure(outcome: Outcome, convention: str, counter: Counter) -> tuple[Measures, list[Measures]]:
    """Measure each class, and average over the classes for which a measure is defined."""
    truth, scores, chosen, _ = outcome
    overall: Measures = {}
    by_class: list[Measures] = [{} for _ in truth.classes]
    if outcome.is_single_label:
        labels = truth.matrix.argmax(axis=1)
        bins = 2 * labels + (scores.argmax(axis=1) == labels)
        counts = counter.tally(bins, 2 * len(by_class)).reshape(len(by_class), 2, -1)
        overall["accuracy"] = _share(counts[:, 1].sum(axis=0), counts.sum(axis=(0, 1)))
        by_class = [{"accuracy": _share(right, right + wrong)} for wrong, right in counts]

    for index, own in enumerate(by_class):
        known = truth.known[:, index]
        members, given = truth.matrix[:, index][known], chosen[:, index][known]
        counting = counter.take(known)
        _, false_alarms, misses, hits = counting.tally(2 * members + given, 4)
        own["precision"] = _share(hits, hits + false_alarms)
        if not outcome.exclusive or "accuracy" not in own:  # or they are the same
            own["recall"] = _share(hits, hits + misses)
        own["f1"] = _share(2 * hits, 2 * hits + false_alarms + misses) if members.any() else None
        own |= dict.fromkeys(RANKING_MEASURES)
        if members.any() and not members.all():
            own |= CONVENTIONS[convention](members, scores[:, index][known], counting)

    averaged = {"mean_class_accuracy": "accuracy"} if overall else {}
    for name, key in (averaged | {f"mean_{key}": key for key in ("f1", *RANKING_MEASURES)}).items():
        defined = [value for own in by_class if (value := own[key]) is not None]
        overall[name] = np.mean(defined, axis=0) if defined else None
    return overall | {"calibration_error": Reliability.of(outcome, counter).error}, by_class


def check_figures(figures: dict[str, Any]) -> None:
    """Refuse a stored estimate that could not be printed."""
    overall = {key: own for key, own in figures.items() if key not in ("classes", "intervals")}
    rows = list(figures["classes"].values())
    if not rows or any(list(row) != list(rows[0]) or "f1" not in row for row in rows):
        raise InputError("the estimate must have the same figures for each class")
    check_whole("the estimate's images", overall["images"], 1, 2**40)
    for key, (low, high) in figures["intervals"].items():
        for value in (low, overall[key], high):
            check_real(f"the estimate's {key}", value, 0, 1)
    for row in (overall, *rows):
        for key, value in row.items():
            check_real(f"the estimate's {key}", 0 if value is None else value, 0, 2**40)


def weakest_classes(figures: dict[str, Any]) -> list[str]:
    """Name the classes that have an F1, from the lowest."""
    f1 = {name: own["f1"] for name, own in figures["classes"].items() if own["f1"] is not None}
    return sorted(f1, key=f1.__getitem__)


def title(key: str) -> str:
    """A measure's name, for people."""
    return " ".join(_ACRONYMS.get(word, word) for word in key.split("_"))


def show(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def _share(part: Doubles, whole: Doubles) -> Doubles | None:
    return part / whole if whole.all() else None


def _as_numbers(measures: Measures) -> dict[str, Any]:
    return {key: None if own is None else own.clip(0, 1).item() for key, own in measures.items()}
