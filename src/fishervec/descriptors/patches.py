"""Contrast-normalised pixel patches."""

from collections.abc import Sequence

from fishervec.checks import check_real, check_whole
from fishervec.data.images import Pixels
from fishervec.descriptors.grid import Grid, GridDescriptor, RowWriter
from fishervec.kernels.patches import patch_writer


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
    pixels : int, optional
        Bring each image to about this many pixels first.
    """

    def __init__(
        self,
        step: int = 3,
        size: int = 8,
        scales: Sequence[float] = (1, 2),
        *,
        noise: float = 0.02,
        pixels: int | None = None,
    ) -> None:
        self.step = step
        self.size = size
        self.scales = scales
        self.noise = noise
        self.pixels = pixels

    @property
    def dimension(self) -> int:
        return int(self.size) ** 2 + 2

    def _check_settings(self) -> None:
        super()._check_settings()
        check_whole("size", self.size, 2, 32)
        check_real("noise", self.noise, 1e-4, 1)

    def _patch_sizes(self) -> list[tuple[int, int]]:
        return [(int(self.size), int(self.size))]

    def _writer(self, image: Pixels, grid: Grid) -> RowWriter:
        write = patch_writer(grid.extent)
        return lambda top, out: write(image[top * grid.step :], grid.step, float(self.noise), out)
