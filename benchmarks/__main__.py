"""Time every feature beside its fastest peer. Each part runs in a process of its own."""

import argparse
import compileall
import os
import subprocess
import sys
from pathlib import Path

import fishervec as fv

USUAL = (
    *("recipes", "commands", "one_image", "steps", "kernels"),
    *("recipe_2007", "parts_2011", "search", "insight", "reading"),
)
LONG = ("splits", "deep", "grid", "scale")

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds the image sets")
parser.add_argument("parts", nargs="*", help=f"of {', '.join(USUAL)}; or {', '.join(LONG)}")
given = parser.parse_args()
if unknown := set(given.parts) - {*USUAL, *LONG}:
    parser.error(f"no such part: {', '.join(unknown)}")

compileall.compile_dir(Path(fv.__file__).parent, quiet=1)  # as pip does, unless it is editable
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they can halve the peers' speed
    os.environ.pop(name, None)
failed = [
    part
    for part in given.parts or USUAL
    if subprocess.run([sys.executable, "-m", f"benchmarks.{part}", given.data]).returncode
]
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
