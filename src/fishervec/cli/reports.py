"""The output of ``fishervec evaluate`` and ``fishervec info``."""

import json
from typing import Any

from fishervec.classifiers.base import Classifier
from fishervec.cli.terminal import print_table
from fishervec.pipeline.classifier import ImageClassifier
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.storage.component import Component

_TITLES = {"auc": "AUC", "eer": "EER", "f1": "F1"}


def print_figures(figures: dict[str, Any], format: str) -> None:
    if format == "json":
        print(json.dumps(figures, indent=2))
        return
    classes = figures["classes"]
    header = ["class", *map(_title, next(iter(classes.values())))]
    print_table([header, *([name, *map(_show, row.values())] for name, row in classes.items())], 1)
    print()
    print_table(
        [(_title(key), _show(value)) for key, value in figures.items() if key != "classes"], 1
    )


def print_model(model: ImageClassifier | ImageEncoder) -> None:
    is_classifier = isinstance(model, ImageClassifier)
    encoder = model.encoder_ if is_classifier else model
    columns = model.columns_
    each = " for each class" * (is_classifier and model.adapted_ is not None)
    rows: list[tuple[str, object]] = [
        ("model", type(model).__name__),
        ("recipe", _name_recipe(model)),
        ("seed", model.random_state),
        ("image size", f"about {encoder.pixels_:,} pixels"),
        ("signature", f"{max(own.stop for own in columns.values()):,} values{each}"),
    ]
    if is_classifier:
        task = "one label an image" if model.label_form_ == "single" else "any labels an image"
        rows.append(("trained on", f"{model.n_images_:,} images, {task}"))
        rows.append(("classifier", _describe_classifier(model.classifier_)))
    if encoder.recipe != model.recipe:
        rows.append(("channels from", f"another model, with the recipe {_name_recipe(encoder)}"))
    print_table(rows)
    for name, own in columns.items():
        weight = f", weight {model.channel_weights_[name]:.2f}" if is_classifier else ""
        print()
        print_table([
            ("channel", f"{name}: {own.stop - own.start:,} values{weight}"),
            ("descriptor", _describe(encoder.descriptors_[name])),
            ("encoder", _describe(encoder.encoders_[name])),
        ])  # fmt: skip
    if is_classifier:
        print()
        print_table(
            [("class", "images"), *zip(model.classes_, model.class_counts_, strict=True)], 1
        )


def _name_recipe(model: ImageClassifier | ImageEncoder) -> object:
    return "given as a dict" if isinstance(model.recipe, dict) else model.recipe


def _describe_classifier(classifier: Classifier) -> str:
    return ", ".join([type(classifier).__name__, *classifier.summary()])


def _describe(part: Component) -> str:
    settings = part.get_params()
    shown = (
        f"{key}={settings[key]!r}" for key in settings if key not in ("n_jobs", "random_state")
    )
    return f"{type(part).__name__}({', '.join(shown)})"


def _title(key: str) -> str:
    return " ".join(_TITLES.get(word, word) for word in key.split("_"))


def _show(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
