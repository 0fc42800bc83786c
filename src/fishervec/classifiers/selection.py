"""Choosing settings by cross-validation, without chasing its noise."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence

from fishervec.execution import track
from fishervec.kernels.compiler import Doubles

Setting = tuple[float, ...]

_SWEEPS = 2
_EVIDENCE = 2.0  # standard errors by which a step must lower the loss
_FEWEST_IMAGES = 20  # with fewer, the standard error itself is noise


def climb(
    losses_of: Callable[[Setting], Doubles], start: Setting, ladders: Sequence[Sequence[float]]
) -> Setting:
    """Move one value at a time along its ladder, for as long as each step is clearly better.

    With few images few steps are, and the sensible start stays.
    """
    losses_of = functools.cache(losses_of)
    best = start
    axes = [axis for axis, ladder in enumerate(ladders) if len(ladder) > 1] * _SWEEPS
    for axis in track(axes, len(axes), "Choosing settings"):
        for direction in (1, -1):
            for candidate in _steps(best, axis, ladders[axis], direction):
                if not _is_clearly_better(losses_of(candidate), losses_of(best)):
                    break
                best = candidate
    return best


def _steps(start: Setting, axis: int, ladder: Sequence[float], direction: int) -> Iterator[Setting]:
    for value in ladder[ladder.index(start[axis]) :: direction][1:]:
        yield (*start[:axis], value, *start[axis + 1 :])


def _is_clearly_better(new: Doubles, old: Doubles) -> bool:
    gains = old - new
    error = gains.std() / math.sqrt(len(gains))
    return len(gains) >= _FEWEST_IMAGES and bool(gains.mean() > _EVIDENCE * error)
