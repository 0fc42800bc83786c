"""One-versus-all linear SVMs that choose their own regularisation and channel weights."""

import functools
import itertools
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fishervec.checks import check_array, check_flag, check_real, check_whole
from fishervec.classifiers.calibration import Calibration, calibrate
from fishervec.classifiers.gram import gram_matrix
from fishervec.classifiers.selection import Setting, assign_folds, choose_subset, climb
from fishervec.data.labels import Targets
from fishervec.errors import InputError
from fishervec.execution import map_ordered, single_threaded_blas
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.svm import solve_duals
from fishervec.storage.component import Component, RandomState, make_rng

MAX_IMAGES = 30_000  # whose Gram matrix takes 3.6 GB

_SELECTION_IMAGES = 2500
_COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_WEIGHTS = (0.0, 0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_BIAS = 0.25  # the square of a constant feature, whose weight is the intercept
_CLASSES_TOGETHER = 16  # share each row of the Gram matrix, while their scores stay in cache
_TOLERANCE = 1e-3
_FOLD_TOLERANCE = 0.02  # held-out scores need less precision than the final weights


class LinearSvm(Component):
    """Linear SVMs with the squared hinge loss, one for each class, with calibrated outputs.

    Each channel is centred and scaled to unit variance, so that ``C`` and the channels' weights
    mean the same for any encoder. All of it is folded into ``coef_`` and ``intercept_``.

    Parameters
    ----------
    C : float, optional
        The cost of errors. By default it is chosen by cross-validation.
    weigh_channels : bool
        Choose the channels' weights by cross-validation. Otherwise they are equal.
    folds : int
    """

    _learnt = ("coef_", "intercept_", "C_", "channel_weights_")

    def __init__(
        self,
        C: float | None = None,
        *,
        weigh_channels: bool = True,
        folds: int = 5,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.C = C
        self.weigh_channels = weigh_channels
        self.folds = folds
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_targets(self, targets: Targets) -> None:
        """Refuse what `fit` cannot learn, before any image is encoded."""
        if len(targets.matrix) > MAX_IMAGES:
            raise InputError(
                f"training takes up to {MAX_IMAGES:,} images, and there are {len(targets.matrix):,}"
            )
        targets.check_learnable()

    @single_threaded_blas()
    def fit(self, signatures: Floats, targets: Targets, channels: Sequence[slice]) -> Self:
        """Learn from signatures, which are centred and scaled in place to save memory."""
        self._check_settings()
        self.check_targets(targets)
        rng = make_rng(self.random_state)
        mean = signatures.mean(axis=0, dtype=np.float64).astype(np.float32)
        signatures -= mean
        scale = np.ones(signatures.shape[1], np.float32)
        for channel in channels:
            part = signatures[:, channel]
            variance = np.einsum("ij,ij->i", part, part).mean()
            scale[channel] = variance**-0.5 if variance else 0
        signatures *= scale

        folds = assign_folds(targets, self.folds, rng)
        subset = choose_subset(targets, _SELECTION_IMAGES, rng)
        is_whole = len(subset) == len(signatures)
        chosen = signatures if is_whole else signatures[subset]
        grams = [gram_matrix(chosen[:, channel], self.n_jobs) for channel in channels]
        subset_folds = folds if is_whole else assign_folds(targets.take(subset), self.folds, rng)
        cost, shares = self._select(grams, targets.take(subset), subset_folds)

        for channel, share in zip(channels, shares, strict=True):
            scale[channel] *= share**0.5
            signatures[:, channel] *= share**0.5
        gram = _mix(grams, shares) if is_whole else gram_matrix(signatures, self.n_jobs)
        gram += _BIAS
        slopes, offsets, _ = self._cross_validate(gram, targets, folds, cost, "Calibrating")
        duals = self._solve(gram, targets, [np.full(len(gram), cost)], _TOLERANCE, "Solving")[0, 0]

        self.coef_ = (duals @ signatures * scale * slopes[:, None]).astype(np.float32)
        self.intercept_ = offsets - self.coef_ @ mean.astype(np.float64)
        self.C_, self.channel_weights_ = cost, np.array(shares)
        return self

    def logits(self, signatures: Floats) -> Doubles:
        """Return the calibrated scores, which a softmax or a sigmoid turns into probabilities."""
        return signatures @ self.coef_.T + self.intercept_

    def _select(
        self, grams: list[Floats], targets: Targets, folds: NDArray[np.intp]
    ) -> tuple[float, Setting]:
        """Return the cost and the channels' shares whose out-of-fold log loss is least."""

        @functools.cache
        def losses(cost: float, shares: Setting) -> Doubles:
            if not any(shares):
                return np.full(len(folds), 1e30)
            gram = _mix(grams, shares)
            gram += _BIAS
            return self._cross_validate(gram, targets, folds, cost).losses

        costs = _COSTS if self.C is None else (float(self.C),)
        weights = _WEIGHTS if self.weigh_channels else (1.0,)
        best = climb(
            lambda setting: losses(setting[0], _shares(setting[1:])),
            (1.0 if self.C is None else costs[0], *[1.0] * len(grams)),
            [costs, *[weights] * len(grams)],
        )
        return best[0], _shares(best[1:])

    def _cross_validate(
        self, gram: Floats, targets: Targets, folds: NDArray[np.intp], cost: float, stage: str = ""
    ) -> Calibration:
        held = [folds == fold for fold in np.unique(folds)]
        solved = self._solve(gram, targets, [cost * ~rows for rows in held], _FOLD_TOLERANCE, stage)
        scores = np.empty(targets.matrix.shape)
        for rows, (_, fitted) in zip(held, solved, strict=True):
            # The signatures are centred, so the mean score is the intercept. Calibration finds
            # a new one: this moves between folds by more than a weak classifier's whole range.
            scores[rows] = fitted.T[rows] - fitted.mean(axis=1)
        return calibrate(scores, targets)

    def _solve(
        self, gram: Floats, targets: Targets, costs: list[Doubles], tolerance: float, stage: str
    ) -> Floats:
        """Return the dual coefficients and the scores of all classes, for each row of costs."""
        signs = np.where(targets.matrix.T, 1, -1).astype(np.float32, order="C")
        solved = np.empty((len(costs), 2, *signs.shape), np.float32)

        def solve(task: tuple[int, int]) -> None:
            run, classes = task[0], slice(task[1], task[1] + _CLASSES_TOGETHER)
            each = np.tile(costs[run].astype(np.float32), (len(signs[classes]), 1))
            solved[run, :, classes] = solve_duals(gram, signs[classes], each, tolerance)

        tasks = itertools.product(range(len(costs)), range(0, len(signs), _CLASSES_TOGETHER))
        list(map_ordered(solve, list(tasks), self.n_jobs, stage))
        return solved

    def _check_settings(self) -> None:
        if self.C is not None:
            check_real("C", self.C, 1e-6, 1e6)
        check_flag("weigh_channels", self.weigh_channels)
        check_whole("folds", self.folds, 2, 100)

    def _prepare(self) -> None:
        check_array("the classifier's weights", self.coef_, (None, None))
        check_array("the classifier's intercepts", self.intercept_, (len(self.coef_),))
        check_array("the channels' weights", self.channel_weights_, (None,))


def _shares(weights: Setting) -> Setting:
    return tuple(weight / (sum(weights) or 1) for weight in weights)


def _mix(grams: list[Floats], shares: Setting) -> Floats:
    mixed = grams[0] * shares[0]
    for gram, share in zip(grams[1:], shares[1:], strict=True):
        mixed += gram * share
    return mixed
