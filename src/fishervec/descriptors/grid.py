"""What all descriptors on multi-scale grids share: positions, blocks and laziness."""

import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import TransformerMixin, clone

from fishervec.checks import check_list, check_whole
from fishervec.data.images import (
    ImageLike,
    Pixels,
    as_images,
    check_pixels,
    read_image,
    to_grey,
    to_rgb,
)
from fishervec.descriptors.sets import BLOCK_ROWS, DescriptorSet, LazySets
from fishervec.kernels.compiler import Floats
from fishervec.storage.component import Component

MAX_SCALES = 16
MAX_LENGTH = 1024  # of a step or a cell, in pixels


class Grid(NamedTuple):
    """Square patches of ``extent`` pixels, ``step`` apart, from the top left of an image."""

    height: int
    width: int
    step: int
    extent: int
    side: int  # the size of a patch as its scale is reckoned

    @property
    def rows(self) -> int:
        return max(0, (self.height - self.extent) // self.step + 1)

    @property
    def columns(self) -> int:
        return max(0, (self.width - self.extent) // self.step + 1)


# Fills an array of shape (some rows, columns, D), starting at a given row of the grid.
RowWriter = Callable[[int, Floats], None]


class GridDescriptor(TransformerMixin, Component, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A descriptor computed on one regular grid for each scale."""

    uses_color: ClassVar[bool] = False
    step: int
    pixels: int | None

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of values in one descriptor."""

    @abstractmethod
    def _grids(self, height: int, width: int) -> list[Grid]:
        """One grid for each scale."""

    @abstractmethod
    def _writer(self, image: Pixels, grid: Grid) -> RowWriter:
        """Do the work that a grid's patches share, given an image in grey or RGB."""

    def fit(self, images: Iterable[ImageLike], y: object = None) -> Self:
        """Check the settings. There is nothing to learn."""
        self._check_settings()
        return self

    def transform(self, images: Iterable[ImageLike]) -> LazySets:
        """Return one `DescriptorSet` for each image, computed only when it is read."""
        self._check_settings()
        return _DescribedImages(clone(self), as_images(images))

    def describe(self, image: ImageLike) -> DescriptorSet:
        """Return all descriptors of one image: scale by scale, each in reading order."""
        self._check_settings()
        pixels, grids = self._lay_out(read_image(image, self.pixels))
        total = sum(grid.rows * grid.columns for grid in grids)
        values = np.empty((total, self.dimension), np.float32)
        positions = np.empty((total, 3), np.float32)
        start = 0
        for grid in grids:
            part = slice(start, start + grid.rows * grid.columns)
            self._writer(pixels, grid)(0, values[part].reshape(grid.rows, grid.columns, -1))
            positions[part] = _positions(grid, 0, grid.rows)
            start = part.stop
        return DescriptorSet(values, positions)

    def blocks(self, image: Pixels) -> Iterator[DescriptorSet]:
        """Yield the same descriptors a few rows at a time, for an image from `read_image`."""
        image, grids = self._lay_out(
            image if self.pixels is None else read_image(image, self.pixels)
        )
        for grid in grids:
            write = self._writer(image, grid)
            height = max(1, BLOCK_ROWS // grid.columns)
            for top in range(0, grid.rows, height):
                rows = min(height, grid.rows - top)
                values = np.empty((rows, grid.columns, self.dimension), np.float32)
                write(top, values)
                yield DescriptorSet(
                    values.reshape(-1, self.dimension), _block_positions(grid, top, rows)
                )

    def _lay_out(self, image: Pixels) -> tuple[Pixels, list[Grid]]:
        grids = [grid for grid in self._grids(*image.shape[:2]) if grid.rows and grid.columns]
        return (to_rgb(image) if self.uses_color else to_grey(image)), grids

    def _check_settings(self) -> None:
        check_whole("step", self.step, 1, MAX_LENGTH)
        check_pixels(self.pixels)


def check_sizes(name: str, sizes: Sequence[int]) -> None:
    check_list(name, sizes, MAX_SCALES)
    for size in sizes:
        check_whole(f"each of {name}", size, 1, MAX_LENGTH)


def _positions(grid: Grid, top: int, rows: int) -> Floats:
    positions = np.empty((rows, grid.columns, 3), np.float32)
    y, x = np.ogrid[top : top + rows, : grid.columns]
    positions[..., 0] = (x * grid.step + grid.extent / 2) / grid.width
    positions[..., 1] = (y * grid.step + grid.extent / 2) / grid.height
    positions[..., 2] = math.log(grid.side / math.sqrt(grid.height * grid.width)) / 4
    positions.flags.writeable = False
    return positions.reshape(-1, 3)


# Most collections have only a few sizes of image.
_block_positions = functools.lru_cache(maxsize=128)(_positions)


class _DescribedImages(LazySets):
    def __init__(self, descriptor: GridDescriptor, images: Sequence[ImageLike]) -> None:
        self._descriptor = descriptor
        self._images = images

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _DescribedImages(self._descriptor, self._images[index])
        return self._descriptor.describe(self._images[index])

    def blocks(self, index: int) -> Iterator[DescriptorSet]:
        return self._descriptor.blocks(read_image(self._images[index], self._descriptor.pixels))
