"""The public names, read from `__init__.pyi` so that type checkers and programs see one list."""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

MODULES = {
    alias.name: str(line.module)
    for line in ast.parse(Path(__file__).with_name("__init__.pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}


def find(name: str) -> Any:
    if name not in MODULES:
        raise AttributeError(f"module 'fishervec' has no attribute {name!r}")
    return getattr(import_module(MODULES[name]), name)


def public_subclasses(base: type, package: str) -> tuple[type[Any], ...]:
    """Look within ``package`` alone: the layers above it may be waiting for the answer."""
    found = (find(name) for name, module in MODULES.items() if module.startswith(f"{package}."))
    return tuple(own for own in found if isinstance(own, type) and issubclass(own, base))
