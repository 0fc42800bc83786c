"""The commands as whole processes: compiling, Scene-15 beside the peer pipeline, and miml."""

import json
import os
import tempfile
from pathlib import Path

from benchmarks.harness import data_folder, race, report, run_module

RECIPES = ("default", "fast", "nonparametric", "leborgne2011")
THREADS = 2  # as many as the peer pipeline has processes


def train_and_evaluate(train, test, model, recipe):
    """Return the seconds of both commands, their peak memory, and the figures."""
    jobs = ("--jobs", THREADS)
    runs = [
        run_module("fishervec", "train", train, "-o", model, "--recipe", recipe, *jobs),
        run_module("fishervec", "evaluate", model, test, "--format", "json", *jobs),
    ]
    seconds = sum(run.seconds for run in runs)
    note = f"train {runs[0].seconds:.1f} s, {max(run.megabytes for run in runs):.0f} MB"
    return seconds, note, json.loads(runs[1].output)


def compiling(scratch):
    """The demo is in colour, so it needs all of its recipe's kernels. Then they are cached."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
    first, second = (run_module("fishervec", "demo", env=env).seconds for _ in range(2))
    seconds = {"first run": first, "second run": second, "compiling": first - second}
    report("fishervec demo, from an empty kernel cache", seconds)
    run_module("fishervec", "demo")  # the other benchmarks start from a full cache


def scene15(folder, model):
    peer = run_module("benchmarks.peer_pipeline", folder / "train", folder / "test")
    seconds = {"peer pipeline": peer.seconds}
    notes = {"peer pipeline": f"{float(peer.output):.1%}; {peer.megabytes:.0f} MB"}
    for recipe in RECIPES:
        name = f"fishervec, {recipe}"
        seconds[name], note, figures = train_and_evaluate(
            folder / "train", folder / "test", model, recipe
        )
        notes[name] = f"{figures['mean_class_accuracy']:.1%}; {note}"
    report("Scene-15, train and evaluate: mean class accuracy", seconds, notes)


def miml(folder, scratch):
    seconds, notes = {}, {}
    for recipe in RECIPES:
        name = f"fishervec, {recipe}"
        seconds[name], note, figures = train_and_evaluate(
            folder / "train.csv", folder / "test.csv", scratch / f"{recipe}.fv", recipe
        )
        notes[name] = f"{figures['mean_average_precision']:.3f}; {note}"
    report("miml, train and evaluate: mean average precision", seconds, notes)


def start_up(model, image):
    commands = {
        "fishervec --help": lambda: run_module("fishervec", "--help"),
        "fishervec predict, one image": lambda: run_module("fishervec", "predict", model, image),
    }
    report("Start-up", race(commands, 5)[0])


def main():
    data = data_folder(__doc__)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        compiling(scratch)
        scene15(data / "scene15", scratch / "scenes.fv")
        miml(data / "miml", scratch)
        start_up(scratch / "default.fv", data / "miml" / "images" / "2.jpg")


if __name__ == "__main__":
    main()
