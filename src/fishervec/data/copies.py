"""Finding copies of a picture, so that cross-validation can keep them together."""

import functools
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.sparse import coo_array

from fishervec.data.labels import Targets
from fishervec.data.raster import Pixels
from fishervec.execution import cut, map_ordered
from fishervec.kernels.compiler import Floats

SKETCH_SIDE = 16

Numbers = NDArray[np.intp]

_IDENTICAL = 2.0  # above any correlation
_SURE = 0.99
_LIKENESSES = (0.85, _SURE, _IDENTICAL)  # each is tried where the one before joins too many
_FEW = 4  # images
_CLASSES_TOGETHER = 32
_NEIGHBOURS = 1024  # that a sketch is at least compared with, on each side in sorted order


class Copies(NamedTuple):
    groups: Numbers  # the same number for all copies of a picture
    parted: NDArray[np.bool_]  # has a copy in another group, because its class has little else


def sketch(image: Pixels) -> NDArray[np.int8]:
    """A tiny grey picture that survives resizing and compression. Stores hold it.

    It lacks the means of its rows and columns, which all pictures of a horizon share.
    """
    height, width = image.shape[:2]
    rows = image.reshape(height, -1)
    small = _pooling(height, 1) @ rows @ _pooling(width, rows.shape[1] // width).T
    return np.rint(small * (127 / max(np.abs(small).max(), 1e-3))).astype(np.int8)


def find_copies(
    fingerprints: NDArray[np.int64],
    sketches: NDArray[np.int8],
    targets: Targets,
    n_jobs: int | None,
) -> Copies:
    """Group the images that are one picture: also resized, compressed, mirrored or turned.

    What most of a class has in common, such as a fixed camera's view, does not make a group.
    """
    count = len(fingerprints)
    partners, likeness = _find_partners(sketches, n_jobs)
    _, firsts, same = np.unique(fingerprints, return_index=True, return_inverse=True)
    is_repeat = firsts[same] != np.arange(count)
    ends = np.array([np.tile(np.arange(count), 2), np.append(partners, firsts[same])])
    likeness = np.append(likeness, is_repeat * _IDENTICAL)

    groups, parted, is_open = np.arange(count), np.zeros(count, bool), np.ones(count, bool)
    for tier, least in enumerate(_LIKENESSES, start=1):
        links = ends[:, likeness >= least]
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), (count, count))
        found = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
        sizes = np.bincount(found)[found]
        fits = is_open & _leaves_enough(found, targets, is_exact=least == _IDENTICAL)
        groups[fits], is_open = tier * count + found[fits], is_open & ~fits
        # A fixed camera's frames are as alike as copies, but have different labels.
        differs = (
            targets.matrix != targets.matrix[np.unique(found, return_index=True)[1][found]]
        ).any(axis=1)
        is_sure = (least >= _SURE) & (np.bincount(found, differs)[found] == 0)
        parted |= is_open & ((sizes <= _FEW) | is_sure | (least == _IDENTICAL))
    return Copies(groups, parted)


@functools.lru_cache(512)
def _pooling(length: int, bands: int) -> Floats:
    """Averages ``length`` pixels into the sketch's, and takes away their mean."""
    borders = np.linspace(0, length, SKETCH_SIDE + 1)
    covered = np.diff((borders[:, None] - np.arange(length)).clip(0, 1), axis=0)
    return ((covered * SKETCH_SIDE - 1) / length / bands).astype(np.float32).repeat(bands, axis=1)


def _find_partners(sketches: NDArray[np.int8], n_jobs: int | None) -> tuple[Numbers, Floats]:
    """Link each image to the most alike of those before it, in an order that keeps copies near."""
    count, bowl = len(sketches), np.linspace(-1, 1, SKETCH_SIDE, dtype=np.float32) ** 2
    rims = [_units(sketches[own]) @ bowl @ bowl for own in cut(count, _NEIGHBOURS)]
    order = np.argsort(np.concatenate(rims), kind="stable")  # which no turn or mirror changes
    partners, likeness = np.empty(count, np.intp), np.empty(count, np.float32)

    def link(start: int) -> None:
        first, stop = max(start - _NEIGHBOURS, 0), start + _NEIGHBOURS // 4
        rows, earlier = order[start:stop], order[first:stop]
        own, others = _units(sketches[rows]), _units(sketches[earlier]).reshape(len(earlier), -1)
        views = (np.rot90(side, turn, (1, 2)) for side in (own, own[:, ::-1]) for turn in range(4))
        alike = functools.reduce(np.maximum, (v.reshape(len(own), -1) @ others.T for v in views))
        alike = np.tril(alike, start - first - 1)
        partners[rows], likeness[rows] = earlier[alike.argmax(axis=1)], alike.max(axis=1)

    list(map_ordered(link, range(0, count, _NEIGHBOURS // 4), n_jobs))
    return partners, likeness


def _units(sketches: NDArray[np.int8]) -> Floats:
    units = sketches.astype(np.float32)
    units /= np.sqrt(np.einsum("nij,nij->n", units, units)).clip(1)[:, None, None]
    return units


def _leaves_enough(groups: Numbers, targets: Targets, is_exact: bool) -> NDArray[np.bool_]:
    """Say of each image whether every class can be learnt without its group."""
    sizes = np.bincount(groups)
    rows = np.flatnonzero(sizes[groups] > 1)
    shared, numbers = np.unique(groups[rows], return_inverse=True)
    members = coo_array(
        (np.ones_like(rows), (numbers, np.arange(len(rows)))), (len(shared), len(rows))
    )
    fits = np.ones(len(sizes), bool)
    for side in (targets.matrix, targets.absent):
        totals = side.sum(axis=0)
        most = totals - 1 if is_exact else np.minimum(totals - 1, np.maximum(totals // 2, _FEW))
        for part in cut(len(most), _CLASSES_TOGETHER):
            own = slice(part.start, part.stop)
            fits[shared] &= (members @ side[rows, own] <= most[own]).all(axis=1)
    return fits[groups]
