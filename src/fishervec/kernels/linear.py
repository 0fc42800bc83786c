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


def apply_map(packed: PackedMap, values: Floats, appended: Floats) -> Floats:
    """Return the mapped values with the columns of ``appended`` to their right."""
    out = np.empty((len(values), packed.outputs + appended.shape[1]), np.float32)
    _apply_map(values, appended, packed.panels, packed.offsets, out)
    return out


@step
def _write(out: Floats, row: int, column: int, vector: Vector, spare: Floats) -> None:
    if column + PANEL <= out.shape[1]:
        store(out, (row, column), vector)
    else:
        store(spare, 0, vector)
        for lane in range(out.shape[1] - column):
            out[row, column + lane] = spare[lane]


@kernel
def _apply_map(values: In2, appended: In2, panels: In3, offsets: In2, out: Out2) -> None:
    spare = scratch(1, PANEL)[0]
    last = len(values) - 1
    for r0 in range(0, len(values), ROWS):
        # The last tile repeats the last row instead of reading past it.
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        for p in range(len(panels)):
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = load(offsets, (p, 0), PANEL)
            for d in range(values.shape[1]):
                weights = load(panels, (p, d, 0), PANEL)
                sum0 += weights * values[r0, d]
                sum1 += weights * values[r1, d]
                sum2 += weights * values[r2, d]
                sum3 += weights * values[r3, d]
                sum4 += weights * values[r4, d]
                sum5 += weights * values[r5, d]
            row = r0
            for result in (sum0, sum1, sum2, sum3, sum4, sum5):
                _write(out, min(row, last), p * PANEL, result, spare)
                row += 1
        for column in range(appended.shape[1]):
            for row in range(r0, min(r0 + ROWS, len(values))):
                out[row, out.shape[1] - appended.shape[1] + column] = appended[row, column]
