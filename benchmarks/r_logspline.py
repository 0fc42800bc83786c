"""R's logspline package: an oracle for the tests and a peer for the benchmarks."""

import io
import subprocess
from pathlib import Path

import numpy as np

RSCRIPT = Path(__file__).parents[1] / ".oracles/bin/Rscript"


def run_r(code, **vectors):
    """Return the numbers that ``code`` ends with, given each vector under its name."""
    lines = ["library(logspline)", 'input <- file("stdin", "rb")']
    lines += [f'{name} <- readBin(input, "double", {len(own)})' for name, own in vectors.items()]
    lines += [f"invisible(capture.output(result <- {{ {code} }}))", 'cat(sprintf("%.17g", result))']
    data = np.concatenate(list(vectors.values()), dtype=np.float64).tobytes()
    command = [RSCRIPT, "-e", "; ".join(lines)]
    done = subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True)
    return np.loadtxt(io.BytesIO(done.stdout), ndmin=1)
