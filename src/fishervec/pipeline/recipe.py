"""Recipes: small TOML files that name the channels and the classifier."""

import copy
import difflib
import os
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from fishervec.checks import check_choice
from fishervec.classifiers.base import Classifier
from fishervec.classifiers.linear import LinearClassifier, MapDecoder
from fishervec.classifiers.svm import LinearSvm
from fishervec.data.images import check_pixels
from fishervec.data.text import read_text
from fishervec.descriptors.base import Descriptor
from fishervec.encoders.base import SetEncoder
from fishervec.encoders.per_class import Adaptation, check_adaptable
from fishervec.encoders.words import LogLikelihood
from fishervec.errors import InputError, naming
from fishervec.pipeline.components import CLASSIFIERS, DESCRIPTORS, ENCODERS
from fishervec.storage.component import Component
from fishervec.storage.model_file import settings_of

RecipeLike = str | os.PathLike[str] | Mapping[str, Any]
Channels = dict[str, tuple[Descriptor, SetEncoder[Any]]]
Part = TypeVar("Part", bound=Component)

MAX_CHANNELS = 16

_FOLDER = Path(__file__).with_name("recipes")
_MAX_BYTES = 10**6
_DEFAULT_PIXELS = 256 * 256
_SET_BY_CALLER = {"n_jobs", "random_state"}


@dataclass(frozen=True)
class Recipe:
    pixels: int
    channels: Channels
    adaptation: Adaptation | None
    classifier: Classifier

    def encodes_like(self, pixels: int, channels: Channels) -> bool:
        """Whether it has this image size, and channels of these settings, seeds apart."""
        own, other = (
            {name: list(map(settings_of, parts)) for name, parts in some.items()}
            for some in (self.channels, channels)
        )
        return (self.pixels, own) == (pixels, other)

    def check_encoders(self, encoders: Iterable[SetEncoder[Any]]) -> None:
        """Refuse encoders, its own or another model's, that it cannot learn classes from."""
        if self.adaptation is not None and not isinstance(self.classifier, LinearClassifier):
            raise InputError(f"{type(self.classifier).__name__} does not go with [adaptation]")
        for encoder in encoders:
            is_ratio = isinstance(encoder, LogLikelihood) and self.adaptation is not None
            if isinstance(self.classifier, MapDecoder) and not is_ratio:
                raise InputError("MapDecoder needs [adaptation], and LogLikelihood encoders only")
            if self.adaptation is not None:
                check_adaptable(encoder)
            elif isinstance(encoder, LogLikelihood):
                raise InputError("a LogLikelihood encoder needs a recipe with [adaptation]")


def recipe_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def read_recipe(recipe: RecipeLike) -> Recipe:
    """Build unfitted parts from a built-in recipe's name, a TOML file, or the same as a dict."""
    if isinstance(recipe, Mapping):
        with naming("recipe"):
            return _build(recipe)
    with naming(recipe):
        return _build(_read_table(recipe))


def whole_recipe(recipe: RecipeLike) -> dict[str, Any]:
    """Return a checked table that needs neither a file nor a base, to be stored."""
    read_recipe(recipe)
    table = _with_base(recipe if isinstance(recipe, Mapping) else _read_table(recipe))
    return {key: copy.deepcopy(own) for key, own in table.items() if key != "base"}


def _read_table(recipe: str | os.PathLike[str]) -> dict[str, Any]:
    path = _FOLDER / f"{recipe}.toml" if recipe in recipe_names() else Path(str(recipe))
    if not path.is_file():
        raise InputError(f"no such recipe; give a TOML file or {', '.join(recipe_names())}")
    text = read_text(path, _MAX_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; replace its no-break spaces" * ("\xa0" in text)  # as pasted from a web page
        raise InputError(f"is not valid TOML: {error}{hint}") from error


def _with_base(table: Mapping[str, Any]) -> Mapping[str, Any]:
    if "base" not in table:
        return table
    check_choice("base", table["base"], recipe_names())
    base = _with_base(_read_table(table["base"]))
    merged = _drop_false(_merge(base, table), ["adaptation"])
    if isinstance(channels := merged["channels"], Mapping):
        merged["channels"] = _drop_false(channels, base["channels"])
    return merged


def _drop_false(table: Mapping[str, Any], droppable: Collection[str]) -> dict[str, Any]:
    _check_keys({key: value for key, value in table.items() if value is False}, droppable)
    return {key: value for key, value in table.items() if value is not False}


def _merge(old: Any, new: Any) -> Any:
    """Lay one table over another. A part of another type starts afresh."""
    if not isinstance(old, Mapping) or not isinstance(new, Mapping):
        return new
    if new.get("type", old.get("type")) != old.get("type"):
        return new
    return {**old, **{key: _merge(old.get(key), value) for key, value in new.items()}}


def _build(table: Mapping[str, Any]) -> Recipe:
    _check_keys(table, ("base", "pixels", "channels", "adaptation", "classifier"))
    table = _with_base(table)
    pixels = table.get("pixels", _DEFAULT_PIXELS)
    check_pixels(pixels)
    named = table.get("channels")
    if not isinstance(named, Mapping) or not 1 <= len(named) <= MAX_CHANNELS:
        raise InputError(f"needs 1 to {MAX_CHANNELS} channels, such as [channels.sift]")
    channels = {}
    for name, channel in named.items():
        with naming(f"channel {name}"):
            _check_keys(channel, ("descriptor", "encoder"))
            channels[str(name)] = (
                _build_part("descriptor", channel.get("descriptor"), DESCRIPTORS),
                _build_part("encoder", channel.get("encoder"), ENCODERS),
            )
    classifier = table.get("classifier", {})
    if isinstance(classifier, Mapping):
        classifier = {"type": LinearSvm.__name__, **classifier}
    with naming("adaptation"):
        adaptation = (
            _configure(Adaptation(), table["adaptation"]) if "adaptation" in table else None
        )
    return Recipe(pixels, channels, adaptation, _build_part("classifier", classifier, CLASSIFIERS))


def _build_part(role: str, table: Any, kinds: Collection[type[Part]]) -> Part:
    by_name = {kind.__name__: kind for kind in kinds}
    with naming(role):
        if not isinstance(table, Mapping) or str(table.get("type")) not in by_name:
            raise InputError(f"needs a type, which is one of {', '.join(by_name)}")
        settings = {key: value for key, value in table.items() if key != "type"}
        return _configure(by_name[table["type"]](), settings)


def _configure(part: Part, settings: Any) -> Part:
    _check_keys(settings, [key for key in part.get_params() if key not in _SET_BY_CALLER])
    part.set_params(**settings)._check_settings()
    return part


def _check_keys(table: Any, known: Collection[str]) -> None:
    if not isinstance(table, Mapping):
        raise InputError(f"must be a table with the keys {', '.join(known)}")
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise InputError(f"unknown key {key!r}; {hint}")
