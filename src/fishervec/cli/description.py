"""The output of ``info``."""

import copy

from fishervec.cli.figures import print_estimate
from fishervec.cli.terminal import print_table
from fishervec.metrics.summary import show
from fishervec.pipeline.classifier import ImageClassifier
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.pipeline.index import ImageIndex
from fishervec.storage.component import Component


def print_model(model: Component) -> None:
    if isinstance(model, ImageIndex):
        _print_index(model)
    elif isinstance(model, ImageClassifier):
        _print_classifier(model)
    elif isinstance(model, ImageEncoder):
        print_table(_outline(model, model))
        _print_channels(model, model.columns_, {})
    else:
        print_table([("model", _describe(model))])


def _print_index(index: ImageIndex) -> None:
    lists, encoder = index.lists_, copy.copy(index.encoder_)
    print_table([
        ("index", f"{len(index.codes_):,} images"),
        ("codes", f"{index.compressor_.n_bytes} bytes, {index.compressor_.quantizer}"),
        ("search", f"in {lists.probes_} of {len(lists.centres_)} lists" if lists else "exact"),
        *(("folder", own) for own in (index.paths_.folders_ if index.paths_ else ())),
    ])  # fmt: skip
    print()
    if index.recipe_:  # show what the user gave, not what the index derived from it
        encoder.set_params(recipe=index.recipe, random_state=index.random_state)
    print_model(encoder)


def _print_classifier(model: ImageClassifier) -> None:
    encoder, classifier = model.encoder_, model.classifier_
    task = "one label an image" if model.label_form_ == "single" else "any labels an image"
    rows = [
        *_outline(model, encoder, per_class=model.adapted_ is not None),
        ("trained on", f"{model.n_images_:,} images, {task}"),
        ("classifier", ", ".join([type(classifier).__name__, *classifier.summary()])),
    ]
    if encoder.recipe != model.recipe:
        rows.append(("channels from", f"another model, with the recipe {_name_recipe(encoder)}"))
    print_table(rows)
    _print_channels(encoder, model.columns_, model.channel_weights_)
    print()
    table = [["class", *model.classes_], ["images", *model.class_counts_]]
    if model.thresholds_ is not None:
        table.append(["threshold", *map(show, model.thresholds_)])
    print_table(list(zip(*table, strict=True)), 1)
    if model.estimate_ is not None:
        print()
        print_estimate(model.estimate_)


def _outline(
    model: ImageClassifier | ImageEncoder, encoder: ImageEncoder, per_class: bool = False
) -> list[tuple[str, object]]:
    length = max(own.stop for own in model.columns_.values())
    return [
        ("model", type(model).__name__),
        ("recipe", _name_recipe(model)),
        ("seed", model.random_state),
        ("image size", f"about {encoder.pixels_:,} pixels"),
        ("signature", f"{length:,} values{' for each class' * per_class}"),
    ]


def _print_channels(
    encoder: ImageEncoder, columns: dict[str, slice], weights: dict[str, float]
) -> None:
    for name, own in columns.items():
        weight = f", weight {weights[name]:.2f}" if weights else ""
        print()
        print_table([
            ("channel", f"{name}: {own.stop - own.start:,} values{weight}"),
            ("descriptor", _describe(encoder.descriptors_[name])),
            ("encoder", _describe(encoder.encoders_[name])),
        ])  # fmt: skip


def _name_recipe(model: ImageClassifier | ImageEncoder) -> object:
    return "given as a dict" if isinstance(model.recipe, dict) else model.recipe


def _describe(part: Component) -> str:
    settings = part.get_params(deep=False)
    shown = (
        f"{key}={settings[key]!r}"
        for key in settings
        if key not in ("n_jobs", "random_state", "device")
    )
    weights = f", with the weights {part.digest_}" if hasattr(part, "digest_") else ""
    return f"{type(part).__name__}({', '.join(shown)}){weights}"
