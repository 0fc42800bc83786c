"""The additive statistics from which every spline signature is made."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fishervec.densities.statistics import as_floats, as_weights
from fishervec.descriptors.sets import DescriptorSet
from fishervec.errors import InputError
from fishervec.kernels.cells import POWERS, PackedKnots, add_cell_sums, sum_cubics
from fishervec.kernels.compiler import Doubles, Floats, aligned_zeros


@dataclass(eq=False)
class CellStatistics:
    """Sums over descriptors, for each dimension and each cell between its knots.

    The sums of two sets add up to those of their union.
    """

    knots: PackedKnots
    shape: tuple[int, int]  # D and K
    counts_only: bool
    total: float = 0.0  # T: the descriptors' weights added up

    def __post_init__(self) -> None:
        rows = len(self.knots.edges) if self.counts_only else (self.shape[1] + 1) * POWERS
        self._sums = aligned_zeros(1 + rows, len(self.knots.centre), dtype=np.float64)

    def add(self, values: NDArray[Any], weights: NDArray[Any] | None = None) -> None:
        """Add descriptors of shape (T, D)."""
        values, knots = as_floats(values, self.knots, self.shape[0])
        shares = as_weights(weights)
        add_cell_sums(values, shares, *knots, self.counts_only, self._sums[0], self._sums[1:])
        self.total += len(values) if weights is None else shares.sum(dtype=np.float64)

    def __iadd__(self, other: "CellStatistics") -> Self:
        self._sums[:, : self.shape[0]] += other._sums[:, : self.shape[0]]
        self.total += other.total
        return self

    def __copy__(self) -> Self:
        return replace(self, total=0).__iadd__(self)

    def averages(self) -> tuple[Doubles, Doubles]:
        """Return the mean (D,), and the moments (D, cells, powers) of `densities.splines`."""
        # NaN and infinity reach the sums, so finding them takes no pass over the values.
        if not np.isfinite(self._sums).all():
            raise InputError("the descriptors hold NaN, infinity or values too large to cube")
        dimension, count = self.shape
        sums = self._sums[:, :dimension].T / self.total
        unit = 1 / self.knots.gain[:dimension].astype(np.float64)
        mean = self.knots.centre[:dimension] + sums[:, 0] * unit
        if self.counts_only:
            return mean, np.diff(sums[:, 1 : count + 3])[..., None]
        units = unit[:, None, None] ** np.arange(POWERS)
        return mean, sums[:, 1:].reshape(dimension, -1, POWERS) * units


def weigh_cubics(knots: PackedKnots, cubics: Doubles, block: DescriptorSet) -> Floats:
    """For each descriptor, add up a function of each dimension. ``cubics`` is (D, cells, 4)."""
    dimension = len(cubics)
    values, knots = as_floats(block.values, knots, dimension)
    packed = np.zeros((*cubics.shape[1:], len(knots.centre)), np.float32)
    gains = knots.gain[:dimension].astype(np.float64) ** np.arange(POWERS)[:, None]
    packed[..., :dimension] = cubics.transpose(1, 2, 0) / gains
    return sum_cubics(values, *knots, packed)
