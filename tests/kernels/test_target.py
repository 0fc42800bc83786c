"""The kernels' tests again, with each instruction set's shapes and with bounds checks."""

import os
import subprocess
import sys

import pytest
from numba.core.codegen import get_host_cpu_features

from fishervec.kernels.target import choose_instruction_set
from tests.samples import ROOT

SUITE = [
    "tests/kernels",
    "tests/descriptors",
    "tests/encoders",
    "tests/pipeline/test_saved_model.py",
    "tests/storage/test_fuzzing.py",
]
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,-avx512f"}


def run(arguments, env, cache):
    env = os.environ | env | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("+sse2,+avx,+avx2,+avx512f", "avx512"),
        ("+sse2,+avx,+avx2,-avx512f", "avx2"),
        ("+sse2,-avx,-avx2", "sse"),
        ("+crc,+neon", "neon"),
        ("", "neon"),
    ],
)
def test_instruction_set_follows_the_features(features, expected):
    assert choose_instruction_set(features) == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ["avx512", "avx2", "neon", "sse"])
def test_every_shape_passes_within_bounds(name, tmp_path):
    env = {"FISHERVEC_SIMD": name, "NUMBA_BOUNDSCHECK": "1"}
    if name == "avx2" and "+avx2" in get_host_cpu_features():
        env |= AVX2  # and in its own instructions
    result = run(["-m", "pytest", "-qx", "-m", "not slow", *SUITE], env, tmp_path)
    assert result.returncode == 0, result.stdout


@pytest.mark.slow
def test_bounds_checks_reach_vector_loads(tmp_path):
    program = (
        "import numba, numpy as np\n"
        "from fishervec.kernels.simd import load, total\n"
        "add = numba.njit(lambda a, i: total(load(a, i, 4)))\n"
        "print(add(np.ones(8, 'f4'), 4))\n"
        "add(np.ones(8, 'f4'), 5)\n"
    )
    result = run(["-c", program], {"NUMBA_BOUNDSCHECK": "1"}, tmp_path)
    assert result.stdout == "4.0\n"
    assert "IndexError" in result.stderr


@pytest.mark.slow
def test_compiling_is_announced_once_and_not_repeated(tmp_path):
    program = "import numpy as np, fishervec as fv; fv.DenseSift().describe(np.eye(30))"
    first, second = (run(["-c", program], {}, tmp_path) for _ in range(2))
    assert first.stderr.count("Compiling") == 1
    assert (second.returncode, second.stderr) == (0, "")
