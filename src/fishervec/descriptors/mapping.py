"""Going through many sets of descriptors, on threads or on a cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from fishervec.data.parts import Part
from fishervec.descriptors.sets import (
    Blocks,
    DescriptorSet,
    LazySets,
    Opener,
    Sets,
    own_copy,
    split,
)
from fishervec.errors import naming
from fishervec.execution import Cluster, Result, current_cluster, cut, spread, task_size, track

_LEAST_GROUPS, _LARGEST_GROUP = 256, 64  # of sets that one task adds up


def map_sets(
    function: Callable[[int, Blocks], Result],
    sets: Sets,
    n_jobs: int | None,
    order: Sequence[int] | None = None,
    stage: str = "Encoding",
    *,
    local: bool = False,
) -> Generator[Result, None, None]:
    """Yield ``function(index, blocks)`` for each set in order. An error names its set."""
    order = range(len(sets)) if order is None else order
    cluster = None if local else current_cluster.get()
    size = task_size(len(order), n_jobs, cluster, _batch_size(sets))
    done = _spread(function, list, sets, order, size, n_jobs, cluster)
    yield from track(chain.from_iterable(done), len(order), stage)


def add_up_sets(
    measure: Callable[[Blocks], Result],
    add: Callable[[Iterator[Result]], Result],
    sets: Sets,
    n_jobs: int | None,
    stage: str,
) -> Result:
    """Measure each set, and add the results in groups that no number of threads changes."""
    batch = _batch_size(sets)
    size = max(min(len(sets) // _LEAST_GROUPS, _LARGEST_GROUP) // batch, 1) * batch
    order, cluster = range(len(sets)), current_cluster.get()
    done = _spread(lambda _, blocks: measure(blocks), add, sets, order, size, n_jobs, cluster)
    return add(track(done, -(-len(sets) // size), stage))


class _Task(NamedTuple):
    indices: Sequence[int]
    sources: Sequence[Any]


class _GivenSets(Part):
    def _for_worker(self, item: Any) -> Any:
        if isinstance(item := own_copy(item), DescriptorSet):
            return replace(item, values=super()._for_worker(item.values))
        return super()._for_worker(item)


def _batch_size(sets: Sets) -> int:
    return sets.batch_size if isinstance(sets, LazySets) else 1


def _spread(
    function: Callable[[int, Blocks], Result],
    gather: Callable[[Iterator[Result]], Any],
    sets: Sets,
    order: Sequence[int],
    size: int,
    n_jobs: int | None,
    cluster: Cluster | None,
) -> Generator[Any, None, None]:
    opener: Opener = lambda items: list(map(split, items))  # noqa: E731
    sources: Callable[[Sequence[int]], Sequence[Any]] = partial(_GivenSets, sets)
    if isinstance(sets, LazySets):
        opener, sources = sets.opener, sets.sources
    batch = _batch_size(sets)

    def results(task: _Task) -> Iterator[Result]:
        for places in cut(len(task.indices), batch):
            with naming(f"set {task.indices[places[0]]}") if batch == 1 else nullcontext():
                each = opener([task.sources[place] for place in places])
            for place, blocks in zip(places, each, strict=True):
                with naming(f"set {task.indices[place]}"):
                    result = function(task.indices[place], blocks)
                yield result

    def task_of(places: range) -> _Task:
        return _Task(indices := order[places.start : places.stop], sources(indices))

    return spread(
        lambda task: gather(results(task)), task_of, cut(len(order), size), n_jobs, cluster
    )
