"""The recipe perronnin2007 on miml, beside the same settings with the peers' parts."""

import json
import tempfile
from functools import partial
from multiprocessing import Pool
from pathlib import Path

from threadpoolctl import threadpool_limits

import fishervec as fv
from benchmarks import peer_2007 as peer
from benchmarks.harness import data_folder, race, report, run_module

RECIPE = "perronnin2007"
VECTORS = {"scikit-image's vector": peer.with_scikit_image, "VLFeat's vector": peer.with_vlfeat}


def encoding(known, new):
    encoder = fv.ImageEncoder(RECIPE).fit(known)
    samples = zip(*map(peer.sample, known[:100]), strict=True)
    vocabularies = [peer.learn_vocabulary(channel) for channel in samples]
    peers = {name: partial(peer.encode, vocabularies, own) for name, own in VECTORS.items()}

    def race_on(threads, run_all):
        encoder.set_params(n_jobs=threads)
        contestants = {"fishervec": partial(encoder.transform, new)}
        contestants |= {f"with {name}": partial(run_all, own, new) for name, own in peers.items()}
        per_image = {name: value / len(new) for name, value in race(contestants, 3)[0].items()}
        report(
            f"{RECIPE}, decoding and encoding on {threads}: an image, over {len(new)}", per_image
        )

    with threadpool_limits(1):
        race_on(1, lambda encode, paths: list(map(encode, paths)))
    with Pool(peer.PROCESSES, partial(threadpool_limits, 1)) as pool:
        race_on(peer.PROCESSES, partial(pool.map, chunksize=32))


def training(train, test, model):
    ours = ("fishervec", "train", train, "-o", model, "--recipe", RECIPE, "--jobs", peer.PROCESSES)
    contestants = {
        "fishervec": partial(run_module, *ours),
        "peers' parts": partial(run_module, peer.__name__, train),
    }
    seconds, runs = race(contestants, 3)
    figures = run_module("fishervec", "evaluate", model, test, "--format", "json").output
    aucs = json.loads(figures)["mean_auc"], float(run_module(peer.__name__, train, test).output)
    notes = {
        name: f"{auc:.3f}; {run.megabytes:.0f} MB"
        for (name, run), auc in zip(runs.items(), aucs, strict=True)
    }
    report(f"{RECIPE}, training as a whole process: mean AUC", seconds, notes)


def main():
    train, test = (data_folder(__doc__) / "miml" / name for name in ("train.csv", "test.csv"))
    with tempfile.TemporaryDirectory() as scratch:
        training(train, test, Path(scratch) / "model.fv")
    encoding(fv.read_dataset(train).images, fv.read_dataset(test).images)


if __name__ == "__main__":
    main()
