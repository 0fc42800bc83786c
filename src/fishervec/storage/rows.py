"""A matrix, of signatures or the like, that stays on disk."""

import io
import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fishervec.errors import InputError
from fishervec.kernels.compiler import Floats

_NOWHERE, _SCRATCH = -1, 0
_ITEM = 4  # bytes


class StoredRows:
    """Its rows lie in shards, or else in a nameless file that not even a kill leaves behind.

    They are read, not mapped, so that they never count towards the process's memory.
    """

    def __init__(self, count: int, width: int, in_memory: bool = False) -> None:
        """``in_memory`` keeps the others there, for a matrix that will be read whole."""
        self.shape = count, width
        self._files: list[tuple[Path | None, int]] = [(None, 0)]  # with where their rows start
        self._owners, self._places = np.full(count, _NOWHERE), np.zeros(count, np.int64)
        self._scratch: IO[bytes] | None = io.BytesIO() if in_memory else None
        self._kept, self._lock = 0, threading.Lock()

    def __len__(self) -> int:
        return self.shape[0]

    def __del__(self) -> None:
        if self._scratch is not None:
            with suppress(OSError):  # a full disk has been reported already
                self._scratch.close()

    @property
    def missing(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._owners == _NOWHERE)

    def point(self, rows: Any, shard: Path, start: int, places: Any) -> None:
        self._owners[rows], self._places[rows] = len(self._files), places
        self._files.append((shard, start))

    def repeat(self, rows: Any, originals: Any) -> None:
        self._owners[rows], self._places[rows] = self._owners[originals], self._places[originals]

    def keep(self, rows: Sequence[int], values: Iterable[Floats]) -> None:
        """Hold rows that are in no shard. One that is held already is replaced."""
        with _naming_scratch() as folder:
            file = self._scratch = self._scratch or tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            for row, own in zip(rows, values, strict=True):
                if self._owners[row] != _SCRATCH:
                    self._owners[row], self._places[row] = _SCRATCH, self._kept
                    self._kept += 1
                file.seek(self._places[row] * own.nbytes)
                file.write(own.data)
            file.flush()

    def check_room(self) -> None:
        """Say now if all rows cannot be kept."""
        needed, folder = self.shape[0] * self.shape[1] * _ITEM, _scratch_folder()
        if needed > (free := shutil.disk_usage(folder).free):
            raise InputError(
                f"the signatures need {needed / 1e9:,.1f} GB, and {folder} has {free / 1e9:,.1f} "
                "free; give a cache folder on a larger disk, or set TMPDIR to one"
            )

    def where(self, row: int) -> tuple[Path | None, int]:
        """Return a row's shard, if it is in one, and its place there."""
        return self._files[max(self._owners[row], _SCRATCH)][0], int(self._places[row])

    def read(self, rows: NDArray[np.intp], columns: range | None = None) -> Floats:
        columns = range(self.shape[1]) if columns is None else columns
        out = np.empty((len(rows), len(columns)), np.float32)
        owners = self._owners[rows]
        offsets = (self._places[rows] * self.shape[1] + columns.start) * _ITEM
        for owner in np.unique(owners).tolist():
            path, start = self._files[owner]
            with self._open(path) as file:
                for index in np.flatnonzero(owners == owner).tolist():
                    file.seek(start + offsets[index])
                    if file.readinto(out[index].data) != out[index].nbytes:
                        raise InputError(f"{path}: was cut short while it was in use")
        return out

    @contextmanager
    def _open(self, shard: Path | None) -> Iterator[Any]:
        if shard is None:
            with self._lock:  # threads share its position
                yield self._scratch
        else:
            with shard.open("rb", 0) as file:
                yield file


@contextmanager
def _naming_scratch() -> Iterator[str]:
    """Return the folder for nameless files, and name it in any error of theirs."""
    try:
        yield _scratch_folder()
    except OSError as error:
        raise OSError(error.errno, error.strerror, _scratch_folder()) from error


def _scratch_folder() -> str:
    """Many systems keep /tmp in memory, and /var/tmp on a disk."""
    is_free = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return "/var/tmp" if is_free else tempfile.gettempdir()
