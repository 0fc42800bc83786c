"""How kernels are compiled: on first use, for one signature, and cached on disk."""

import functools
import hashlib
import inspect
import math
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, get_args

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from fishervec.errors import logger
from fishervec.kernels.target import INSTRUCTION_SET
from fishervec.locks import fork_safe_lock

P = ParamSpec("P")
R = TypeVar("R")

# A kernel's annotations are its Numba signature. Inputs are declared read-only, so that
# writable and read-only arrays share one compiled version.
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
In1 = Annotated[Floats, types.Array(types.float32, 1, "C", readonly=True)]
In2 = Annotated[Floats, types.Array(types.float32, 2, "C", readonly=True)]
In3 = Annotated[Floats, types.Array(types.float32, 3, "C", readonly=True)]
InDoubles = Annotated[Doubles, types.Array(types.float64, 1, "C", readonly=True)]
InDoubles2 = Annotated[Doubles, types.Array(types.float64, 2, "C", readonly=True)]
Out1 = Annotated[Floats, types.float32[::1]]
Out2 = Annotated[Floats, types.float32[:, ::1]]
Out3 = Annotated[Floats, types.float32[:, :, ::1]]
Sums1 = Annotated[Doubles, types.float64[::1]]
Sums2 = Annotated[Doubles, types.float64[:, ::1]]
Indices = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C", readonly=True)]
Indices2 = Annotated[NDArray[np.int64], types.Array(types.int64, 2, "C", readonly=True)]
OutIndices2 = Annotated[NDArray[np.int64], types.int64[:, ::1]]
Bytes2 = Annotated[NDArray[np.uint8], types.Array(types.uint8, 2, "C", readonly=True)]
Double = Annotated[float, types.float64]
_SCALARS = {int: types.int64, float: types.float32, bool: types.boolean}

_CACHE_LINE = 64
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# No folder can be written to, the disk is full, or a power cut left half a file.
_CACHE_FAULTS = (RuntimeError, OSError, EOFError, pickle.UnpicklingError)
_compiling = fork_safe_lock()


def numba_type(annotation: Any) -> Any:
    return _SCALARS.get(annotation) or get_args(annotation)[1]


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function that Python calls into a kernel that releases the GIL.

    Another kernel may call it too, and gets a copy of its code.
    """

    @functools.cache
    def compiled() -> Callable[P, R]:
        signature = tuple(
            numba_type(parameter.annotation)
            for parameter in inspect.signature(function).parameters.values()
        )
        # Numba names its cache files after the function and watches only that function's own
        # source file, so the name has to carry everything else that shapes the code.
        constants = inspect.getclosurevars(function).nonlocals.values()
        function.__qualname__ = "_".join(map(str, [function.__name__, *constants, _build_key()]))
        with _compiling, event.install_listener("numba:compile", _Announcer()):
            try:
                return numba.njit(signature, cache=True, **_OPTIONS)(function)
            except _CACHE_FAULTS:
                _warn_of_cache()
                return numba.njit(signature, **_OPTIONS)(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        return compiled()(*args, **kwargs)

    overload(call, jit_options=_OPTIONS, strict=False)(lambda *_: function)
    return call


def step(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function that only kernels call. LLVM inlines it.

    It may not allocate or return arrays: counting references (_nrt) halves some loops' speed.
    """
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def routine(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function that only kernels call, and that may allocate and return arrays."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


@register_jitable
def scratch(rows: int, columns: int) -> Floats:
    """`aligned_zeros` for kernels. Work done in Python holds the GIL, and stalls other threads."""
    memory = np.zeros(rows * columns + _CACHE_LINE // 4, np.float32)
    start = -np.int64(memory.ctypes.data) % _CACHE_LINE // 4
    return memory[start : start + rows * columns].reshape(rows, columns)


def aligned_zeros(*shape: int, dtype: type[np.floating[Any]] = np.float32) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


@register_jitable
def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@functools.cache
def _build_key() -> str:
    digest = hashlib.sha256(f"{INSTRUCTION_SET} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


@functools.cache
def _announce() -> None:
    logger.warning(
        "Compiling kernels for this processor. This happens once, and can take half a minute."
    )


@functools.cache
def _warn_of_cache() -> None:
    logger.warning(
        "Kernels cannot be cached, so each run compiles them. "
        "Set NUMBA_CACHE_DIR to a folder that can be written to."
    )


class _Announcer(event.Listener):
    """Hears of real compilations only: Numba sends no event for a load from its cache."""

    def on_start(self, _: event.Event) -> None:
        _announce()

    def on_end(self, _: event.Event) -> None:
        pass
