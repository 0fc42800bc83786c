"""Dense SIFT with VLFeat's geometry and flat window.

A descriptor is 4 × 4 cells of 8 orientations. Each cell is computed once, however many
descriptors share it, and only where one does.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from fishervec.kernels import simd
from fishervec.kernels.compiler import (
    Doubles,
    Floats,
    In1,
    In2,
    In3,
    Indices,
    Indices2,
    Out2,
    Out3,
    kernel,
    round_up,
    routine,
    scratch,
    step,
)
from fishervec.kernels.grids import PITCH, SIDE, STEP, cells_of, image_of, is_same_image, patches_of
from fishervec.kernels.simd import Vector, broadcast, load, store
from fishervec.kernels.target import LANES, WIDE

CELLS = 4
ORIENTATIONS = 8
SIZE = CELLS * CELLS * ORIENTATIONS

_CLIP = 0.2
_WINDOW = 2.0  # deviation of the Gaussian window, in cells
_FLAT = 1e-4  # a smaller gradient is rounding noise, which normalisation would blow up
_EPSILON = float(np.finfo(np.float32).eps)
_BIN_CENTRES = np.arange(ORIENTATIONS, dtype=np.float32)


class Filters(NamedTuple):
    """A row for each grid. Blurs and triangles are padded with zeros."""

    blur_sizes: Indices
    blurs: Floats
    triangles: Floats
    windows: Floats


@functools.lru_cache
def make_filters(bin_sizes: tuple[int, ...], smoothing: float) -> Filters:
    def stack(rows: list[Doubles]) -> Floats:
        longest = max(map(len, rows))
        return np.array([np.pad(row, (0, longest - len(row))) for row in rows], np.float32)

    blurs = [_gaussian(size * smoothing) for size in bin_sizes]
    triangles, windows = (stack(list(map(make, bin_sizes))) for make in (_triangle, _window))
    return Filters(np.array(list(map(len, blurs)), np.int64), stack(blurs), triangles, windows)


def _gaussian(sigma: float) -> Doubles:
    radius = math.ceil(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    return taps / taps.sum()


def _triangle(bin_size: int) -> Doubles:
    return 1 - np.abs(np.arange(1 - bin_size, bin_size)) / bin_size


def _window(bin_size: int) -> Doubles:
    """Weigh each cell by the mean of the Gaussian window over it."""
    pixels = np.arange(1 - bin_size, bin_size) / bin_size
    centres = np.arange(CELLS) - (CELLS - 1) / 2
    means = np.exp(-0.5 * ((pixels - centres[:, None]) / _WINDOW) ** 2).mean(axis=1)
    return np.outer(means, means).repeat(ORIENTATIONS)


@kernel
def pool_cells(
    image: In2,
    reduced: In2,
    grids: Indices2,
    blur_sizes: Indices,
    blurs: In2,
    triangles: In2,
    cells: Out2,
) -> None:
    """Blur each grid's image, and write the histograms of its cells."""
    first = 0
    for end in range(1, len(grids) + 1):
        is_shared = end < len(grids) and is_same_image(grids[first], grids[end])
        if not (is_shared and blur_sizes[first] == blur_sizes[end] == 1):  # unblurred
            own, blur = image_of(grids[first], image, reduced), blurs[first, : blur_sizes[first]]
            _pool_grids(own, blur, grids[first:end], triangles[first:end], cells)
            first = end


@kernel
def write_descriptors(
    cells: In2, grids: Indices2, windows: In2, root: bool, top: int, out: Out2
) -> None:
    """Fill ``out`` (patches, 128), starting at the row ``top``."""
    for g in range(len(grids)):
        grid = grids[g]
        stride, spacing = grid[STEP] // grid[PITCH], grid[SIDE] // grid[PITCH]
        own = cells_of(grid, cells)[top * stride :]
        _write_grid(own, stride, spacing, windows[g], root, patches_of(grid, out))


@step
def _smooth(image: Floats, taps: Floats, line: Floats, out: Floats) -> None:
    """Blur, repeating the edges. Pixel x goes to column x + 1."""
    height, width = image.shape
    radius = len(taps) // 2
    for y in range(height):
        x = 0
        while x < width:
            if width >= WIDE:
                x = min(x, width - WIDE)  # the last vector overlaps the one before
                column = broadcast(0, WIDE)
                for j in range(len(taps)):
                    row = min(max(y + j - radius, 0), height - 1)
                    column += load(image, (row, x), WIDE) * taps[j]
                store(line, radius + x, column)
                x += WIDE
            else:
                line[radius + x] = 0
                for j in range(len(taps)):
                    line[radius + x] += image[min(max(y + j - radius, 0), height - 1), x] * taps[j]
                x += 1
        for j in range(radius):
            line[j], line[radius + width + j] = line[radius], line[radius + width - 1]
        for x in range(0, width, WIDE):
            blurred = broadcast(0, WIDE)
            for j in range(len(taps)):
                blurred += load(line, x + j, WIDE) * taps[j]
            store(out, (y, x + 1), blurred)
        # Extending the row in a straight line makes the central difference one-sided at its ends.
        out[y, 0] = 2 * out[y, 1] - out[y, 2]
        out[y, width + 1] = 2 * out[y, width] - out[y, width - 1]


@step
def _orientation(dx: Vector, dy: Vector) -> Vector:
    """The gradient's angle in bins, 0 to 8, by the cubic that VLFeat uses for atan2."""
    across, up = simd.absolute(dx), simd.absolute(dy) + _EPSILON
    ratio = (across - up) / (across + up)
    angle = 1 + (0.1821 * ratio * ratio - 0.9675) * ratio * (4 / math.pi)
    angle = simd.where_less(dx, 0, 4 - angle, angle)
    return simd.where_less(dy, 0, 8 - angle, angle)


@step
def _bin_row(smoothed: Floats, y: int, width: int, polar: Floats, out: Floats, slot: int) -> None:
    """Share each pixel's gradient between its two nearest orientations."""
    above, below = max(y - 1, 0), min(y + 1, len(smoothed) - 1)
    for x in range(0, width, LANES):
        dx = (load(smoothed, (y, x + 2), LANES) - load(smoothed, (y, x), LANES)) * 0.5
        dy = load(smoothed, (below, x + 1), LANES) - load(smoothed, (above, x + 1), LANES)
        dy *= 1 / (below - above)
        magnitude = simd.sqrt(dx * dx + dy * dy)
        store(polar, (0, x), simd.where_less(magnitude, _FLAT, 0, magnitude))
        store(polar, (1, x), _orientation(dx, dy))
    centres = load(_BIN_CENTRES, 0, ORIENTATIONS)
    for x in range(width):
        # Going round the circle, the distance is 4 − |4 − |angle − centre||.
        share = simd.absolute(4 - simd.absolute(centres - polar[1, x])) - 3
        store(out, (slot, x * ORIENTATIONS), simd.maximum(share, 0) * polar[0, x])


@routine
def _pool_grids(image: In2, blur: In1, grids: Indices2, triangles: In2, cells: Out2) -> None:
    """Bin each row's gradients once, for all the grids."""
    (height, width), span = image.shape, 2 * grids[:, SIDE].max() - 1
    padded, slots = round_up(width, WIDE), np.empty(span, np.int64)
    smoothed, polar = scratch(height, padded + 2), scratch(2, padded)
    line = scratch(1, (padded + span + 1) * ORIENTATIONS + len(blur))[0]
    # A ring of rows. One spare vector keeps them out of each other's cache sets.
    recent = scratch(span, padded * ORIENTATIONS + LANES)
    _smooth(image, blur, line, smoothed)

    for y in range(height + span // 2):
        if y < height:
            _bin_row(smoothed, y, width, polar, recent, y % span)
        for g in range(len(grids)):
            radius, pitch = grids[g, SIDE] - 1, grids[g, PITCH]
            middle = y - radius
            if 0 <= middle < height and middle % pitch == 0:
                for j in range(2 * radius + 1):
                    slots[j] = min(max(middle - radius + j, 0), height - 1) % span
                taps, own = triangles[g, : 2 * radius + 1], cells_of(grids[g], cells)
                _pool_row(recent, slots, taps, width, pitch, line, own[middle // pitch])


@step
def _pool_row(
    recent: Floats, slots: Indices, taps: Floats, width: int, pitch: int, line: Floats, out: Floats
) -> None:
    radius = len(taps) // 2
    left, right = (radius + 1) * ORIENTATIONS, (radius + width) * ORIENTATIONS
    for x in range(0, width * ORIENTATIONS, WIDE):
        column = broadcast(0, WIDE)
        for j in range(len(taps)):
            column += load(recent, (slots[j], x), WIDE) * taps[j]
        store(line, left + x, column)
    for j in range(ORIENTATIONS, left, ORIENTATIONS):
        store(line, left - j, load(line, left, ORIENTATIONS))
        store(line, right + j, load(line, right, ORIENTATIONS))

    for c in range(len(out)):
        centre = left + c * pitch * ORIENTATIONS
        cell = load(line, centre, ORIENTATIONS)
        for j in range(1, radius + 1):
            before = load(line, centre - j * ORIENTATIONS, ORIENTATIONS)
            after = load(line, centre + j * ORIENTATIONS, ORIENTATIONS)
            cell += (before + after) * taps[radius + j]
        store(out, (c, 0), cell)


@step
def _unit_length(histogram: Vector) -> Vector:
    return histogram * (1 / (math.sqrt(simd.total(histogram * histogram)) + np.float32(_EPSILON)))


@step
def _write_grid(cells: In3, stride: int, spacing: int, window: In1, root: bool, out: Out3) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for y in range(CELLS):
                for x in range(CELLS):
                    at = (i * stride + y * spacing, j * stride + x * spacing, 0)
                    store(
                        out, (i, j, (y * CELLS + x) * ORIENTATIONS), load(cells, at, ORIENTATIONS)
                    )
        # Short passes over a row let the processor overlap neighbouring descriptors.
        for j in range(out.shape[1]):
            histogram = _unit_length(load(out, (i, j, 0), SIZE) * load(window, 0, SIZE))
            store(out, (i, j, 0), simd.minimum(histogram, _CLIP))
        for j in range(out.shape[1]):
            histogram = load(out, (i, j, 0), SIZE)
            if root:
                histogram = simd.sqrt(histogram)
            store(out, (i, j, 0), _unit_length(histogram))
