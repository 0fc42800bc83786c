"""A bounded, seeded sample of descriptors, to learn a projection and a vocabulary from."""

import math
from collections.abc import Iterable

import numpy as np

from fishervec.descriptors.sets import DescriptorSet, Sets, concatenate, read_blocks
from fishervec.errors import InputError, naming
from fishervec.execution import map_ordered

ENOUGH_SETS = 1000


def sample_sets(
    sets: Sets, size: int, rng: np.random.Generator, n_jobs: int | None
) -> DescriptorSet:
    """Draw up to ``size`` descriptors, at most an equal share from each set visited.

    Sets are visited in random order. Beyond `ENOUGH_SETS`, only while the sample is not full.
    """
    if not len(sets):
        raise InputError("there is nothing to learn from: the list of sets is empty")
    share = math.ceil(size / min(len(sets), ENOUGH_SETS))
    seed = int(rng.integers(2**63))

    def sample(index: int) -> list[DescriptorSet]:
        with naming(f"set {index}"):
            drawn = _draw(read_blocks(sets, index), share, np.random.default_rng([seed, index]))
            for piece in drawn:
                if not np.isfinite(piece.values).all():
                    raise InputError("the descriptors hold NaN or infinity")
            return drawn

    pieces: list[DescriptorSet] = []
    missing = size
    for drawn in map_ordered(sample, rng.permutation(len(sets)).tolist(), n_jobs, "Sampling"):
        for piece in drawn:
            pieces.append(piece.take(slice(missing)))
            missing -= len(pieces[-1])
        if not missing:
            break
    if not pieces:
        raise InputError("there is nothing to learn from: every set of descriptors is empty")
    return concatenate(pieces)


def _draw(
    blocks: Iterable[DescriptorSet], size: int, rng: np.random.Generator
) -> list[DescriptorSet]:
    """Keep the descriptors with the smallest random keys: uniform, in one pass over the blocks."""
    kept: list[tuple[DescriptorSet, np.ndarray]] = []
    smallest, bar = np.empty(0), 1.0
    for block in blocks:
        keys = rng.random(len(block))
        if block.weights is not None:
            keys[block.weights == 0] = np.inf
        smallest = np.concatenate([smallest, keys[keys <= bar]])
        if len(smallest) > size:
            smallest = np.partition(smallest, size - 1)[:size]
            bar = smallest[-1]
        rows = np.flatnonzero(keys <= bar)
        kept.append((block.take(rows), keys[rows]))
    return [piece.take(keys <= bar) for piece, keys in kept if (keys <= bar).any()]
