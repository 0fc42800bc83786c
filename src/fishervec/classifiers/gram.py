"""Inner products between signatures."""

import numpy as np

from fishervec.execution import map_ordered
from fishervec.kernels.compiler import Floats

_TILE = 512


def gram_matrix(rows: Floats, n_jobs: int | None) -> Floats:
    """Return ``rows @ rows.T``, in fixed tiles so that any number of threads rounds alike."""
    gram = np.empty((len(rows), len(rows)), np.float32)
    parts = [slice(start, start + _TILE) for start in range(0, len(rows), _TILE)]

    def fill(tile: tuple[slice, slice]) -> None:
        first, second = tile
        gram[first, second] = rows[first] @ rows[second].T
        gram[second, first] = gram[first, second].T

    tiles = [(first, second) for index, first in enumerate(parts) for second in parts[index:]]
    list(map_ordered(fill, tiles, n_jobs, "Comparing images"))
    return gram
