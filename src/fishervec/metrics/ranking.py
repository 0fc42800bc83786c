"""How well one class's scores put its images first."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fishervec.kernels.compiler import Doubles
from fishervec.metrics.counting import Counter

RANKING_MEASURES = ("auc", "average_precision", "eer", "max_f1")


class Curve(NamedTuple):
    """What a falling threshold has let in, from nothing to all. Each is (points, weightings)."""

    hits: Doubles
    false_alarms: Doubles

    @classmethod
    def of(
        cls, truth: NDArray[np.bool_], scores: NDArray[Any], counter: Counter | None = None
    ) -> Self:
        """Both sides must be present. The curve bends only before and after a positive's score."""
        levels = np.unique(scores[truth])
        reached = levels.searchsorted(scores, side="right")
        points = 1 + 2 * (len(levels) - reached) + (levels[reached - 1] == scores)
        size = 2 * len(levels) + 2
        counts = (counter or Counter.plain(len(truth))).tally(points + size * ~truth, 2 * size)
        return cls(*counts.reshape(2, size, -1).cumsum(axis=1))

    @property
    def recall(self) -> Doubles:
        return self.hits / self.hits[-1]

    @property
    def false_rate(self) -> Doubles:
        return self.false_alarms / self.false_alarms[-1]

    @property
    def precision(self) -> Doubles:
        return self.hits / (self.hits + self.false_alarms).clip(1e-300)

    @property
    def max_f1(self) -> Doubles:
        return np.max(2 * self.hits / (self.hits + self.false_alarms + self.hits[-1]), axis=0)

    @property
    def equal_error_rate(self) -> Doubles:
        # The false-positive rate less the miss rate rises along the curve, and passes 0 once.
        rates = self.false_rate
        excess = rates + self.recall - 1
        around = (excess >= 0).argmax(axis=0) + np.array([[-1], [0]])
        (low, high), (under, over) = (np.take_along_axis(own, around, 0) for own in (rates, excess))
        return low + (high - low) * under / (under - over)


def measure_ranking(
    truth: NDArray[np.bool_], scores: NDArray[Any], counter: Counter | None = None
) -> dict[str, Doubles]:
    curve = Curve.of(truth, scores, counter)
    recall = curve.recall
    return {
        "auc": np.trapezoid(recall, curve.false_rate, axis=0),
        "average_precision": (np.diff(recall, axis=0) * curve.precision[1:]).sum(axis=0),
        "eer": curve.equal_error_rate,
        "max_f1": curve.max_f1,
    }


def measure_as_voc(
    truth: NDArray[np.bool_], scores: NDArray[Any], counter: Counter | None = None
) -> dict[str, Doubles]:
    """The same, with the AUC of VOC 2006 and the average precision of VOC 2007."""
    curve = Curve.of(truth, scores, counter)
    untied = Curve.of(truth, -np.argsort(-scores, kind="stable").argsort(), counter)
    hits, precision = untied.hits, untied.precision
    at_each_tenth = [(precision * (10 * hits >= n * hits[-1])).max(axis=0) for n in range(11)]
    return measure_ranking(truth, scores, counter) | {
        "auc": (np.diff(curve.false_rate, axis=0) * curve.recall[:-1]).sum(axis=0),
        "average_precision": np.mean(at_each_tenth, axis=0),
    }


CONVENTIONS = {"sklearn": measure_ranking, "voc": measure_as_voc}
