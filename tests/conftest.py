import pytest

import fishervec as fv
from tests import samples


@pytest.fixture(scope="session")
def model():
    """A small colour model of three textures. Tests must not change it."""
    return fv.ImageClassifier(samples.SMALL_RECIPE).fit(*samples.textures(6, tint=samples.TINT))


@pytest.fixture
def home(model, tmp_path, monkeypatch):
    """A working folder with train/, test/ and model.fv."""
    monkeypatch.chdir(tmp_path)
    samples.write_textures(tmp_path / "train", 5)
    samples.write_textures(tmp_path / "test", 2, seed=100)
    model.save("model.fv")
    return tmp_path
