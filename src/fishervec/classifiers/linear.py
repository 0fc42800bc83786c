"""What all one-versus-all linear classifiers share: scaling, fusion and calibration."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fishervec.checks import check_array, check_choice
from fishervec.classifiers.base import Classifier
from fishervec.classifiers.selection import Scores
from fishervec.classifiers.streamed import (
    Signatures,
    Streamed,
    bounds_of,
    centre,
    rescale,
    total_variance,
)
from fishervec.data.folds import Folds
from fishervec.data.labels import Targets
from fishervec.errors import InputError
from fishervec.execution import single_threaded_blas, track
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.storage.rows import StoredRows

MAX_IMAGES = 30_000  # whose signatures are held in memory
FUSIONS = ("joint", "average")
SCALINGS = ("channel", "range")

_NO_RANGE = 1e-30  # its inverse must fit in a float32


class Task(NamedTuple):
    targets: Targets
    folds: Folds
    nested: bool


class Solution(NamedTuple):
    """Linear weights on centred signatures. Calibration finds the intercepts."""

    coef: Floats  # (classes, values)
    held_out: Scores  # as in `Validation`
    costs: list[float]  # the C of each system
    shares: Sequence[float]  # of the channels
    weights: Doubles | None = None  # of the images, if not all were held out: see `hold_out`


@dataclass(eq=False, repr=False)
class LinearClassifier(Classifier):
    """One linear score for each class, calibrated out of fold.

    Scaling, fusion and calibration are all folded into ``coef_`` and ``intercept_``.

    Parameters
    ----------
    fusion : {"joint", "average"}
        Learn from all channels at once, or from each by itself and average the scores.
    scaling : {"channel", "range"}
        Each channel is always scaled as a whole. "range" first takes each value's range over the
        training images to the same length, as the 2011 paper does, and clips new values to it.
    """

    _learnt: ClassVar[tuple[str, ...]] = (
        "coef_",
        "intercept_",
        "C_",
        "channel_weights_",
        "bounds_",
    )

    _: KW_ONLY
    fusion: str = "joint"
    scaling: str = "channel"

    @abstractmethod
    def _learn(self, signatures: Floats, task: Task, channels: Sequence[slice]) -> Solution:
        """Learn one system from centred signatures, which it may overwrite."""

    def check_targets(self, targets: Targets) -> None:
        if not self.streams(len(targets.matrix), 1):
            check_held(len(targets.matrix), "this classifier holds")
        super().check_targets(targets)

    @single_threaded_blas()
    def learn(
        self,
        signatures: Floats | StoredRows | Iterable[Floats],
        targets: Targets,
        channels: Sequence[slice],
        *,
        nested: bool = False,
    ) -> Self:
        """Learn from one matrix, or from one for each class in turn. It is overwritten."""
        self._check_settings()
        self.check_targets(targets)
        folds = self.assign_folds(targets)
        tasks: Iterable[tuple[Any, Targets]]
        if isinstance(signatures, StoredRows):
            tasks = [(Streamed(signatures, self.n_jobs), targets)]
        elif isinstance(signatures, np.ndarray):
            tasks = [(signatures, targets)]
        else:
            each = zip(signatures, targets.each_class(), strict=True)
            tasks = track(each, len(targets.classes), "Learning classes")
        solutions, centres, bounds = [], [], []
        for matrix, own in tasks:
            if self.scaling == "range":
                bounds.append(bounds_of(matrix))
            mean = centre(matrix)
            gains = _divide_by_ranges(matrix, bounds[-1]) if bounds else np.float32(1)
            solution = self._fuse(matrix, Task(own, folds, nested), channels)
            solutions.append(solution._replace(coef=solution.coef * gains))
            centres.append(solutions[-1].coef @ mean.astype(np.float64))

        coefs, held_out, costs, shares, weights = zip(*solutions, strict=True)
        slopes, offsets = self._calibrate(
            np.concatenate(held_out, axis=-1), targets, folds, weights[0]
        )
        self.coef_ = np.vstack(coefs) * slopes[:, None].astype(np.float32)
        self.intercept_ = offsets - slopes * np.concatenate(centres)
        self.bounds_ = np.array(bounds) if bounds else None
        self.C_, self.channel_weights_ = np.concatenate(costs), np.mean(shares, axis=0)
        return self

    def logits(self, signatures: Floats) -> Doubles:
        return self._clip(0, signatures) @ self.coef_.T + self.intercept_

    def logit(self, index: int, signature: Floats) -> float:
        """Return one class's, from a signature of its own."""
        return self._clip(index, signature) @ self.coef_[index] + self.intercept_[index]

    def contributions(self, index: int, signature: Floats) -> tuple[Doubles, float]:
        parts = np.multiply(self._clip(index, signature), self.coef_[index], dtype=np.float64)
        return parts, float(self.intercept_[index])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.coef_.shape

    def summary(self) -> list[str]:
        costs = " or ".join(f"{cost:g}" for cost in np.unique(self.C_))
        phrases = {
            f"C={costs}": bool(costs),
            "values scaled by their range": self.scaling == "range",
            "the channels' scores averaged": self.fusion == "average",
        }
        return [phrase for phrase, applies in phrases.items() if applies]

    def _clip(self, index: int, signatures: Floats) -> Floats:
        """A value that hardly varied in training has a huge weight, and would swamp the others."""
        if self.bounds_ is None:
            return signatures
        return signatures.clip(*self.bounds_[index if len(self.bounds_) > 1 else 0])

    def _fuse(self, signatures: Any, task: Task, channels: Sequence[slice]) -> Solution:
        if self.fusion == "joint":
            return self._learn(signatures, task, channels)
        systems = (self._learn(signatures[:, own], task, [slice(None)]) for own in channels)
        coefs, held_out, costs, _, weights = zip(*systems, strict=True)
        shares = equal_shares(channels)
        each = [cost for own in costs for cost in own]
        return Solution(
            np.hstack(coefs) * shares[0], np.mean(held_out, axis=0), each, shares, weights[0]
        )

    def _check_settings(self) -> None:
        check_choice("fusion", self.fusion, FUSIONS)
        check_choice("scaling", self.scaling, SCALINGS)
        super()._check_settings()

    def _prepare(self) -> None:
        check_array("the classifier's weights", self.coef_, (None, None))
        check_array("the classifier's intercepts", self.intercept_, (len(self.coef_),))
        check_array("the channels' weights", self.channel_weights_, (None,))
        if len(costs := np.ravel(self.C_)):  # format 1 holds one number
            check_array("the classifier's C", costs, (None,))
        if self.bounds_ is not None:
            check_array("the values' ranges", self.bounds_, (None, 2, self.coef_.shape[1]))


@dataclass(eq=False, repr=False)
class MapDecoder(LinearClassifier):
    """Scores that are the channels' log-likelihood ratios, averaged. Only calibration is learnt."""

    def _learn(self, signatures: Floats, task: Task, channels: Sequence[slice]) -> Solution:
        coef = np.full((len(task.targets.classes), signatures.shape[1]), 1 / signatures.shape[1])
        held_out = (signatures @ coef.T)[None]
        return Solution(coef.astype(np.float32), held_out, [], equal_shares(channels))


def check_held(images: int, subject: str) -> None:
    if images > MAX_IMAGES:
        raise InputError(
            f"training takes up to {MAX_IMAGES:,} images where {subject} them all in memory, and "
            f"there are {images:,}; LinearSvm with solver = 'auto' takes any number"
        )


def equal_shares(channels: Sequence[slice]) -> list[float]:
    return [1 / len(channels)] * len(channels)


def _divide_by_ranges(signatures: Signatures, bounds: Floats) -> Floats:
    """Scale each column in place, and return the factors."""
    ranges = np.ptp(bounds, axis=0)
    gains = np.divide(1, ranges, np.zeros_like(ranges), where=ranges > _NO_RANGE)
    rescale(signatures, gains)
    return gains


def standardize(signatures: Signatures, channels: Sequence[slice]) -> Floats:
    """Scale each centred channel to a total variance of 1, in place, and return the factors.

    A cost then means the same for any encoder. Values within a channel keep their proportions.
    """
    scale = np.ones(signatures.shape[1], np.float32)
    for channel in channels:
        variance = total_variance(signatures[:, channel])
        scale[channel] = variance**-0.5 if variance else 0
    rescale(signatures, scale)
    return scale
