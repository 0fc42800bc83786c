import sys

import pytest

import fishervec as fv
from fishervec.cli.main import main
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


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command in this process, and return its status, output and messages."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["fishervec", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return command
