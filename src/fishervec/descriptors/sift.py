"""Dense SIFT and RootSIFT."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial

from fishervec.checks import check_flag, check_real
from fishervec.descriptors.grid import GridDescriptor, RowWriter, check_sizes
from fishervec.descriptors.layout import PatchSize
from fishervec.kernels import sift
from fishervec.kernels.compiler import Floats
from fishervec.kernels.grids import SIDE, Table, new_cells


@dataclass(eq=False, repr=False)
class DenseSift(GridDescriptor):
    """Histograms of gradient orientations on regular grids: 128 values a patch.

    The values are those of VLFeat's dense SIFT with a flat window: orientation t of cell (x, y) is
    at t + 8x + 32y, and the vector is L2-normalised, clipped at 0.2 and normalised again.

    Parameters
    ----------
    step : int
        Pixels between patches. Bin sizes that share a factor with it are the fastest.
    bin_sizes : sequence of int
        The side of one of a patch's 4 × 4 cells, in pixels, for each scale.
    root : bool
        Give RootSIFT: the square root of the L1-normalised descriptor.
    smoothing : float
        Blur the image first by a Gaussian whose deviation is this share of the bin size.
    scales : sequence of float
        Repeat all this on the image reduced by each of these factors.
    mirror : bool
        Describe the mirror image too. Its patches keep the places that they were taken from.
    pixels : int, optional
        Bring each image to about this many pixels first.
    """

    step: int = 4
    bin_sizes: Sequence[int] = (4, 6, 8)
    _: KW_ONLY
    root: bool = True
    smoothing: float = 1 / 6
    scales: Sequence[float] = (1,)
    mirror: bool = False
    pixels: int | None = None

    @property
    def dimension(self) -> int:
        return sift.SIZE

    def _check_settings(self) -> None:
        super()._check_settings()
        check_sizes("bin_sizes", self.bin_sizes)
        check_flag("root", self.root)
        check_real("smoothing", self.smoothing, 0, 1)

    def _patch_sizes(self) -> tuple[PatchSize, ...]:
        # Only the centres of the cells have to lie inside the image.
        sizes = map(int, self.bin_sizes)
        return tuple(PatchSize((sift.CELLS - 1) * n + 1, sift.CELLS * n, n) for n in sizes)

    def _writer(self, image: Floats, reduced: Floats, table: Table) -> RowWriter:
        filters = sift.make_filters(tuple(table[:, SIDE].tolist()), float(self.smoothing))
        cells = new_cells(table, sift.ORIENTATIONS)
        sift.pool_cells(
            image, reduced, table, filters.blur_sizes, filters.blurs, filters.triangles, cells
        )
        return partial(sift.write_descriptors, cells, table, filters.windows, bool(self.root))
