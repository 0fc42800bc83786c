"""The statistics of a set, as users hold them: they add up, so a set can come in pieces."""

import copy
from dataclasses import dataclass
from typing import Any, Self

from fishervec.errors import InputError


@dataclass(frozen=True, eq=False)
class SetStatistics:
    """What an encoder's ``statistics`` gives, and its ``signature_of`` takes. Use ``+`` or `sum`.

    Attributes
    ----------
    cells : dict
        The sums of each cell of the pyramid that holds anything. Without a pyramid, that is cell 0.
    """

    cells: dict[int, Any]
    source: str  # a hash of what they were measured with

    def __add__(self, other: "SetStatistics") -> Self:
        if not isinstance(other, SetStatistics):
            return NotImplemented
        other.check_source(self.source)
        cells = other.cells | self.cells
        for cell in self.cells.keys() & other.cells.keys():
            cells[cell] = copy.copy(self.cells[cell])
            cells[cell] += other.cells[cell]
        return type(self)(cells, self.source)

    def __radd__(self, zero: object) -> Self:
        return self if zero == 0 else NotImplemented

    def check_source(self, source: str) -> None:
        if source != self.source:
            raise InputError(
                "these statistics were measured with another encoder, or other settings"
            )
