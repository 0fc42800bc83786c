"""Reading many images: which of them cannot be read, and a fingerprint of the others."""

import copy
import os
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fishervec.data.images import ImageLike, as_images, decode, to_pixels
from fishervec.data.raster import Pixels
from fishervec.data.repeats import fingerprint
from fishervec.errors import InputError, UnreadableImagesError, logger, naming
from fishervec.execution import map_range


class ImageReader:
    """Reads images at one size, and at no less than ``depth`` bits where theirs is inferred."""

    def __init__(
        self,
        images: Iterable[ImageLike],
        pixels: int,
        depth: int | None = None,
        *,
        fingerprinting: bool = False,
    ) -> None:
        self.images, self._pixels, self.depth = as_images(images), pixels, depth
        self.depths: set[int] = set()  # that were inferred so far
        self.fingerprints = np.zeros(len(self.images), np.int64)
        self._fingerprinting = fingerprinting
        self._numbers = np.arange(len(self.images))  # as the user counts them

    def __len__(self) -> int:
        return len(self.images)

    def take(self, rows: NDArray[np.intp]) -> Self:
        reader = copy.copy(self)
        reader.images = [self.images[row] for row in rows.tolist()]
        reader.fingerprints, reader._numbers = self.fingerprints[rows], self._numbers[rows]
        return reader

    def name(self, index: int) -> str:
        image = self.images[index]
        is_path = isinstance(image, str | os.PathLike)
        return os.fspath(image) if is_path else f"image {self._numbers[index]}"  # type: ignore[arg-type]

    def read(self, index: int) -> Pixels:
        image = self.images[index]
        is_path = isinstance(image, str | os.PathLike)
        try:
            with nullcontext() if is_path else naming(self.name(index)):
                raster = decode(image, self._pixels)
        except InputError as error:
            raise UnreadableImagesError([str(error)]) from error.__cause__
        if self._fingerprinting:
            raster = raster.converted()
            self.fingerprints[index] = fingerprint(raster)
        if raster.depth:
            self.depths.add(raster.depth)
        return to_pixels(raster.at_depth(self.depth), self._pixels)

    def lacks_files(self) -> bool:
        paths = (image for image in self.images if isinstance(image, str | os.PathLike))
        return not all(map(os.path.isfile, paths))

    def find_unreadable(self, n_jobs: int | None) -> dict[int, str]:
        """Read every image, and return what is wrong with those that fail."""

        def fault(index: int) -> str:
            try:
                self.read(index)
            except InputError as error:
                return str(error)
            return ""

        faults = map_range(fault, len(self), n_jobs, "Checking images")
        return {index: reason for index, reason in enumerate(faults) if reason}


def leave_out(faults: dict[int, str], count: int, allowed: bool) -> NDArray[np.intp]:
    """Return the numbers of the readable images, or refuse to go on without the others."""
    if faults and (not allowed or len(faults) == count):
        raise UnreadableImagesError(list(faults.values()))
    for reason in faults.values():
        logger.warning("Leaving out %s", reason)
    return np.delete(np.arange(count), list(faults))
