"""One-versus-all linear SVMs that choose their own regularisation and channel weights."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fishervec.checks import check_choice, check_flag, check_real
from fishervec.classifiers.descent import Descent
from fishervec.classifiers.gram import gram_matrix
from fishervec.classifiers.linear import LinearClassifier, Solution, Task, standardize
from fishervec.classifiers.selection import Rows, Search, Setting, cross_validate
from fishervec.classifiers.streamed import Signatures, Streamed, rescale
from fishervec.data.folds import Folds, choose_subset, hold_out
from fishervec.data.labels import Targets
from fishervec.execution import map_ordered
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.svm import solve_duals
from fishervec.storage.component import make_rng

SOLVERS = ("auto", "gram", "streaming")

_GRAM_BYTES = 10**9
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
    solver : {"auto", "gram", "streaming"}
        Solve on the Gram matrix, or in passes over signatures that stay on disk. "auto" streams
        when the signatures and their Gram matrix would take more than 1 GB.
    """

    C: float | None = None
    weigh_channels: bool = True
    solver: str = "auto"

    def streams(self, images: int, width: int) -> bool:
        is_large = 4 * images * (width + images) > _GRAM_BYTES
        return self.solver == "streaming" or (self.solver == "auto" and is_large)

    def _learn(self, signatures: Signatures, task: Task, channels: Sequence[slice]) -> Solution:
        targets, scale = task.targets, standardize(signatures, channels)
        subset = choose_subset(targets, _SELECTION_IMAGES, make_rng(self.random_state))
        is_whole = len(subset) == len(signatures) and not isinstance(signatures, Streamed)
        grams = [
            gram_matrix(signatures[:, own][slice(None) if is_whole else subset], self.n_jobs)
            for own in channels
        ]
        search = self._search(grams, targets.take(subset), task.folds[subset])
        best, *others = search.choose(task.nested)
        cost, *shares = best
        weights = np.ones_like(scale)
        for channel, share in zip(channels, shares, strict=True):
            weights[channel] = share**0.5
        rescale(signatures, weights)

        held: Doubles | None = None
        if isinstance(signatures, Streamed):
            held, scores, coef = self._stream(signatures, task, cost)
        else:
            if is_whole:
                gram, scores = _mix(grams, shares), search.held_out(best)
            else:
                gram = gram_matrix(signatures, self.n_jobs)
                gram += _BIAS
                score = functools.partial(self._score, gram, targets, stage="Calibrating")
                scores = cross_validate(score, best, task.folds)
            costs = [np.full(len(gram), cost)]
            coef = self._solve(gram, targets, costs, _TOLERANCE, "Solving")[0, 0] @ signatures
        rows = np.ones(len(signatures), bool) if held is None else held > 0
        held_out = np.array([scores] * (1 + len(others)))
        for own, setting in zip(held_out[1:], others, strict=True):
            if setting != best:  # the images outside the subset had no say in either
                own[np.isin(np.flatnonzero(rows), subset)] = search.held_out(setting)[rows[subset]]
        return Solution(coef * (scale * weights), held_out, [cost], shares, held)

    def _stream(
        self, signatures: Streamed, task: Task, cost: float
    ) -> tuple[Doubles, Floats, Floats]:
        """Return the weights of `hold_out`, those images' scores, and the solution for all."""
        rng = make_rng(self.random_state)
        runs, held = hold_out(task.targets, task.folds, rng)
        used = task.folds != np.append(np.arange(runs), -1)[:, None]  # the last run holds none out
        coefs = Descent(signatures, task.targets, used, cost, _BIAS, self.n_jobs).solve(rng)
        rows = np.flatnonzero(held)
        scores = np.zeros((len(rows), coefs.shape[1]), np.float32)
        for fold, coef in enumerate(coefs[:-1]):
            own = task.folds[rows] == fold
            scores[own] = signatures.times(rows[own], coef)
        return held, scores, coefs[-1].copy()

    def _search(self, grams: list[Floats], targets: Targets, folds: Folds) -> Search:
        """A setting is the cost, then the channels' shares."""
        mix = functools.lru_cache(1)(functools.partial(_mix, grams))

        def score(setting: Setting, held: Sequence[Rows]) -> list[Floats]:
            return self._score(mix(setting[1:]), targets, setting, held)

        costs = _COSTS if self.C is None else (float(self.C),)
        weights = _WEIGHTS if self.weigh_channels and len(grams) > 1 else (1.0,)
        start = (1.0 if self.C is None else costs[0], *[1.0] * len(grams))
        return Search(score, targets, folds, start, [costs, *[weights] * len(grams)], _with_shares)

    def _score(
        self,
        gram: Floats,
        targets: Targets,
        setting: Setting,
        held: Sequence[Rows],
        stage: str = "",
    ) -> list[Floats]:
        costs = [np.where(rows, 0, setting[0]) for rows in held]
        solved = self._solve(gram, targets, costs, _FOLD_TOLERANCE, stage)
        # The signatures are centred, so the mean score is the intercept. Calibration finds a new
        # one: this moves between folds by more than a weak classifier's whole range.
        return [
            fitted.T[rows] - fitted @ (~rows / max((~rows).sum(), 1)).astype(np.float32)
            for rows, (_, fitted) in zip(held, solved, strict=True)
        ]

    def _solve(
        self, gram: Floats, targets: Targets, costs: list[Doubles], tolerance: float, stage: str
    ) -> Floats:
        """Return the dual coefficients and the scores of all classes, for each row of costs."""
        signs = np.where(targets.matrix.T, 1, -1).astype(np.float32, order="C")
        solved = np.empty((len(costs), 2, *signs.shape), np.float32)

        # Centred on all images, a held-out one would be minus the sum of the others, and point at
        # the class that it left short. So each run is centred on its own images.
        shares = np.array([(own > 0) / ((own > 0).sum() or 1) for own in costs], np.float32)
        means = shares @ gram
        offsets = (np.vecdot(shares, means)[:, None] + np.float32(_BIAS)) / 2 - means

        def solve(task: tuple[int, int]) -> None:
            run, classes = task[0], slice(task[1], task[1] + _CLASSES_TOGETHER)
            each = np.multiply(costs[run], targets.known.T[classes], dtype=np.float32, order="C")
            solved[run, :, classes] = solve_duals(
                gram, signs[classes], each, tolerance, offsets[run]
            )

        tasks = itertools.product(range(len(costs)), range(0, len(signs), _CLASSES_TOGETHER))
        list(map_ordered(solve, list(tasks), self.n_jobs, stage))
        return solved

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.C is not None:
            check_real("C", self.C, 1e-6, 1e6)
        check_choice("solver", self.solver, SOLVERS)
        check_flag("weigh_channels", self.weigh_channels)


def _with_shares(setting: Setting) -> Setting | None:
    cost, *weights = setting
    return (cost, *(weight / sum(weights) for weight in weights)) if any(weights) else None


def _mix(grams: list[Floats], shares: Sequence[float]) -> Floats:
    mixed = grams[0] * shares[0]
    for gram, share in zip(grams[1:], shares[1:], strict=True):
        mixed += gram * share
    mixed += _BIAS
    return mixed
