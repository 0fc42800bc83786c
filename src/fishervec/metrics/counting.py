"""Counting images, once each or under the many weightings of a bootstrap."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from fishervec.kernels.compiler import Doubles


class Counter(NamedTuple):
    """Image i weighs ``scales[i] * weights[blocks[i]]``. Measures have a value a weighting."""

    blocks: NDArray[np.intp]  # (images,)
    weights: Doubles  # (blocks, weightings)
    scales: Doubles | None = None  # (images,)

    @classmethod
    def plain(cls, images: int, scales: Doubles | None = None) -> Self:
        return cls(np.zeros(images, np.intp), np.ones((1, 1)), scales)

    def take(self, rows: NDArray[Any]) -> Self:
        scales = None if self.scales is None else self.scales[rows]
        return self._replace(blocks=self.blocks[rows], scales=scales)

    def tally(self, bins: NDArray[Any], size: int, values: Doubles | None = None) -> Doubles:
        """Add up the images in each bin, or their values. The result is (size, weightings)."""
        if self.scales is not None:
            values = self.scales if values is None else values * self.scales
        if len(self.weights) == 1:
            return np.bincount(bins, values, size)[:, None] * self.weights
        values = np.ones(len(bins)) if values is None else values
        places = bins.astype(np.intp), self.blocks
        return coo_array((values, places), (size, len(self.weights))) @ self.weights
