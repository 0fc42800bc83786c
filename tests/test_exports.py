"""The package's names: one line makes a part known, and those in the docs exist."""

import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fishervec as fv
from tests import samples

TRAINING = """
import fishervec as fv
from tests import samples

channel = {
    "descriptor": {"type": "PatchSpectra", "size": 6},
    "encoder": {"type": "FisherVector", "n_components": 2},
}
recipe = {"pixels": 48 * 48, "channels": {"spectra": channel}}
fv.ImageClassifier(recipe).fit(*samples.textures(6)).save("spectra.fv")
assert fv.load("spectra.fv").score(*samples.textures(2, seed=100)) == 1
assert fv.PatchSpectra(6).describe(samples.clouds(20, 20)).values.shape == (5**2 + 2**2, 6 * 4)
"""


def python(*arguments, **options):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_importing_the_package_loads_nothing_heavy():
    assert "numpy" not in python("-c", "import fishervec, sys; print(*sys.modules)").split()


def test_each_equation_is_where_the_docs_say():
    page = (samples.ROOT / "docs/methods.md").read_text("utf-8")
    section = page.partition("## The equations in the code")[2].partition("\n## ")[0]
    places = re.findall(r"\| `(\S+)` \| `(\S+)` \|", section)
    assert places
    for module, function in places:
        assert callable(pkgutil.resolve_name(f"fishervec.{module}:{function}"))


@pytest.mark.slow
def test_the_new_descriptor_in_the_docs(tmp_path):
    page = (samples.ROOT / "docs/contributing.md").read_text("utf-8")
    source, line = re.findall(r"```python\n(.*?)```", page, re.S)
    package = shutil.copytree(Path(fv.__file__).parent, tmp_path / "fishervec")
    (package / "descriptors/spectra.py").write_text(source)
    with (package / "__init__.pyi").open("a") as stub:
        stub.write(line)

    paths = os.pathsep.join(map(str, [tmp_path, samples.ROOT]))
    python("-c", TRAINING, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths})
    with pytest.raises(fv.InputError, match="holds a PatchSpectra"):
        fv.load(tmp_path / "spectra.fv")
