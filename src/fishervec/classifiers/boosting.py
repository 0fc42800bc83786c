"""Shared boosting, for labels that overlap."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from operator import methodcaller
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from fishervec.checks import (
    as_matrix,
    check_array,
    check_choice,
    check_features,
    check_real,
    check_whole,
    real_array,
)
from fishervec.classifiers.base import Classifier
from fishervec.classifiers.calibration import decide, probabilities
from fishervec.classifiers.stumps import Run, add_votes, average, bin_features
from fishervec.data.labels import FORMS, Targets, as_classes, read_labels, read_truth, write_labels
from fishervec.errors import InputError
from fishervec.execution import map_ordered, single_threaded_blas, track
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.storage.component import make_rng

_WORK_TOGETHER = 10**8  # weights added up between two looks at the progress bar and at Ctrl-C
_ROWS_TOGETHER = 256


@dataclass(eq=False, repr=False)
class SharedBoosting(ClassifierMixin, Classifier):
    """Boosted stumps, each of which serves the subset of classes that gains most from it.

    This is JointBoost, with features sampled at random and labels that may overlap.

    Parameters
    ----------
    n_rounds : int
        Stumps in each run, for all classes together.
    learning_rate : float
        The share of each stump that is kept.
    max_features : int
        Each round chooses among this many features, drawn at random. The defaults suit
        signatures, in which many values each tell a little. If only a few features matter, try
        ``SharedBoosting(2000, learning_rate=0.3, max_features=64)``.
    folds : int
        There is one run without each fold. The model is their average, and its probabilities are
        calibrated on their scores for those folds.
    random_state : int, optional
    n_jobs : int, optional
        Threads; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    classes_ : array of shape (C,)
    features_, thresholds_ : arrays of shape (S,)
        One for each distinct stump.
    steps_ : array of shape (S, C)
        What a class's logit gains where the feature exceeds the threshold. It is 0 for the classes
        that do not share the stump.
    intercept_ : array of shape (C,)
    """

    _learnt: ClassVar[tuple[str, ...]] = (
        "classes_",
        "label_form_",
        "n_features_in_",
        "features_",
        "thresholds_",
        "steps_",
        "intercept_",
        "channel_weights_",
    )

    n_rounds: int = 40_000
    _: KW_ONLY
    learning_rate: float = 1
    max_features: int = 4
    folds: int = 3

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Learn from features of shape (n, D), and labels as `ImageClassifier` takes them."""
        features = _read_features(X)
        targets = read_labels(y, len(features))
        if targets.exclusive and getattr(y, "ndim", 1) == 2:
            column_or_1d(y, warn=True)  # scikit-learn's warning of a column
        self.learn(features, targets, [slice(0, features.shape[1])])
        del self.validation_  # it grows with the rows
        return self

    def decision_function(self, X: ArrayLike) -> Doubles:
        """Return each class's logit or, as scikit-learn expects of two, the second's log odds."""
        logits = self._checked_logits(X)
        is_binary = self._exclusive and len(self.classes_) == 2
        return logits[:, 1] - logits[:, 0] if is_binary else logits

    def predict_proba(self, X: ArrayLike) -> Doubles:
        """Return each class's probability, as `ImageClassifier.predict_proba` does."""
        return probabilities(self._checked_logits(X), self._exclusive)

    def predict(self, X: ArrayLike) -> Any:
        """Return labels, in the form in which they were given to `fit`."""
        chosen = decide(self.predict_proba(X), self._exclusive)
        return write_labels(chosen, self.classes_, self.label_form_)

    def score(self, X: ArrayLike, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose labels are predicted exactly."""
        chosen = decide(self.predict_proba(X), self._exclusive)
        truth = read_truth(y, len(chosen), self.classes_, self.label_form_)
        return truth.share_matched(chosen, sample_weight)

    @single_threaded_blas()
    def learn(
        self,
        signatures: Floats,
        targets: Targets,
        channels: Sequence[slice],
        *,
        nested: bool = False,
    ) -> Self:
        self._check_settings()
        self.check_targets(targets)
        edges, bins = bin_features(signatures, self.n_jobs)
        folds = self.assign_folds(targets)
        held = [folds == fold for fold in np.unique(folds)]
        runs = [Run(bins[:, ~rows], targets.take(~rows), self.learning_rate) for rows in held]
        self._advance(runs, np.flatnonzero(np.ptp(bins, axis=1)), targets.matrix.size)

        scores = np.empty(targets.matrix.shape)
        found = [run.stumps() for run in runs]
        for rows, stumps in zip(held, found, strict=True):
            scores[rows] = stumps.scores(bins[:, rows])
        slopes, offsets = self._calibrate(scores[None], targets, folds)
        features, cuts, steps, intercept = average(found)
        self.classes_, self.label_form_ = targets.classes, targets.form
        self.n_features_in_, self.features_ = signatures.shape[1], features
        self.thresholds_, self.steps_ = edges[features, cuts], (steps * slopes).astype(np.float32)
        self.intercept_ = intercept * slopes + offsets
        used = np.bincount(features, minlength=self.n_features_in_) / len(features)
        self.channel_weights_ = np.array([used[own].sum() for own in channels])
        return self

    def logits(self, signatures: Floats) -> Doubles:
        return (
            add_votes(signatures, self.features_, self.thresholds_, self.steps_) + self.intercept_
        )

    def contributions(self, index: int, signature: Floats) -> tuple[Doubles, float]:
        steps = self.steps_[:, index].astype(np.float64)
        at_zero = steps * (self.thresholds_ < 0)
        votes = steps * (signature[self.features_] > self.thresholds_) - at_zero
        bias = self.intercept_[index] + at_zero.sum()
        return np.bincount(self.features_, votes, len(signature)).astype(float), float(bias)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.classes_), self.n_features_in_

    def summary(self) -> list[str]:
        sharing = np.count_nonzero(self.steps_, axis=1).mean()
        return [f"{len(self.steps_):,} stumps", f"each for {sharing:.1f} classes on average"]

    @property
    def _exclusive(self) -> bool:
        return self.label_form_ == "single"

    def _checked_logits(self, X: ArrayLike) -> Doubles:
        check_is_fitted(self)
        features = _read_features(X)
        check_features(self, features)
        blocks = np.array_split(features, len(features) // _ROWS_TOGETHER + 1)
        return np.vstack(list(map_ordered(self.logits, blocks, self.n_jobs)))

    def _advance(self, runs: list[Run], varying: np.ndarray, labels: int) -> None:
        rng, pool = make_rng(self.random_state), varying if len(varying) else np.zeros(1, np.int64)
        size = min(int(self.max_features), len(pool))
        together = math.ceil(_WORK_TOGETHER / (size * labels))
        starts = range(0, int(self.n_rounds), together)
        for start in track(starts, len(starts), "Boosting"):
            # Dealt from shuffled decks, so that every feature has its turn.
            count = min(together, int(self.n_rounds) - start) * size
            decks = rng.permuted(np.tile(pool, (math.ceil(count / len(pool)), 1)), axis=1)
            candidates = decks.ravel()[:count].reshape(-1, size)
            list(map_ordered(methodcaller("advance", candidates), runs, self.n_jobs))

    def _check_settings(self) -> None:
        super()._check_settings()
        check_whole("n_rounds", self.n_rounds, 1, 10**6)
        check_real("learning_rate", self.learning_rate, 1e-4, 1)
        check_whole("max_features", self.max_features, 1, 2**31)

    def _prepare(self) -> None:
        self.classes_ = as_classes(self.classes_)
        self.features_ = real_array("the stumps' features", self.features_, 1)
        check_choice("the form of the labels", self.label_form_, FORMS)
        check_array("the stumps' thresholds", self.thresholds_, self.features_.shape)
        check_array("the stumps' steps", self.steps_, (*self.features_.shape, len(self.classes_)))
        check_array("the classifier's intercepts", self.intercept_, (len(self.classes_),))
        check_array("the channels' weights", self.channel_weights_, (None,))
        for feature in (self.features_.min(), self.features_.max()):
            check_whole("a stump's feature", feature, 0, self.n_features_in_ - 1)


def _read_features(given: ArrayLike) -> Floats:
    features = as_matrix(given)
    with np.errstate(over="ignore"):
        features = features.astype(np.float32, copy=False)
    if not np.isfinite([features.min(), features.max()]).all():
        raise InputError("the features hold NaN, infinity or values too large for float32")
    return features
