"""Curves and points, in the coordinates of the page's SVG plots."""

from typing import Any, NamedTuple

import numpy as np

from fishervec.kernels.compiler import Doubles
from fishervec.metrics.intervals import wilson
from fishervec.metrics.outcome import Outcome
from fishervec.metrics.ranking import Curve
from fishervec.metrics.reliability import BINS, Reliability

SIDE = 400

_POINTS = 60  # of a curve, at even distances along it


class Curves(NamedTuple):
    roc: str
    precision: str


def trace_class(outcome: Outcome, index: int) -> Curves:
    known = outcome.truth.known[:, index]
    curve = Curve.of(outcome.truth.matrix[known, index], outcome.scores[known, index])
    recall, precision = curve.recall[:, 0], curve.precision[:, 0]
    first = np.flatnonzero(recall)[0]  # before any hit, precision is undefined or 0
    precision[:first] = precision[first]
    return Curves(_polyline(curve.false_rate[:, 0], recall), _polyline(recall, precision))


def reliability_points(outcome: Outcome) -> list[dict[str, Any]]:
    """Return the bins that hold anything: what was claimed, what came true, and how often."""
    claims, expected, came_true = (own[:, 0].tolist() for own in Reliability.of(outcome))
    return [
        {
            "left": index / BINS,
            "width": 1 / BINS,
            "count": round(count),
            "share": count / sum(claims),
            "claimed": expected[index] / count,
            "true": came_true[index] / count,
            "interval": wilson(came_true[index] / count, count),
        }
        for index, count in enumerate(claims)
        if count
    ]


def _polyline(x: Doubles, y: Doubles) -> str:
    travelled = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    after = travelled.searchsorted(np.linspace(0, travelled[-1], _POINTS)).clip(1, len(x) - 1)
    kept = np.unique([after - 1, after])  # both ends of each stretch, so that corners stay
    points = np.rint(np.column_stack([x[kept], 1 - y[kept]]) * SIDE).astype(int).tolist()
    return " ".join(dict.fromkeys(f"{across},{down}" for across, down in points))
