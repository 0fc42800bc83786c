"""Dealing labelled images to folds and subsets, so that each keeps every class."""

import bisect

import numpy as np
from numpy.typing import NDArray

from fishervec.data.labels import Targets
from fishervec.execution import cut

Folds = NDArray[np.intp]  # each image's fold

_ROWS_TOGETHER = 4096
_ENOUGH_HELD, _ENOUGH_OF_A_CLASS, _FEWEST_OF_A_CLASS = 5000, 10, 4  # images
_MOST_SCORES = 2**22  # calibration holds about ten copies of them


def assign_folds(targets: Targets, folds: int, rng: np.random.Generator) -> Folds:
    """Deal the images to folds class by class, each by its rarest label. Copies stay together."""
    firsts, pictures = targets.pictures()
    order = np.lexsort((rng.random(len(pictures))[firsts], _rarest_label(targets)[firsts]))
    return np.argsort(order)[pictures] % folds


def hold_out(
    targets: Targets, folds: Folds, rng: np.random.Generator
) -> tuple[int, NDArray[np.float64]]:
    """Of a large set, choose as few folds as calibration needs, and which of their images to score.

    Return the number of folds, and how many of their images each one stands for: 0 if it is not
    scored. Common classes are thinned before rare ones.
    """
    (count, classes), there = targets.matrix.shape, int(folds.max()) + 1
    most = _MOST_SCORES // classes
    present = targets.matrix.sum(axis=0)
    rarest = max(min(present.min(), (targets.known.sum(axis=0) - present).min()), 1)
    wanted = min(max(_ENOUGH_HELD, count * _ENOUGH_OF_A_CLASS / rarest), most)
    runs = min(max(round(there * wanted / count), 2), there)

    rows = rng.permutation(np.flatnonzero(folds < runs))
    labels = _rarest_label(targets.take(rows)) + 1
    sizes = np.bincount(labels)
    fitting = bisect.bisect(range(len(rows) + 1), most, key=lambda n: np.minimum(sizes, n).sum())
    kept = np.minimum(sizes, max(fitting - 1, _FEWEST_OF_A_CLASS))
    ranks = np.argsort(labels, kind="stable").argsort() - (sizes.cumsum() - sizes)[labels]
    weights = np.zeros(count)
    weights[rows] = (ranks < kept[labels]) * sizes[labels] / kept[labels]
    return runs, weights


def choose_subset(targets: Targets, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Choose about ``size`` images, with at least five on each side of a class where there are."""
    order = rng.permutation(len(targets.matrix))
    is_chosen, seen = np.arange(len(order)) < size, np.zeros((2, len(targets.classes)), np.intp)
    for part in cut(len(order), _ROWS_TOGETHER):
        own = targets.take(order[part])
        for side, before in zip((own.matrix, own.absent), seen, strict=True):
            side = side[:, wanting := np.flatnonzero(before < 5)]
            is_chosen[part] |= (side & (before[wanting] + side.cumsum(axis=0) <= 5)).any(axis=1)
            before[wanting] += side.sum(axis=0)
    return np.sort(order[is_chosen])


def _rarest_label(targets: Targets) -> NDArray[np.intp]:
    """Each image's label with the fewest images, or -1 if it has none."""
    order = np.argsort(targets.matrix.sum(axis=0), kind="stable")
    return np.where(targets.matrix.any(axis=1), order[targets.matrix[:, order].argmax(axis=1)], -1)
