"""Dealing labelled images to folds and subsets, so that each keeps every class."""

import math

import numpy as np
from numpy.typing import NDArray

from fishervec.data.labels import Targets

Folds = NDArray[np.intp]  # each image's fold

_FEWEST_HELD, _ENOUGH_HELD, _ENOUGH_OF_A_CLASS = 1000, 5000, 10  # images
_MOST_SCORES = 2**22  # calibration holds about ten copies of them


def assign_folds(targets: Targets, folds: int, rng: np.random.Generator) -> Folds:
    """Deal the images to folds class by class, each by its rarest label. Copies stay together."""
    firsts, pictures = targets.pictures()
    order = np.lexsort((rng.random(len(pictures))[firsts], _rarest_label(targets)[firsts]))
    return np.argsort(order)[pictures] % folds


def hold_out(targets: Targets, folds: int, rng: np.random.Generator) -> Folds:
    """Of a large set, choose as few folds as calibration needs. Other images get −1.

    With the same ``rng``, each is that fold of `assign_folds`, or an even share of it.
    """
    count, classes = targets.matrix.shape
    most = max(_MOST_SCORES // classes, _FEWEST_HELD)
    folds *= math.ceil(2 * count / folds / most)
    rarest = max(min(targets.matrix.sum(axis=0).min(), targets.absent.sum(axis=0).min()), 1)
    wanted = min(max(_ENOUGH_HELD, count * _ENOUGH_OF_A_CLASS / rarest), most)
    dealt = assign_folds(targets, folds, rng)
    return np.where(dealt < max(round(folds * wanted / count), 2), dealt, -1)


def choose_subset(targets: Targets, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Choose about ``size`` images, with at least five on each side of a class where there are."""
    order = rng.permutation(len(targets.matrix))
    is_chosen = np.arange(len(order)) < size
    for present, known in zip(targets.matrix.T, targets.known.T, strict=True):
        for side in (present, known & ~present):
            is_chosen[np.flatnonzero(side[order])[:5]] = True
    return np.sort(order[is_chosen])


def _rarest_label(targets: Targets) -> NDArray[np.intp]:
    """Each image's label with the fewest images, or -1 if it has none."""
    order = np.argsort(targets.matrix.sum(axis=0), kind="stable")
    return np.where(targets.matrix.any(axis=1), order[targets.matrix[:, order].argmax(axis=1)], -1)
