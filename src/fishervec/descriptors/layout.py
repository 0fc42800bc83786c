"""Where an image's patches lie, and how they are cut into blocks. It depends on its size alone."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels.compiler import Floats
from fishervec.kernels.grids import Table, tabulate
from fishervec.kernels.resample import Resampling, cubic_taps, plan_resampling

POSITION_SIZE = 3  # x, y and scale

_REMEMBERED = 512  # most collections have fewer sizes of image
_GROUP_PIXELS = 2**22  # sparse grids have few patches, and still need room for all their pixels


class PatchSize(NamedTuple):
    extent: int  # that must lie inside the image
    side: int
    cell: int  # the side of its parts


class Grid(NamedTuple):
    """Square patches, ``step`` apart, from the top left of an image reduced by ``scale``."""

    height: int
    width: int
    step: int
    patch: PatchSize
    scale: float

    @property
    def rows(self) -> int:
        return max(0, (self.height - self.patch.extent) // self.step + 1)

    @property
    def columns(self) -> int:
        return max(0, (self.width - self.patch.extent) // self.step + 1)


class Block(NamedTuple):
    """Whole grids, or up to ``rows`` rows of one."""

    grids: tuple[Grid, ...]
    top: int
    rows: int


class Group(NamedTuple):
    """Grids that are computed together."""

    table: Table
    reduction: Resampling | None
    blocks: list[Block]


@functools.lru_cache(_REMEMBERED)
def lay_out(
    shape: tuple[int, ...],
    step: int,
    sizes: tuple[PatchSize, ...],
    scales: tuple[float, ...],
    limit: int,
    tile: int,
) -> list[Group]:
    """Cut the grids, in order, into blocks of at most ``limit`` descriptors, or one row.

    If there is room, the rows of a block are a multiple of ``tile``.
    """
    height, width = shape
    every = (
        Grid(round(height / scale), round(width / scale), step, size, scale)
        for scale in scales
        for size in sizes
    )
    groups = []
    for grids in _gather(every, limit):
        entries = ((g.height, g.width, g.rows, g.columns, step, g.patch.cell) for g in grids)
        table, reduced = tabulate(entries, shape)
        taps = [(cubic_taps(height, down), cubic_taps(width, across)) for down, across in reduced]
        rows = max(1, limit // grids[0].columns) if len(grids) == 1 else limit
        rows = rows // tile * tile or rows
        blocks = [Block(grids, top, rows) for top in range(0, grids[0].rows, rows)]
        groups.append(Group(table, plan_resampling(taps) if taps else None, blocks))
    return groups


def find_positions(block: Block) -> Floats:
    parts = []
    for grid in block.grids:
        rows = np.arange(block.top, min(block.top + block.rows, grid.rows))
        part = np.empty((len(rows), grid.columns, POSITION_SIZE), np.float32)
        part[..., 0] = (np.arange(grid.columns) * grid.step + grid.patch.extent / 2) / grid.width
        part[..., 1].T[:] = (rows * grid.step + grid.patch.extent / 2) / grid.height
        part[..., 2] = math.log(grid.patch.side * grid.scale) / 4
        parts.append(part.reshape(-1, POSITION_SIZE))
    return np.concatenate(parts)


@functools.lru_cache(_REMEMBERED)
def shared_positions(block: Block) -> Floats:
    positions = find_positions(block)
    positions.flags.writeable = False
    return positions


def patch_boxes(positions: Floats, shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Return the rows left, top, right and bottom: the pixels that each patch covers."""
    size = np.array([shape[1::-1]]).T
    sides = np.rint(np.exp(4 * positions[:, 2]))
    corners = np.rint(positions.T[:2] * size - sides / 2)
    return np.vstack([corners.clip(0, size - 1), (corners + sides).clip(1, size)]).astype(np.intp)


def _gather(grids: Iterable[Grid], limit: int) -> Iterator[tuple[Grid, ...]]:
    """Put grids together while their patches fit in the limit. Leave out those with none."""
    group: tuple[Grid, ...] = ()
    total = pixels = 0
    for grid in grids:
        if not (count := grid.rows * grid.columns):
            continue
        area = grid.height * grid.width
        if group and (total + count > limit or pixels + area > max(limit, _GROUP_PIXELS)):
            yield group
            group, total, pixels = (), 0, 0
        group, total, pixels = (*group, grid), total + count, pixels + area
    if group:
        yield group
