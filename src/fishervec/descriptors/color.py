"""Local RGB statistics."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial

from fishervec.descriptors.grid import GridDescriptor, RowWriter, check_sizes
from fishervec.descriptors.layout import PatchSize
from fishervec.kernels import color
from fishervec.kernels.compiler import Floats
from fishervec.kernels.grids import Table, new_cells


@dataclass(eq=False, repr=False)
class ColorStatistics(GridDescriptor):
    """Means and standard deviations of red, green and blue on regular grids: 96 values a patch.

    A patch is 4 × 4 square cells in reading order. Each gives its three means, then its three
    deviations. A grey image counts as equal red, green and blue.

    Parameters
    ----------
    step : int
        Pixels between patches. Cell sizes that share a factor with it are the fastest.
    cell_sizes : sequence of int
        The side of a cell, in pixels, for each scale.
    scales : sequence of float
        Repeat all this on the image reduced by each of these factors.
    mirror : bool
        Describe the mirror image too. Its patches keep the places that they were taken from.
    pixels : int, optional
        Bring each image to about this many pixels first.
    """

    uses_color = True

    step: int = 6
    cell_sizes: Sequence[int] = (3, 6, 12)
    _: KW_ONLY
    scales: Sequence[float] = (1,)
    mirror: bool = False
    pixels: int | None = None

    @property
    def dimension(self) -> int:
        return color.SIZE

    def _check_settings(self) -> None:
        super()._check_settings()
        check_sizes("cell_sizes", self.cell_sizes)

    def _patch_sizes(self) -> tuple[PatchSize, ...]:
        sizes = map(int, self.cell_sizes)
        return tuple(PatchSize(color.CELLS * n, color.CELLS * n, n) for n in sizes)

    def _writer(self, image: Floats, reduced: Floats, table: Table) -> RowWriter:
        cells = new_cells(table, color.CELL_SIZE)
        color.measure_cells(image, reduced, table, cells)
        return partial(color.write_descriptors, cells, table)
