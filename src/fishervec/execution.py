"""One ordered map over threads, which all parallel work goes through."""

import functools
import multiprocessing
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import chain
from typing import TypeVar

import numpy as np
from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from fishervec.checks import check_whole
from fishervec.errors import InputError
from fishervec.locks import SharedSetting

Item = TypeVar("Item")
Result = TypeVar("Result")

# Called with the name of a stage, the steps done, and the steps in all.
progress_listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar(
    "progress_listener", default=None
)

_MAX_JOBS = 4096
_QUEUED_PER_THREAD = 4
_TASKS_PER_THREAD, _LONGEST_TASK = 32, 8


def map_ordered(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, stage: str = ""
) -> Generator[Result, None, None]:
    """Yield ``function(item)`` in the order of ``items``, computing only a few results ahead.

    Callers cut their work into the same items for any ``n_jobs``, and so get the same results.
    """
    _keep_freed_memory()
    threads = min(count_threads(n_jobs), len(items))
    with single_threaded_blas():
        results = _map_on_threads(function, items, threads) if threads > 1 else map(function, items)
        yield from track(results, len(items), stage)


def map_range(
    function: Callable[[int], Result], count: int, n_jobs: int | None, stage: str = ""
) -> Iterator[Result]:
    """`map_ordered` over ``range(count)``, for many quick calls with small results.

    They go a few to a task: the caller wakes for each task, and takes the GIL from the others.
    """
    size = min(max(count // (count_threads(n_jobs) * _TASKS_PER_THREAD), 1), _LONGEST_TASK)
    tasks = [range(start, min(start + size, count)) for start in range(0, count, size)]
    done = map_ordered(lambda task: list(map(function, task)), tasks, n_jobs)
    return track(chain.from_iterable(done), count, stage)


def track(items: Iterable[Item], total: int, stage: str) -> Iterator[Item]:
    """Pass on ``items``, telling the progress listener of each if the stage has a name."""
    listener = progress_listener.get()
    if listener is None or not stage:
        yield from items
        return
    listener(stage, 0, total)
    for done, item in enumerate(items, start=1):
        listener(stage, done, total)
        yield item


def count_threads(n_jobs: int | None) -> int:
    """Read ``n_jobs`` as scikit-learn does: -1 is every core that this process may use."""
    if n_jobs is not None:
        check_whole("n_jobs", n_jobs, -_MAX_JOBS, _MAX_JOBS)
        n_jobs = int(n_jobs)
    if n_jobs == 0:
        raise InputError("n_jobs cannot be 0: give a number of threads, or -1 for all cores")
    if multiprocessing.current_process().daemon:  # its pool fills the cores, and joblib would warn
        return max(n_jobs or 1, 1)
    return effective_n_jobs(n_jobs)


@functools.cache
def _keep_freed_memory() -> None:
    """Stop glibc from returning each image's buffers to the system, only to fault them in again.

    Its thresholds for that rise to the largest block yet freed, up to 32 MB: see mallopt(3).
    """
    np.empty(30 * 2**20, np.uint8)


def _map_on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(threads, thread_name_prefix="fishervec")
    queued: deque[Future[Result]] = deque()
    wait = True
    try:
        for item in items:
            queued.append(pool.submit(function, item))
            if len(queued) >= _QUEUED_PER_THREAD * threads:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    except KeyboardInterrupt:
        wait = False  # the running tasks end by themselves, and hold what they use
        raise
    finally:
        pool.shutdown(wait, cancel_futures=True)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


# BLAS's own threads would fight with ours, and its rounding depends on how many it has.
single_threaded_blas = SharedSetting(lambda: _blas().limit(limits=1).restore_original_limits)
