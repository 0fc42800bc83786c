"""Counting filter responses below each knot, in the quickest ways found with NumPy and SciPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft


def by_product(image, filters, knots, rows):
    """A matrix product for each strip of ``rows``, then one comparison for each knot."""
    windows = sliding_window_view(image, filters.shape[1:]).transpose(2, 3, 0, 1)
    matrix, below = filters.reshape(len(filters), -1), 0
    for top in range(0, windows.shape[2], rows):
        responses = matrix @ windows[:, :, top : top + rows].reshape(matrix.shape[1], -1)
        below += _count(responses, knots)
    return below


def by_sorting(image, filters, knots):
    windows = sliding_window_view(image, filters.shape[1:]).transpose(2, 3, 0, 1)
    responses = filters.reshape(len(filters), -1) @ windows.reshape(filters[0].size, -1)
    responses.sort()
    return np.array([own.searchsorted(edges) for own, edges in zip(responses, knots, strict=True)])


def transform_filters(filters, shape):
    return fft.rfft2(filters, shape).conj()


def by_fourier(image, spectra, size, knots):
    """One filter at a time, so that its responses stay in cache."""
    spectrum, below = fft.rfft2(image), []
    for own, edges in zip(spectra, knots, strict=True):
        responses = fft.irfft2(spectrum * own, image.shape, overwrite_x=True)
        valid = responses[: 1 - size, : 1 - size].ravel()
        below.append([np.count_nonzero(valid < edge) for edge in edges])
    return np.array(below)


def _count(responses, knots):
    if responses.shape[1] > 10_000:
        pairs = zip(responses, knots, strict=True)
        return np.array([[np.count_nonzero(own < edge) for edge in edges] for own, edges in pairs])
    # Eight flags at a time, because count_nonzero is slow along an axis.
    flags = np.zeros((len(responses), -(-responses.shape[1] // 8) * 8), bool)
    below = []
    for edges in knots.T:
        np.less(responses, edges[:, None], out=flags[:, : responses.shape[1]])
        below.append(np.bitwise_count(flags.view(np.uint64)).sum(axis=1, dtype=np.int32))
    return np.transpose(below)
