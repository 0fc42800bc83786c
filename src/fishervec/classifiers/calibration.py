"""From one-versus-all scores to probabilities, learnt on out-of-fold scores.

An SVM with few positive examples scores everything low, within a narrow range, and would never win
against a well-fed one. So each class's scores are first standardised by those of its negatives,
which are plentiful. A slope and an offset for each class are then fitted, held close to shared
ones.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import expit

from fishervec.data.labels import Targets
from fishervec.kernels.compiler import Doubles

# Precisions of the Gaussian priors: on the shared value, and on each class's difference from it.
_LOG_SLOPE_PRIOR = (1.0, 10.0)
_OFFSET_PRIOR = (1e-3, 1.0)
_BORROWED_NEGATIVES = 2  # how many images the spread over all classes counts for in one class's
_LEAST_SPREAD = 1e-3  # of scores, in margins: below it lies only the solver's tolerance
_STEEPEST = 20  # log slope, which a line search may overshoot to
_STOPPING = {"ftol": 1e-7, "gtol": 1e-2}


class Calibration(NamedTuple):
    """logit = slope · score + offset, for each class."""

    slopes: Doubles
    offsets: Doubles
    losses: Doubles  # each image's log loss, weighted so that their mean is the one to compare

    def logits(self, scores: NDArray[Any]) -> Doubles:
        return scores * self.slopes + self.offsets


def probabilities(logits: Doubles, exclusive: bool) -> Doubles:
    if not exclusive:
        return expit(logits)
    # SciPy's softmax would hold the GIL for a tenth of all that an image needs it.
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def decide(
    chances: Doubles, exclusive: bool, thresholds: Doubles | None = None
) -> NDArray[np.bool_]:
    """Turn probabilities (images, classes) into a boolean matrix of the predicted labels."""
    if exclusive:
        return np.arange(chances.shape[1]) == chances.argmax(axis=1)[:, None]
    return chances >= (0.5 if thresholds is None else thresholds)


def calibrate(scores: NDArray[Any], targets: Targets) -> Calibration:
    """Fit to scores of shape (images, classes). Exclusive classes count equally, however large."""
    # With a row for each class, sums over either axis are vectorised.
    standard = np.array(scores.T, np.float64, order="C")
    centres, spreads = _describe_negatives(standard, targets.absent.T)
    standard = (standard - centres) / spreads
    loss = _Loss(targets)
    start = loss.guess(standard)

    # L-BFGS takes few steps in units of even curvature, with each slope turning about the scores
    # that are in doubt.
    curvatures = loss.curvatures(standard * np.exp(start[0]) + start[1])
    weights = curvatures.sum(axis=1, keepdims=True) + _OFFSET_PRIOR[1]
    pivots = np.vecdot(curvatures, standard)[:, None] / weights
    standard -= pivots
    turning = np.vecdot(curvatures, standard**2)[:, None] * np.exp(2 * start[0])
    units = np.array([turning + _LOG_SLOPE_PRIOR[1], weights]) ** -0.5
    start[1] += np.exp(start[0]) * pivots

    def unpack(flat: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        log_slopes, heights = start + flat.reshape(units.shape) * units
        return log_slopes, np.exp(log_slopes.clip(max=_STEEPEST)), heights

    def objective(flat: Doubles) -> tuple[float, Doubles]:
        log_slopes, slopes, heights = unpack(flat)
        losses, errors = loss(standard * slopes + heights)
        slope_cost, slope_pull = _penalty(log_slopes, *_LOG_SLOPE_PRIOR)
        offset_cost, offset_pull = _penalty(heights - slopes * pivots, *_OFFSET_PRIOR)
        by_slope = (np.vecdot(errors, standard)[:, None] - offset_pull * pivots) * slopes
        gradient = [by_slope + slope_pull, errors.sum(axis=1, keepdims=True) + offset_pull]
        return losses.sum() + slope_cost + offset_cost, (gradient * units).ravel()

    fit = scipy.optimize.minimize(
        objective, np.zeros(units.size), jac=True, method="L-BFGS-B", options=_STOPPING
    )
    _, slopes, heights = unpack(fit.x)
    offsets = heights - slopes * pivots
    if targets.exclusive:  # a softmax is blind to their mean
        offsets -= offsets.mean()
    losses = loss(standard * slopes + heights)[0]
    return Calibration(
        (slopes / spreads)[:, 0], (offsets - slopes * centres / spreads)[:, 0], losses
    )


class _Loss:
    """The log loss of logits of shape (classes, images)."""

    def __init__(self, targets: Targets) -> None:
        self._exclusive = targets.exclusive
        self._truth = np.array(targets.matrix.T, np.float64, order="C")
        self._counts = self._truth.sum(axis=1)
        if self._exclusive:
            each = self._counts.sum() / np.count_nonzero(self._counts)
            self._weights = (each / self._counts.clip(1)) @ self._truth
        else:
            self._weights = np.array(targets.known.T, np.float64, order="C")
            self._weights *= 1 if targets.weights is None else targets.weights
        self._rewards = self._truth * self._weights

    def __call__(self, logits: Doubles) -> tuple[Doubles, Doubles]:
        """Return each image's loss, and its gradient."""
        chances, log_totals = self._chances(logits)
        losses = (log_totals * self._weights).reshape(-1, logits.shape[1]).sum(axis=0)
        losses -= np.einsum("ij,ij->j", self._rewards, logits)
        chances -= self._truth
        chances *= self._weights
        return losses, chances

    def curvatures(self, logits: Doubles) -> Doubles:
        chances = self._chances(logits)[0]
        return chances * (1 - chances) * self._weights

    def guess(self, standard: Doubles) -> Doubles:
        """Log slopes and offsets (2, classes, 1) that are near those for Gaussian scores."""
        gap = np.vdot(self._truth, standard) / max(self._counts.sum(), 1)
        slope = np.clip(gap / 2, 0.3, 3)
        offsets = np.zeros(len(standard))
        if not self._exclusive:
            present = self._rewards.sum(axis=1)
            odds = (present + 1) / (self._weights.sum(axis=1) - present + 1)
            offsets = np.log(odds) - slope * max(gap, 0) / 2
        return np.array([np.full(len(standard), np.log(slope)), offsets])[..., None]

    def _chances(self, logits: Doubles) -> tuple[Doubles, Doubles]:
        """Return the probabilities, and the logarithms of what they were divided by."""
        top = logits.max(axis=0) if self._exclusive else logits.clip(0)
        chances = np.exp(logits - top)
        totals = chances.sum(axis=0) if self._exclusive else chances + np.exp(-top)
        chances /= totals
        return chances, np.log(totals) + top


def _penalty(values: Doubles, on_shared: float, on_own: float) -> tuple[float, Doubles]:
    """Return the prior's cost, and its gradient, at the likeliest shared value."""
    pull = on_own * (values - on_own * values.sum() / (on_shared + on_own * len(values)))
    return float(np.vdot(pull, values)) / 2, pull


def _describe_negatives(scores: Doubles, negative: NDArray[np.bool_]) -> tuple[Doubles, Doubles]:
    counts = negative.sum(axis=1, keepdims=True)
    means = np.vecdot(scores, negative)[:, None] / counts.clip(1)
    squares = np.vecdot((scores - means) ** 2, negative)[:, None]
    borrowed = _BORROWED_NEGATIVES * (squares / counts.clip(1)).mean()
    spreads = np.sqrt((squares + borrowed) / (counts + _BORROWED_NEGATIVES))
    return means, np.maximum(spreads, _LEAST_SPREAD)
