"""A bank of square filters over an image, by Fourier transforms along its rows.

A row is cut into overlapping segments. In each one's spectrum, a filter row is one complex product
for each frequency, so 16 × 16 filters take 73 multiplications a response instead of 256.
Frequencies lie halfway between the usual ones, so that none is purely real.
"""

from typing import NamedTuple

import numpy as np

from fishervec.kernels.compiler import (
    Doubles,
    Floats,
    In2,
    In3,
    Indices2,
    Out2,
    aligned_zeros,
    kernel,
    round_up,
    routine,
    scratch,
    step,
)
from fishervec.kernels.grids import STEP, image_of, patches_of
from fishervec.kernels.linear import ROWS, multiply_tile, store_clipped
from fishervec.kernels.simd import Vector, broadcast, load, store
from fishervec.kernels.target import WIDE

_GROUP = WIDE // 2  # filters whose real and imaginary parts fill one vector
_HALF = 2 * ROWS
_SEGMENT = 2 * _HALF  # responses


class PackedBank(NamedTuple):
    forward: Floats  # (a segment's pixels, padded 2 · frequencies)
    spectra: Floats  # (groups · frequencies, 2 · size, WIDE)
    inverse: Floats  # cosines and sines, each (_HALF · frequencies)
    offsets: Floats  # (groups, _GROUP)


def saves_time(size: int, stride: int) -> bool:
    """Whether this takes clearly fewer multiplications than filtering each patch."""
    return _count_frequencies(size, stride) * (4 * size / _SEGMENT + 1) < 0.7 * size**2


def pack_bank(filters: Doubles, offsets: Doubles, stride: int) -> PackedBank:
    """Lay out filters of shape (count, size, size), for patches that are ``stride`` apart."""
    count, size, _ = filters.shape
    frequencies, reach = _count_frequencies(size, stride), (_SEGMENT - 1) * stride
    angles = np.pi * (np.arange(frequencies) + 0.5) / frequencies

    def waves(places: np.ndarray) -> np.ndarray:
        return np.exp(1j * np.outer(places, angles))

    forward = aligned_zeros(reach + size, round_up(2 * frequencies, WIDE))
    forward[:, : 2 * frequencies] = waves(-np.arange(reach + size)).view(np.float64)

    # With phases about the segment's middle, a response and its mirror image share their sums.
    spare = -count % _GROUP
    own = np.pad(filters, [(0, spare), (0, 0), (0, 0)]) @ waves(np.arange(size) + reach / 2)
    own = own.reshape(-1, _GROUP, size, frequencies).transpose(0, 3, 2, 1) / frequencies
    spectra = aligned_zeros(len(own) * frequencies, 2 * size, WIDE)
    spectra[:] = np.stack([own.real, own.imag, -own.imag, own.real], axis=3).reshape(spectra.shape)
    outwards = waves((np.arange(_HALF) + 0.5) * stride).ravel()
    inverse = np.array([outwards.real, outwards.imag], np.float32)
    padded = np.pad(offsets, (0, spare)).astype(np.float32)
    return PackedBank(forward, spectra, inverse, padded.reshape(-1, _GROUP))


def _count_frequencies(size: int, stride: int) -> int:
    return ((_SEGMENT - 1) * stride + size + 1) // 2


@routine
def _transform_rows(image: Floats, pitch: int, segments: int, forward: Floats) -> Floats:
    """Return the spectra, flat: by segment, frequency, row, and real or imaginary part."""
    spectra = np.empty((segments, (len(forward) + 1) // 2, len(image), 2), np.float32)
    spectrum = scratch(1, forward.shape[1])[0]
    for y in range(len(image)):
        for segment in range(segments):
            pixels = image[y, segment * pitch : segment * pitch + len(forward)]
            for column in range(0, len(spectrum), WIDE):
                total = broadcast(0, WIDE)
                for x in range(len(pixels)):
                    total += load(forward, (x, column), WIDE) * pixels[x]
                store(spectrum, column, total)
            for k in range(spectra.shape[1]):
                spectra[segment, k, y, 0] = spectrum[2 * k]
                spectra[segment, k, y, 1] = spectrum[2 * k + 1]
    return spectra.reshape(-1)


@step
def _multiply(
    image: Floats,
    start: int,
    height: int,
    stride: int,
    rows: int,
    spectra: Floats,
    group: int,
    products: Floats,
) -> None:
    """Multiply a segment's spectra by a group of filters', for up to `ROWS` rows of patches."""
    frequencies, zero = products.shape[1], broadcast(0, WIDE)
    for k in range(frequencies):
        panel = (spectra, group * frequencies + k, 0)
        tile = multiply_tile(image, start + 2 * k * height, 2 * stride, rows, panel, zero)
        for row in range(ROWS):
            store(products, (row, k, 0), tile[row])


@step
def _invert(
    products: Floats,
    row: int,
    cosines: Floats,
    sines: Floats,
    offset: Vector,
    out: Floats,
    place: tuple[int, int, int],
    spare: Floats,
) -> None:
    """Turn one row of products into a segment's responses, from its middle outwards.

    ``place`` is that middle and the end of its line, as rows of ``out``, then the first column.
    """
    middle, end, column = place
    frequencies, zero = products.shape[1], broadcast(0, _GROUP)
    for near in range(0, _HALF, ROWS):
        start = near * frequencies
        even = multiply_tile(cosines, start, frequencies, ROWS, (products, row, 0), offset)
        odd = multiply_tile(sines, start, frequencies, ROWS, (products, row, _GROUP), zero)
        for i in range(ROWS):
            left, right = middle - 1 - near - i, middle + near + i
            if left < end:
                store_clipped(out, left, column, even[i] + odd[i], spare)
            if right < end:
                store_clipped(out, right, column, even[i] - odd[i], spare)


@kernel
def correlate(
    whole: In2,
    reduced: In2,
    grids: Indices2,
    forward: In2,
    spectra: In3,
    inverse: In2,
    offsets: In2,
    first: int,
    values: Out2,
) -> None:
    """Fill ``values`` (patches, filters), starting at the row ``first``."""
    size, frequencies = spectra.shape[1] // 2, len(spectra) // len(offsets)
    products = scratch(ROWS * frequencies, WIDE).reshape(ROWS, frequencies, WIDE)
    cosines, sines, spare = inverse[0], inverse[1], scratch(1, _GROUP)[0]
    for grid in grids:
        patches, stride = patches_of(grid, values), grid[STEP]
        rows, columns, _ = patches.shape
        out = patches.reshape(rows * columns, -1)
        height, segments = (rows - 1) * stride + size, -(-columns // _SEGMENT)
        strip = image_of(grid, whole, reduced)[first * stride : first * stride + height]
        image = _transform_rows(strip, _SEGMENT * stride, segments, forward)
        for group in range(len(offsets)):
            for top in range(0, rows, ROWS):
                count = min(ROWS, rows - top)
                for segment in range(segments):
                    start = 2 * (segment * frequencies * height + top * stride)
                    _multiply(image, start, height, stride, count, spectra, group, products)
                    for row in range(count):
                        line = (top + row) * columns
                        place = (line + segment * _SEGMENT + _HALF, line + columns, group * _GROUP)
                        offset = load(offsets, (group, 0), _GROUP)
                        _invert(products, row, cosines, sines, offset, out, place, spare)
