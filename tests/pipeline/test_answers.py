import numpy as np
import pytest

import fishervec as fv
from fishervec.classifiers.calibration import decide
from fishervec.pipeline.answers import Answering
from tests import samples


@pytest.mark.parametrize(
    ("exclusive", "chances", "top", "least", "expected"),
    [
        (True, [0.2, 0.5, 0.3], None, 0, "b"),
        (True, [0.2, 0.5, 0.3], 2, 0, "bc"),
        (True, [0.2, 0.5, 0.3], 9, 0.25, "bc"),
        (True, [0.2, 0.5, 0.3], None, 0.5, "b"),
        (True, [0.2, 0.5, 0.3], 2, 0.6, None),
        (False, [0.6, 0.1, 0.9], None, 0, "ca"),
        (False, [0.6, 0.1, 0.9], 1, 0, "c"),
        (False, [0.6, 0.1, 0.9], None, 0.7, "c"),
        (False, [0.6, 0.1, 0.9], None, 0.95, None),
        (False, [0.2, 0.1, 0.0], None, 0.7, ""),
        (False, [0.4, 0.1, 0.0], None, 0.7, None),
    ],
)
def test_what_is_answered(exclusive, chances, top, least, expected):
    answering = Answering(list("abc"), lambda own: decide(own, exclusive), top, least)
    answer = answering(np.array(chances))
    assert (answer if answer is None else "".join(answer)) == expected


def test_a_model_answers_or_is_unsure(model):
    images = [samples.stripes("down", 9, samples.TINT), samples.stripes("down", 9, strength=0)]
    chances = model.predict_proba(images)
    answers = model.answer(images, min_confidence=chances.max(axis=1).mean())
    assert answers == [{"down": chances[0, 2]}, None]
    for wrong in {"top": 0}, {"min_confidence": 80}, {"min_confidence": float("nan")}:
        with pytest.raises(fv.InputError, match="must be"):
            model.answer(images, **wrong)
