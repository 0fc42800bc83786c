"""Sets of local descriptors: what descriptors hand on and encoders take."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fishervec.checks import real_array
from fishervec.errors import InputError, naming
from fishervec.execution import map_range

BLOCK_ROWS = 8192  # few enough to stay in cache from one kernel to the next


@dataclass(frozen=True, eq=False)
class DescriptorSet:
    """The local descriptors of one image, or of anything else.

    Attributes
    ----------
    values : array of shape (T, D)
    positions : array of shape (T, P), optional
        For images, each patch's centre x and y as shares of the width and height, then its scale:
        the logarithm of its side in pixels, divided by 4.
    weights : array of shape (T,), optional
        How many times each descriptor counts.
    """

    values: NDArray[Any]
    positions: NDArray[Any] | None = None
    weights: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype, copy=copy)

    def take(self, rows: slice | NDArray[Any]) -> "DescriptorSet":
        parts = (self.positions, self.weights)
        return DescriptorSet(self.values[rows], *(p if p is None else p[rows] for p in parts))


class LazySets(Sequence[DescriptorSet]):
    """Sets that are computed when they are read, and can be read a block at a time."""

    @abstractmethod
    def blocks(self, index: int) -> Iterator[DescriptorSet]: ...


SetLike = DescriptorSet | ArrayLike | None
Sets = Sequence[SetLike]
Result = TypeVar("Result")


def as_sets(sets: Iterable[SetLike]) -> Sets:
    if isinstance(sets, DescriptorSet) or (isinstance(sets, np.ndarray) and sets.ndim == 2):
        raise InputError("expected a list of (T, D) arrays: put a single set in a list")
    return sets if isinstance(sets, Sequence | np.ndarray) else list(sets)  # type: ignore[return-value]


def read_blocks(sets: Sets, index: int) -> Iterator[DescriptorSet]:
    """Yield one set in pieces of bounded size. An empty set, or None, yields nothing."""
    if isinstance(sets, LazySets):
        return sets.blocks(index)
    return split(sets[index])


def map_sets(
    function: Callable[[int, Iterator[DescriptorSet]], Result], sets: Sets, n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``function(index, blocks)`` for each set in order. An error names its set."""

    def apply(index: int) -> Result:
        with naming(f"set {index}"):
            return function(index, read_blocks(sets, index))

    return map_range(apply, len(sets), n_jobs, "Encoding")


def split(item: SetLike) -> Iterator[DescriptorSet]:
    whole = as_set(item)
    for start in range(0, len(whole), BLOCK_ROWS):
        yield whole.take(slice(start, start + BLOCK_ROWS))


def as_set(item: SetLike) -> DescriptorSet:
    """Check the shapes and types of a user's set, without reading its values."""
    given = item if isinstance(item, DescriptorSet) else DescriptorSet(item)  # type: ignore[arg-type]
    if given.values is None or np.shape(given.values)[:1] == (0,):
        return DescriptorSet(np.empty((0, 0), np.float32))
    values = real_array("descriptors", given.values, 2)
    positions = None if given.positions is None else real_array("positions", given.positions, 2)
    weights = None if given.weights is None else real_array("weights", given.weights, 1)
    if any(part is not None and len(part) != len(values) for part in (positions, weights)):
        raise InputError("positions and weights need one row for each descriptor")
    if weights is not None and not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("weights must be finite and not negative")
    return DescriptorSet(values, positions, weights)


def concatenate(pieces: Sequence[DescriptorSet]) -> DescriptorSet:
    """Join sets that are not empty. Positions are kept if all have them."""
    positions = [piece.positions for piece in pieces if piece.positions is not None]
    for name, arrays in (
        ("descriptors", [piece.values for piece in pieces]),
        ("positions", positions),
    ):
        if len(widths := {array.shape[1] for array in arrays}) > 1:
            raise InputError(f"the sets' {name} have different dimensions: {sorted(widths)}")
    weights = None
    if any(piece.weights is not None for piece in pieces):
        weights = np.concatenate(
            [np.ones(len(p)) if p.weights is None else p.weights for p in pieces]
        )
    return DescriptorSet(
        np.concatenate([piece.values for piece in pieces]),
        np.concatenate(positions) if len(positions) == len(pieces) else None,
        weights,
    )


def check_dimension(values: NDArray[Any], dimension: int) -> None:
    if values.shape[1] != dimension:
        raise InputError(f"expected descriptors of {dimension} values, not {values.shape[1]}")
