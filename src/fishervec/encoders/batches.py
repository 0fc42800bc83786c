"""Encoding a list of sets, in which a run of small ones costs one call."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fishervec.data.images import is_path
from fishervec.descriptors.mapping import map_sets
from fishervec.descriptors.sets import BLOCK_ROWS, Blocks, LazySets, Sets, split
from fishervec.errors import naming
from fishervec.execution import count_threads, current_cluster, cut, map_ordered
from fishervec.kernels.compiler import Floats

if TYPE_CHECKING:
    from fishervec.encoders.base import SetEncoder

_PLAIN = (np.ndarray, np.memmap)
_SMALL = 2**15  # values, up to which copying a set costs less than calling for it
_RUN = 2**17  # values
# Far longer than the tasks of `task_size`, because a run cannot reach beyond its task.
_TASKS_PER_THREAD, _LONGEST_TASK = 8, 4096


def encode_all(encoder: "SetEncoder[Any]", sets: Sets, first: int = 0) -> Floats:
    """Errors number the sets from ``first``."""
    out = np.empty((len(sets), encoder.n_features_out_), np.float32)
    # To send an array to a worker takes longer than to encode it here.
    is_sent = current_cluster.get() and not first and len(sets) and is_path(sets[0])
    if isinstance(sets, LazySets) or is_sent:
        each = map_sets(partial(_encode_blocks, encoder), sets, encoder.n_jobs)
        for row, signature in enumerate(each):
            out[row] = signature
        return out
    count = len(sets)
    size = min(count // (count_threads(encoder.n_jobs) * _TASKS_PER_THREAD) + 1, _LONGEST_TASK)
    work = partial(_encode_some, encoder, sets, first, out)
    list(map_ordered(work, cut(count, size), encoder.n_jobs, "Encoding"))
    return out


def _encode_blocks(encoder: "SetEncoder[Any]", _: int, blocks: Blocks) -> Floats:
    encoder.encode(blocks, out := np.empty(encoder.n_features_out_, np.float32))
    return out


def _encode_some(
    encoder: "SetEncoder[Any]", sets: Sets, first: int, out: Floats, task: range
) -> None:
    run: list[NDArray[Any]] = []
    kind, held, longest = None, 0, BLOCK_ROWS * encoder.takes_runs
    is_lazy = not isinstance(sets, list | tuple | np.ndarray)  # and may use one buffer for all

    def encode_one(index: int, item: Any) -> None:
        with naming(f"set {first + index}"):
            encoder.encode(split(item), out[index])

    def finish_run(stop: int) -> None:
        start = stop - len(run)
        if run and not encoder.encode_run(run, out[start:stop]):
            for index, item in enumerate(run, start):  # to find the one at fault
                encode_one(index, item)
        run.clear()

    for index in task:
        item: Any = sets[index]
        if (
            type(item) not in _PLAIN
            or item.ndim != 2
            or not 0 < item.size <= _SMALL
            or len(item) > longest
        ):
            finish_run(index)
            encode_one(index, item)
            continue
        if held > _RUN or kind != (item.dtype, item.shape[1]):
            finish_run(index)
            kind, held = (item.dtype, item.shape[1]), 0
        run.append(item.copy() if is_lazy else item)
        held += item.size
    finish_run(task.stop)
