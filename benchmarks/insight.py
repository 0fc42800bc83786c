"""The estimate, calibration, thresholds, the cache, the report and explanations."""

import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import fishervec as fv
from benchmarks.harness import data_folder, race, report
from benchmarks.harness import run_fishervec as command

ROUNDS = 3
KEY = "mean_class_accuracy"


def trust(data):
    print("\nSeed, estimate, test, calibration error; miml's F1, max F1, calibration error")
    scenes = [fv.read_dataset(data / "scene15" / part) for part in ("train", "test")]
    tags = [fv.read_dataset(data / "miml" / f"{part}.csv") for part in ("train", "test")]
    for seed in range(ROUNDS):
        model = fv.ImageClassifier(random_state=seed).fit(*scenes[0])
        found = model.evaluate(*scenes[1])
        tagged = fv.ImageClassifier(random_state=seed).fit(*tags[0]).evaluate(*tags[1])
        figures = [model.estimate_[KEY], found[KEY], found["calibration_error"]]
        figures += [tagged[key] for key in ("mean_f1", "mean_max_f1", "calibration_error")]
        print(" ", seed, *(f"{own:.3f}" for own in figures), flush=True)


def rare_classes(data, scratch):
    """Each class in turn keeps its first five images. The vocabulary is learnt once, on all."""
    images, labels = map(np.array, fv.read_dataset(data / "scene15" / "train"))
    test = fv.read_dataset(data / "scene15" / "test")
    encoder = fv.ImageEncoder().fit(images.tolist())
    print("\nRecall of a class with five training images")
    for name in np.unique(labels):
        kept = (labels != name) | (np.cumsum(labels == name) <= 5)
        model = fv.ImageClassifier().fit(
            images[kept].tolist(), labels[kept], vocabulary=encoder, cache=scratch / "rare"
        )
        own = [image for image, label in zip(*test, strict=True) if label == name]
        print(f"  {name:<14}{np.mean(model.predict(own) == name):.2f}", flush=True)


def adding_a_class(train, scratch):
    (scratch / "fewer").mkdir()
    for folder in sorted(train.iterdir())[:-1]:
        (scratch / "fewer" / folder.name).symlink_to(folder.resolve())
    command("train", scratch / "fewer", "-o", scratch / "14.fv", "--cache", scratch / "cache")
    caches = iter([shutil.copytree(scratch / "cache", scratch / str(n)) for n in range(ROUNDS)])
    whole = partial(command, "train", train, "-o", scratch / "15.fv")
    contestants = {
        "adding the 15th class": lambda: whole(
            "--vocabulary", scratch / "14.fv", "--cache", next(caches)
        ),
        "a full training, no estimate": lambda: whole("--no-estimate"),
        "a full training": whole,
    }
    report("Training on Scene-15", race(contestants, ROUNDS)[0])


def reporting(test, scratch):
    evaluate = partial(command, "evaluate", scratch / "15.fv", test)
    contestants = {"without": evaluate, "with": lambda: evaluate("--report", scratch / "r.html")}
    report("Evaluating Scene-15, and its report", race(contestants, ROUNDS)[0])


def explaining(data):
    images, labels = fv.read_dataset(data / "miml" / "train.csv")
    seconds = {}
    for recipe in ("default", "perronnin2007", "leborgne2011", "nonparametric"):
        model = fv.ImageClassifier(recipe).fit(images[::10], labels[::10])
        model.explain(images[0]).picture()
        start = time.perf_counter()
        for image in images[1::20]:
            model.explain(image).picture()
        seconds[recipe] = (time.perf_counter() - start) / len(images[1::20])
    report("Explaining and drawing one image, from its file", seconds)


def main():
    data = data_folder(__doc__)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        explaining(data)
        adding_a_class(data / "scene15" / "train", scratch)
        reporting(data / "scene15" / "test", scratch)
        trust(data)
        rare_classes(data, scratch)


if __name__ == "__main__":
    main()
