"""What all descriptors on multi-scale grids share: positions, blocks and laziness."""

import copy
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_list, check_real, check_whole
from fishervec.data.images import (
    ImageLike,
    as_images,
    check_pixels,
    read_image,
    to_grey,
    to_rgb,
)
from fishervec.data.raster import Pixels
from fishervec.descriptors.layout import (
    POSITION_SIZE,
    Block,
    PatchSize,
    find_positions,
    lay_out,
    shared_positions,
)
from fishervec.descriptors.sets import BLOCK_ROWS, DescriptorSet, LazySets
from fishervec.kernels.compiler import Floats
from fishervec.kernels.grids import Table
from fishervec.kernels.resample import resample
from fishervec.storage.component import Component

MAX_SCALES = 16
MAX_LENGTH = 1024  # of a step or a cell, in pixels

_FEW_BLOCKS = 16  # the positions of more would only fill the cache


# Fills an array of shape (patches, D), starting at a given row of the grid.
RowWriter = Callable[[int, Floats], None]


class GridDescriptor(TransformerMixin, Component, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A descriptor computed on one regular grid for each size of patch and of image."""

    uses_color: ClassVar[bool] = False
    _tile_rows: ClassVar[int] = 1  # that its kernel computes together
    step: int
    scales: Sequence[float]
    pixels: int | None

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of values in one descriptor."""

    @abstractmethod
    def _patch_sizes(self) -> tuple[PatchSize, ...]: ...

    @abstractmethod
    def _writer(self, image: Floats, reduced: Floats, table: Table) -> RowWriter:
        """Do the work that patches share. The arguments are those of `kernels.grids`."""

    def fit(self, images: Iterable[ImageLike], y: object = None) -> Self:
        """Check the settings. There is nothing to learn."""
        self._check_settings()
        return self

    def fit_transform(self, images: Iterable[ImageLike], y: object = None) -> LazySets:
        """Fit, then transform."""
        images = as_images(images)  # an iterator can be read only once
        return self.fit(images).transform(images)

    def transform(self, images: Iterable[ImageLike]) -> LazySets:
        """Return one `DescriptorSet` for each image, computed only when it is read."""
        return _DescribedImages(self._frozen(), as_images(images))

    def describe(self, image: ImageLike) -> DescriptorSet:
        """Return all descriptors of one image: scale by scale, each in reading order."""
        return self._frozen()._describe(image)

    def blocks(self, image: Pixels) -> Iterator[DescriptorSet]:
        """Yield the same descriptors in pieces of bounded size, for an image from `read_image`."""
        return self._sized_blocks(image if self.pixels is None else read_image(image, self.pixels))

    def _frozen(self) -> Self:
        """Return a checked copy, which later changes to the settings do not reach."""
        self._check_settings()
        check_is_fitted(self)
        return copy.deepcopy(self)  # which also prepares it for its present settings

    def _describe(self, image: ImageLike) -> DescriptorSet:
        pixels = read_image(image, self.pixels)
        if whole := next(self._blocks(pixels, sys.maxsize, find_positions), None):
            return whole
        return DescriptorSet(
            np.empty((0, self.dimension), np.float32), np.empty((0, POSITION_SIZE), np.float32)
        )

    def _sized_blocks(self, image: Pixels) -> Iterator[DescriptorSet]:
        return self._blocks(image, BLOCK_ROWS, shared_positions)

    def _blocks(
        self, image: Pixels, limit: int, positions_of: Callable[[Block], Floats]
    ) -> Iterator[DescriptorSet]:
        image = to_rgb(image) if self.uses_color else to_grey(image)
        rows, bands = image.reshape(len(image), -1), 3 if self.uses_color else 1
        geometry = int(self.step), self._patch_sizes(), tuple(self.scales)
        for table, plan, blocks in lay_out(image.shape[:2], *geometry, limit, self._tile_rows):
            reduced = np.empty((plan.pixels if plan else 0, bands), np.float32)
            if plan:
                resample(image, plan, reduced)
            write = self._writer(rows, reduced, table)
            for block in blocks:
                positions = (
                    positions_of(block) if len(blocks) <= _FEW_BLOCKS else find_positions(block)
                )
                values = np.empty((len(positions), self.dimension), np.float32)
                write(block.top, values)
                yield DescriptorSet(values, positions)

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


class _DescribedImages(LazySets):
    def __init__(self, descriptor: GridDescriptor, images: Sequence[ImageLike]) -> None:
        self._descriptor = descriptor
        self._images = images

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _DescribedImages(self._descriptor, self._images[index])
        return self._descriptor._describe(self._images[index])

    def blocks(self, index: int) -> Iterator[DescriptorSet]:
        image = read_image(self._images[index], self._descriptor.pixels)
        return self._descriptor._sized_blocks(image)
