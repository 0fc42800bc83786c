"""What all descriptors on multi-scale grids share: positions, blocks and laziness."""

import functools
import math
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import TransformerMixin, clone

from fishervec.checks import check_list, check_real, check_whole
from fishervec.data.images import (
    ImageLike,
    Pixels,
    as_images,
    check_pixels,
    read_image,
    resize,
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
    side: float  # of a patch, in pixels of the unreduced image

    @property
    def rows(self) -> int:
        return max(0, (self.height - self.extent) // self.step + 1)

    @property
    def columns(self) -> int:
        return max(0, (self.width - self.extent) // self.step + 1)


class Strip(NamedTuple):
    """Some whole rows of a grid."""

    grid: Grid
    top: int
    rows: int


Block = tuple[Strip, ...]

# Fills an array of shape (some rows, columns, D), starting at a given row of the grid.
RowWriter = Callable[[int, Floats], None]


class GridDescriptor(TransformerMixin, Component, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A descriptor computed on one regular grid for each size of patch and of image."""

    uses_color: ClassVar[bool] = False
    step: int
    scales: Sequence[float]
    pixels: int | None

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of values in one descriptor."""

    @abstractmethod
    def _patch_sizes(self) -> list[tuple[int, int]]:
        """For each size of patch, the extent that must lie inside the image, and its side."""

    @abstractmethod
    def _writer(self, image: Pixels, grid: Grid) -> RowWriter:
        """Do the work that a grid's patches share, given the reduced image in grey or RGB."""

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
        pixels = read_image(image, self.pixels)
        if whole := next(self._blocks(pixels, sys.maxsize, _positions), None):
            return whole
        return DescriptorSet(
            np.empty((0, self.dimension), np.float32), np.empty((0, 3), np.float32)
        )

    def blocks(self, image: Pixels) -> Iterator[DescriptorSet]:
        """Yield the same descriptors in pieces of bounded size, for an image from `read_image`."""
        return self._sized_blocks(image if self.pixels is None else read_image(image, self.pixels))

    def _sized_blocks(self, image: Pixels) -> Iterator[DescriptorSet]:
        return self._blocks(image, BLOCK_ROWS, _shared_positions)

    def _blocks(
        self, image: Pixels, limit: int, positions_of: Callable[[Block], Floats]
    ) -> Iterator[DescriptorSet]:
        image = to_rgb(image) if self.uses_color else to_grey(image)
        reduced = image
        for block in _cut(self._grids(*image.shape[:2]), limit):
            positions = positions_of(block)
            values = np.empty((len(positions), self.dimension), np.float32)
            for strip, part in _parts(block, values):
                if not strip.top:
                    if reduced.shape[:2] != (size := (strip.grid.height, strip.grid.width)):
                        reduced = image if image.shape[:2] == size else resize(image, *size)
                    write = self._writer(reduced, strip.grid)
                write(strip.top, part)
            yield DescriptorSet(values, positions)

    def _grids(self, height: int, width: int) -> tuple[Grid, ...]:
        step, sizes = int(self.step), self._patch_sizes()
        return tuple(
            Grid(round(height / scale), round(width / scale), step, extent, side * scale)
            for scale in self.scales
            for extent, side in sizes
        )

    def _check_settings(self) -> None:
        check_whole("step", self.step, 1, MAX_LENGTH)
        check_list("scales", self.scales, MAX_SCALES)
        for scale in self.scales:
            check_real("each of scales", scale, 1, 256)
        if self.pixels is not None:
            check_pixels(self.pixels)


def check_sizes(name: str, sizes: Sequence[int]) -> None:
    check_list(name, sizes, MAX_SCALES)
    for size in sizes:
        check_whole(f"each of {name}", size, 1, MAX_LENGTH)


@functools.lru_cache
def _cut(grids: tuple[Grid, ...], limit: int) -> list[Block]:
    """Pack the grids' rows, in order, into blocks of about ``limit`` descriptors."""
    blocks: list[Block] = []
    room = 0
    for grid in grids:
        top = 0
        while top < grid.rows and grid.columns:
            if room < grid.columns:
                blocks.append(())
                room = max(limit, grid.columns)
            rows = min(grid.rows - top, room // grid.columns)
            blocks[-1] += (Strip(grid, top, rows),)
            top, room = top + rows, room - rows * grid.columns
    return blocks


def _parts(block: Block, array: Floats) -> Iterator[tuple[Strip, Floats]]:
    """Pair each strip with its rows of ``array``, shaped as (rows, columns, values)."""
    for strip in block:
        size = strip.rows * strip.grid.columns
        yield strip, array[:size].reshape(strip.rows, strip.grid.columns, -1)
        array = array[size:]


def _positions(block: Block) -> Floats:
    positions = np.empty((sum(strip.rows * strip.grid.columns for strip in block), 3), np.float32)
    for (grid, top, rows), part in _parts(block, positions):
        part[..., 0] = (np.arange(grid.columns) * grid.step + grid.extent / 2) / grid.width
        part[..., 1].T[:] = (np.arange(top, top + rows) * grid.step + grid.extent / 2) / grid.height
        part[..., 2] = math.log(grid.side) / 4
    return positions


@functools.lru_cache
def _shared_positions(block: Block) -> Floats:
    """Most collections have only a few sizes of image."""
    positions = _positions(block)
    positions.flags.writeable = False
    return positions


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
        image = read_image(self._images[index], self._descriptor.pixels)
        return self._descriptor._sized_blocks(image)
