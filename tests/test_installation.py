"""The package as users get it: installed into a new environment, and run outside the checkout."""

import json
import subprocess
import sys

import pytest
from PIL import Image

from tests import samples


def run(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_commands_run(source, tmp_path):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, samples.ROOT, cwd=tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    elif (samples.ROOT / ".git").exists():
        requirement = f"git+{samples.ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run("env/bin/pip", "install", requirement, cwd=tmp_path)
    assert list(tmp_path.glob("env/lib/*/site-packages/fishervec/py.typed"))

    samples.write_textures(tmp_path / "data", 5)
    Image.fromarray(samples.stripes("down", 99, samples.TINT)).save(
        tmp_path / "photo.jpg", quality=95
    )
    command = "env/bin/fishervec"
    run(command, "train", "data", "-o", "model.fv", cwd=tmp_path)
    figures = run(
        command,
        "evaluate",
        "model.fv",
        "data",
        "--format",
        "json",
        "--report",
        "r.html",
        cwd=tmp_path,
    )
    assert "confident mistakes" in (tmp_path / "r.html").read_text("utf-8")
    assert json.loads(figures)["accuracy"] == 1
    assert "down" in run(command, "predict", "model.fv", "photo.jpg", cwd=tmp_path)
