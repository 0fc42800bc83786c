"""State that threads share, in a form that survives a fork."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


def fork_safe_lock() -> AbstractContextManager[bool]:
    """A fork waits for it, because the thread that would release it is not copied."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):  # Windows has no fork
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


class SharedSetting:
    """Changes a process-wide setting for as long as any thread asks."""

    def __init__(self, change: Callable[[], Callable[[], object]]) -> None:
        """``change`` returns what undoes it."""
        self._change, self._lock, self._holders = change, fork_safe_lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._undo = self._change()
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._undo()
