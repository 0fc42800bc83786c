"""Pixel patches of brightness and two opponent colours."""

import numpy as np

from fishervec.descriptors.grid import RowWriter
from fishervec.descriptors.patches import PixelPatches
from fishervec.kernels.compiler import Floats
from fishervec.kernels.grids import Table
from fishervec.kernels.patches import patch_writer

_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)


class ColorPatches(PixelPatches):
    """`PixelPatches` of (R + G + B) / 3, R − G and (R + G) / 2 − B, side by side.

    It has the same settings. A patch shows how colour changes together with brightness.
    """

    uses_color = True

    @property
    def dimension(self) -> int:
        return len(_OPPONENTS) * super().dimension

    def _writer(self, image: Floats, reduced: Floats, table: Table) -> RowWriter:
        wholes = (_OPPONENTS @ image.reshape(-1, 3).T).reshape(3, len(image), -1)
        smaller = (_OPPONENTS @ reduced.T).reshape(3, -1, 1)
        write_band, width = patch_writer(int(self.size)), super().dimension

        def write(first: int, values: Floats) -> None:
            for band, own in enumerate(zip(wholes, smaller, strict=True)):
                write_band(*own, table, float(self.noise), band * width, first, values)

        return write
