"""One-versus-all sparse logistic regression that chooses its own penalty."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fishervec.checks import check_real
from fishervec.classifiers.calibration import calibrate
from fishervec.classifiers.lasso import LogisticTask, SparseFit
from fishervec.classifiers.linear import LinearClassifier, Solution, equal_shares, standardize
from fishervec.classifiers.selection import climb
from fishervec.data.folds import Folds
from fishervec.data.labels import Targets
from fishervec.execution import map_ordered
from fishervec.kernels.compiler import Doubles, Floats

_COSTS = (3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0)
_FIRST_COST = 30.0
_TOLERANCE = 0.01
_FOLD_TOLERANCE = 0.1  # held-out scores need less precision than the final weights


@dataclass(eq=False, repr=False)
class SparseLogisticRegression(LinearClassifier):
    """Logistic regression with a Laplacian prior, which leaves most weights at 0.

    Parameters
    ----------
    C : float, optional
        Each class's L1 penalty is the least that would leave all its weights at 0, divided by
        this. By default it is chosen by cross-validation.
    """

    C: float | None = None

    def _learn(
        self, signatures: Floats, targets: Targets, channels: Sequence[slice], folds: Folds
    ) -> Solution:
        scale = standardize(signatures, channels)
        columns = np.ascontiguousarray(signatures.T)
        pairs = list(zip(targets.matrix.T, targets.known.T, strict=True))
        whole = [LogisticTask(columns, *pair) for pair in pairs]
        largest = list(map_ordered(LogisticTask.largest_penalty, whole, self.n_jobs))
        held = [(index, folds == fold) for index in range(len(pairs)) for fold in np.unique(folds)]
        tasks = [LogisticTask(columns, pairs[i][0], pairs[i][1] & ~rows) for i, rows in held]
        solved: dict[float, list[SparseFit]] = {}

        @functools.cache
        def held_out(cost: float) -> Doubles:
            nearest = min(solved, key=lambda other: abs(np.log(other / cost)), default=None)

            def solve(run: int) -> SparseFit:
                (index, rows), task = held[run], tasks[run]
                start = task.empty_fit() if nearest is None else solved[nearest][run]
                return task.solve(largest[index] / cost * (1 - rows.mean()), start, _FOLD_TOLERANCE)

            solved[cost] = list(map_ordered(solve, range(len(tasks)), self.n_jobs))
            scores = np.empty(targets.matrix.shape)
            for (index, rows), fit in zip(held, solved[cost], strict=True):
                scores[rows, index] = fit.scores[rows]
            return scores

        start, ladder = (_FIRST_COST, _COSTS) if self.C is None else (self.C, [self.C])
        (cost,) = climb(lambda own: calibrate(held_out(*own), targets).losses, (start,), [ladder])
        scores = held_out(cost)
        starts = solved[cost][:: len(tasks) // len(whole)]
        coef = np.zeros((len(whole), len(columns)), np.float32)

        def solve_whole(index: int) -> None:
            fit = whole[index].solve(largest[index] / cost, starts[index], _TOLERANCE)
            coef[index, fit.features] = fit.weights

        list(map_ordered(solve_whole, range(len(whole)), self.n_jobs, "Solving"))
        return Solution(coef * scale, scores, [cost], equal_shares(channels))

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.C is not None:
            check_real("C", self.C, 1.01, 1e6)
