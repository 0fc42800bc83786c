"""The additive statistics from which EM and every mixture-based signature are made."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fishervec.errors import InputError
from fishervec.kernels.compiler import Doubles, Floats, aligned_zeros
from fishervec.kernels.mixture import PackedMixture, add_statistics

_NONE = np.empty(0, np.float32)


@dataclass(eq=False)
class Statistics:
    """Sums over descriptors, with γ the weighted posterior and z = (x − μ) / σ.

    The sums of two sets under one mixture add up to those of their union.
    """

    mixture: PackedMixture
    min_posterior: float
    counts: Doubles  # (K,): Σγ
    moments: Doubles  # (2, K, padded D)
    total: float = 0.0  # T: the descriptors' weights added up
    log_likelihood: float = 0.0  # eq. 4 of Perronnin and Dance

    @classmethod
    def zeros(cls, mixture: PackedMixture, min_posterior: float) -> Self:
        moments = aligned_zeros(2, *mixture.scales.shape, dtype=np.float64)
        return cls(mixture, min_posterior, np.zeros(len(mixture.scales)), moments)

    @property
    def first(self) -> Doubles:
        """Σγz, of shape (K, D)."""
        return self.moments[0, :, : len(self.mixture.centre)]

    @property
    def second(self) -> Doubles:
        """Σγz², of shape (K, D)."""
        return self.moments[1, :, : len(self.mixture.centre)]

    def add(
        self,
        values: NDArray[Any],
        weights: NDArray[Any] | None = None,
        log_densities: Floats = _NONE,
    ) -> None:
        """Add descriptors of shape (T, D). Their log p(x) go into ``log_densities``, if given."""
        mixture = self.mixture
        check_dimension(values, len(mixture.centre))
        if values.dtype != np.float32:
            # Centred before it is rounded, data far from the origin keep their precision.
            values = np.subtract(values, mixture.centre, dtype=np.float64)
            mixture = mixture._replace(centre=np.zeros_like(mixture.centre))
        values = np.ascontiguousarray(values, np.float32)
        shares = _NONE if weights is None else np.ascontiguousarray(weights, np.float32)
        first, second = self.moments
        self.log_likelihood += add_statistics(
            values, shares, *mixture, self.min_posterior, self.counts, first, second, log_densities
        )
        # NaN and infinity reach the likelihood, so finding them takes no pass over the values.
        if not math.isfinite(self.log_likelihood):
            raise InputError("the descriptors hold NaN, infinity or values too large to square")
        self.total += len(values) if weights is None else shares.sum(dtype=np.float64)

    def __iadd__(self, other: "Statistics") -> Self:
        self.counts += other.counts
        self.moments += other.moments
        self.total += other.total
        self.log_likelihood += other.log_likelihood
        return self


def check_dimension(values: NDArray[Any], dimension: int) -> None:
    if values.shape[1] != dimension:
        raise InputError(f"expected descriptors of {dimension} values, not {values.shape[1]}")
