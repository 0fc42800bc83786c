"""Training and evaluating each recipe beside the peer pipeline, and a plot of the results."""

import json
import tempfile
from pathlib import Path
from statistics import median_low

import fishervec as fv
from benchmarks import plot
from benchmarks.harness import THREADS, data_folder, run_fishervec, run_peer, timed

RECIPES = ("fast", "default", "accurate", "nonparametric", "leborgne2011")
QUICK = ("fast", "default")  # the median of three runs, and from Python too
SETS = {
    "Scene-15": ("scene15/train", "scene15/test", "mean_class_accuracy"),
    "miml": ("miml/train.csv", "miml/test.csv", "mean_average_precision"),
}


def by_command(recipe, train, test, key):
    """Return the seconds of both commands, their peak memory, and the figure."""
    with tempfile.TemporaryDirectory() as scratch:
        model, jobs = Path(scratch) / "model.fv", ("--jobs", THREADS)
        runs = [
            run_fishervec("train", train, "-o", model, "--recipe", recipe, *jobs),
            run_fishervec("evaluate", model, test, "--format", "json", *jobs),
        ]
    seconds, megabytes, outputs = zip(*runs, strict=True)
    return sum(seconds), max(megabytes), json.loads(outputs[1])[key]


def from_python(recipe, train, test):
    model = fv.ImageClassifier(recipe, n_jobs=THREADS).fit(*fv.read_dataset(train))
    return model.evaluate(*fv.read_dataset(test))


def show(title, name, seconds, megabytes, figure, note=""):
    print(f"  {name:<16}{seconds:>8.1f} s{megabytes:>7.0f} MB{figure:>8.4f}  {note}", flush=True)
    plot.record(title, name, seconds, figure)


def compare(title, train, test, key):
    print(f"\n{title}, train and evaluate: {key}")
    peer, peer_inside, figure = run_peer("train-and-evaluate", train, test)
    show(title, plot.PEER, *peer[:2], figure, f"without imports {peer_inside:.1f} s")
    images, labels = fv.read_dataset(train)
    for recipe in RECIPES:
        fv.ImageClassifier(recipe).fit(images[::25], labels[::25])  # compiles
        turns = range(3 if recipe in QUICK else 1)
        found = median_low(by_command(recipe, train, test, key) for _ in turns)
        note = f"{peer.seconds / found[0]:.1f}×"
        if recipe in QUICK:
            inside = median_low(timed(from_python, recipe, train, test)[0] for _ in turns)
            note += f"; from Python {inside:.1f} s, {peer_inside / inside:.1f}×"
        show(title, recipe, *found, note)


if __name__ == "__main__":
    data = data_folder(__doc__)
    for title, (train, test, key) in SETS.items():
        compare(title, data / train, data / test, key)
    plot.draw()
