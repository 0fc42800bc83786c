"""What the benchmarks share: their arguments, timing, and the printed rows."""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

THREADS = 2  # as many as the peers have processes


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident size of the largest process
    output: str


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds scene15/ and miml/")
    return parser.parse_args().data


def read_table(path):
    """A table of tags, for the peers."""
    with path.open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    return [path.parent / row[0] for row in rows], np.array([row[1:] for row in rows], int)


def run_fishervec(*arguments, env=None):
    return run_module("fishervec", *arguments, env=env)


def run_peer(*arguments):
    """Return a run of the peer pipeline, its seconds without the imports, and its figure."""
    run = run_module("benchmarks.peer_pipeline", *arguments)
    return run, *json.loads(run.output)


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def show_time(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.5 else f"{seconds * 1e3:.2f} ms"


def race(contestants, rounds):
    """Return each one's median seconds and last result. Taking turns evens out a busy machine."""
    times, results = {name: [] for name in contestants}, {}
    for _ in range(rounds):
        for name, function in contestants.items():
            seconds, results[name] = timed(function)
            times[name].append(seconds)
    return {name: statistics.median(values) for name, values in times.items()}, results


def run_module(*arguments, env=None):
    """Run ``python -m`` as a whole process, and measure it."""
    measure = [sys.executable, "-IS", Path(__file__).with_name("measure.py")]
    command = [*measure, sys.executable, "-m", *map(str, arguments)]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=env, check=True).stdout
    output, figures = printed.rstrip().rsplit("\n", 1)
    return Run(*map(float, figures.split()), output)


def report(title, seconds, notes=None):
    """Print times, and how many times faster than the fastest peer each fishervec entry is."""
    peers = [value for name, value in seconds.items() if not name.startswith("fishervec")]
    print(f"\n{title}")
    for name, value in seconds.items():
        shown = show_time(value)
        ratio = f"{min(peers) / value:.1f}×" if peers and name.startswith("fishervec") else ""
        print(f"  {name:<34}{shown:>10}{ratio:>8}  {(notes or {}).get(name, '')}", flush=True)
