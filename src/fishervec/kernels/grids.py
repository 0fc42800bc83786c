"""Several grids as one table, so that a kernel does them all in one call.

Threads lose more in handing the GIL over than a small grid takes to compute. The grids' reduced
images lie end to end in one array, as do their maps of cells and their descriptors.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels.compiler import Floats, routine

Table = NDArray[np.int64]

# The columns. A cell of SIDE pixels starts on every PITCH-th pixel, and a patch on every STEP-th.
HEIGHT, WIDTH, ROWS, COLUMNS, STEP, SIDE, PITCH = range(7)
_FIRST_PIXEL, _FIRST_CELL, _END_CELL, _FIRST_PATCH = range(7, 11)
_UNREDUCED = -1


def tabulate(
    grids: Iterable[tuple[int, ...]], shape: tuple[int, ...]
) -> tuple[Table, list[tuple[int, int]]]:
    """Complete rows that go up to SIDE. Also return the sizes that an image is to be reduced to."""
    table, firsts = [], {shape: _UNREDUCED}
    pixels = cells = patches = 0
    for grid in grids:
        height, width, rows, columns, step, side = grid
        if (height, width) not in firsts:
            firsts[height, width], pixels = pixels, pixels + height * width
        pitch = math.gcd(step, side)
        end = cells + -(-height // pitch) * -(-width // pitch)
        table.append((*grid, pitch, firsts[height, width], cells, end, patches))
        cells, patches = end, patches + rows * columns
    return np.array(table, np.int64), [(height, width) for height, width in list(firsts)[1:]]


def new_cells(table: Table, depth: int) -> Floats:
    return np.empty((table[-1, _END_CELL], depth), np.float32)


@routine
def image_of(grid: Table, image: Floats, reduced: Floats) -> Floats:
    """As (rows, columns · bands), given the whole image so, and all reduced (pixels, bands)."""
    if grid[_FIRST_PIXEL] == _UNREDUCED:
        return image
    own = reduced[grid[_FIRST_PIXEL] : grid[_FIRST_PIXEL] + grid[HEIGHT] * grid[WIDTH]]
    return own.reshape(grid[HEIGHT], -1)


@routine
def is_same_image(grid: Table, other: Table) -> bool:
    return grid[_FIRST_PIXEL] == other[_FIRST_PIXEL]


@routine
def cells_of(grid: Table, cells: Floats) -> Floats:
    own = cells[grid[_FIRST_CELL] : grid[_END_CELL]]
    return own.reshape(-(-grid[HEIGHT] // grid[PITCH]), -1, cells.shape[1])


@routine
def patches_of(grid: Table, values: Floats) -> Floats:
    """As (rows, columns, D). ``values`` holds all grids whole, or some rows of the only one."""
    own = values[grid[_FIRST_PATCH] : grid[_FIRST_PATCH] + grid[ROWS] * grid[COLUMNS]]
    return own.reshape(-1, grid[COLUMNS], values.shape[1])
