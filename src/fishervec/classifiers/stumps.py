"""Boosted stumps that classes share: binning the features, and running the rounds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.data.labels import Targets
from fishervec.execution import map_ordered
from fishervec.kernels.boosting import BINS, boost, new_weights
from fishervec.kernels.compiler import Doubles, Floats

_COLUMNS_TOGETHER = 128
_VOTES_TOGETHER = 2**18  # rows times stumps
_LARGEST = np.finfo(np.float32).max


def bin_features(features: Floats, n_jobs: int | None) -> tuple[Floats, NDArray[np.uint8]]:
    """Cut each feature at its quantiles. Return the edges and the bins, a feature to a row.

    A value's bin is the number of edges below it.
    """
    count, width = features.shape
    edges = np.full((width, BINS), _LARGEST)
    bins = np.zeros((width, count), np.uint8)
    ranks = np.arange(1, BINS) * (count - 1) // BINS

    def fill(start: int) -> None:
        own = slice(start, start + _COLUMNS_TOGETHER)
        columns = np.ascontiguousarray(features[:, own].T)
        ordered = np.sort(columns)
        cuts = ordered[:, ranks] / 2 + ordered[:, ranks + 1] / 2
        # A common value needs an edge below it too, or it could not be told from lower ones.
        is_tied = cuts == np.hstack([cuts[:, 1:], ordered[:, -1:]])
        edges[own, :-1] = np.where(is_tied, np.nextafter(cuts, -_LARGEST), cuts)
        for edge in edges[own, :-1].T:
            bins[own] += (columns > edge[:, None]).view(np.uint8)

    list(map_ordered(fill, range(0, width, _COLUMNS_TOGETHER), n_jobs))
    return edges, bins


def add_votes(
    rows: NDArray[Any], features: NDArray[Any], cuts: NDArray[Any], steps: Floats
) -> Doubles:
    """For each row, add up the steps of the stumps whose feature lies above their cut."""
    total = np.zeros((*rows.shape[:-1], steps.shape[1]))
    together = max(1, _VOTES_TOGETHER * rows.shape[-1] // rows.size)
    for start in range(0, len(steps), together):
        own = slice(start, start + together)
        total += (rows[..., features[own]] > cuts[own]) @ steps[own]
    return total


class Stumps(NamedTuple):
    """A score is the intercept, plus the step of each stump whose feature is above its cut."""

    features: NDArray[np.int64]  # (rounds,)
    cuts: NDArray[np.int64]  # (rounds,): the last bin below
    steps: Floats  # (rounds, classes): 0 for the classes that do not share the stump
    intercept: Doubles  # (classes,)

    def scores(self, bins: NDArray[np.uint8]) -> Doubles:
        return add_votes(bins.T, self.features, self.cuts, self.steps) + self.intercept


def average(models: Sequence[Stumps]) -> Stumps:
    """Return the model whose scores are the mean of theirs. Equal stumps become one."""
    places = np.concatenate([model.features * BINS + model.cuts for model in models])
    distinct, rows = np.unique(places, return_inverse=True)
    steps = np.zeros((len(distinct), len(models[0].intercept)), np.float32)
    np.add.at(steps, rows, np.vstack([model.steps / len(models) for model in models]))
    intercept = np.mean([model.intercept for model in models], axis=0)
    return Stumps(distinct // BINS, distinct % BINS, steps, intercept)


class Run:
    """Boosting on some of the examples, a few rounds at a time."""

    def __init__(self, bins: NDArray[np.uint8], targets: Targets, rate: float) -> None:
        self._bins, self._rate = np.ascontiguousarray(bins), rate
        # Each class starts from its best constant, which small steps would take long to reach.
        odds = (targets.matrix.sum(axis=0) + 0.5) / (targets.absent.sum(axis=0) + 0.5)
        self._start = np.log(odds) / 2
        self._weights = new_weights(targets.matrix / odds**0.5, targets.absent * odds**0.5)
        self._done: list[tuple[NDArray[np.int64], Floats]] = []

    def advance(self, candidates: NDArray[np.int64]) -> None:
        """Run a round for each row of features to choose from."""
        splits = np.zeros((len(candidates), 2), np.int64)
        values = np.zeros((len(candidates), 2 * len(self._start)), np.float32)
        boost(self._bins, candidates, self._rate, self._weights, splits, values)
        self._done.append((splits, values))

    def stumps(self) -> Stumps:
        splits, values = map(np.vstack, zip(*self._done, strict=True))
        below, above = np.hsplit(values, 2)
        intercept = self._start + below.sum(axis=0, dtype=np.float64)
        return Stumps(splits[:, 0], splits[:, 1], above - below, intercept)
