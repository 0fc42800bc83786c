"""The images that a model got wrong with most confidence."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from fishervec.data.reader import ImageReader
from fishervec.execution import map_ordered
from fishervec.metrics.outcome import Outcome
from fishervec.report.pictures import public_name, to_thumbnail

_MOST_LABELS = 6  # of each kind, under one picture


class Mistake(NamedTuple):
    name: str
    thumbnail: Image.Image
    given: list[tuple[int, float]]  # the classes that are wrongly given, with their probabilities
    missed: list[tuple[int, float]]


def find_mistakes(
    outcome: Outcome, images: ImageReader, most: int, n_jobs: int | None
) -> tuple[list[Mistake], int]:
    """Return the most confident mistakes, and the number of images that have any."""
    truth, scores, chosen, exclusive = outcome
    extra, missed = truth.absent & chosen, truth.matrix & ~chosen
    confidence = scores.max(axis=1, where=extra, initial=-1)
    if not exclusive:
        confidence = np.maximum(confidence, 1 - scores.min(axis=1, where=missed, initial=2))
    wrong = np.flatnonzero(confidence >= 0)

    def describe(row: int) -> Mistake:
        order = np.argsort(-scores[row], kind="stable")
        given, lost = (
            [(int(index), float(scores[row, index])) for index in own[:_MOST_LABELS]]
            for own in (order[extra[row, order]], order[missed[row, order]][::-1])
        )
        return Mistake(public_name(images.name(row)), to_thumbnail(images[row]), given, lost)

    worst = wrong[np.argsort(-confidence[wrong], kind="stable")[:most]].tolist()
    return list(map_ordered(describe, worst, n_jobs)), len(wrong)
