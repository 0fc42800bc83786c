"""The ordered maps that all parallel work goes through: over threads, or over a cluster."""

import functools
import multiprocessing
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from itertools import chain
from typing import Any, Protocol, TypeVar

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

QUEUED_PER_THREAD = 4

_MAX_JOBS = 4096
# Tasks for each thread, and the most items in one. A task on a cluster costs milliseconds.
_ON_THREADS, _ON_A_CLUSTER = (32, 8), (8, 64)


class Cluster(Protocol):
    def count_threads(self) -> int: ...

    def keep(self, item: object) -> Any:
        """Send an item once, and return what stands for it in any number of maps."""

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result, None, None]: ...


current_cluster: ContextVar[Cluster | None] = ContextVar("current_cluster", default=None)


def map_ordered(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, stage: str = ""
) -> Generator[Result, None, None]:
    """Yield ``function(item)`` in the order of ``items``, computing only a few results ahead.

    Callers cut their work into the same items for any ``n_jobs``, and so get the same results.
    """
    threads = min(count_threads(n_jobs), len(items))
    with prepared_to_work():
        results = _map_on_threads(function, items, threads) if threads > 1 else map(function, items)
        yield from track(results, len(items), stage)


def map_range(
    function: Callable[[int], Result], count: int, n_jobs: int | None, stage: str = ""
) -> Iterator[Result]:
    """`map_ordered` over ``range(count)``, for many quick calls with small results.

    They go a few to a task: the caller wakes for each task, and takes the GIL from the others.
    """
    tasks = cut(count, task_size(count, n_jobs, None))
    done = map_ordered(lambda task: list(map(function, task)), tasks, n_jobs)
    return track(chain.from_iterable(done), count, stage)


def spread(
    function: Callable[[Item], Result],
    item_of: Callable[[Any], Item],
    tasks: Sequence[Any],
    n_jobs: int | None,
    cluster: Cluster | None,
) -> Generator[Result, None, None]:
    """Yield ``function(item_of(task))`` in order, from the cluster or else from threads.

    A cluster gets ``function`` once, and each item by itself. Only the result comes back.
    """
    if cluster is None:
        return map_ordered(lambda task: function(item_of(task)), tasks, n_jobs)
    return cluster.map(function, map(item_of, tasks))


def task_size(count: int, n_jobs: int | None, cluster: Cluster | None, batch: int = 1) -> int:
    """How many of ``count`` items go into a task. It is a multiple of ``batch``."""
    threads = count_threads(n_jobs) if cluster is None else cluster.count_threads()
    tasks, longest = _ON_THREADS if cluster is None else _ON_A_CLUSTER
    return max(min(count // (threads * tasks), longest) // batch, 1) * batch


def cut(count: int, size: int) -> list[range]:
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def prepared_to_work() -> AbstractContextManager[None]:
    _keep_freed_memory()
    return single_threaded_blas()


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
            if len(queued) >= QUEUED_PER_THREAD * threads:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    except (KeyboardInterrupt, GeneratorExit):
        # The running tasks end by themselves, and hold what they use. The garbage collector closes
        # a dropped map on any thread, which may hold a lock that they need.
        wait = False
        raise
    finally:
        pool.shutdown(wait, cancel_futures=True)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


# BLAS's own threads would fight with ours, and its rounding depends on how many it has.
single_threaded_blas = SharedSetting(lambda: _blas().limit(limits=1).restore_original_limits)
