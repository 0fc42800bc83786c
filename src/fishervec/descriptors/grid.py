"""What all descriptors on multi-scale grids share: positions and blocks."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

import numpy as np

from fishervec.checks import check_flag, check_list, check_real, check_whole
from fishervec.data.images import ImageLike, read_image, to_grey, to_rgb
from fishervec.data.raster import Pixels
from fishervec.descriptors.base import Descriptor, Member
from fishervec.descriptors.layout import (
    Block,
    PatchSize,
    find_positions,
    lay_out,
    shared_positions,
)
from fishervec.descriptors.sets import BLOCK_ROWS, DescriptorSet
from fishervec.kernels.compiler import Floats
from fishervec.kernels.grids import Table
from fishervec.kernels.resample import resample

MAX_SCALES = 16
MAX_LENGTH = 1024  # of a step or a cell, in pixels

_FEW_BLOCKS = 16  # the positions of more would only fill the cache


# Fills an array of shape (patches, D), starting at a given row of the grid.
RowWriter = Callable[[int, Floats], None]


class GridDescriptor(Descriptor):
    """A descriptor computed on one regular grid for each size of patch and of image."""

    _tile_rows: ClassVar[int] = 1  # that its kernel computes together
    step: int
    scales: Sequence[float]
    mirror: bool = False

    @abstractmethod
    def _patch_sizes(self) -> tuple[PatchSize, ...]: ...

    @abstractmethod
    def _writer(self, image: Floats, reduced: Floats, table: Table) -> RowWriter:
        """Do the work that patches share. The arguments are those of `kernels.grids`."""

    def _describe(self, image: ImageLike) -> DescriptorSet:
        """As one block, which needs no copying."""
        return self._join(self._blocks(read_image(image, self.pixels), sys.maxsize, find_positions))

    def _sized_blocks(self, member: Member) -> Iterator[DescriptorSet]:
        return self._blocks(member.image, BLOCK_ROWS, shared_positions)

    def _blocks(
        self, image: Pixels, limit: int, positions_of: Callable[[Block], Floats]
    ) -> Iterator[DescriptorSet]:
        image = to_rgb(image) if self.uses_color else to_grey(image)
        yield from self._blocks_of_view(image, limit, positions_of)
        if self.mirror:
            for block in self._blocks_of_view(image[:, ::-1].copy(), limit, positions_of):
                positions = np.array(block.positions)
                positions[:, 0] = 1 - positions[:, 0]
                yield DescriptorSet(block.values, positions)

    def _blocks_of_view(
        self, image: Pixels, limit: int, positions_of: Callable[[Block], Floats]
    ) -> Iterator[DescriptorSet]:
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
        super()._check_settings()
        check_whole("step", self.step, 1, MAX_LENGTH)
        check_scales(self.scales)
        check_flag("mirror", self.mirror)


def check_scales(scales: Sequence[float]) -> None:
    check_list("scales", scales, MAX_SCALES)
    for scale in scales:
        check_real("each of scales", scale, 1, 256)


def check_sizes(name: str, sizes: Sequence[int]) -> None:
    check_list(name, sizes, MAX_SCALES)
    for size in sizes:
        check_whole(f"each of {name}", size, 1, MAX_LENGTH)
