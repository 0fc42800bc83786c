"""Means and deviations of red, green and blue over 4 × 4 square cells."""

import numpy as np

from fishervec.kernels import simd
from fishervec.kernels.compiler import (
    In2,
    In3,
    Indices2,
    Out2,
    Out3,
    kernel,
    routine,
    scratch,
    step,
)
from fishervec.kernels.grids import PITCH, SIDE, STEP, cells_of, image_of, patches_of
from fishervec.kernels.simd import broadcast, load, store

CELLS = 4
BANDS = 3
CELL_SIZE = 2 * BANDS
SIZE = CELLS * CELLS * CELL_SIZE


@kernel
def measure_cells(image: In2, reduced: In2, grids: Indices2, cells: Out2) -> None:
    """Write three means and three deviations for each grid's cells."""
    for grid in grids:
        _measure_grid(
            image_of(grid, image, reduced), grid[SIDE], grid[PITCH], cells_of(grid, cells)
        )


@routine
def _measure_grid(image: In2, side: int, pitch: int, cells: Out3) -> None:
    means, variances = scratch(1, image.shape[1])[0], scratch(1, image.shape[1])[0]
    share = np.float32(1 / side)
    for i in range((len(image) - side) // pitch + 1):
        # Down each column first. Sums about the top pixel do not cancel in flat regions.
        top = i * pitch
        for x in range(len(means)):
            means[x] = variances[x] = 0
        for y in range(top + 1, top + side):
            for x in range(len(means)):
                difference = image[y, x] - image[top, x]
                means[x] += share * difference
                variances[x] += share * difference * difference
        for x in range(len(means)):
            variances[x] -= means[x] * means[x]
            means[x] += image[top, x]

        # A cell's variance is the mean of its columns' variances plus the variance of their means.
        for j in range((len(means) // BANDS - side) // pitch + 1):
            left = j * pitch * BANDS
            origin = load(means, left, BANDS)
            mean = square = broadcast(0, BANDS)
            for x in range(left, left + side * BANDS, BANDS):
                offset = load(means, x, BANDS) - origin
                mean += share * offset
                square += share * (offset * offset + load(variances, x, BANDS))
            store(cells, (i, j, 0), origin + mean)
            store(cells, (i, j, BANDS), simd.sqrt(simd.maximum(square - mean * mean, 0)))


@kernel
def write_descriptors(cells: In2, grids: Indices2, top: int, out: Out2) -> None:
    """Fill ``out`` (patches, 96), starting at the row ``top``."""
    for grid in grids:
        stride, spacing = grid[STEP] // grid[PITCH], grid[SIDE] // grid[PITCH]
        _write_grid(cells_of(grid, cells)[top * stride :], stride, spacing, patches_of(grid, out))


@step
def _write_grid(cells: In3, stride: int, spacing: int, out: Out3) -> None:
    """Fill ``out`` (rows, columns, 96) from cells ``spacing`` apart, every ``stride``-th."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for y in range(CELLS):
                for x in range(CELLS):
                    at = (i * stride + y * spacing, j * stride + x * spacing, 0)
                    store(out, (i, j, (y * CELLS + x) * CELL_SIZE), load(cells, at, CELL_SIZE))
