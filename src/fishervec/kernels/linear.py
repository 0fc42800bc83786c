"""An affine map of many rows, as a register tile: ``values @ matrix + offset``."""

from typing import NamedTuple

import numpy as np

from fishervec.kernels.compiler import (
    Doubles,
    Floats,
    In2,
    In3,
    Out2,
    aligned_zeros,
    kernel,
    round_up,
    scratch,
    step,
)
from fishervec.kernels.simd import Vector, load, store
from fishervec.kernels.target import WIDE

ROWS = 6
PANEL = min(WIDE, 32)  # a wider one would be half empty for the usual 32 outputs


class PackedMap(NamedTuple):
    panels: Floats  # (outputs / PANEL, inputs, PANEL)
    offsets: Floats  # (outputs / PANEL, PANEL)
    outputs: int


def pack_map(matrix: Doubles, offset: Doubles) -> PackedMap:
    """Lay out ``values @ matrix + offset`` so that the kernel reads it in order."""
    inputs, outputs = matrix.shape
    padded = np.zeros((inputs + 1, round_up(outputs, PANEL)), np.float32)
    padded[:, :outputs] = np.vstack([matrix, offset])
    panels = aligned_zeros(padded.shape[1] // PANEL, inputs, PANEL)
    panels[:] = padded[:-1].reshape(inputs, -1, PANEL).transpose(1, 0, 2)
    return PackedMap(panels, padded[-1].reshape(-1, PANEL), outputs)


def apply_map(
    packed: PackedMap, values: Floats, appended: Floats, out: Floats | None = None
) -> Floats:
    """Return the mapped values with the columns of ``appended`` to their right.

    Columns of ``values`` beyond the map's inputs are not read.
    """
    if out is None:
        out = np.empty((len(values), packed.outputs + appended.shape[1]), np.float32)
    _apply_map(values, appended, packed.panels, packed.offsets, out)
    return out


@step
def multiply_tile(
    flat: Floats, first: int, pitch: int, rows: int, panel: tuple[Floats, int, int], start: Vector
) -> tuple[Vector, ...]:
    """Return ``start + row @ matrix`` for six rows of ``flat``, which begin ``pitch`` apart.

    If there are fewer ``rows``, the last is repeated. For ``panel = (array, p, column)``, the
    matrix is ``array[p, :, column:]``, as wide as ``start``.
    """
    panels, p, column = panel
    last = first + (rows - 1) * pitch
    # Unsigned indices spare Numba's test for negative ones.
    r0, r1 = np.uint64(first), np.uint64(min(first + pitch, last))
    r2, r3 = np.uint64(min(first + 2 * pitch, last)), np.uint64(min(first + 3 * pitch, last))
    r4, r5 = np.uint64(min(first + 4 * pitch, last)), np.uint64(min(first + 5 * pitch, last))
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = start
    for index in range(panels.shape[1]):
        weights, d = load(panels, (p, index, column), start), np.uint64(index)
        sum0 += weights * flat[r0 + d]
        sum1 += weights * flat[r1 + d]
        sum2 += weights * flat[r2 + d]
        sum3 += weights * flat[r3 + d]
        sum4 += weights * flat[r4 + d]
        sum5 += weights * flat[r5 + d]
    return sum0, sum1, sum2, sum3, sum4, sum5


@step
def store_clipped(out: Floats, row: int, column: int, vector: Vector, spare: Floats) -> None:
    """Store as much of ``vector`` as the row has room for. ``spare`` is as long as the vector."""
    if column + len(spare) <= out.shape[1]:
        store(out, (row, column), vector)
    else:
        store(spare, 0, vector)
        for lane in range(out.shape[1] - column):
            out[row, column + lane] = spare[lane]


@kernel
def _apply_map(values: In2, appended: In2, panels: In3, offsets: In2, out: Out2) -> None:
    spare, flat, pitch = scratch(1, PANEL)[0], values.reshape(-1), values.shape[1]
    for top in range(0, len(values), ROWS):
        count = min(ROWS, len(values) - top)
        for p in range(len(panels)):
            offset = load(offsets, (p, 0), PANEL)
            tile = multiply_tile(flat, top * pitch, pitch, count, (panels, p, 0), offset)
            for row in range(ROWS):
                store_clipped(out, top + min(row, count - 1), p * PANEL, tile[row], spare)
        for column in range(appended.shape[1]):
            for row in range(top, top + count):
                out[row, out.shape[1] - appended.shape[1] + column] = appended[row, column]
