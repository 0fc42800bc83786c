"""Resizing by an antialiased Catmull-Rom cubic, as Pillow's BICUBIC, on floats in [0, 1]."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels import simd
from fishervec.kernels.compiler import Floats, In2, Indices, Out3, kernel, scratch
from fishervec.kernels.simd import broadcast, load, store

_PIXEL = 4  # lanes that hold one pixel's bands


class Taps(NamedTuple):
    """Output i is ``weights[i]`` times the inputs from ``starts[i]`` on."""

    starts: NDArray[np.int64]
    weights: Floats


@functools.lru_cache(maxsize=64)
def cubic_taps(inputs: int, outputs: int) -> Taps:
    stretch = max(inputs / outputs, 1)
    count = min(int(np.ceil(4 * stretch)), inputs)
    centres = (np.arange(outputs) + 0.5) * inputs / outputs - 0.5
    starts = (np.floor(centres - 2 * stretch).astype(np.int64) + 1).clip(0, inputs - count)
    x = np.abs(starts[:, None] + np.arange(count) - centres[:, None]) / stretch
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (x - 1) * (x - 2) ** 2 * (x < 2))
    return Taps(starts, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))


def resample(image: Floats, down: Taps, across: Taps, out: Floats) -> None:
    """Fill ``out`` from ``image``, both (rows, columns, bands) with 1 or 3 bands."""
    _resample(image.reshape(len(image), -1), *down, *across, out)


@kernel
def _resample(image: In2, tops: Indices, down: In2, lefts: Indices, across: In2, out: Out3) -> None:
    bands, line = out.shape[2], scratch(1, image.shape[1] + _PIXEL)[0]
    for y in range(len(out)):
        for x in range(image.shape[1]):
            line[x] = 0
        for j in range(down.shape[1]):
            row, weight = image[tops[y] + j], down[y, j]
            for x in range(len(row)):
                line[x] += weight * row[x]
        for x in range(out.shape[1]):
            pixel = broadcast(0, _PIXEL)
            for j in range(across.shape[1]):
                pixel += load(line, (lefts[x] + j) * bands, _PIXEL) * across[x, j]
            pixel = simd.minimum(simd.maximum(pixel, 0), 1)
            if bands == 1:
                store(out, (y, x, 0), simd.first_lanes(pixel, 1))
            else:
                store(out, (y, x, 0), simd.first_lanes(pixel, 3))
