"""Dealing labelled images to folds and subsets, so that each keeps every class."""

import numpy as np
from numpy.typing import NDArray

from fishervec.data.labels import Targets

Folds = NDArray[np.intp]  # each image's fold


def assign_folds(targets: Targets, folds: int, rng: np.random.Generator) -> Folds:
    """Deal the images to folds class by class, each by its rarest label. Copies stay together."""
    firsts, pictures = targets.pictures()
    order = np.lexsort((rng.random(len(pictures))[firsts], _rarest_label(targets)[firsts]))
    return np.argsort(order)[pictures] % folds


def choose_subset(targets: Targets, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Choose about ``size`` images, with at least five on each side of a class where there are."""
    order = rng.permutation(len(targets.matrix))
    sides = targets.matrix[order], targets.absent[order]
    needed = [(side & (side.cumsum(axis=0) <= 5)).any(axis=1) for side in sides]
    return np.sort(order[(np.arange(len(order)) < size) | needed[0] | needed[1]])


def _rarest_label(targets: Targets) -> NDArray[np.intp]:
    """Each image's label with the fewest images, or -1 if it has none."""
    counts = np.where(targets.matrix, targets.matrix.sum(axis=0), np.inf)
    return np.where(targets.matrix.any(axis=1), counts.argmin(axis=1), -1)
