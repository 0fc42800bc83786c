"""The responses of filters that independent component analysis learns from patches."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self

import numpy as np
from PIL import Image
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_array, check_flag, check_whole
from fishervec.data.images import ImageLike, as_images
from fishervec.descriptors.grid import RowWriter
from fishervec.descriptors.ica import Ica
from fishervec.descriptors.patches import PixelPatches, RawPatches
from fishervec.descriptors.sampling import sample_sets
from fishervec.errors import InputError
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.correlation import correlate, pack_bank, saves_time
from fishervec.kernels.grids import Table
from fishervec.kernels.linear import ROWS, apply_map, pack_map
from fishervec.storage.component import RandomState, make_rng

# A sample needs few of each image's patches. Odd steps do not keep time with JPEG's blocks.
_SAMPLING_STEPS = (7, 3, 1)


@dataclass(eq=False, repr=False)
class IcaFilters(PixelPatches):
    """The responses of filters learnt from grey patches by PCA and FastICA.

    Over the patches that they were learnt from, the responses have mean 0 and variance 1. The
    default numbers and size of filters and patches are those of Le Borgne and Muñoz Fuentes 2011.

    Parameters
    ----------
    n_filters : int
        At most size², or one fewer with ``normalize``. With fewer, PCA drops the finest detail.
    size : int
        The side of a filter.
    step : int
        The stride: pixels between responses.
    normalize : bool
        Take away each patch's mean and divide by its contrast, as `PixelPatches` does.
    scales, noise, mirror, pixels
        As in `PixelPatches`. All scales share the filters.
    n_patches : int
        Learn from a random sample of at most this many.
    max_iter : int
        The most iterations of FastICA. 0 leaves a random rotation of the whitened patches.
    random_state : int, optional
    n_jobs : int, optional
        Threads; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    filters_ : array of shape (n_filters, size, size)
    offsets_ : array of shape (n_filters,)
        A response is the sum of a filter times a patch, plus its offset.
    """

    _learnt = ("filters_", "offsets_", "normalized_")
    _tile_rows = ROWS

    n_filters: int = 256
    _: KW_ONLY
    size: int = 16
    step: int = 1
    normalize: bool = False
    scales: Sequence[float] = (1,)
    n_patches: int = 40_000
    max_iter: int = 100
    random_state: RandomState = 0
    n_jobs: int | None = -1

    @property
    def dimension(self) -> int:
        return int(self.n_filters)

    def fit(self, images: Iterable[ImageLike], y: object = None) -> Self:
        """Learn the filters from patches at random places in the images."""
        self._check_settings()
        rng, images = make_rng(self.random_state), as_images(images)
        size, wanted = int(self.size), int(self.n_patches)
        for step in _SAMPLING_STEPS:
            sets = self._new_patches(step).transform(images)
            patches = sample_sets(sets, wanted, rng, self.n_jobs).values
            if len(patches) == wanted:
                break
        if len(patches) <= self.n_filters:
            raise InputError(
                f"{self.n_filters} filters need more patches than that, "
                f"and the images have {len(patches)}"
            )
        ica = Ica(self.dimension, max_iter=self.max_iter, random_state=rng, n_jobs=self.n_jobs)
        ica.fit(patches[:, : size**2])
        self.filters_: Doubles = ica.components_.reshape(-1, size, size)
        self.offsets_: Doubles = -ica.components_ @ ica.mean_
        self.normalized_ = bool(self.normalize)
        self._prepare()
        return self

    def picture(self, zoom: int = 3) -> Image.Image:
        """Draw the filters in rows, each from −max (black) to max (white), enlarged by ``zoom``."""
        check_is_fitted(self)
        check_whole("zoom", zoom, 1, 16)
        count, side = len(self.filters_), self.filters_.shape[1] * int(zoom)
        columns = math.ceil(math.sqrt(count))
        sheet = Image.new("L", (columns * (side + 1) + 1, -(-count // columns) * (side + 1) + 1))
        for index, weights in enumerate(self.filters_):
            grey = np.rint(127.5 + 127.5 * weights / (np.abs(weights).max() or 1))
            tile = Image.fromarray(grey.astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1))
            row, column = divmod(index, columns)
            sheet.paste(tile, (column * (side + 1) + 1, row * (side + 1) + 1))
        return sheet

    def _new_patches(self, step: int) -> PixelPatches:
        kind = PixelPatches if self.normalize else RawPatches
        return kind(step, self.size, self.scales, noise=self.noise, pixels=self.pixels)

    def _writer(self, image: Floats, reduced: Floats, table: Table) -> RowWriter:
        if self._bank:
            return partial(correlate, image, reduced, table, *self._bank)
        write_patches = self._patches._writer(image, reduced, table)

        def write(first: int, values: Floats) -> None:
            patches = np.empty((len(values), self._patches.dimension), np.float32)
            write_patches(first, patches)
            apply_map(self._map, patches, values[:, :0], values)

        return write

    def _check_settings(self) -> None:
        super()._check_settings()
        check_flag("normalize", self.normalize)
        check_whole("n_filters", self.n_filters, 1, int(self.size) ** 2 - bool(self.normalize))
        check_whole("n_patches", self.n_patches, self.dimension + 1, 10**7)
        Ica(max_iter=self.max_iter)._check_settings()

    def _prepare(self) -> None:
        count, size, step = int(self.n_filters), int(self.size), int(self.step)
        if (np.shape(self.filters_), self.normalized_) != ((count, size, size), self.normalize):
            raise InputError(
                "n_filters, size and normalize are not those that were learnt; call fit"
            )
        check_array("the bank of filters", self.filters_, (count, size, size))
        check_array("the filters' offsets", self.offsets_, (count,))
        self._patches, self._bank = self._new_patches(step), None
        if not self.normalize and saves_time(size, step):
            self._bank = pack_bank(self.filters_, self.offsets_, step)
        else:
            self._map = pack_map(self.filters_.reshape(count, -1).T, self.offsets_)
