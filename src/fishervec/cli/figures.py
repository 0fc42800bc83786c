"""The output of ``train`` and ``evaluate``."""

import json
from typing import Any

from fishervec.cli.terminal import print_table, say
from fishervec.errors import some
from fishervec.metrics.summary import show, title, weakest_classes

_HEADLINES = ("accuracy", "mean_class_accuracy", "mean_f1", "mean_average_precision")
_WEAKEST = 5  # classes


def print_figures(figures: dict[str, Any], format: str) -> None:
    if format == "json":
        print(json.dumps(figures, indent=2))
        return
    _print_classes(figures["classes"], "class")
    print()
    print_table(
        [(title(key), show(value)) for key, value in figures.items() if key != "classes"], 1
    )


def print_estimate(estimate: dict[str, Any] | None, format: str = "table") -> None:
    if estimate is None:
        say("There is no estimate of its quality: each class has only copies of one picture")
    if format == "json":
        print(json.dumps(estimate, indent=2))
    elif estimate is not None:
        rows = [
            (title(key), show(estimate[key]), f"{low:.3f} to {high:.3f}")
            for key, (low, high) in estimate["intervals"].items()
            if key in _HEADLINES
        ]
        print_table(
            [(f"cross-validated on {estimate['images']:,} images", "", "95% interval"), *rows], 1
        )
        print()
        columns = ("images", "accuracy", "precision", "recall", "f1")
        classes = {
            name: {key: own for key, own in figures.items() if key in columns}
            for name, figures in estimate["classes"].items()
        }
        if weakest := weakest_classes(estimate)[:_WEAKEST]:
            _print_classes({name: classes[name] for name in weakest}, "weakest classes")
        if unknown := [name for name, own in classes.items() if own["f1"] is None]:
            say(f"There is no estimate for {some(unknown)}: each has too few different pictures")


def _print_classes(classes: dict[str, dict[str, Any]], heading: str) -> None:
    header = [heading, *map(title, next(iter(classes.values())))]
    print_table([header, *([name, *map(show, row.values())] for name, row in classes.items())], 1)
