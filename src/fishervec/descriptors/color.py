"""Local RGB statistics."""

import math
from collections.abc import Sequence

from fishervec.data.images import Pixels
from fishervec.descriptors.grid import Grid, GridDescriptor, RowWriter, check_sizes
from fishervec.kernels import color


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
    pixels : int, optional
        Bring each image to about this many pixels first.
    """

    uses_color = True

    def __init__(
        self,
        step: int = 6,
        cell_sizes: Sequence[int] = (3, 6, 12),
        *,
        scales: Sequence[float] = (1,),
        pixels: int | None = None,
    ) -> None:
        self.step = step
        self.cell_sizes = cell_sizes
        self.scales = scales
        self.pixels = pixels

    @property
    def dimension(self) -> int:
        return color.SIZE

    def _check_settings(self) -> None:
        super()._check_settings()
        check_sizes("cell_sizes", self.cell_sizes)

    def _patch_sizes(self) -> list[tuple[int, int]]:
        return [(color.CELLS * size, color.CELLS * size) for size in map(int, self.cell_sizes)]

    def _writer(self, image: Pixels, grid: Grid) -> RowWriter:
        size = grid.extent // color.CELLS
        pitch = math.gcd(grid.step, size)
        cells = color.measure_cells(image, size, pitch)
        stride = grid.step // pitch
        return lambda top, out: color.write_descriptors(
            cells[top * stride :], stride, size // pitch, out
        )
