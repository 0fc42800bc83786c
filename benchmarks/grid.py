"""Encoding and EM on one thread, over dimensions, components and sizes of set, beside the peers."""

import argparse
import itertools
import time
import timeit
import tracemalloc
import warnings
from functools import partial

import numpy as np
from skimage.feature import fisher_vector
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import fishervec as fv
from benchmarks import vlfeat
from benchmarks.harness import race

DIMENSIONS, COMPONENTS, SIZES = (2, 13, 64, 384, 1024), (4, 16, 256, 2048), (10, 500, 100_000)
BATCH, BATCH_BYTES = 100_000, 4 * 10**8  # descriptors; their signatures
ITERATIONS = 10
PROBE_WORK = (
    10**9
)  # T · K · D above which the peers are first tried on less, and the slower dropped


def draw(dimension, components, count):
    """A mixture in which a descriptor has several likely components, and a sample of it."""
    rng, shape = np.random.default_rng(0), (components, dimension)
    weights = rng.dirichlet(np.full(components, 5.0))
    means = rng.normal(size=shape) * 4 / np.sqrt(dimension)
    variances = np.exp(rng.normal(size=shape) * 0.5 / np.sqrt(dimension))
    chosen = rng.choice(components, count, p=weights)
    values = rng.standard_normal((count, dimension), np.float32)
    values *= np.sqrt(variances, dtype=np.float32)[chosen]
    values += means.astype(np.float32)[chosen]
    return (weights, means, variances), values


def contest(ours, peers, work, probes):
    """Return our best seconds, and the name and seconds of the fastest peer."""
    if work > PROBE_WORK:
        tried = race({name: partial(peer, probes) for name, peer in peers.items()}, 1)[0]
        peers = {name: peers[name] for name in tried if tried[name] < 1.5 * min(tried.values())}
    contestants = {"fishervec": ours, **peers}
    seconds = race(contestants, 1)[0]
    if (spent := sum(seconds.values())) < 10:  # then the first touch of memory would count
        again = int(np.clip(1 / spent, 1, 50))
        for name, function in contestants.items():
            seconds[name] = min(seconds[name], *timeit.repeat(function, number=1, repeat=again))
    own = seconds.pop("fishervec")
    return own, *min(seconds.items(), key=lambda item: item[1])


def encoding(dimension, components, size):
    count = max(min(BATCH // size, BATCH_BYTES // (8 * dimension * components)), 1)
    mixture, values = draw(dimension, components, count * size)
    sets, single = np.split(values, count), [part.astype(np.float32) for part in mixture]
    encoder = fv.FisherVector.from_parameters(*mixture, n_jobs=1)
    fitted = encoder.vocabulary_.to_sklearn()
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_"):
        setattr(fitted, name, getattr(fitted, name).astype(np.float32))
    peers = {
        "VLFeat": lambda own=sets: vlfeat.fisher_vectors(own, *single),
        "scikit-image": lambda own=sets: [fisher_vector(x, fitted, improved=True) for x in own],
    }
    probes = [own[:2000] for own in sets[: max(count // 50, 2)]]
    error = np.linalg.norm(encoder.transform(probes[:1]) - peers["VLFeat"](probes[:1]))
    assert error < 0.02, error
    work = count * max(size, 100) * components * max(dimension, 20)
    return contest(partial(encoder.transform, sets), peers, work, probes)


def fitting(dimension, components, size):
    values = draw(dimension, components, size)[1]
    floors = 0.01 * values.var(axis=0)
    settings = {"tol": 0, "init_params": "random_from_data", "reg_covar": float(floors.mean())}

    def with_sklearn(given=(values, ITERATIONS)):
        GaussianMixture(components, covariance_type="diag", max_iter=given[1], **settings).fit(
            given[0]
        )

    def with_vlfeat(given=(values, ITERATIONS)):
        vlfeat.fit_gmm(given[0], components, given[1], floors, "random")

    def ours():
        fv.GaussianVocabulary(components, max_iter=ITERATIONS, tol=0, n_jobs=1).fit(values)

    peers = {"VLFeat": with_vlfeat, "scikit-learn": with_sklearn}
    work = ITERATIONS * size * components * max(dimension, 20)
    return contest(ours, peers, work, (values[:3000], 2))


def table(title, measure, cells):
    print(f"\n{title}\n{'D':>6}{'K':>6}{'T':>8}{'fishervec':>14}{'fastest peer':>28}")
    measure(2, 4, 500)  # compiles
    ratios = []
    for dimension, components, size in cells:
        own, peer, theirs = measure(dimension, components, size)
        ratios.append(theirs / own)
        times = f"{own * 1e3:>11.2f} ms{peer:>14}{theirs * 1e3:>11.2f} ms{ratios[-1]:>7.1f}×"
        print(f"{dimension:>6}{components:>6}{size:>8}{times}", flush=True)
    print(f"least {min(ratios):.2f}×, geometric mean {np.exp(np.log(ratios).mean()):.2f}×")


def one_large_set():
    mixture, values = draw(64, 64, 10**5)
    values, encoder = np.tile(values, (100, 1)), fv.FisherVector.from_parameters(*mixture)
    tracemalloc.start()
    for kind, given in {
        "": values,
        ", weighted": fv.DescriptorSet(values, None, np.ones(10**7)),
    }.items():
        tracemalloc.reset_peak()
        before, start = tracemalloc.get_traced_memory()[0], time.perf_counter()
        encoder.transform([given])
        seconds, extra = time.perf_counter() - start, tracemalloc.get_traced_memory()[1] - before
        print(f"10 million descriptors{kind}: {seconds:.1f} s, {extra / 1e6:.1f} MB beyond them")
    tracemalloc.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not read: the descriptors are synthetic")
    parser.add_argument("--parts", nargs="+", default=["encoding", "em", "memory"])
    for name, default in (("-D", DIMENSIONS), ("-K", COMPONENTS), ("-T", SIZES)):
        parser.add_argument(name, type=int, nargs="+", default=default)
    given = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    threadpool_limits(1)
    cells = list(itertools.product(given.D, given.K, given.T))
    if "encoding" in given.parts:
        table("Encoding a batch of sets", encoding, cells)
    if "em" in given.parts:
        table(f"Fitting, {ITERATIONS} iterations", fitting, [c for c in cells if c[2] >= 10 * c[1]])
    if "memory" in given.parts:
        one_large_set()


if __name__ == "__main__":
    main()
