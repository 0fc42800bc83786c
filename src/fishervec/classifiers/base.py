"""What a recipe's classifier must do."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

from fishervec.checks import check_whole
from fishervec.classifiers.calibration import calibrate
from fishervec.classifiers.selection import Rows, Scores
from fishervec.classifiers.validation import Validation
from fishervec.data.folds import Folds, assign_folds
from fishervec.data.labels import Targets
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.storage.component import Component, RandomState, make_rng


@dataclass(eq=False, repr=False)
class Classifier(Component):
    """One score for each class, calibrated out of fold. It also learns ``channel_weights_``."""

    _: KW_ONLY
    folds: int = 5
    random_state: RandomState = 0
    n_jobs: int | None = -1

    @abstractmethod
    def learn(
        self,
        signatures: Floats,
        targets: Targets,
        channels: Sequence[slice],
        *,
        nested: bool = False,
    ) -> Self:
        """Learn from the channels' signatures, side by side. They may be overwritten.

        With ``nested``, any choice of settings is itself cross-validated, for ``validation_``.
        """

    @abstractmethod
    def logits(self, signatures: Floats) -> Doubles:
        """Return the calibrated scores, which a softmax or a sigmoid turns into probabilities."""

    @abstractmethod
    def contributions(self, index: int, signature: Floats) -> tuple[Doubles, float]:
        """Split one class's logit into a part for each value of the signature, and a bias."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The numbers of classes, and of values in a signature."""

    @abstractmethod
    def summary(self) -> list[str]:
        """Say in a few phrases what was learnt."""

    def check_targets(self, targets: Targets) -> None:
        """Refuse what cannot be learnt, before any image is encoded."""
        targets.check_learnable()

    def streams(self, images: int, width: int) -> bool:
        """Whether `learn` is to be given these signatures on disk, as `StoredRows`."""
        return False

    def assign_folds(self, targets: Targets) -> Folds:
        return assign_folds(targets, self.folds, make_rng(self.random_state))

    def _calibrate(
        self, held_out: Scores, targets: Targets, folds: Folds, weights: Doubles | None = None
    ) -> tuple[Doubles, Doubles]:
        """Return each class's slope and offset, and leave ``validation_``.

        If only some images have scores, ``weights`` says how many each stands for, or is 0.
        """
        rows: Rows | slice = slice(None) if weights is None else weights > 0
        targets = replace(targets, weights=weights).take(rows)
        calibration = calibrate(held_out[0], targets)
        self.validation_ = Validation(targets, folds[rows], held_out, calibration, rows)
        return calibration.slopes, calibration.offsets

    def _check_settings(self) -> None:
        check_whole("folds", self.folds, 2, 100)
