"""Pixel patches, as they are or contrast-normalised."""

import functools
import math
from collections.abc import Callable

import numpy as np

from fishervec.kernels import simd
from fishervec.kernels.compiler import In2, Indices2, Out2, kernel
from fishervec.kernels.grids import STEP, image_of, patches_of
from fishervec.kernels.simd import broadcast, load, store


@functools.cache
def patch_writer(size: int) -> Callable[..., None]:
    """Return the kernel for one patch size, in which a row of the patch is one vector.

    It fills size² + 2 columns of ``values`` from ``column``, starting at the row ``first``. With m
    its mean and c = √(variance + noise²), a patch gives (pixels − m) / (c · size), m, log(c) / 4.
    """

    def write_patches(
        whole: In2,
        reduced: In2,
        grids: Indices2,
        noise: float,
        column: int,
        first: int,
        values: Out2,
    ) -> None:
        area = size * size
        brightness, contrast = np.uint64(column + area), np.uint64(column + area + 1)
        for grid in grids:
            image, out = image_of(grid, whole, reduced), patches_of(grid, values)
            stride = grid[STEP]
            for i in range(out.shape[0]):
                top = (first + i) * stride
                # Short passes over a row let the processor overlap neighbouring patches.
                for j in range(out.shape[1]):
                    # Sums about a pixel of the patch do not cancel, however flat it is.
                    origin = image[top, j * stride]
                    sums = squares = broadcast(0, size)
                    for y in range(size):
                        row = load(image, (top + y, j * stride), size) - origin
                        sums += row
                        squares += row * row
                    mean = simd.total(sums) * np.float32(1 / area)
                    variance = simd.total(squares) * np.float32(1 / area) - mean * mean
                    out[i, j, brightness] = origin + mean
                    out[i, j, contrast] = math.sqrt(variance + noise * noise)
                for j in range(out.shape[1]):
                    gain = np.float32(1 / size) / out[i, j, contrast]
                    for y in range(size):
                        row = load(image, (top + y, j * stride), size) - out[i, j, brightness]
                        store(out, (i, j, column + y * size), row * gain)
                    out[i, j, contrast] = math.log(out[i, j, contrast]) * np.float32(0.25)

    return kernel(write_patches)


@functools.cache
def patch_copier(size: int) -> Callable[..., None]:
    """Likewise, for ``values`` (patches, size²) that are the pixels themselves."""

    def copy_patches(whole: In2, reduced: In2, grids: Indices2, first: int, values: Out2) -> None:
        for grid in grids:
            image, out = image_of(grid, whole, reduced), patches_of(grid, values)
            for i in range(out.shape[0]):
                for j in range(out.shape[1]):
                    top, left = (first + i) * grid[STEP], j * grid[STEP]
                    for y in range(size):
                        store(out, (i, j, y * size), load(image, (top + y, left), size))

    return kernel(copy_patches)
