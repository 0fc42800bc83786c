"""EM in which a descriptor is weighed only against the few components that were likely of late.

This is the sparse EM of Neal and Hinton 1998.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.densities.statistics import (
    NOTHING,
    Counting,
    Statistics,
    as_weights,
    find_posteriors,
)
from fishervec.descriptors.sets import DescriptorSet
from fishervec.kernels.em import NEGLIGIBLE
from fishervec.kernels.mixture import PackedMixture
from fishervec.kernels.posteriors import add_listed, renew_posteriors

LIFETIME = 7  # iterations

_LISTED = Counting(NEGLIGIBLE)
_PROBES = 256  # descriptors
# Shorter lists would hold descriptors where they are, and longer ones take too much memory.
_SHORTEST, _LONGEST = 4, 32
# Lists save time beyond these many components times dimensions, and up to this share of components.
_LEAST_WORK, _LARGEST_SHARE = 2**13, 1 / 16


class Shortlist(NamedTuple):
    """The components of a block's descriptors, as in `kernels.posteriors`."""

    ends: NDArray[np.int64]
    places: NDArray[np.int64]


def shortlists_pay(sample: DescriptorSet, mixture: PackedMixture) -> bool:
    if mixture.exact or sample.values.dtype != np.float32 or mixture.scales.size <= _LEAST_WORK:
        return False
    probes = sample.take(slice(None, None, max(len(sample) // _PROBES, 1)))
    length = len(make_shortlist(probes, mixture).places) / len(probes)
    return _SHORTEST <= length <= min(_LARGEST_SHARE * len(mixture.scales), _LONGEST)


def make_shortlist(block: DescriptorSet, mixture: PackedMixture) -> Shortlist:
    listed, _ = find_posteriors(np.ascontiguousarray(block.values), mixture, _LISTED)
    return Shortlist(*listed[:2])


def add_shortlisted(sums: Statistics, block: DescriptorSet, shortlist: Shortlist) -> None:
    values, logs = np.ascontiguousarray(block.values), np.empty(len(block), np.float32)
    posteriors = renew_posteriors(values, *shortlist, sums.mixture.tables, logs)
    given = values, as_weights(block.weights), logs, NOTHING, *shortlist, posteriors
    sums.log_likelihood += add_listed(
        *given, *sums.mixture[:3], *sums.counting[:2], sums.counts, *sums.moments
    )
    sums.total += block.total
