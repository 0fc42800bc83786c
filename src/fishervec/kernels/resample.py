"""Resizing by an antialiased Catmull-Rom cubic, as Pillow's BICUBIC, on floats in [0, 1]."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels import simd
from fishervec.kernels.compiler import Floats, In2, Indices, Out2, kernel, round_up, scratch
from fishervec.kernels.simd import broadcast, load, store
from fishervec.kernels.target import LANES, WIDE


class Taps(NamedTuple):
    """Output i is ``weights[i]`` times the inputs from ``starts[i]`` on."""

    starts: NDArray[np.int64]
    weights: Floats


@functools.lru_cache(maxsize=1024)
def cubic_taps(inputs: int, outputs: int) -> Taps:
    stretch = max(inputs / outputs, 1)
    count = min(int(np.ceil(4 * stretch)), inputs)
    centres = (np.arange(outputs) + 0.5) * inputs / outputs - 0.5
    starts = (np.floor(centres - 2 * stretch).astype(np.int64) + 1).clip(0, inputs - count)
    x = np.abs(starts[:, None] + np.arange(count) - centres[:, None]) / stretch
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (x - 1) * (x - 2) ** 2 * (x < 2))
    return Taps(starts, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))


def resample(image: Floats, down: Taps, across: Taps, out: Floats) -> None:
    """Fill ``out`` from ``image``, both (rows, columns) or (rows, columns, 1 or 3 bands)."""
    rows = image.reshape(len(image), -1)
    if rows.shape[1] < WIDE:
        rows = np.pad(rows, [(0, 0), (0, WIDE)])
    _resample(rows, *down, *across, out.reshape(len(out), -1))


@kernel
def _resample(image: In2, tops: Indices, down: In2, lefts: Indices, across: In2, out: Out2) -> None:
    """A few rows at a time are transposed, so that both passes fill whole vectors."""
    width, bands = image.shape[1], out.shape[1] // len(lefts)
    padded = round_up(max(width, out.shape[1]), LANES)
    rows, columns, blended = scratch(LANES, padded), scratch(padded, LANES), scratch(padded, LANES)
    for first in range(0, len(out), LANES):
        count = min(LANES, len(out) - first)
        for start in range(0, width, WIDE):
            x = min(start, width - WIDE)  # the last vector overlaps the one before
            for y in range(first, first + count):
                wide = broadcast(0, WIDE)
                for j in range(down.shape[1]):
                    wide += load(image, (tops[y] + j, x), WIDE) * down[y, j]
                store(rows, (y - first, x), wide)
        for x in range(0, width, LANES):
            simd.transpose_square(rows, (0, x), columns, (x, 0))
        for x in range(len(lefts)):
            for band in range(bands):
                values, left = broadcast(0, LANES), lefts[x] * bands + band
                for j in range(across.shape[1]):
                    values += load(columns, (left + j * bands, 0), LANES) * across[x, j]
                store(blended, (x * bands + band, 0), simd.minimum(simd.maximum(values, 0), 1))
        for x in range(0, out.shape[1], LANES):
            simd.transpose_square(blended, (x, 0), rows, (0, x))
        for y in range(count):
            row, own = rows[y], out[first + y]
            for x in range(len(own)):
                own[x] = row[x]
