"""Dense SIFT, mixture fitting and encoding on one thread, each beside its peers."""

import warnings
from functools import partial

import numpy as np
from skimage.feature import fisher_vector
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import fishervec as fv
from benchmarks import vlfeat
from benchmarks.harness import data_folder, race, report

COMPONENTS, DIMENSION, ITERATIONS = 256, 64, 20


def dense_sift(images):
    sift = fv.DenseSift(step=4, bin_sizes=(4, 6, 8), root=False)
    contestants = {
        "fishervec": lambda: [len(sift.describe(image)) for image in images],
        "VLFeat": lambda: [len(vlfeat.dense_sift(image)[0]) for image in images],
    }
    seconds, counts = race(contestants, 9)
    assert counts["fishervec"] == counts["VLFeat"]
    per_image = {name: value / len(images) for name, value in seconds.items()}
    report(f"Dense SIFT, step 4, bins 4, 6, 8: an image, over {len(images)}", per_image)


def as_sklearn(weights, means, variances, dtype):
    mixture = GaussianMixture(len(weights), covariance_type="diag")
    mixture.weights_, mixture.means_ = weights.astype(dtype), means.astype(dtype)
    mixture.covariances_ = variances.astype(dtype)
    mixture.precisions_cholesky_ = mixture.covariances_**-0.5
    return mixture


def fitting(train, held_out):
    floors = 0.01 * train.var(axis=0)

    def with_fishervec():
        model = fv.GaussianVocabulary(COMPONENTS, max_iter=ITERATIONS, tol=0, n_jobs=1).fit(train)
        return model.weights_, model.means_, model.variances_

    def with_sklearn(start):
        # scikit-learn has no floor: it adds one number to every variance.
        model = GaussianMixture(
            COMPONENTS,
            covariance_type="diag",
            max_iter=ITERATIONS,
            tol=0,
            reg_covar=float(np.median(floors)),
            init_params=start,
            random_state=0,
        ).fit(train)
        return model.weights_, model.means_, model.covariances_

    with_vlfeat = partial(vlfeat.fit_gmm, train, COMPONENTS, ITERATIONS, floors)
    contestants = {
        "fishervec": with_fishervec,
        "scikit-learn, random start": partial(with_sklearn, "random_from_data"),
        "scikit-learn, k-means start": partial(with_sklearn, "kmeans"),
        "VLFeat, random start": partial(with_vlfeat, "random"),
        "VLFeat, k-means start": partial(with_vlfeat, "kmeans"),
    }
    seconds, fitted = race(contestants, 3)
    with np.errstate(divide="ignore"):  # VLFeat can leave a component with no weight
        notes = {
            name: f"held-out log-likelihood {as_sklearn(*mixture, float).score(held_out):.3f}"
            for name, mixture in fitted.items()
        }
    title = f"GMM fit, {len(train):,} descriptors, K={COMPONENTS}, {ITERATIONS} iterations"
    report(title, seconds, notes)
    return fitted["fishervec"]


def encoding(sets, mixture):
    encoder = fv.FisherVector.from_parameters(*mixture, n_jobs=1)
    peer = as_sklearn(*mixture, np.float32)
    contestants = {
        "fishervec": lambda: [encoder.transform([values])[0] for values in sets],
        "scikit-image": lambda: [fisher_vector(values, peer, improved=True) for values in sets],
        "VLFeat": lambda: [vlfeat.fisher_vector(values, *mixture) for values in sets],
    }
    seconds, vectors = race(contestants, 9)
    size = np.mean([len(values) for values in sets])
    per_set = {name: value / len(sets) for name, value in seconds.items()}
    error = np.linalg.norm(np.subtract(vectors["fishervec"], vectors["VLFeat"]), axis=1).max()
    notes = {"VLFeat": f"relative difference at most {error:.1e}"}
    title = f"Encoding {size:,.0f} descriptors, D={DIMENSION}, K={COMPONENTS}"
    report(f"{title}: a set, over {len(sets)}", per_set, notes)


def draw_descriptors(data):
    """Return 15 images, their projected RootSIFT, and two samples of that from other images."""
    paths, _ = fv.read_dataset(data / "scene15" / "train")
    rng, root_sift = np.random.default_rng(0), fv.DenseSift()

    def sample(paths, each):
        sets = root_sift.transform(paths)
        return np.vstack([rng.choice(found.values, each, replace=False) for found in sets])

    train, held_out = sample(paths[::3], 200), sample(paths[1::3], 100)
    project = PCA(DIMENSION).fit(train).transform
    images = [fv.read_image(path) for path in paths[2::100]]  # one of each class
    sets = [project(found.values) for found in root_sift.transform(images)]
    return images, sets, project(train), project(held_out)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    threadpool_limits(1)
    images, sets, train, held_out = draw_descriptors(data_folder(__doc__))
    dense_sift(images)
    encoding(sets, fitting(train, held_out))


if __name__ == "__main__":
    main()
