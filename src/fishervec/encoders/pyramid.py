"""Spatial pyramids: which cells each descriptor falls in, and the sums of each cell."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fishervec.checks import as_array, check_list, check_whole
from fishervec.errors import InputError

Levels = Sequence[Sequence[int]]  # (rows, columns) for each level


class Additive(Protocol):
    total: float

    def add(self, values: NDArray[Any], weights: NDArray[Any] | None, /) -> None: ...

    def __iadd__(self, other: Any, /) -> Self: ...


Part = TypeVar("Part")
Sums = TypeVar("Sums", bound=Additive)


class Pyramid:
    """The cells of all levels: level by level, each in reading order.

    The levels' borders together cut the image into pieces, each of which lies in exactly one cell
    of every level. A descriptor is added to its piece once, and pieces are added up into cells.
    """

    def __init__(self, levels: Levels) -> None:
        check_list("pyramid", levels, 8)
        for level in levels:
            if as_array("pyramid", level).shape != (2,):
                raise InputError(f"each level of pyramid must be (rows, columns), not {level!r}")
            for count in level:
                check_whole("the rows and columns of pyramid", count, 1, 16)
        self._levels = [(int(rows), int(columns)) for rows, columns in levels]
        self.n_cells = sum(rows * columns for rows, columns in self._levels)
        self._tops, self._lefts = (
            sorted({Fraction(part, count) for count in counts for part in range(count)})
            for counts in zip(*self._levels, strict=True)
        )

    @property
    def n_pieces(self) -> int:
        return len(self._tops) * len(self._lefts)

    @property
    def needs_positions(self) -> bool:
        return self.n_pieces > 1

    def split(self, positions: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.intp]]]:
        """Yield each piece that holds descriptors, with their row numbers."""
        places = positions[:, :2]
        if places.shape[1] < 2 or not 0 <= places.min() <= places.max() <= 1:
            raise InputError("a pyramid needs positions that start with x and y, each from 0 to 1")
        tops, lefts = self._borders
        row = tops.searchsorted(places[:, 1], side="right")
        pieces = row * len(self._lefts) + lefts.searchsorted(places[:, 0], side="right")
        for piece in np.flatnonzero(np.bincount(pieces)):
            yield int(piece), np.flatnonzero(pieces == piece)

    def cells_of(self, piece: int) -> Iterator[int]:
        row, column = divmod(piece, len(self._lefts))
        first = 0
        for rows, columns in self._levels:
            yield first + int(self._tops[row] * rows) * columns + int(self._lefts[column] * columns)
            first += rows * columns

    def pool(
        self,
        parts: Iterable[tuple[int, Part]],
        zeros: Callable[[], Sums],
        add: Callable[[Sums, Part], None],
    ) -> dict[int, Sums]:
        """Add each part to its piece. Return the statistics of each cell that holds anything."""
        cells = pieces = defaultdict[int, Sums](zeros)
        for piece, part in parts:
            add(pieces[piece], part)
        if self.n_cells > 1:
            cells = defaultdict(zeros)
            for piece, sums in pieces.items():
                for cell in self.cells_of(piece):
                    cells[cell] += sums  # type: ignore[operator]
        return {cell: sums for cell, sums in cells.items() if sums.total}

    @functools.cached_property
    def _borders(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.array(self._tops[1:], np.float64), np.array(self._lefts[1:], np.float64)
