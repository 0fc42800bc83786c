"""Sharing what a signature adds to a score among the descriptors that it was made from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fishervec.descriptors.sets import DescriptorSet
from fishervec.encoders.base import SetEncoder, positions_of
from fishervec.encoders.per_class import ClassEncoder
from fishervec.encoders.pyramid import Pyramid
from fishervec.kernels.compiler import Doubles, Floats

_STABILIZER = 0.1  # of the median size of a cell's raw values


class Shares(NamedTuple):
    positions: Floats
    shares: Doubles
    local: Doubles  # the same, less each cell's mean
    unshared: float  # from the cells that hold no descriptor


def share_out(
    encoder: SetEncoder[Any],
    writer: SetEncoder[Any] | ClassEncoder,
    pooled: Mapping[int, Any],
    contributions: Doubles,
    blocks: Iterable[DescriptorSet],
) -> Shares:
    """Give each descriptor its share of the ``contributions``, which has one for each value.

    Each raw value, before power and L2, is a sum of one term for each descriptor. Its contribution
    is shared in proportion to those. Where they nearly cancel, most of it is shared evenly.

    ``writer`` gave the statistics ``pooled`` of these ``blocks``: the encoder, or one class's.
    """
    pyramid = Pyramid(encoder.pyramid)
    cells = contributions.reshape(pyramid.n_cells, -1)
    weighers = {}
    for cell, sums in pooled.items():
        writer.write_cell(sums, raw := np.empty(cells.shape[1], np.float32))
        weighers[cell] = writer.term_weigher(cells[cell] / _stabilize(raw), sums.total)

    found, positions, count = defaultdict(list), [np.empty((0, 3), np.float32)], 0
    for block in blocks:
        features = encoder.features(block)
        for piece, rows in pyramid.split(positions_of(block)):
            own = features if len(rows) == len(block) else features.take(rows)
            for cell in pyramid.cells_of(piece):
                found[cell].append((count + rows, weighers[cell](own)))
        positions.append(positions_of(block))
        count += len(block)

    local, even = np.zeros((2, count))
    for cell, parts in found.items():
        rows, terms = map(np.concatenate, zip(*parts, strict=True))
        local[rows] += terms - terms.mean(dtype=np.float64)
        even[rows] += cells[cell].sum() / len(rows)
    return Shares(
        np.vstack(positions), local + even, local, np.delete(cells, list(pooled), 0).sum()
    )


def _stabilize(raw: Floats) -> Doubles:
    """Move each value away from 0. One that is exactly 0 has no terms to speak of."""
    sizes = np.abs(raw, dtype=np.float64)
    margin = _STABILIZER * np.median(sizes[sizes > 0]) if sizes.any() else 0
    return np.where(sizes > 0, np.copysign(sizes + margin, raw), np.inf)
