"""Choosing settings by cross-validation, without chasing its noise or being flattered by it."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fishervec.classifiers.calibration import calibrate
from fishervec.data.folds import Folds
from fishervec.data.labels import Targets
from fishervec.execution import track
from fishervec.kernels.compiler import Doubles

Setting = tuple[float, ...]
Rows = NDArray[np.bool_]
Scores = NDArray[np.floating[Any]]  # (images, classes)
# For each set of rows, their scores by classifiers of one setting that were learnt without them.
Scorer = Callable[[Setting, Sequence[Rows]], Sequence[Scores]]

PARTS = 5  # of nested cross-validation: each is one fold, or several if there are more

_SWEEPS = 2
_EVIDENCE = 2.0  # standard errors by which a step must lower the loss
_FEWEST_IMAGES = 20  # with fewer, the standard error itself is noise


class Search:
    """Finds the setting whose out-of-fold log loss is least, by steps along ladders of values."""

    def __init__(
        self,
        score: Scorer,
        targets: Targets,
        folds: Folds,
        start: Setting,
        ladders: Sequence[Sequence[float]],
        canonical: Callable[[Setting], Setting | None] = tuple,
    ) -> None:
        """``canonical`` spells alike the settings that mean the same. It may veto one with None."""
        self._score, self._targets, self._folds = score, targets, folds
        self._start, self._ladders, self._canonical = start, ladders, canonical
        self._held_out: dict[Setting, Scores] = {}
        self._inner: dict[Setting, Scores] = {}

    def held_out(self, setting: Setting) -> Scores:
        if setting not in self._held_out:
            self._held_out[setting] = cross_validate(self._score, setting, self._folds)
        return self._held_out[setting]

    def choose(self, nested: bool) -> list[Setting]:
        """Return the best setting. If ``nested``, then also the best without each of the parts."""
        best = self._climb(self.held_out, self._targets, "Choosing settings")
        if not nested or best == self._canonical(self._start):  # then nothing was chosen
            return [best] * (1 + PARTS * nested)
        return [best, *map(self._choose_without, track(range(PARTS), PARTS, "Estimating"))]

    def _choose_without(self, part: int) -> Setting:
        parts = self._folds % PARTS
        others = parts != part
        if len(np.unique(parts[others])) < 2:
            return self._canonical(self._start) or ()
        return self._climb(
            lambda setting: self._inner_scores(setting)[part, others], self._targets.take(others)
        )

    def _inner_scores(self, setting: Setting) -> Scores:
        """Entry [part, image] is by classifiers that saw neither that part nor the image's own.

        Those that leave out two parts serve both, which halves the work.
        """
        if setting not in self._inner:
            parts = self._folds % PARTS
            pairs = list(itertools.combinations(range(PARTS), 2))
            held = [np.isin(parts, pair) for pair in pairs]
            inner = np.zeros((PARTS, *self._targets.matrix.shape), np.float32)
            for pair, rows, scores in zip(pairs, held, self._score(setting, held), strict=True):
                inner[sum(pair) - parts[rows], rows] = scores
            self._inner[setting] = inner
        return self._inner[setting]

    def _climb(
        self, scores_of: Callable[[Setting], Scores], targets: Targets, stage: str = ""
    ) -> Setting:
        """Move one value at a time along its ladder, for as long as each step is clearly better.

        With few images few steps are, and the sensible start stays.
        """
        losses_of = functools.cache(lambda own: calibrate(scores_of(own), targets).losses)
        best = self._start
        axes = [axis for axis, ladder in enumerate(self._ladders) if len(ladder) > 1] * _SWEEPS
        for axis in track(axes, len(axes), stage):
            for direction in (1, -1):
                for candidate in _steps(best, axis, self._ladders[axis], direction):
                    old, new = losses_of(self._canonical(best)), self._canonical(candidate)
                    if new is None or not _is_clearly_better(losses_of(new), old):
                        break
                    best = candidate
        return self._canonical(best) or ()


def cross_validate(score: Scorer, setting: Setting, folds: Folds) -> Scores:
    """Return each image's scores by classifiers that never saw its fold."""
    held = [folds == fold for fold in np.unique(folds)]
    return np.vstack(score(setting, held))[np.argsort(folds, kind="stable").argsort()]


def _steps(start: Setting, axis: int, ladder: Sequence[float], direction: int) -> Iterator[Setting]:
    for value in ladder[ladder.index(start[axis]) :: direction][1:]:
        yield (*start[:axis], value, *start[axis + 1 :])


def _is_clearly_better(new: Doubles, old: Doubles) -> bool:
    gains = old - new
    error = gains.std() / math.sqrt(len(gains))
    return len(gains) >= _FEWEST_IMAGES and bool(gains.mean() > _EVIDENCE * error)
