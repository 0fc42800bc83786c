"""Large collections: time and memory at two sizes, threads, Dask, the solvers and Fashion-MNIST."""

import argparse
import json
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import fishervec as fv
from benchmarks.harness import race, run_module
from benchmarks.large_sets import fashion_folders, read_fashion, scene_views


def show(name, run, note=""):
    print(f"  {name:<34}{run.seconds:>8.1f} s{run.megabytes:>7.0f} MB  {note}", flush=True)
    return run


def growth(data, work):
    print("\nWhole commands on 4,485 and on 44,850 views of Scene-15")
    model, store, runs = work / "scenes.fv", work / "store", {}
    for views in (1, 10):
        folder = scene_views(data / "scene15", work, views)
        shutil.rmtree(store, ignore_errors=True)
        for name, *arguments in (
            ("train", folder, "-o", model),
            ("encode", folder, "-o", store),
            ("predict", model, folder),
        ):
            run = run_module("fishervec", name, *arguments)
            note = f"{run.seconds / runs.setdefault(name, run).seconds:.1f}×"
            show(f"{name}, {4485 * views:,}", run, note)
    show("encode again", run_module("fishervec", "encode", folder, "-o", store))
    show(
        "train from that store",
        run_module("fishervec", "train", folder, "-o", model, "--cache", store),
    )
    size = sum(own.stat().st_size for own in store.rglob("*.*"))
    print(f"  the store holds {size / 1e9:.2f} GB")
    shutil.rmtree(store)


def encode_anew(encoder, store, n_jobs, images):
    fv.encode(images, tempfile.mkdtemp(dir=store), model=encoder, n_jobs=n_jobs)


def workers(data, work):
    """Two processes that share nothing show what the machine allows. Short turns even it out."""
    from distributed import Client, LocalCluster

    images = fv.read_dataset(data / "scene15/train").images
    (store := work / "store").mkdir(exist_ok=True)
    encode = partial(encode_anew, fv.ImageEncoder().fit(images), store)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
        ProcessPoolExecutor(2, get_context("spawn")) as pool,
    ):
        contestants = {
            "one thread": partial(encode, 1, images),
            "two threads": partial(encode, 2, images),
            "two Dask workers": lambda: fv.on_cluster(client)(encode)(2, images),
            "two processes": lambda: list(pool.map(encode, [1, 1], [images[::2], images[1::2]])),
        }
        race(contestants, rounds=1)  # which loads their kernels
        seconds, _ = race(contestants, rounds=7)
    shutil.rmtree(store)
    print(f"\nEncoding {len(images):,} images into a store")
    for name, value in seconds.items():
        one, two = seconds["one thread"] / value, seconds["two threads"] / value
        print(f"  {name:<34}{len(images) / value:>6.0f} a second  {one:.2f}× one, {two:.0%} of two")


def solvers(data, work):
    print("\nMean class accuracy on Scene-15")
    train, test = (fv.read_dataset(data / "scene15" / part) for part in ("train", "test"))
    for seed in range(3):
        found = {}
        for solver in ("gram", "streaming"):
            recipe = {"base": "default", "classifier": {"solver": solver}}
            figures = fv.ImageClassifier(recipe, random_state=seed).fit(*train).evaluate(*test)
            accuracy, error = figures["mean_class_accuracy"], figures["calibration_error"]
            found[solver] = f"{accuracy:.2%} (calibration error {error:.3f})"
        print(f"  seed {seed}: {found}", flush=True)


def fashion(data, work):
    print("\nFashion-MNIST with the recipe tiny")
    train, test, model = *(fashion_folders(work, own) for own in ("train", "t10k")), work / "f.fv"
    show(
        "train, PNG files", run_module("fishervec", "train", train, "-o", model, "--recipe", "tiny")
    )
    run = run_module("fishervec", "evaluate", model, test, "--format", "json")
    show("evaluate", run, f"accuracy {json.loads(run.output)['accuracy']:.2%}")
    start = time.perf_counter()
    score = fv.ImageClassifier("tiny").fit(*read_fashion("train")).score(*read_fashion("t10k"))
    print(
        f"  both from Python, on arrays: {time.perf_counter() - start:.1f} s, accuracy {score:.2%}"
    )


if __name__ == "__main__":
    parts = {own.__name__: own for own in (growth, fashion, workers, solvers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds scene15/")
    parser.add_argument("--work", type=Path, default="build/scale", help="a folder for 7 GB")
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    for name in [given.only] if given.only else parts:
        parts[name](given.data, given.work)
