"""Dask workers in place of threads, for the work that `execution.spread` hands out."""

import ctypes
import functools
import pickle
import platform
import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import fishervec
from fishervec.errors import ClusterError, InputError, logger
from fishervec.execution import QUEUED_PER_THREAD, Item, Result, current_cluster, prepared_to_work

if TYPE_CHECKING:
    from distributed import Client, Future

_TASKS_BETWEEN_COUNTS = 64  # of the workers, which come and go
_MALLOC_THRESHOLDS = {-1: 2**26, -3: 2**25}  # M_TRIM_ and M_MMAP_, as high as they rise unaided


@contextmanager
def on_cluster(client: "Client | str") -> Iterator[None]:
    """Sample, run EM and encode on Dask's workers inside this ``with`` block.

    ``client`` is a ``distributed.Client``, or a scheduler's address. Workers need the same version
    of fishervec, and need to see the files at the same paths. Results are the same as on threads.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a cluster needs Dask; install fishervec's extra 'cluster'") from error

    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(_connect(client))
        if not isinstance(client, Client):
            raise InputError(f"give a Dask client or an address, not a {type(client).__name__}")
        stack.callback(current_cluster.reset, current_cluster.set(DaskCluster(client)))
        yield


class DaskCluster:
    def __init__(self, client: "Client") -> None:
        self._client = client

    def count_threads(self) -> int:
        with _explaining_failure():
            if not (threads := sum(self._client.nthreads().values())):
                logger.warning("The scheduler has no workers; waiting for one")
                self._client.wait_for_workers(1)
        return threads or 1

    def keep(self, item: object) -> "Future[Any]":
        # Scattered data would be lost with their workers. A task's can be made again.
        return self._submit(pickle.loads, _dumps(item))

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        from distributed import Future

        # It stays as bytes, so that each worker lays out the model for its own processor.
        sent = self._submit(bytes, _dumps(function))
        queued: deque[Future[Result]] = deque()  # Dask cancels those that are dropped
        for number, item in enumerate(items):
            if not number % _TASKS_BETWEEN_COUNTS:
                most = QUEUED_PER_THREAD * self.count_threads()
            packed = item if isinstance(item, Future) else _dumps(item)
            queued.append(self._submit(_work, fishervec.__version__, sent, packed))
            while len(queued) >= most:
                yield _result(queued.popleft())
        while queued:
            yield _result(queued.popleft())

    def _submit(self, function: Callable[..., Any], *arguments: object) -> "Future[Any]":
        import dask.config

        quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        with quiet, _explaining_failure():
            return self._client.submit(
                function, *arguments, key=f"fishervec-{secrets.token_hex(16)}"
            )


def _connect(address: str) -> "Client":
    from distributed import Client

    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"no Dask scheduler answers at {address} ({error})") from error


def _dumps(item: object) -> bytes:
    """Dask would search lists and tuples for tasks, and put its own message over a refusal."""
    import cloudpickle

    return cloudpickle.dumps(item)


def _result(future: "Future[Any]") -> Any:
    with _explaining_failure():
        return pickle.loads(future.result())


@contextmanager
def _explaining_failure() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise ClusterError(
            "one piece of work ended several workers; they may lack memory, or fishervec"
        ) from error
    except (CancelledError, ClosedClientError, CommClosedError) as error:
        raise ClusterError("the connection to the Dask scheduler was lost") from error


_load: Callable[[bytes], Callable[[Any], Any]] = functools.lru_cache(4)(pickle.loads)


@functools.cache
def _undo_trimming() -> None:
    """Dask has glibc give freed memory back at once, and faulting it in again halves the speed."""
    if platform.libc_ver()[0] == "glibc":
        for setting, size in _MALLOC_THRESHOLDS.items():
            ctypes.CDLL(None).mallopt(setting, size)


def _work(version: str, function: bytes, item: object) -> Any:
    if version != fishervec.__version__:
        raise ClusterError(
            f"a worker has fishervec {fishervec.__version__}, and this is {version}; "
            "install the same version everywhere"
        )
    _undo_trimming()
    with prepared_to_work():
        return _dumps(_load(function)(pickle.loads(item) if isinstance(item, bytes) else item))
