"""Bringing an image to a given size, without ever holding a large one as floats."""

import itertools
import math

import numpy as np

from fishervec.data.raster import ALL, STRIP_VALUES, Pixels, Raster, from_floats
from fishervec.kernels.resample import Taps, cubic_taps, plan_resampling, resample

_CLOSE_ENOUGH = 1.15  # resampling blurs, so an area within this factor is left alone
_MAX_ASPECT = 32  # a longer image is squeezed, so that patches still fit across it
_STRIP_ROWS = 16
# The cubic's taps and buffers grow with the reduction. Past the first factor, blocks of pixels
# are averaged until the second is left.
_LONG_REDUCTION, _LEFT_TO_CUBIC = 32, 4


def fit_size(first: int, second: int, pixels: int | None) -> tuple[int, int]:
    """The sides of an image of about ``pixels`` with the same proportions."""
    if pixels is None:
        return first, second
    aspect = min(max(first / second, 1 / _MAX_ASPECT), _MAX_ASPECT)
    if aspect == first / second and 1 / _CLOSE_ENOUGH <= first * second / pixels <= _CLOSE_ENOUGH:
        return first, second
    return round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))


def resize(raster: Raster, height: int, width: int) -> Pixels:
    """Resample with an antialiased cubic, to the shape (height, width, bands)."""
    if raster.shape[:2] == (height, width):
        return raster.read(ALL, ALL)
    if max(raster.shape[0] / height, raster.shape[1] / width) > _LONG_REDUCTION:
        raster = _average_blocks(raster, _LEFT_TO_CUBIC * height, _LEFT_TO_CUBIC * width)
    extent = [side / raster.reduction for side in raster.full_size or raster.shape[:2]]
    down, across = map(cubic_taps, raster.shape[:2], (height, width), extent)
    out = np.empty((height, width, raster.shape[2]), np.float32)
    strip = max(_STRIP_ROWS, STRIP_VALUES * height // math.prod(raster.shape))
    for top in range(0, height, strip):
        starts, weights = down.starts[top : top + strip], down.weights[top : top + strip]
        rows = raster.read(slice(starts[0], starts[-1] + weights.shape[1]), ALL)
        plan = plan_resampling([(Taps(starts - starts[0], weights), across)])
        resample(rows, plan, out[top : top + strip].reshape(-1, out.shape[2]))
    return out


def _average_blocks(raster: Raster, height: int, width: int) -> Raster:
    tops, lefts = (
        np.unique(np.arange(wanted + 1) * side // wanted)
        for side, wanted in zip(raster.shape[:2], (height, width), strict=True)
    )
    out = np.empty((len(tops) - 1, len(lefts) - 1, raster.shape[2]), np.float32)
    together = max(1, STRIP_VALUES * len(tops) * len(lefts) // math.prod(raster.shape))
    for row, (top, bottom) in enumerate(itertools.pairwise(tops)):
        for first in range(0, len(lefts) - 1, together):
            edges = lefts[first : first + together + 1]
            means = raster.read(slice(top, bottom), slice(edges[0], edges[-1])).mean(axis=0)
            sums = np.add.reduceat(means, edges[:-1] - edges[0])
            out[row, first : first + together] = sums / np.diff(edges)[:, None]
    return from_floats(out)
