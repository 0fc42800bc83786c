"""Signatures that are read a block at a time, and centred and scaled as they are."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fishervec.execution import count_threads, cut, map_ordered
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.svm import shift_and_scale
from fishervec.storage.rows import StoredRows

_BLOCK_BYTES = 2**25
_MOST_READERS = 4  # each holds a few blocks


class Columns(NamedTuple):
    means: Doubles
    variances: Doubles
    bounds: Floats  # (2, values)


class Streamed:
    """Stands in for an array in ``[rows]``, ``[:, start:stop]`` and the functions below."""

    def __init__(self, stored: StoredRows, n_jobs: int | None) -> None:
        self._stored, self._columns = stored, range(stored.shape[1])
        self._readers = min(count_threads(n_jobs), _MOST_READERS)
        self.shift, self.gain = np.zeros(stored.shape[1], "f4"), np.ones(stored.shape[1], "f4")
        self.facts = self._describe()  # of the stored values

    def __len__(self) -> int:
        return len(self._stored)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self._columns)

    def block_rows(self, wanted: int = 128) -> int:
        return int(np.clip(_BLOCK_BYTES // (4 * len(self._columns)), 1, wanted))

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, tuple):
            block = self._stored.read(index, self._columns)
            shift_and_scale(block, self.shift, self.gain)
            return block
        part, own = copy.copy(self), cast(slice, index[1])
        part._columns, part.shift, part.gain = self._columns[own], self.shift[own], self.gain[own]
        part.facts = Columns(*(fact[..., own] for fact in self.facts))  # type: ignore[arg-type]
        return part

    def each(self, blocks: Sequence[NDArray[np.intp]]) -> Iterator[Floats]:
        """Yield blocks of rows, reading a few ahead."""
        return map_ordered(self.__getitem__, blocks, self._readers)

    def times(self, rows: NDArray[np.intp], weights: Floats) -> Floats:
        """Return ``self[rows] @ weights.T``."""
        blocks = np.array_split(rows, len(rows) // self.block_rows() + 1)
        return np.vstack([block @ weights.T for block in self.each(blocks)])

    def _describe(self) -> Columns:
        origin = self._stored.read(np.arange(1))[0]  # about which a constant gives exactly 0

        def measure(rows: range) -> tuple[NDArray[Any], ...]:
            block = self._stored.read(np.array(rows))
            low, high = block.min(axis=0), block.max(axis=0)
            block -= origin
            return block.sum(axis=0), np.einsum("ij,ij->j", block, block), low, high

        sums, bounds = np.zeros((2, len(origin))), np.array([origin, origin])
        blocks = cut(len(self), self.block_rows())
        for *moments, low, high in map_ordered(measure, blocks, self._readers, "Measuring"):
            sums += moments
            bounds = np.array([np.minimum(bounds[0], low), np.maximum(bounds[1], high)])
        offsets, squares = sums / len(self)
        return Columns(origin + offsets, (squares - offsets**2).clip(0), bounds)


Signatures = Floats | Streamed


def centre(signatures: Signatures) -> Floats:
    """Take away the mean in place, and return it."""
    if isinstance(signatures, Streamed):
        signatures.shift[:] = signatures.facts.means
        return signatures.shift
    mean = signatures.mean(axis=0, dtype=np.float64).astype(np.float32)
    signatures -= mean
    return mean


def rescale(centred: Signatures, gains: Floats) -> None:
    scaled = centred.gain if isinstance(centred, Streamed) else centred
    scaled *= gains


def bounds_of(signatures: Signatures) -> Floats:
    if isinstance(signatures, Streamed):
        return signatures.facts.bounds
    return np.array([signatures.min(axis=0), signatures.max(axis=0)])


def total_variance(centred: Signatures) -> float:
    if isinstance(centred, Streamed):
        return float(centred.facts.variances @ np.square(centred.gain, dtype=np.float64))
    return np.einsum("ij,ij->i", centred, centred).mean()
