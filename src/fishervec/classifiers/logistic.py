"""One-versus-all sparse logistic regression that chooses its own penalty."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fishervec.checks import check_real
from fishervec.classifiers.lasso import LogisticTask, SparseFit
from fishervec.classifiers.linear import LinearClassifier, Solution, Task, equal_shares, standardize
from fishervec.classifiers.selection import Rows, Search, Setting
from fishervec.data.labels import Targets
from fishervec.execution import map_ordered
from fishervec.kernels.compiler import Floats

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

    def _learn(self, signatures: Floats, task: Task, channels: Sequence[slice]) -> Solution:
        scale = standardize(signatures, channels)
        fits = _Fits(np.ascontiguousarray(signatures.T), task.targets, self.n_jobs)
        start, ladder = (_FIRST_COST, _COSTS) if self.C is None else (self.C, [self.C])
        search = Search(fits.score, task.targets, task.folds, (start,), [ladder])
        settings = search.choose(task.nested)
        held_out = np.array([search.held_out(setting) for setting in settings])
        (cost,) = settings[0]
        coef = np.zeros((len(task.targets.classes), len(scale)), np.float32)
        nothing = np.zeros(len(signatures), bool)
        for row, fit in zip(coef, fits.solve(cost, [nothing], _TOLERANCE, "Solving"), strict=True):
            row[fit.features] = fit.weights
        return Solution(coef * scale, held_out, [cost], equal_shares(channels))

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.C is not None:
            check_real("C", self.C, 1.01, 1e6)


class _Fits:
    """Every class's fits without some of the images. Each starts from the nearest one so far."""

    def __init__(self, columns: Floats, targets: Targets, n_jobs: int | None) -> None:
        self._columns, self._targets, self._n_jobs = columns, targets, n_jobs
        whole = [self._task(index, np.False_) for index in range(len(targets.classes))]
        self._largest = list(map_ordered(LogisticTask.largest_penalty, whole, n_jobs))
        self._solved: list[tuple[float, Rows, list[SparseFit]]] = []

    def score(self, setting: Setting, held: Sequence[Rows]) -> list[Floats]:
        fits = self.solve(setting[0], held, _FOLD_TOLERANCE)
        count = len(self._largest)
        each = [fits[start : start + count] for start in range(0, len(fits), count)]
        self._solved += [(setting[0], *pair) for pair in zip(held, each, strict=True)]
        return [
            np.column_stack([fit.scores[rows] for fit in own])
            for rows, own in zip(held, each, strict=True)
        ]

    def solve(
        self, cost: float, held: Sequence[Rows], tolerance: float, stage: str = ""
    ) -> list[SparseFit]:
        """Return the fit of each class without the first rows, then without the second..."""
        starts = [self._nearest(cost, rows) for rows in held]

        def solve_one(job: tuple[int, int]) -> SparseFit:
            run, index = job
            task, penalty = self._task(index, held[run]), self._largest[index] / cost
            start = starts[run][index] if starts[run] else task.empty_fit()
            return task.solve(penalty * (1 - held[run].mean()), start, tolerance)

        jobs = list(itertools.product(range(len(held)), range(len(self._largest))))
        return list(map_ordered(solve_one, jobs, self._n_jobs, stage))

    def _task(self, index: int, held: Rows | np.bool_) -> LogisticTask:
        used = self._targets.known[:, index] & ~held
        return LogisticTask(self._columns, self._targets.matrix[:, index], used)

    def _nearest(self, cost: float, held: Rows) -> list[SparseFit]:
        """A start that had seen the held images would carry some of them into a loose fit."""
        blind = [(other, fits) for other, rows, fits in self._solved if rows[held].all()]
        return min(blind, key=lambda own: abs(np.log(own[0] / cost)), default=(0, []))[1]
