"""Images that occur twice, known by the fingerprints of their pixels."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from fishervec.data.labels import Targets
from fishervec.data.raster import Raster
from fishervec.errors import logger

# Models store fingerprints, so these are part of the file format.
_STRIPS, _STRIP_ROWS, _COLUMNS = 32, 16, 8192


def fingerprint(raster: Raster) -> int:
    """Hash a small image whole, and strips of a large one.

    It is not yet resized, because resampling rounds differently on each kind of processor.
    """
    height, width, _ = raster.shape
    digest = xxh3_64(np.array(raster.shape, "<i8").data)
    middle = slice(max(width - _COLUMNS, 0) // 2, (width + _COLUMNS) // 2)
    strips = [slice(height)]
    if height > _STRIPS * _STRIP_ROWS:
        tops = (strip * height // _STRIPS for strip in range(_STRIPS))
        strips = [slice(top, top + _STRIP_ROWS) for top in tops]
    for rows in strips:
        digest.update(np.ascontiguousarray(raster.read(rows, middle), "<f4").data)
    return digest.intdigest() >> 1


def count_seen(fingerprints: NDArray[np.int64], trained_on: NDArray[np.int64]) -> int:
    """Count the test images that were also training images, and warn of them."""
    if seen := int(np.isin(fingerprints, trained_on).sum()):
        logger.warning(
            "%d of the %d test images were also in the training set, so the figures are too good. "
            "Evaluate on other images",
            seen,
            len(fingerprints),
        )
    return seen


def warn_of_contradictions(
    fingerprints: NDArray[np.int64], targets: Targets, name: Callable[[int], str]
) -> None:
    """Two files with the same pixels and other labels are a slip, but the rest can be learnt."""
    _, firsts, groups = np.unique(fingerprints, return_index=True, return_inverse=True)
    first = firsts[groups]
    copies = np.flatnonzero(first != np.arange(len(first)))
    differ = copies[(targets.matrix[copies] != targets.matrix[first[copies]]).any(axis=1)]
    if len(differ):
        logger.warning(
            "%s and %s are the same picture with different labels%s. Keep one copy",
            name(first[differ[0]]),
            name(differ[0]),
            f", and there are {len(differ) - 1:,} more like them" * (len(differ) > 1),
        )
