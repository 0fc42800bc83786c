"""The parts of the 2011 system, each beside its peers: filters, counts, logsplines and boosting."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import fishervec as fv
from benchmarks import peer_2011 as peer
from benchmarks.harness import THREADS, data_folder, race, report
from benchmarks.r_logspline import run_r
from experiments.pages import spread
from fishervec.classifiers.svm import LinearSvm
from fishervec.data.labels import read_labels
from fishervec.descriptors.ica import Ica
from fishervec.descriptors.patches import RawPatches
from fishervec.descriptors.sampling import sample_sets
from fishervec.metrics.ranking import Curve

SEEDS = 5


def counting(paths):
    filters = fv.IcaFilters().fit(paths[::5])
    encoder = fv.SplineFisherVector(signature="simple", linear_term=False, n_jobs=1)
    encoder.fit(filters.transform(paths[::30]))
    images = [own for own in map(fv.read_image, paths[1::25]) if own.shape == (256, 256)][:24]
    bank = filters.filters_.astype(np.float32)
    knots = (encoder.knots_ - filters.offsets_[:, None]).astype(np.float32)
    spectra = peer.transform_filters(bank, (256, 256))
    peers = {
        "NumPy, one product": partial(peer.by_product, filters=bank, knots=knots, rows=256),
        "NumPy, in strips": partial(peer.by_product, filters=bank, knots=knots, rows=16),
        "NumPy, sorting": partial(peer.by_sorting, filters=bank, knots=knots),
        "SciPy's FFT": partial(peer.by_fourier, spectra=spectra, size=16, knots=knots),
    }
    contestants = {"fishervec": lambda: encoder.transform(filters.transform(images))}
    contestants |= {name: lambda own=own: list(map(own, images)) for name, own in peers.items()}
    with threadpool_limits(1):
        seconds, results = race(contestants, 5)
    for name in peers:
        shares = np.diff(results[name], append=241**2) / 241**2
        assert np.abs(shares.reshape(len(images), -1) - results["fishervec"]).max() < 1e-2
    per_image = {name: value / len(images) for name, value in seconds.items()}
    report("256 filters and 16 knots at every pixel of 256 × 256, one thread", per_image)

    print("\nPeak memory beyond the image, as tracemalloc sees it")
    for tiles in (1, 4, 16):
        image = np.tile(images[0], (tiles, tiles))
        tracemalloc.start()
        encoder.transform(filters.transform([image]))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"  {(len(image) - 15) ** 2:>12,} patches{peak / 1e6:8.1f} MB")


def learning_filters(paths):
    sets = RawPatches(7, 16, (1,)).transform(paths[::5])
    patches = sample_sets(sets, 40_000, np.random.default_rng(0), THREADS).values
    contestants = {
        "fishervec": lambda: Ica(256, n_jobs=THREADS).fit(patches),
        "scikit-learn": lambda: FastICA(256, whiten_solver="eigh", random_state=0).fit(patches),
    }
    seconds, fitted = race(contestants, 1)
    sources = {name: (patches - own.mean_) @ own.components_.T for name, own in fitted.items()}
    notes = {
        name: f"mean log cosh {np.mean(np.logaddexp(own, -own) - np.log(2)):.4f}"
        for name, own in sources.items()
    }
    report(f"FastICA, 256 filters from 40,000 patches, {THREADS} threads", seconds, notes)


def logspline():
    rng = np.random.default_rng(0)
    for count in (1000, 100_000):
        x, new = (rng.standard_t(5, n) + 5 * (rng.random(n) < 0.3) for n in (count, 100_000))
        seconds, fitted = race({"fishervec": partial(fv.Logspline().fit, x)}, 5)
        notes = {"fishervec": fitted["fishervec"].score(new)}
        for prefix in ("", "old"):
            name = f"{prefix}logspline"
            code = (
                f"times <- c(); for (i in 1:3) {{ start <- Sys.time(); fit <- {name}(x); "
                'times <- c(times, as.numeric(Sys.time() - start, units = "secs")) }; '
                f"c(median(times), mean(log(d{name}(new, fit))))"
            )
            seconds[f"R, {name}"], notes[f"R, {name}"] = run_r(code, x=x, new=new)
        shown = {name: f"held-out log-likelihood {own:.4f}" for name, own in notes.items()}
        report(f"Logspline with knot deletion, {count:,} values", seconds, shown)


def boosting(train, test):
    """One run's EER is too noisy to compare, so the filters are learnt afresh with each seed."""
    runs = [race_classifiers(train, test, seed) for seed in range(SEEDS)]
    seconds = {name: np.median([own[name] for own, _ in runs]) for name in runs[0][0]}
    notes = {name: f"EER {spread([eers[name] for _, eers in runs], 3)}" for name in seconds}
    report(
        f"miml, 64 filters and 32 knots: learning and scoring, {THREADS} threads", seconds, notes
    )


def race_classifiers(train, test, seed):
    channel = {"descriptor": {"n_filters": 64}, "encoder": {"n_knots": 32}}
    encoder = fv.ImageEncoder(
        {"base": "leborgne2011", "channels": {"ica": channel}}, random_state=seed
    )
    known, new = encoder.fit_transform(train.images), encoder.transform(test.images)
    targets, truth = (read_labels(own.labels, len(own.images)) for own in (train, test))

    def one_versus_all(**settings):
        new_model = partial(HistGradientBoostingClassifier, random_state=seed, **settings)
        models = (new_model().fit(known, own) for own in targets.matrix.T)
        return np.column_stack([model.decision_function(new) for model in models])

    def ours(classifier):
        classifier.set_params(random_state=seed, n_jobs=THREADS)
        return classifier.learn(known.copy(), targets, [slice(None)]).logits(new)

    contestants = {
        "fishervec, SharedBoosting": lambda: ours(fv.SharedBoosting()),
        "fishervec, LinearSvm": lambda: ours(LinearSvm(scaling="range")),
        "HistGradientBoosting": one_versus_all,
        "the same, 32 bins, 3% of features": partial(
            one_versus_all, max_bins=32, max_features=0.03
        ),
    }
    ours(fv.SharedBoosting(1))  # compiles
    seconds, scores = race(contestants, 1)
    return seconds, {
        name: np.mean([curve.equal_error_rate for curve in map(Curve.of, truth.matrix.T, own.T)])
        for name, own in scores.items()
    }


def main():
    data = data_folder(__doc__)
    warnings.simplefilter("ignore", ConvergenceWarning)
    threadpool_limits(THREADS)
    paths = fv.read_dataset(data / "scene15" / "train").images
    counting(paths)
    learning_filters(paths)
    logspline()
    boosting(*(fv.read_dataset(data / "miml" / name) for name in ("train.csv", "test.csv")))


if __name__ == "__main__":
    main()
