"""Each descriptor's own posteriors, for the uses that need more than their sums."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.densities.statistics import (
    LIKELIHOOD_ONLY,
    Counting,
    Statistics,
    as_floats,
    find_posteriors,
    localize,
    pairs_of,
)
from fishervec.descriptors.sets import BLOCK_ROWS, DescriptorSet, split
from fishervec.execution import map_ordered
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.mixture import PackedMixture
from fishervec.kernels.posteriors import Listed, weigh_listed


class TermWeights(NamedTuple):
    """A weight for each of the statistics."""

    counts: Doubles  # (K,)
    first: Doubles  # (K, D)
    second: Doubles


class Assigned(NamedTuple):
    """Descriptors, with what a mixture says of them."""

    block: DescriptorSet
    mixture: PackedMixture
    log_densities: Floats
    posteriors: Listed

    @property
    def nbytes(self) -> int:
        arrays = (self.block.values, self.log_densities, *self.posteriors)
        return sum(array.nbytes for array in arrays)


def assign(block: DescriptorSet, mixture: PackedMixture, counting: Counting) -> Assigned:
    listed, log_densities = find_posteriors(
        *as_floats(block.values, mixture, len(mixture.centre)), counting
    )
    return Assigned(block, mixture, log_densities, listed)


def weigh_terms(assigned: Assigned, weights: TermWeights) -> Floats:
    """Return what each descriptor adds to a weighted sum of the statistics."""
    block, mixture, _, listed = assigned
    values, (centre, scales, shifts, *_) = as_floats(block.values, mixture, len(mixture.centre))
    padded = np.zeros((2, *scales.shape), np.float32)
    padded[..., : len(centre)] = weights.first, weights.second
    on_counts = weights.counts.astype(np.float32)
    return weigh_listed(values, *listed, centre, scales, shifts, on_counts, *padded)


def log_densities_of(values: NDArray[Any], mixture: PackedMixture, n_jobs: int | None) -> Doubles:
    def score(block: DescriptorSet) -> Floats:
        log_densities = np.empty(len(block), np.float32)
        Statistics.zeros(mixture, LIKELIHOOD_ONLY).add(block.values, None, log_densities)
        return log_densities

    return np.concatenate([np.empty(0), *map_ordered(score, list(split(values)), n_jobs)])


def posteriors_of(
    values: NDArray[Any], mixture: PackedMixture, hard: bool, n_jobs: int | None
) -> Doubles:
    posteriors = np.zeros((len(values), len(mixture.scales)))
    for rows, components, shares in _list_all(values, mixture, Counting(1e-12, hard), n_jobs):
        posteriors[rows, components] = shares
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    return posteriors


def likeliest_of(
    values: NDArray[Any], mixture: PackedMixture, n_jobs: int | None
) -> NDArray[np.intp]:
    best = np.full(len(values), len(mixture.scales))
    for rows, components, _ in _list_all(values, mixture, Counting(0, hard=True), n_jobs):
        np.minimum.at(best, rows, components)  # of equals, the first
    return best


def _list_all(
    values: NDArray[Any], mixture: PackedMixture, counting: Counting, n_jobs: int | None
) -> Iterator[tuple[Any, Any, Floats]]:
    """Yield the rows, the components and the values of the posteriors that matter."""

    def find(start: int) -> list[tuple[Any, Any, Floats]]:
        block, found = values[start : start + BLOCK_ROWS], []
        for rows, part, local in localize(block, mixture):
            listed = find_posteriors(part, local, counting)[0]
            within, components = pairs_of(listed)
            found.append((start + np.arange(len(block))[rows][within], components, listed[2]))
        return found

    return chain.from_iterable(map_ordered(find, range(0, len(values), BLOCK_ROWS), n_jobs))
