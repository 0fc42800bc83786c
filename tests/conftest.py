import pytest

import fishervec as fv
from tests import samples


@pytest.fixture(scope="session")
def model():
    """A small colour model of three textures. Tests must not change it."""
    return fv.ImageClassifier(samples.SMALL_RECIPE).fit(*samples.textures(6, tint=(1, 0.8, 0.6)))
