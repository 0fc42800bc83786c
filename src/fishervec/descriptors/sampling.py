"""A bounded, seeded sample of descriptors, to learn a projection and a vocabulary from."""

import functools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fishervec.descriptors.mapping import map_sets
from fishervec.descriptors.sets import (
    DescriptorSet,
    LazySets,
    Sets,
    check_dimension,
    concatenate,
)
from fishervec.errors import InputError, naming

ENOUGH_SETS = 1000

_PILE_BYTES = 2**29


def sample_sets(
    sets: Sets, size: int, rng: np.random.Generator, n_jobs: int | None
) -> DescriptorSet:
    """Draw up to ``size`` descriptors: an equal share from each set, or all of a smaller one.

    Sets are visited in random order. Beyond `ENOUGH_SETS`, only while the sample is not full.
    """
    if not len(sets):
        raise InputError("there is nothing to learn from: the list of sets is empty")
    seed = int(rng.integers(2**63))
    is_finite = isinstance(sets, LazySets)  # as an image's own descriptors are

    def sample(share: int, index: int, blocks: Iterable[DescriptorSet]) -> list[DescriptorSet]:
        checked = blocks if is_finite else map(_check_finite, blocks)
        return _draw(checked, share, np.random.default_rng([seed, index]))

    drawn: dict[int, list[DescriptorSet]] = {}
    counts, pile = Counter[int](), _Pile(size)
    visit, share, missing = rng.permutation(len(sets)).tolist(), 0, size
    while visit and missing > 0:
        share += math.ceil(missing / min(len(visit), ENOUGH_SETS))
        results = map_sets(functools.partial(sample, share), sets, n_jobs, visit, "Sampling")
        for pieces, index in zip(results, visit, strict=True):
            count = sum(map(len, pieces))
            missing -= count - counts[index]
            drawn[index], counts[index] = list(map(pile.hold, pieces)), count
            if missing <= 0:
                break
        results.close()
        # What small sets left unused goes to those that may have more.
        visit = [index for index in visit if counts[index] >= share]
    if missing == size:
        raise InputError("there is nothing to learn from: every set of descriptors is empty")
    _check_alike(drawn)
    return pile.join([piece for pieces in drawn.values() for piece in pieces]).take(slice(size))


class _Pile:
    """Lays the pieces end to end as they come. Joining them afterwards would double the memory."""

    def __init__(self, size: int) -> None:
        self._size, self._values, self._end, self._is_whole = size, np.empty((0, 0)), 0, True

    def hold(self, piece: DescriptorSet) -> DescriptorSet:
        values = piece.values
        if not self._end:  # memory that is never written to costs nothing
            rows = min(2 * self._size, _PILE_BYTES // max(values[0].nbytes, 1))
            self._values = np.empty((rows, values.shape[1]), values.dtype)
        place = self._values[self._end : self._end + len(values)]
        self._is_whole &= (place.shape, place.dtype) == (values.shape, values.dtype)
        if not self._is_whole:
            return piece
        place[:], self._end = values, self._end + len(values)
        return replace(piece, values=place)

    def join(self, pieces: list[DescriptorSet]) -> DescriptorSet:
        if not self._is_whole or self._end != sum(map(len, pieces)):  # some were drawn again
            return concatenate(pieces)
        rest = concatenate([replace(piece, values=piece.values[:, :0]) for piece in pieces])
        return replace(rest, values=self._values[: self._end])


def _check_finite(block: DescriptorSet) -> DescriptorSet:
    for name, array in {"descriptors": block.values, "positions": block.positions}.items():
        if array is not None and not np.isfinite(array).all():
            raise InputError(f"the {name} hold NaN or infinity")
    return block


def _check_alike(drawn: dict[int, list[DescriptorSet]]) -> None:
    """Name the first set whose descriptors are not as long as most."""
    values = {index: drawn[index][0].values for index in sorted(drawn) if drawn[index]}
    ((usual, _),) = Counter(own.shape[1] for own in values.values()).most_common(1)
    for index, own in values.items():
        with naming(f"set {index}"):
            check_dimension(own, usual)


def _draw(
    blocks: Iterable[DescriptorSet], size: int, rng: np.random.Generator
) -> list[DescriptorSet]:
    """Keep the descriptors with the smallest random keys: uniform, in one pass over the blocks."""
    kept: list[tuple[DescriptorSet, np.ndarray]] = []
    smallest, bar = np.empty(0), 1.0
    for block in blocks:
        keys = rng.random(len(block))
        smallest = np.concatenate([smallest, keys[keys <= bar]])
        if len(smallest) > size:
            smallest = np.partition(smallest, size - 1)[:size]
            bar = smallest[-1]
        rows = np.flatnonzero(keys <= bar)
        kept.append((block.take(rows), keys[rows]))
    return [piece.take(keys <= bar) for piece, keys in kept if (keys <= bar).any()]
