"""Sets of local descriptors: what descriptors hand on and encoders take."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fishervec.checks import as_array, as_matrix, real_array
from fishervec.errors import InputError

BLOCK_ROWS = 8192  # few enough to stay in cache from one kernel to the next

_SETS_TOGETHER = 64
_HEAVIEST = 1e30  # blocks of weights are summed in float32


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
        How many times each descriptor counts, or a mask. One of weight 0 is not read.
    """

    values: NDArray[Any]
    positions: NDArray[Any] | None = None
    weights: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype, copy=copy)

    @property
    def total(self) -> float:
        """The weights added up."""
        return len(self) if self.weights is None else float(self.weights.sum(dtype=np.float64))

    def take(self, rows: slice | NDArray[Any]) -> "DescriptorSet":
        parts = (self.positions, self.weights)
        return DescriptorSet(self.values[rows], *(p if p is None else p[rows] for p in parts))


Blocks = Iterator[DescriptorSet]  # one set, in pieces of bounded size
Opener = Callable[[Sequence[Any]], list[Blocks]]


class LazySets(Sequence[DescriptorSet]):
    """Sets that are computed when they are read, and can be read a block at a time."""

    batch_size = 1  # sets that are best computed together

    @abstractmethod
    def sources(self, indices: Any) -> Sequence[Any]:
        """Return what these sets are computed from."""

    @property
    @abstractmethod
    def opener(self) -> Opener:
        """What computes sets from their sources. It holds none of them, so it is cheap to send."""

    def blocks(self, indices: Sequence[int]) -> list[Blocks]:
        return self.opener(self.sources(indices))


SetLike = DescriptorSet | ArrayLike | os.PathLike[str] | None
Sets = Sequence[SetLike]


def as_sets(sets: Iterable[SetLike]) -> Sets:
    """Anything with a length and numbered items stays lazy. Other iterables are read whole."""
    is_table = getattr(sets, "ndim", 0) == 2 and getattr(sets, "dtype", None) != np.object_
    if is_table or isinstance(sets, DescriptorSet | str | os.PathLike | Mapping) or sets is None:
        raise InputError("expected a list of (T, D) arrays: put a single set in a list")
    if hasattr(sets, "__len__") and hasattr(sets, "__getitem__") and not hasattr(sets, "iloc"):
        return sets  # type: ignore[return-value]
    return [item for batch in in_batches(sets) for item in batch]


def in_batches(sets: Iterable[SetLike]) -> Iterator[list[SetLike]]:
    """Read an iterable a few sets at a time. Arrays are copied, because it may use one buffer."""
    is_one_shot = (items := iter(sets)) is sets
    kept = items if isinstance(sets, ValuesView) or hasattr(sets, "iloc") else map(own_copy, items)
    if not (batch := list(islice(kept, _SETS_TOGETHER))) and is_one_shot:
        raise InputError("the generator of sets is empty: it can be read only once, so give a list")
    while batch:
        yield batch
        batch = list(islice(kept, _SETS_TOGETHER))


def split(item: SetLike) -> Iterator[DescriptorSet]:
    """Yield one set in pieces of bounded size, without the descriptors of weight 0."""
    whole = as_set(item)
    for start in range(0, len(whole), BLOCK_ROWS):
        block = whole.take(slice(start, start + BLOCK_ROWS))
        if block.weights is not None and not block.weights.all():
            block = block.take(block.weights > 0)
        if len(block):
            yield block


def as_set(item: SetLike) -> DescriptorSet:
    """Check the shapes and types of a user's set, without reading its values."""
    given = item if isinstance(item, DescriptorSet) else DescriptorSet(item)  # type: ignore[arg-type]
    values = _open(given.values) if isinstance(given.values, str | os.PathLike) else given.values
    if values is None or as_array("descriptors", values).shape[:1] == (0,):
        return DescriptorSet(np.empty((0, 0), np.float32))
    mask: Any = np.ma.getmask(values)
    values = real_array("descriptors", values, 2)
    positions = None if given.positions is None else real_array("positions", given.positions, 2)
    weights = None if given.weights is None else real_array("weights", given.weights, 1)
    if any(part is not None and len(part) != len(values) for part in (positions, weights)):
        raise InputError("positions and weights need one row for each descriptor")
    if weights is not None and not 0 <= weights.min() <= float(weights.max()) <= _HEAVIEST:
        raise InputError(f"weights must lie between 0 and {_HEAVIEST:g}")
    if np.ndim(mask) == 2 and (hidden := mask.any(axis=1)).any():
        if (hidden != mask.all(axis=1)).any():
            raise InputError("a mask must hide whole descriptors, not some of their values")
        weights = ~hidden if weights is None else weights * ~hidden
    return DescriptorSet(values, positions, weights)


def as_rows(X: Any, sample_weight: ArrayLike | None, allow_empty: bool = False) -> DescriptorSet:
    """Read one set as scikit-learn reads X, or as a `DescriptorSet`."""
    if not isinstance(X, DescriptorSet):
        is_set = (
            X is None
            or (isinstance(X, list) and not X)
            or isinstance(X, str | os.PathLike | np.ma.MaskedArray)
        )
        X = DescriptorSet(X if is_set else as_matrix(X, 0 if allow_empty else 1))
    if sample_weight is not None and X.weights is not None:
        raise InputError("give either sample_weight or a set with weights, not both")
    return as_set(X if sample_weight is None else replace(X, weights=sample_weight))


def own_copy(item: SetLike) -> SetLike:
    if isinstance(item, DescriptorSet):
        return DescriptorSet(*map(own_copy, vars(item).values()))  # type: ignore[arg-type]
    return item.copy() if isinstance(item, np.ndarray) and not isinstance(item, np.memmap) else item


def _open(path: str | os.PathLike[str]) -> NDArray[Any]:
    try:
        return np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: cannot be read as a .npy file ({error})") from error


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
