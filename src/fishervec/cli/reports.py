"""The output of ``train``, ``evaluate`` and ``info``."""

import copy
import json
from typing import Any

from fishervec.classifiers.base import Classifier
from fishervec.cli.terminal import print_table, say
from fishervec.errors import some
from fishervec.metrics.summary import show, title, weakest_classes
from fishervec.pipeline.classifier import ImageClassifier
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.pipeline.index import ImageIndex
from fishervec.storage.component import Component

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


def print_model(model: Component) -> None:
    if isinstance(model, ImageIndex):
        lists = model.lists_
        print_table([
            ("index", f"{len(model.codes_):,} images"),
            ("codes", f"{model.compressor_.n_bytes} bytes, {model.compressor_.quantizer}"),
            ("search", f"in {lists.probes_} of {len(lists.centres_)} lists" if lists else "exact"),
            *(("folder", own) for own in (model.paths_.folders_ if model.paths_ else ())),
        ])  # fmt: skip
        print()
        model = (
            copy.copy(model.encoder_).set_params(
                recipe=model.recipe, random_state=model.random_state
            )
            if model.recipe_
            else model.encoder_
        )
    if not isinstance(model, ImageClassifier | ImageEncoder):
        print_table([("model", _describe(model))])
        return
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
        table = [["class", *model.classes_], ["images", *model.class_counts_]]
        if model.thresholds_ is not None:
            table.append(["threshold", *map(show, model.thresholds_)])
        print_table(list(zip(*table, strict=True)), 1)
        if model.estimate_ is not None:
            print()
            print_estimate(model.estimate_)


def _name_recipe(model: ImageClassifier | ImageEncoder) -> object:
    return "given as a dict" if isinstance(model.recipe, dict) else model.recipe


def _describe_classifier(classifier: Classifier) -> str:
    return ", ".join([type(classifier).__name__, *classifier.summary()])


def _describe(part: Component) -> str:
    settings = part.get_params(deep=False)
    shown = (
        f"{key}={settings[key]!r}"
        for key in settings
        if key not in ("n_jobs", "random_state", "device")
    )
    weights = f", with the weights {part.digest_}" if hasattr(part, "digest_") else ""
    return f"{type(part).__name__}({', '.join(shown)}){weights}"
