"""From an image's probabilities to the labels that are worth saying."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fishervec.checks import check_real, check_whole
from fishervec.kernels.compiler import Doubles

Answer = dict[Any, float] | None  # probabilities by label, the likeliest first; None is "unsure"


@dataclass(frozen=True)
class Answering:
    classes: list[Any]
    decide: Callable[[Doubles], NDArray[np.bool_]]
    top: int | None
    min_confidence: float

    def __post_init__(self) -> None:
        if self.top is not None:
            check_whole("top", self.top, 1, 10**9)
        check_real("the least confidence", self.min_confidence, 0, 1)

    def __call__(self, chances: Doubles) -> Answer:
        order = np.argsort(-chances, kind="stable")
        offered = order[: self.top] if self.top else order[self.decide(chances[None])[0, order]]
        # To give no tag is an answer too, and as sure as the likeliest one is to be absent.
        confidence = chances[offered[0]] if len(offered) else 1 - chances.max()
        if confidence < self.min_confidence:
            return None
        kept = offered[chances[offered] >= self.min_confidence]
        return {self.classes[index]: float(chances[index]) for index in kept}
