"""Resizing by an antialiased Catmull-Rom cubic, as Pillow's BICUBIC, on floats in [0, 1]."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels import simd
from fishervec.kernels.compiler import (
    Floats,
    In1,
    In2,
    Indices,
    Indices2,
    Out2,
    kernel,
    round_up,
    routine,
    scratch,
)
from fishervec.kernels.simd import broadcast, load, store
from fishervec.kernels.target import LANES, WIDE


class Taps(NamedTuple):
    """Output i is ``weights[i]`` times the inputs from ``starts[i]`` on."""

    starts: NDArray[np.int64]
    weights: Floats


@functools.lru_cache(maxsize=1024)
def cubic_taps(inputs: int, outputs: int, extent: float | None = None) -> Taps:
    """``extent`` is the picture's length, if that ends within the last input."""
    extent = extent or inputs
    stretch = max(extent / outputs, 1)
    count = min(int(np.ceil(4 * stretch)), inputs)
    centres = (np.arange(outputs) + 0.5) * extent / outputs - 0.5
    starts = (np.floor(centres - 2 * stretch).astype(np.int64) + 1).clip(0, inputs - count)
    x = np.abs(starts[:, None] + np.arange(count) - centres[:, None]) / stretch
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (x - 1) * (x - 2) ** 2 * (x < 2))
    return Taps(starts, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))


class Resampling(NamedTuple):
    """The taps for one or more outputs, end to end."""

    shapes: NDArray[np.int64]  # for each: its rows, their taps, its columns, their taps
    starts: NDArray[np.int64]
    weights: Floats
    pixels: int


def plan_resampling(outputs: Sequence[tuple[Taps, Taps]]) -> Resampling:
    """Each output has its taps down, then across."""
    taps = [own for pair in outputs for own in pair]
    return Resampling(
        np.array([own.weights.shape for own in taps], np.int64).reshape(-1, 4),
        np.concatenate([own.starts for own in taps]),
        np.concatenate([own.weights for own in taps], axis=None),
        sum(len(down.starts) * len(across.starts) for down, across in outputs),
    )


def resample(image: Floats, plan: Resampling, out: Floats) -> None:
    """Fill ``out`` (pixels, bands) from ``image``, which is (rows, columns[, bands])."""
    rows = image.reshape(len(image), -1)
    if rows.shape[1] < WIDE:
        rows = np.pad(rows, [(0, 0), (0, WIDE)])
    _resample_all(rows, plan.shapes, plan.starts, plan.weights, out)


@kernel
def _resample_all(image: In2, shapes: Indices2, starts: Indices, weights: In1, out: Out2) -> None:
    for i in range(len(shapes)):
        height, width = shapes[i, 0], shapes[i, 2]
        down = weights[: height * shapes[i, 1]].reshape(height, -1)
        across = weights[down.size : down.size + width * shapes[i, 3]].reshape(width, -1)
        own = out[: height * width].reshape(height, -1)
        _resample(image, starts[:height], down, starts[height : height + width], across, own)
        starts, weights = starts[height + width :], weights[down.size + across.size :]
        out = out[height * width :]


@routine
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
