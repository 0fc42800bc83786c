"""Importing less, because imports are most of a short command's time."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_UNUSED = "scipy.stats"


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(_UNUSED) is self:
            del sys.modules[_UNUSED]
        return getattr(import_module(_UNUSED), name)


def defer_scipy_stats() -> None:
    """Import it on first use. scikit-learn asks for it at once, which takes a third of the start.

    The standard `LazyLoader` will not do: an ``import`` statement already counts as a use.
    """
    sys.modules.setdefault(_UNUSED, _Deferred(_UNUSED))
