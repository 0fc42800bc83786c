"""A tree of components as one safetensors file. docs/model-format.md describes it."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from fishervec import __version__
from fishervec.errors import InputError, naming
from fishervec.storage.atomic import check_output, write_atomically
from fishervec.storage.component import Component
from fishervec.storage.migrations import FORMAT_VERSION, as_first_stored, check_version, migrate

Arrays = dict[str, NDArray[Any]]
Types = Mapping[str, type[Component]]

_KEY = "fishervec"
_MALFORMED = (
    SafetensorError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)
_RUNTIME_SETTINGS = {"n_jobs", "device"}  # say how to compute, not what


def check_model_output(path: Path, inputs: Iterable[Path] = (), kind: str = "model") -> None:
    check_output(path, kind, lambda own: _kind_of(own) == kind, inputs)


def checksum_of(parts: Any) -> str:
    """Hash everything that a file would hold of some components, alike in every release."""

    def simplify(node: dict[str, Any]) -> dict[str, Any]:
        if node.keys() == {"type", "settings", "learnt"} and isinstance(node["type"], str):
            node["settings"] = as_first_stored(node["type"], node["settings"])
        return node

    arrays: Arrays = {}
    tree = json.loads(json.dumps(_flatten(parts, "", arrays)), object_hook=simplify)
    return _checksum(tree, arrays)


def settings_of(part: Component) -> Any:
    """Return its type and its settings but the seed, as a file would hold them."""
    node = _flatten(part, "", None)
    return node["type"], node["settings"] | {"random_state": None}


def write_model(path: Path, model: Component) -> None:
    check_model_output(path, kind=model._kind)
    write_atomically(path, model_bytes(model))


def model_bytes(model: Component) -> bytes:
    arrays: Arrays = {}
    tree = _flatten(model, "model", arrays)
    header = {
        "format_version": FORMAT_VERSION,
        "kind": model._kind,
        "written_by": __version__,
        "sha256": _checksum(tree, arrays),
        "model": tree,
    }
    return safetensors.numpy.save(arrays, {_KEY: json.dumps(header)})


def read_model(path: Path, types: Types) -> Component:
    """Rebuild a model from ``types`` alone, checking every part of it."""
    with naming(path):
        if not path.is_file():
            raise InputError("is not a file" if path.exists() else "no such file")
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads(file.metadata()[_KEY])
                check_version(header["format_version"], FORMAT_VERSION)
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if header["sha256"] != _checksum(header["model"], arrays):
                raise InputError("the model is damaged: its contents do not match its checksum")
            migrate(header["model"], header["format_version"])
            return _rebuild_component(header["model"], arrays, types)
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot be read ({error})") from error
        except _MALFORMED as error:
            raise InputError("is not a fishervec model, or is incomplete") from error


def _kind_of(path: Path) -> str | None:
    try:
        with safe_open(path, "numpy") as file:
            return json.loads(file.metadata()[_KEY]).get("kind", "model")
    except _MALFORMED:
        return None


def _checksum(tree: Any, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {list(array.shape)}".encode())
        digest.update(array.data)
    return digest.hexdigest()


def _flatten(value: Any, name: str, arrays: Arrays | None) -> Any:
    """Turn a value into JSON. Its arrays go into ``arrays``, or become lists if that is None."""
    match value:
        case Component():
            settings = value.get_params(deep=False)
            return {
                "type": type(value).__name__,
                "settings": {
                    key: _flatten(setting, key, None)
                    for key, setting in settings.items()
                    if key not in _RUNTIME_SETTINGS
                },
                "learnt": {
                    key[:-1]: _flatten(getattr(value, key), f"{name}.{key[:-1]}", arrays)
                    for key in value._learnt
                    if arrays is not None  # as a setting, it is only a pattern to be cloned
                },
            }
        case np.ndarray() if arrays is not None and value.dtype.kind in "fiu":
            arrays[name] = np.ascontiguousarray(value)
            return {"array": name}
        case np.ndarray() | np.generic():
            return value.tolist()
        case Mapping():
            return {"items": {k: _flatten(v, f"{name}.{k}", arrays) for k, v in value.items()}}
        case list() | tuple():
            return [_flatten(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
        case os.PathLike():
            return os.fspath(value)
        case np.random.RandomState() | np.random.Generator():
            return None  # used up: it could not make this model again
    return value


def _rebuild(node: Any, arrays: Arrays | None, types: Types) -> Any:
    match node:
        case {"array": name} if arrays is not None:
            return arrays.pop(name)  # if used again and again, a small file could fill the memory
        case {"items": items}:
            return {key: _rebuild(item, arrays, types) for key, item in items.items()}
        case dict():
            return _rebuild_component(node, arrays, types)
        case list():
            return tuple(_rebuild(item, arrays, types) for item in node)
    return node


def _rebuild_component(node: Any, arrays: Arrays | None, types: Types) -> Component:
    if node["type"] not in types:
        raise InputError(f"holds a {node['type']}, which fishervec {__version__} does not have")
    kind = types[node["type"]]
    # Were a missing setting filled in from today's default, the model could change with it.
    if set(node["settings"]) != set(kind._get_param_names()) - _RUNTIME_SETTINGS:
        raise InputError(f"the settings of its {node['type']} are not those of this format")
    component = kind(**{k: _rebuild(v, None, types) for k, v in node["settings"].items()})
    component._check_settings()
    if arrays is None:
        return component
    for key in kind._learnt:
        setattr(component, key, _rebuild(node["learnt"][key[:-1]], arrays, types))
    component._prepare()
    return component
