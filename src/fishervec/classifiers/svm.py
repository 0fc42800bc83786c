"""One-versus-all linear SVMs that choose their own regularisation and channel weights."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fishervec.checks import check_flag, check_real
from fishervec.classifiers.calibration import calibrate
from fishervec.classifiers.gram import gram_matrix
from fishervec.classifiers.linear import LinearClassifier, Solution, standardize
from fishervec.classifiers.selection import Setting, climb
from fishervec.data.folds import Folds, choose_subset
from fishervec.data.labels import Targets
from fishervec.execution import map_ordered
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.svm import solve_duals
from fishervec.storage.component import make_rng

_SELECTION_IMAGES = 2500
_COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
_WEIGHTS = (0.0, 0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_BIAS = 0.25  # the square of a constant feature, whose weight is the intercept
_CLASSES_TOGETHER = 16  # share each row of the Gram matrix, while their scores stay in cache
_TOLERANCE = 1e-3
_FOLD_TOLERANCE = 0.02  # held-out scores need less precision than the final weights


@dataclass(eq=False, repr=False)
class LinearSvm(LinearClassifier):
    """Linear SVMs with the squared hinge loss.

    Parameters
    ----------
    C : float, optional
        The cost of errors. By default it is chosen by cross-validation.
    weigh_channels : bool
        Choose the weights of joint channels by cross-validation. Otherwise they are equal.
    """

    C: float | None = None
    weigh_channels: bool = True

    def _learn(
        self, signatures: Floats, targets: Targets, channels: Sequence[slice], folds: Folds
    ) -> Solution:
        scale = standardize(signatures, channels)
        subset = choose_subset(targets, _SELECTION_IMAGES, make_rng(self.random_state))
        is_whole = len(subset) == len(signatures)
        chosen = signatures if is_whole else signatures[subset]
        grams = [gram_matrix(chosen[:, channel], self.n_jobs) for channel in channels]
        subset_folds = folds if is_whole else self.assign_folds(targets.take(subset))
        cost, shares = self._select(grams, targets.take(subset), subset_folds)

        for channel, share in zip(channels, shares, strict=True):
            scale[channel] *= share**0.5
            signatures[:, channel] *= share**0.5
        gram = _mix(grams, shares) if is_whole else gram_matrix(signatures, self.n_jobs)
        gram += _BIAS
        held_out = self._cross_validate(gram, targets, folds, cost, "Calibrating")
        duals = self._solve(gram, targets, [np.full(len(gram), cost)], _TOLERANCE, "Solving")[0, 0]
        return Solution(duals @ signatures * scale, held_out, [cost], shares)

    def _select(self, grams: list[Floats], targets: Targets, folds: Folds) -> tuple[float, Setting]:
        """Return the cost and the channels' shares whose out-of-fold log loss is least."""

        @functools.cache
        def losses(cost: float, shares: Setting) -> Doubles:
            if not any(shares):
                return np.full(len(folds), 1e30)
            gram = _mix(grams, shares)
            gram += _BIAS
            return calibrate(self._cross_validate(gram, targets, folds, cost), targets).losses

        costs = _COSTS if self.C is None else (float(self.C),)
        weights = _WEIGHTS if self.weigh_channels and len(grams) > 1 else (1.0,)
        best = climb(
            lambda setting: losses(setting[0], _shares(setting[1:])),
            (1.0 if self.C is None else costs[0], *[1.0] * len(grams)),
            [costs, *[weights] * len(grams)],
        )
        return best[0], _shares(best[1:])

    def _cross_validate(
        self, gram: Floats, targets: Targets, folds: Folds, cost: float, stage: str = ""
    ) -> Doubles:
        held = [folds == fold for fold in np.unique(folds)]
        solved = self._solve(gram, targets, [cost * ~rows for rows in held], _FOLD_TOLERANCE, stage)
        scores = np.empty(targets.matrix.shape)
        for rows, (_, fitted) in zip(held, solved, strict=True):
            # The signatures are centred, so the mean score is the intercept. Calibration finds
            # a new one: this moves between folds by more than a weak classifier's whole range.
            scores[rows] = fitted.T[rows] - fitted.mean(axis=1)
        return scores

    def _solve(
        self, gram: Floats, targets: Targets, costs: list[Doubles], tolerance: float, stage: str
    ) -> Floats:
        """Return the dual coefficients and the scores of all classes, for each row of costs."""
        signs = np.where(targets.matrix.T, 1, -1).astype(np.float32, order="C")
        solved = np.empty((len(costs), 2, *signs.shape), np.float32)

        def solve(task: tuple[int, int]) -> None:
            run, classes = task[0], slice(task[1], task[1] + _CLASSES_TOGETHER)
            each = np.multiply(costs[run], targets.known.T[classes], dtype=np.float32, order="C")
            solved[run, :, classes] = solve_duals(gram, signs[classes], each, tolerance)

        tasks = itertools.product(range(len(costs)), range(0, len(signs), _CLASSES_TOGETHER))
        list(map_ordered(solve, list(tasks), self.n_jobs, stage))
        return solved

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.C is not None:
            check_real("C", self.C, 1e-6, 1e6)
        check_flag("weigh_channels", self.weigh_channels)


def _shares(weights: Setting) -> Setting:
    return tuple(weight / (sum(weights) or 1) for weight in weights)


def _mix(grams: list[Floats], shares: Setting) -> Floats:
    mixed = grams[0] * shares[0]
    for gram, share in zip(grams[1:], shares[1:], strict=True):
        mixed += gram * share
    return mixed
