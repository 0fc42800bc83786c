"""Large collections: time and memory at two sizes, threads, Dask, the solvers and Fashion-MNIST."""

import argparse
import json
import shutil
import time
from pathlib import Path

import fishervec as fv
from benchmarks.harness import check_blas, race, run_module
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


def workers(data, work):
    from distributed import Client, LocalCluster

    images = [
        own for part in ("train", "test") for own in fv.read_dataset(data / "scene15" / part).images
    ]
    encoder, store = fv.ImageEncoder().fit(images), work / "store"

    def encode(n_jobs):
        shutil.rmtree(store, ignore_errors=True)
        fv.encode(images, store, model=encoder, n_jobs=n_jobs)

    def on_workers():
        with fv.on_cluster(client):
            encode(2)

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        on_workers()  # which loads their kernels
        contestants = {
            "one thread": lambda: encode(1),
            "two threads": lambda: encode(2),
            "two Dask workers": on_workers,
        }
        seconds, _ = race(contestants, rounds=3)
    shutil.rmtree(store)
    print(f"\nEncoding {len(images):,} images into a store")
    for name, value in seconds.items():
        ratios = (
            f"{seconds['one thread'] / value:.2f}× one, {seconds['two threads'] / value:.0%} of two"
        )
        print(f"  {name:<34}{len(images) / value:>6.0f} a second  {ratios}", flush=True)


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
    parser.add_argument("work", type=Path, help="a folder for 6 GB of images and signatures")
    parser.add_argument("--only", choices=parts)
    check_blas(parser)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    for name in [given.only] if given.only else parts:
        parts[name](given.data, given.work)
