"""What out-of-fold scores tell: each tag's threshold, and how well new images will be labelled."""

from typing import NamedTuple

import numpy as np

from fishervec.classifiers.calibration import Calibration, calibrate, decide, probabilities
from fishervec.classifiers.selection import PARTS, Rows, Scores
from fishervec.data.folds import Folds
from fishervec.data.labels import Targets
from fishervec.kernels.compiler import Doubles
from fishervec.metrics.counting import Counter
from fishervec.metrics.outcome import Outcome
from fishervec.metrics.ranking import Curve


class Validation(NamedTuple):
    targets: Targets
    folds: Folds
    # (1, images, classes): each image's scores by classifiers that never saw it. After a nested
    # search, the same follows for each part, under the settings that were chosen without it.
    held_out: Scores
    calibration: Calibration
    rows: Rows | slice  # which of the training images these are

    def thresholds(self) -> Doubles | None:
        """Return the probability from which each tag is given. Exclusive classes have none."""
        return choose_thresholds(self.calibration.logits(self.held_out[0]), self.targets)

    def unseen(self) -> Outcome:
        """Return what would be said of each image, had its part been new.

        The classifiers, their settings, the calibration and the thresholds are the other parts'.
        """
        targets, parts = self.targets, self.folds % PARTS
        chances, chosen = np.empty(targets.matrix.shape), np.empty_like(targets.matrix)
        for part in np.unique(parts):
            scores, new = self.held_out[1 + part if len(self.held_out) > 1 else 0], parts == part
            others = targets.take(~new)
            logits = calibrate(scores[~new], others).logits(scores)
            chances[new] = probabilities(logits[new], targets.exclusive)
            thresholds = choose_thresholds(logits[~new], others)
            chosen[new] = decide(chances[new], targets.exclusive, thresholds)
        return Outcome(targets, chances, chosen, targets.exclusive)


def choose_thresholds(logits: Doubles, targets: Targets) -> Doubles | None:
    """Giving a tag raises F1 if its probability is above half of the best F1.

    That is steadier than the threshold at which the best F1 happened to lie.
    """
    if targets.exclusive:
        return None
    thresholds = np.full(len(targets.classes), 0.5)
    counter = Counter.plain(len(logits), targets.weights)
    for index in np.flatnonzero(targets.matrix.any(axis=0) & targets.absent.any(axis=0)):
        known = targets.known[:, index]
        curve = Curve.of(targets.matrix[known, index], logits[known, index], counter.take(known))
        thresholds[index] = curve.max_f1.item() / 2
    return thresholds
