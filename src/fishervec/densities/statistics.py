"""The additive statistics from which EM and every mixture-based signature are made."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fishervec.descriptors.sets import check_dimension
from fishervec.errors import InputError
from fishervec.kernels.cells import PackedKnots
from fishervec.kernels.compiler import Doubles, Floats, aligned_zeros
from fishervec.kernels.joints import BLOCK
from fishervec.kernels.mixture import FARTHEST, PackedMixture, pack_mixture
from fishervec.kernels.posteriors import Listed, list_posteriors
from fishervec.kernels.sums import add_statistics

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

    The sums of two sets under one mixture add up, by ``+`` or `sum`, to those of their union.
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
        shares = as_weights(weights)
        half = slice(-len(self.mixture.scales), None)  # of a joined mixture, the second
        sums = self.counts[half], self.moments[0, half], self.moments[1, half]
        for rows, part, mixture in localize(values, self.mixture):
            each, others, logs = (
                own[rows] if len(own) else own for own in (shares, rivals, log_densities)
            )
            self.log_likelihood += add_statistics(
                part, each, others, mixture.tables, *self.counting[:2], *sums, logs
            )
            if len(logs):
                log_densities[rows] = logs
        # NaN and infinity reach the likelihood, so finding them takes no pass over the values.
        check_likelihood(self.log_likelihood)
        self.total += len(values) if weights is None else shares.sum(dtype=np.float64)

    def __iadd__(self, other: "Statistics") -> Self:
        if other.mixture is not self.mixture and not _is_same(self.mixture, other.mixture):
            raise InputError("statistics of different vocabularies cannot be added")
        width = len(self.mixture.centre)  # another processor may have padded them otherwise
        self.counts += other.counts
        self.moments[..., :width] += other.moments[..., :width]
        self.total += other.total
        self.log_likelihood += other.log_likelihood
        return self

    def __add__(self, other: "Statistics") -> Self:
        return copy.copy(self).__iadd__(other) if isinstance(other, Statistics) else NotImplemented

    def __radd__(self, zero: object) -> Self:
        return copy.copy(self) if zero == 0 else NotImplemented

    def __copy__(self) -> Self:
        return replace(self, counts=self.counts.copy(), moments=self.moments.copy())


def localize(
    values: NDArray[Any], mixture: PackedMixture
) -> Iterator[tuple[Any, Floats, PackedMixture]]:
    """Yield rows of ``values`` as the kernels take them, with the mixture that goes with them.

    A narrow component far from the centre would be lost to rounding. Its descriptors are measured
    from its own mean instead.
    """
    floats, packed = as_floats(values, mixture, len(mixture.centre))
    if mixture.exact is None:
        yield slice(None), floats, packed
        return
    rows, components = pairs_of(find_posteriors(floats, packed, Counting(0, hard=True))[0])
    is_far = np.abs(mixture.shifts).max(axis=1) > FARTHEST
    anchors = np.full(len(values), -1)
    anchors[rows] = np.where(is_far[components], components, -1)
    weights, means, variances = mixture.exact
    for anchor in np.unique(anchors):
        rows = np.flatnonzero(anchors == anchor)
        if anchor < 0:
            yield rows, floats[rows], packed
        else:
            offsets = np.subtract(values[rows], means[anchor], out=np.empty_like(floats[rows]))
            yield (
                rows,
                offsets,
                pack_mixture(weights, means - means[anchor], variances, centred=False),
            )


def find_posteriors(
    values: Floats, mixture: PackedMixture, counting: Counting
) -> tuple[Listed, Floats]:
    """Return the posteriors that matter, and each log p(x), for values from `as_floats`."""
    log_densities = np.empty(len(values), np.float32)
    listed = list_posteriors(values, mixture.tables, *counting[:2], log_densities)
    check_likelihood(log_densities.sum(dtype=np.float64))
    return listed, log_densities


def pairs_of(listed: Listed) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the descriptor and the component of each listed posterior."""
    ends, places, _ = listed
    starts = np.repeat(np.arange(len(ends)) * BLOCK, np.diff(ends, prepend=0))
    return starts + places % BLOCK, places // BLOCK


def _is_same(first: PackedMixture, second: PackedMixture) -> bool:
    pairs = zip(
        (first.centre, first.groups, first.peaks),
        (second.centre, second.groups, second.peaks),
        strict=True,
    )
    return all(a.shape == b.shape and np.allclose(a, b, rtol=1e-6, atol=0) for a, b in pairs)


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
