"""Pixel patches, contrast-normalised or as they are."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial

from fishervec.checks import check_real, check_whole
from fishervec.descriptors.grid import GridDescriptor, RowWriter
from fishervec.descriptors.layout import PatchSize
from fishervec.kernels.compiler import Floats
from fishervec.kernels.grids import Table
from fishervec.kernels.patches import patch_copier, patch_writer


@dataclass(eq=False, repr=False)
class PixelPatches(GridDescriptor):
    """Small grey patches with their brightness and contrast set apart: size² + 2 values each.

    With m a patch's mean and c = √(variance + noise²), the values are (pixels − m) / (c · size) in
    reading order, then m, then log(c) / 4.

    Parameters
    ----------
    step : int
        Pixels between patches, in the reduced image.
    size : int
        The side of a patch, in pixels of the reduced image.
    scales : sequence of float
        The factors by which the image is reduced.
    noise : float
        Contrast well below this, in a range of 0 to 1, is not amplified.
    mirror : bool
        Describe the mirror image too. Its patches keep the places that they were taken from.
    pixels : int, optional
        Bring each image to about this many pixels first.
    """

    step: int = 3
    size: int = 8
    scales: Sequence[float] = (1, 2)
    _: KW_ONLY
    noise: float = 0.02
    mirror: bool = False
    pixels: int | None = None

    @property
    def dimension(self) -> int:
        return int(self.size) ** 2 + 2

    def _check_settings(self) -> None:
        super()._check_settings()
        check_whole("size", self.size, 2, 32)
        check_real("noise", self.noise, 1e-4, 1)

    def _patch_sizes(self) -> tuple[PatchSize, ...]:
        return (PatchSize(*[int(self.size)] * 3),)

    def _writer(self, image: Floats, reduced: Floats, table: Table) -> RowWriter:
        return partial(patch_writer(int(self.size)), image, reduced, table, float(self.noise), 0)


class RawPatches(PixelPatches):
    """The same patches' pixels, untouched."""

    @property
    def dimension(self) -> int:
        return int(self.size) ** 2

    def _writer(self, image: Floats, reduced: Floats, table: Table) -> RowWriter:
        return partial(patch_copier(int(self.size)), image, reduced, table)
