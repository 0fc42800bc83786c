"""faiss, which is imported only when it is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fishervec.errors import InputError
from fishervec.execution import count_threads


@contextmanager
def faiss_on(n_jobs: int | None) -> Iterator[Any]:
    """Return the module, set to this many threads."""
    try:
        import faiss
    except ImportError as error:
        raise InputError("an index needs faiss; install fishervec's extra 'search'") from error
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(count_threads(n_jobs))
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(before)
