"""Reading many images: which of them cannot be read, and a few notes on the others."""

import copy
import os
from collections.abc import Iterable
from contextlib import nullcontext
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fishervec.data.copies import SKETCH_SIDE, sketch
from fishervec.data.images import ImageLike, as_images, decode, has_color, to_pixels
from fishervec.data.raster import Pixels
from fishervec.data.repeats import fingerprint
from fishervec.errors import InputError, UnreadableImagesError, logger, naming
from fishervec.execution import map_range


class Notes(NamedTuple):
    """All that training needs of each image, apart from its signature."""

    fingerprints: NDArray[np.int64]
    sketches: NDArray[np.int8]
    depths: NDArray[np.uint8]  # 0 unless its bits had to be inferred
    colored: NDArray[np.bool_]

    @classmethod
    def zeros(cls, count: int) -> Self:
        sketches = np.zeros((count, SKETCH_SIDE, SKETCH_SIDE), np.int8)
        return cls(
            np.zeros(count, np.int64), sketches, np.zeros(count, np.uint8), np.zeros(count, bool)
        )

    def take(self, rows: NDArray[np.intp] | list[int]) -> Self:
        return type(self)(**{name: column[rows] for name, column in self._asdict().items()})


class ImageReader:
    """Reads images at one size, and at no less than ``depth`` bits where theirs is inferred."""

    def __init__(
        self,
        images: Iterable[ImageLike],
        pixels: int,
        depth: int | None = None,
        *,
        noting: bool = False,
    ) -> None:
        self.images, self.pixels, self.depth = as_images(images), pixels, depth
        self.notes, self.noted = Notes.zeros(len(self.images)), np.zeros(len(self.images), bool)
        self.numbers = np.arange(len(self.images))  # as the user counts them
        self._noting = noting

    def __len__(self) -> int:
        return len(self.images)

    def take(self, rows: NDArray[np.intp]) -> Self:
        reader = copy.copy(self)
        reader.images = [self.images[row] for row in rows.tolist()]
        reader.notes, reader.noted = self.notes.take(rows), self.noted[rows]
        reader.numbers = self.numbers[rows]
        return reader

    def name(self, index: int) -> str:
        image = self.images[index]
        is_path = isinstance(image, str | os.PathLike)
        return os.fspath(image) if is_path else f"image {self.numbers[index]}"  # type: ignore[arg-type]

    def read(self, index: int) -> Pixels:
        image = self.images[index]
        is_path = isinstance(image, str | os.PathLike)
        try:
            with nullcontext() if is_path else naming(self.name(index)):
                raster = decode(image, self.pixels)
        except InputError as error:
            raise UnreadableImagesError([str(error)]) from error.__cause__
        is_new = self._noting and not self.noted[index]
        if is_new:
            raster = raster.converted()
        pixels = to_pixels(raster.at_depth(self.depth), self.pixels)
        if is_new:
            notes = self.notes
            notes.fingerprints[index], notes.sketches[index] = fingerprint(raster), sketch(pixels)
            notes.depths[index], notes.colored[index] = raster.depth or 0, has_color(pixels)
            self.noted[index] = True
        return pixels

    def lacks_files(self) -> bool:
        paths = (image for image in self.images if isinstance(image, str | os.PathLike))
        return not all(map(os.path.isfile, paths))

    def find_unreadable(self, n_jobs: int | None) -> dict[int, str]:
        """Read every image that has no notes yet, and return what is wrong with those that fail."""

        def fault(index: int) -> str:
            try:
                if not self.noted[index]:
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
