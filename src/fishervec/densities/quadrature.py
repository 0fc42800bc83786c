"""Integrals of the exponential of a spline, by Gauss–Legendre on panels within each cell."""

import functools
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import NDArray
from scipy.special import expit

from fishervec.densities.splines import SQUARED_POWERS, evaluate, origins
from fishervec.kernels.cells import POWERS
from fishervec.kernels.compiler import Doubles

Bounds = tuple[float, float]

_NEGLIGIBLE = 45  # a tail is followed until its log-density has fallen this far
_NEWTON_STEPS = 4  # the density hardly changes across a panel
_BLOCK = 16_384  # values whose temporaries stay in cache


def integrate(knots: Doubles, spline: Doubles, bounds: Bounds) -> tuple[float, Doubles]:
    """Return log ∫ exp(spline), and the cells' moments under the density that it makes.

    The first is the normalising constant C(θ) of the 2011 paper (eq. 6). It is infinite if an
    unbounded tail does not decay (eq. 4).
    """
    spans = _spans(knots, spline, bounds)
    if not np.isfinite(spans).all():
        return np.inf, np.empty(0)
    powers, weights = _unit_rule()
    scales = spans[:, None] ** np.arange(SQUARED_POWERS)
    logs = (spline * scales[:, :POWERS]) @ powers[:POWERS]
    peak = logs.max()
    moments = np.exp(logs - peak) @ (powers * weights).T * scales * np.abs(spans)[:, None]
    mass = moments[:, 0].sum()
    return peak + np.log(mass), moments / mass


class Distribution:
    """The CDF of a log-density that is a spline, and its inverse."""

    def __init__(self, knots: Doubles, spline: Doubles, bounds: Bounds) -> None:
        self._spline = spline
        starts = _spans(knots, spline, bounds)[:, None] * _panel_edges(512)
        starts[0] = starts[0, ::-1]
        self._cells = np.arange(len(starts)).repeat(starts.shape[1] - 1)
        self._starts, self._widths = starts[:, :-1].ravel(), np.diff(starts).ravel()
        self._edges = origins(knots)[self._cells] + self._starts
        masses = self._mass(np.arange(len(self._cells)), self._widths)
        self._below = masses.cumsum() - masses
        self._total = self._below[-1] + masses[-1]

    def cdf(self, values: Doubles) -> Doubles:
        def block(own: Doubles) -> Doubles:
            panels = self._edges[1:].searchsorted(own, side="right")
            lengths = (own - self._edges[panels]).clip(0, self._widths[panels])
            return ((self._below[panels] + self._mass(panels, lengths)) / self._total).clip(0, 1)

        return _in_blocks(block, values)

    def quantile(self, levels: Doubles) -> Doubles:
        def block(own: Doubles) -> Doubles:
            panels = self._below[1:].searchsorted(own * self._total)
            wanted, widths = own * self._total - self._below[panels], self._widths[panels]
            lengths = widths / 2
            for _ in range(_NEWTON_STEPS):
                density = np.maximum(self._density(panels, lengths), 1e-300)
                lengths = (lengths + (wanted - self._mass(panels, lengths)) / density).clip(
                    0, widths
                )
            return self._edges[panels] + lengths

        return _in_blocks(block, levels)

    def _density(self, panels: NDArray[np.intp], lengths: Doubles) -> Doubles:
        return np.exp(evaluate(self._spline, self._cells[panels], self._starts[panels] + lengths))

    def _mass(self, panels: NDArray[np.intp], lengths: Doubles) -> Doubles:
        nodes, weights = _gauss(3)
        return weights @ self._density(panels, np.outer(nodes, lengths)) * lengths


def _in_blocks(function: Any, values: Doubles) -> Doubles:
    blocks = np.array_split(values, len(values) // _BLOCK + 1)
    return np.concatenate([function(block) for block in blocks])


def _spans(knots: Doubles, spline: Doubles, bounds: Bounds) -> Doubles:
    """How far each cell's mass reaches from its origin. The first is negative."""

    def tail(room: float, decay: float) -> float:
        return min(room, _NEGLIGIBLE / decay) if decay > 0 else room

    left = tail(knots[0] - bounds[0], spline[0, 1])
    return np.concatenate([[-left], np.diff(knots), [tail(bounds[1] - knots[-1], -spline[-1, 1])]])


def _panel_edges(count: int) -> Doubles:
    """From 0 to 1, and narrow at both ends: across a gap in the data, the mass hugs the knots."""
    return np.concatenate([[0], expit(np.linspace(-12, 12, count - 1)), [1]])


@functools.cache
def _gauss(count: int) -> tuple[Doubles, Doubles]:
    nodes, weights = leggauss(count)
    return (nodes + 1) / 2, weights / 2


@functools.cache
def _unit_rule() -> tuple[Doubles, Doubles]:
    """The powers of the nodes between 0 and 1, and their weights."""
    edges, (nodes, weights) = _panel_edges(40), _gauss(6)
    places = (edges[:-1, None] + np.outer(np.diff(edges), nodes)).ravel()
    return places ** np.arange(SQUARED_POWERS)[:, None], np.outer(np.diff(edges), weights).ravel()
