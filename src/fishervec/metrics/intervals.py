"""How far the figures might move on other images of the same kind."""

import math
from typing import Any

import numpy as np

from fishervec.metrics.counting import Counter
from fishervec.metrics.outcome import Outcome
from fishervec.metrics.summary import measure

_Z = 1.96  # for 95%
_WEIGHTINGS = 200
_BLOCKS = 2048  # more pictures share weights at random, which keeps the variance and the cache
_VALUES_TOGETHER = 2**22  # weightings times the images of a class


def find_intervals(
    outcome: Outcome, figures: dict[str, Any], convention: str = "sklearn"
) -> dict[str, tuple[float, ...]]:
    """Return a 95% interval for each of the overall figures. Copies of a picture count as one.

    A Bayesian bootstrap gives the variance. The interval is Wilson's, for the number of trials that
    has this variance, so it stays within 0 and 1 and has a width even where nothing went wrong.
    """
    rng, (firsts, pictures) = np.random.default_rng(0), outcome.truth.pictures()
    blocks = rng.permutation(len(firsts))[pictures] % _BLOCKS
    weights = rng.exponential(size=(min(len(firsts), _BLOCKS), _WEIGHTINGS))
    together = max(_VALUES_TOGETHER // (outcome.truth.matrix.sum(axis=0).max() + 1), 1)
    parts = (weights[:, at : at + together].copy() for at in range(0, _WEIGHTINGS, together))
    counters = (Counter(blocks, own, outcome.truth.weights) for own in parts)
    found = [measure(outcome, convention, own)[0] for own in counters]
    intervals = {}
    for key in found[0]:
        if (value := figures[key]) is not None:
            variance = np.hstack([np.asarray(own[key]) for own in found]).var()
            trials = value * (1 - value) / variance if variance > 1e-20 else 0
            intervals[key] = wilson(value, trials or len(firsts))
    return intervals


def wilson(share: float, trials: float) -> tuple[float, ...]:
    pull = _Z**2 / trials
    middle, reach = share + pull / 2, math.sqrt(pull * (share * (1 - share) + pull / 4))
    return tuple(float(np.clip((middle + side * reach) / (1 + pull), 0, 1)) for side in (-1, 1))
