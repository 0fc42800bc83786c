"""Images that occur twice, known by the hashes of their pixels or of their files."""

import hashlib
import os
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_128, xxh3_128_hexdigest

from fishervec.data.images import ImageLike, decode, is_path
from fishervec.data.labels import Targets
from fishervec.data.raster import STRIP_VALUES, Raster
from fishervec.errors import InputError, logger

Keys = NDArray[np.bytes_]

_LARGEST_FILE = 2**33  # bytes: no image within the limits needs more


def fingerprint(raster: Raster) -> int:
    """Hash an image's pixels. Models store the result, so this is part of the file format.

    They are not yet resized, because resampling rounds differently on each kind of processor.
    """
    height, width, bands = raster.shape
    digest = xxh3_64(np.array(raster.shape, "<i8").data)
    rows = max(STRIP_VALUES // (width * bands), 1)
    for top, left in product(range(0, height, rows), range(0, width, STRIP_VALUES)):
        part = raster.read(slice(top, top + rows), slice(left, left + STRIP_VALUES))
        digest.update(np.ascontiguousarray(part, "<f4").data)
    return digest.intdigest() >> 1


def content_key(image: ImageLike) -> bytes:
    """Hash a file's bytes, or else the pixels. What cannot be read has no key, and fails later."""
    try:
        if not is_path(image):
            raster = decode(image, None)
            facts = fingerprint(raster), raster.depth, raster.orientation
            return xxh3_128_hexdigest(repr(facts).encode()).encode()
        if not os.path.isfile(image) or Path(image).stat().st_size > _LARGEST_FILE:
            return b""
        with Path(image).open("rb") as file:
            return hashlib.file_digest(file, xxh3_128).hexdigest().encode()
    except (OSError, InputError):
        return b""


def content_keys(images: Iterable[ImageLike]) -> Keys:
    return np.array(list(map(content_key, images)), "S32")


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
