"""From one-versus-all scores to probabilities, learnt on out-of-fold scores.

An SVM with few positive examples scores everything low, within a narrow range, and would never win
against a well-fed one. So each class's scores are first standardised by those of its negatives,
which are plentiful. A slope and an offset for each class are then fitted, held close to shared
ones.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from fishervec.data.labels import Targets
from fishervec.kernels.compiler import Doubles

# Precisions of the Gaussian priors: on the shared value, and on each class's difference from it.
_LOG_SLOPE_PRIOR = (1.0, 10.0)
_OFFSET_PRIOR = (1e-3, 1.0)
_BORROWED_NEGATIVES = 2  # how many images the spread over all classes counts for in one class's
_LEAST_SPREAD = 1e-3  # of scores, in margins: below it lies only the solver's tolerance


class Calibration(NamedTuple):
    """logit = slope · score + offset, for each class."""

    slopes: Doubles
    offsets: Doubles
    losses: Doubles  # each image's log loss, weighted so that their mean is the one to compare


def probabilities(logits: Doubles, exclusive: bool) -> Doubles:
    return softmax(logits, axis=-1) if exclusive else expit(logits)


def decide(chances: Doubles, exclusive: bool) -> NDArray[np.bool_]:
    """Turn probabilities (images, classes) into a boolean matrix of the predicted labels."""
    if exclusive:
        return np.arange(chances.shape[1]) == chances.argmax(axis=1)[:, None]
    return chances >= 0.5


def calibrate(scores: Doubles, targets: Targets) -> Calibration:
    """Fit to scores of shape (images, classes). Exclusive classes count equally, however large."""
    truth, classes = targets.matrix, len(targets.classes)
    centres, spreads = _describe_negatives(scores, targets.absent)
    standard = (scores - centres) / spreads
    weights = np.ones(len(truth))
    if targets.exclusive:
        weights = truth @ (len(truth) / classes / truth.sum(axis=0))
    priors = np.repeat([_LOG_SLOPE_PRIOR, _OFFSET_PRIOR], [1, classes], axis=1)

    def unpack(flat: Doubles) -> tuple[Doubles, Doubles]:
        parameters = flat.reshape(priors.shape)
        log_slopes, offsets = parameters[:, :1] + parameters[:, 1:]
        return np.exp(log_slopes), offsets

    def losses_and_errors(slopes: Doubles, offsets: Doubles) -> tuple[Doubles, Doubles]:
        logits = standard * slopes + offsets
        if targets.exclusive:
            logs = log_softmax(logits, axis=1)
            losses, fitted = -logs[truth], np.exp(logs)
        else:
            losses = (np.logaddexp(0, logits) - truth * logits).sum(axis=1, where=targets.known)
            fitted = expit(logits) * targets.known
        return losses * weights, (fitted - truth) * weights[:, None]

    def objective(flat: Doubles) -> tuple[float, Doubles]:
        slopes, offsets = unpack(flat)
        losses, errors = losses_and_errors(slopes, offsets)
        by_class = np.array([np.einsum("ij,ij->j", errors, standard) * slopes, errors.sum(axis=0)])
        gradient = np.column_stack([by_class.sum(axis=1), by_class]).ravel()
        pull = priors.ravel() * flat
        return losses.sum() + pull @ flat / 2, gradient + pull

    bounds = [(-10, 10)] * (classes + 1) + [(None, None)] * (classes + 1)  # exp must not overflow
    fit = minimize(objective, np.zeros(priors.size), jac=True, bounds=bounds, tol=1e-6)
    slopes, offsets = unpack(fit.x)
    losses = losses_and_errors(slopes, offsets)[0]
    return Calibration(slopes / spreads, offsets - slopes * centres / spreads, losses)


def _describe_negatives(scores: Doubles, negative: np.ndarray) -> tuple[Doubles, Doubles]:
    counts = negative.sum(axis=0)
    variances = scores.var(axis=0, where=negative)
    borrowed = _BORROWED_NEGATIVES * variances.mean()
    spreads = np.sqrt((counts * variances + borrowed) / (counts + _BORROWED_NEGATIVES))
    return scores.mean(axis=0, where=negative), np.maximum(spreads, _LEAST_SPREAD)
