"""The additive statistics from which EM and every mixture-based signature are made."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fishervec.descriptors.sets import check_dimension
from fishervec.errors import InputError
from fishervec.kernels.cells import PackedKnots
from fishervec.kernels.compiler import Doubles, Floats, aligned_zeros
from fishervec.kernels.mixture import PackedMixture, add_statistics

Packed = TypeVar("Packed", PackedMixture, PackedKnots)

NOTHING = np.empty(0, np.float32)


class Counting(NamedTuple):
    """How descriptors are added up."""

    min_posterior: float = 1e-6
    hard: bool = False  # give each descriptor wholly to its likeliest component
    moments: bool = True


LIKELIHOOD_ONLY = Counting(min_posterior=1, moments=False)


@dataclass(eq=False)
class Statistics:
    """Sums over descriptors, with γ the weighted posterior and z = (x − μ) / σ.

    The sums of two sets under one mixture add up to those of their union.
    """

    mixture: PackedMixture
    counting: Counting
    counts: Doubles  # (K,): Σγ
    moments: Doubles  # (2, K, padded D or 0)
    total: float = 0.0  # T: the descriptors' weights added up
    log_likelihood: float = 0.0  # eq. 4 of Perronnin and Dance

    @classmethod
    def zeros(cls, mixture: PackedMixture, counting: Counting, halves: int = 1) -> Self:
        rows, columns = halves * len(mixture.scales), counting.moments * mixture.scales.shape[1]
        moments = aligned_zeros(2, rows, columns, dtype=np.float64)
        return cls(mixture, counting, np.zeros(rows), moments)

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
        log_densities: Floats = NOTHING,
        rivals: Floats = NOTHING,
    ) -> None:
        """Add descriptors of shape (T, D). Their log p(x) go into ``log_densities``, if given."""
        values, mixture = as_floats(values, self.mixture, len(self.mixture.centre))
        shares = as_weights(weights)
        rows = slice(-len(mixture.scales), None)  # of a joined mixture, the second half
        sums = self.counts[rows], self.moments[0, rows], self.moments[1, rows]
        self.log_likelihood += add_statistics(
            values, shares, rivals, *mixture, *self.counting[:2], *sums, log_densities
        )
        # NaN and infinity reach the likelihood, so finding them takes no pass over the values.
        check_likelihood(self.log_likelihood)
        self.total += len(values) if weights is None else shares.sum(dtype=np.float64)

    def __iadd__(self, other: "Statistics") -> Self:
        self.counts += other.counts
        self.moments += other.moments
        self.total += other.total
        self.log_likelihood += other.log_likelihood
        return self


def as_floats(values: NDArray[Any], packed: Packed, dimension: int) -> tuple[Floats, Packed]:
    """Return descriptors as the kernels take them, and the mixture or knots that go with them."""
    check_dimension(values, dimension)
    if values.dtype != np.float32:
        # Centred before it is rounded, data far from the origin keep their precision.
        with np.errstate(over="ignore"):  # the sums will show it
            centred = np.subtract(values, packed.centre[:dimension], dtype=np.float64)
            values = centred.astype(np.float32)
        packed = packed._replace(centre=np.zeros_like(packed.centre))
    return np.ascontiguousarray(values), packed


def as_weights(weights: NDArray[Any] | None) -> Floats:
    return NOTHING if weights is None else np.ascontiguousarray(weights, np.float32)


def check_likelihood(log_likelihood: float) -> None:
    if not math.isfinite(log_likelihood):
        raise InputError("the descriptors hold NaN, infinity or values too large to square")
