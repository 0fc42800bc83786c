"""What the benchmarks share: their arguments, timing, and the printed rows."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident size of the largest process
    output: str


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds scene15/ and miml/")
    check_blas(parser)
    return parser.parse_args().data


def check_blas(parser):
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        if name in os.environ:
            parser.error(f"unset {name}: it can halve the peers' speed")


def race(contestants, rounds):
    """Return each one's median seconds and last result. Taking turns evens out a busy machine."""
    times, results = {name: [] for name in contestants}, {}
    for _ in range(rounds):
        for name, function in contestants.items():
            start = time.perf_counter()
            results[name] = function()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}, results


def run_module(*arguments, env=None):
    """Run ``python -m`` as a whole process, and measure it."""
    start = time.perf_counter()
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return Run(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output)


def report(title, seconds, notes=None):
    """Print times, and how many times faster than the fastest peer each fishervec entry is."""
    peers = [value for name, value in seconds.items() if not name.startswith("fishervec")]
    print(f"\n{title}")
    for name, value in seconds.items():
        shown = f"{value:.2f} s" if value >= 0.5 else f"{value * 1e3:.2f} ms"
        ratio = f"{min(peers) / value:.1f}×" if peers and name.startswith("fishervec") else ""
        print(f"  {name:<34}{shown:>10}{ratio:>8}  {(notes or {}).get(name, '')}", flush=True)
