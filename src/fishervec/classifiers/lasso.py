"""L1-penalised logistic regression, by SciPy's L-BFGS-B on the few features that matter.

Once each weight's sign is fixed, the penalty is linear and the problem is smooth with bounds. The
features and their signs come from the gradient, and are renewed until no other would help.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import expit

from fishervec.kernels.compiler import Doubles, Floats

_MAX_ROUNDS = 100
_FEWEST_NEW = 100  # features tried in a round
_PROMISING = 0.8  # a gradient above this share of the penalty may soon exceed it


class SparseFit(NamedTuple):
    features: NDArray[np.intp]
    weights: Doubles
    intercept: float
    scores: Floats  # of every example, without the intercept


class LogisticTask:
    """Minimise Σ log(1 + exp(−y(w·x + b))) + penalty · ‖w‖₁ over the examples that are ``used``.

    ``columns`` has one row for each feature. The intercept b is not penalised.
    """

    def __init__(self, columns: Floats, truth: NDArray[np.bool_], used: NDArray[np.bool_]) -> None:
        self._columns, self._truth, self._used = columns, truth, used

    def empty_fit(self) -> SparseFit:
        """The best fit without features."""
        positives, negatives = ((self._used & side).sum() for side in (self._truth, ~self._truth))
        intercept = np.log(max(positives, 0.5) / max(negatives, 0.5))
        scores = np.zeros(len(self._truth), np.float32)
        return SparseFit(np.empty(0, np.intp), np.empty(0), intercept, scores)

    def largest_penalty(self) -> float:
        """The least penalty at which every weight is 0."""
        return float(np.abs(self._gradient(self.empty_fit())).max())

    def solve(self, penalty: float, start: SparseFit, tolerance: float) -> SparseFit:
        """No unused feature's gradient will exceed the penalty by the share ``tolerance``."""
        fit = start
        for attempt in range(_MAX_ROUNDS if penalty else 0):
            gradient = self._gradient(fit)
            pull = np.abs(gradient) / penalty
            pull[fit.features] = 0
            if attempt and pull.max() <= 1 + tolerance:
                break
            new = np.flatnonzero(pull > _PROMISING)
            new = new[np.argsort(-pull[new], kind="stable")[: max(_FEWEST_NEW, len(fit.features))]]
            signs = np.sign(np.concatenate([fit.weights, -gradient[new]]))
            fit = self._solve_on(
                np.concatenate([fit.features, new]), signs, penalty, fit, tolerance
            )
        return fit

    def _solve_on(
        self,
        features: NDArray[np.intp],
        signs: Doubles,
        penalty: float,
        start: SparseFit,
        tolerance: float,
    ) -> SparseFit:
        # In units in which every variable has about the same curvature, L-BFGS takes few steps.
        curvature = expit(start.scores + start.intercept, dtype=np.float32)
        curvature = np.maximum(curvature * (1 - curvature), 1e-4) * self._used
        design = np.ones((len(features) + 1, len(curvature)), np.float32)
        np.take(self._columns, features, axis=0, out=design[:-1], mode="clip")
        centres = design[:-1] @ curvature / curvature.sum()
        design[:-1] -= centres[:, None]
        units = np.append(signs, 1) / np.sqrt(np.square(design) @ curvature + 1e-6)
        design *= units[:, None].astype(np.float32)
        costs = penalty * np.abs(units)
        costs[-1] = 0
        margins = np.where(self._truth, 1.0, -1.0)

        def objective(sizes: Doubles) -> tuple[float, Doubles]:
            logits = (sizes.astype(np.float32) @ design).astype(np.float64)
            loss = np.logaddexp(0, -margins * logits) @ self._used
            return loss + costs @ sizes, design @ self._errors(logits) + costs

        first = np.zeros(len(units))
        first[: len(start.weights)] = start.weights
        first[-1] = start.intercept + first[:-1] @ centres
        bounds = scipy.optimize.Bounds(np.append(np.zeros(len(features)), -np.inf))
        options = {"ftol": tolerance**2 / 100, "gtol": 0, "maxcor": 5}
        found = (
            scipy.optimize.minimize(
                objective, first / units, jac=True, bounds=bounds, options=options
            ).x
            * units
        )
        kept = np.flatnonzero(found[:-1])
        scores = found[kept].astype(np.float32) @ self._columns[features[kept]]
        return SparseFit(features[kept], found[kept], found[-1] - found[:-1] @ centres, scores)

    def _errors(self, logits: NDArray[np.floating]) -> Floats:
        return ((expit(logits) - self._truth) * self._used).astype(np.float32)

    def _gradient(self, fit: SparseFit) -> Floats:
        return np.matmul(self._columns, self._errors(fit.scores + fit.intercept))
