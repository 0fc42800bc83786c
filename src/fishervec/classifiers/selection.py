"""Choosing settings by cross-validation, without chasing its noise."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fishervec.data.labels import Targets
from fishervec.execution import track
from fishervec.kernels.compiler import Doubles

Setting = tuple[float, ...]

_SWEEPS = 2
_EVIDENCE = 2.0  # standard errors by which a step must lower the loss
_FEWEST_IMAGES = 20  # with fewer, the standard error itself is noise


def assign_folds(targets: Targets, folds: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Deal the images to folds class by class, each by its rarest label."""
    order = np.lexsort((rng.random(len(targets.matrix)), _rarest_label(targets)))
    return np.argsort(order) % folds


def choose_subset(targets: Targets, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Choose about ``size`` images, with at least five on each side of a class where there are."""
    order = rng.permutation(len(targets.matrix))
    shuffled = targets.matrix[order]
    needed = [(side & (side.cumsum(axis=0) <= 5)).any(axis=1) for side in (shuffled, ~shuffled)]
    return np.sort(order[(np.arange(len(order)) < size) | needed[0] | needed[1]])


def climb(
    losses_of: Callable[[Setting], Doubles], start: Setting, ladders: Sequence[Sequence[float]]
) -> Setting:
    """Move one value at a time along its ladder, for as long as each step is clearly better.

    With few images few steps are, and the sensible start stays.
    """
    losses_of = functools.cache(losses_of)
    best = start
    axes = [axis for axis, ladder in enumerate(ladders) if len(ladder) > 1] * _SWEEPS
    for axis in track(axes, len(axes), "Choosing settings"):
        for direction in (1, -1):
            for candidate in _steps(best, axis, ladders[axis], direction):
                if not _is_clearly_better(losses_of(candidate), losses_of(best)):
                    break
                best = candidate
    return best


def _steps(start: Setting, axis: int, ladder: Sequence[float], direction: int) -> Iterator[Setting]:
    for value in ladder[ladder.index(start[axis]) :: direction][1:]:
        yield (*start[:axis], value, *start[axis + 1 :])


def _is_clearly_better(new: Doubles, old: Doubles) -> bool:
    gains = old - new
    error = gains.std() / math.sqrt(len(gains))
    return len(gains) >= _FEWEST_IMAGES and bool(gains.mean() > _EVIDENCE * error)


def _rarest_label(targets: Targets) -> NDArray[np.intp]:
    """Each image's label with the fewest images, or -1 if it has none."""
    counts = np.where(targets.matrix, targets.matrix.sum(axis=0), np.inf)
    return np.where(targets.matrix.any(axis=1), counts.argmin(axis=1), -1)
