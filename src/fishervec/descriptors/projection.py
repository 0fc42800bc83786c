"""Principal component analysis of descriptors, with their positions appended."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fishervec.checks import check_array, check_whole
from fishervec.descriptors.sets import DescriptorSet, check_dimension, split
from fishervec.errors import InputError
from fishervec.execution import map_ordered, single_threaded_blas
from fishervec.kernels.compiler import Floats
from fishervec.kernels.linear import apply_map, pack_map
from fishervec.storage.component import Component

MAX_DIMENSION = 65_536

_NOISE = 1e-12  # a direction with less of the largest variance than this holds only rounding
_FAR = 30  # deviations from the origin


@dataclass(eq=False, repr=False)
class Pca(Component):
    """An orthogonal projection on the ``n_components`` directions of most variance."""

    _learnt = ("mean_", "components_", "variances_")

    n_components: int = 64
    _: KW_ONLY
    n_jobs: int | None = -1

    @single_threaded_blas()
    def fit(self, values: NDArray[Any], weights: NDArray[Any] | None = None) -> Self:
        self._check_settings()
        if self.n_components > values.shape[1]:
            raise InputError(
                f"pca is {self.n_components}, but the descriptors have {values.shape[1]} values"
            )
        sample = DescriptorSet(values, None, weights)
        blocks = list(split(sample))
        if weights is None:
            mean = values.mean(axis=0, dtype=np.float64)
        else:
            mean = (
                np.einsum("t,td->d", weights, values, dtype=float, casting="same_kind")
                / sample.total
            )

        def scatter(block: DescriptorSet) -> NDArray[np.float64]:
            centred = block.values - mean
            if block.weights is not None:
                centred *= np.sqrt(block.weights, dtype=np.float64)[:, None]
            return centred.T @ centred

        covariance = sum(map_ordered(scatter, blocks, self.n_jobs)) / sample.total
        variances, directions = np.linalg.eigh(covariance)
        variances = variances[::-1][: self.n_components].clip(0)
        directions = directions.T[::-1][: self.n_components]
        # LAPACK's signs are arbitrary: make each direction's largest entry positive.
        largest = np.take_along_axis(directions, np.abs(directions).argmax(1)[:, None], axis=1)
        real = variances > _NOISE * variances[0]
        self.mean_, self.variances_ = mean, variances
        self.components_ = directions * np.sign(largest) * real[:, None]
        self._prepare()
        return self

    def project(self, values: NDArray[Any], appended: NDArray[Any]) -> Floats:
        """Return the coordinates of ``values``, with the columns of ``appended`` after them."""
        check_dimension(values, len(self.mean_))
        if self._is_far:
            values = values - self._origin
        arrays = (np.ascontiguousarray(array, np.float32) for array in (values, appended))
        return apply_map(self._packed, *arrays)

    def _check_settings(self) -> None:
        check_whole("pca", self.n_components, 1, MAX_DIMENSION)

    def _prepare(self) -> None:
        check_array("the PCA mean", self.mean_, (None,))
        check_array("the PCA components", self.components_, (self.n_components, len(self.mean_)))
        check_array("the PCA variances", self.variances_, (self.n_components,))
        # The kernel subtracts the mean after the product, which would cancel far from the origin.
        self._is_far = self.mean_ @ self.mean_ > _FAR**2 * self.variances_.mean() * len(self.mean_)
        self._origin = self.mean_ * self._is_far
        self._packed = pack_map(self.components_.T, self.components_ @ (self._origin - self.mean_))
