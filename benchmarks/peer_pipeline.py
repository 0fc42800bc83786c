"""What users glue together today. Prints a command's seconds without imports, and its figure.

VLFeat dense SIFT, RootSIFT, PCA to 64, scikit-learn's mixture of 256 Gaussians, scikit-image's
improved Fisher vector, and one-versus-all SVC on the Gram matrix, in two processes.
"""

import json
import sys
import warnings
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import joblib
import numpy as np
from PIL import Image
from skimage.feature import fisher_vector
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from sklearn.mixture import GaussianMixture
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import vlfeat
from benchmarks.harness import read_table, timed

PROCESSES = 2
SAMPLE_IMAGES, SAMPLE_EACH = 500, 512


def root_sift(path):
    values, _ = vlfeat.dense_sift(np.asarray(Image.open(path).convert("L"), np.float32) / 255)
    values /= values.sum(axis=1, keepdims=True) + 1e-12
    return np.sqrt(values, out=values)


def sample(path):
    values = root_sift(path)
    return np.random.default_rng(0).choice(values, min(SAMPLE_EACH, len(values)), replace=False)


def encode_one(pca, mixture, path):
    vector = fisher_vector(pca.transform(root_sift(path)), mixture, improved=True)
    return vector.astype(np.float32)


def map_all(function, paths):
    if len(paths) == 1:
        return [function(*paths)]
    with Pool(PROCESSES, partial(threadpool_limits, 1)) as pool:
        return pool.map(function, paths, 16)


def learn_vocabulary(paths):
    values = np.vstack(map_all(sample, paths[:: max(len(paths) // SAMPLE_IMAGES, 1)]))
    pca = PCA(64).fit(values)
    # The random start is scikit-learn's quickest, and ends at nearly the same likelihood.
    mixture = GaussianMixture(
        256,
        covariance_type="diag",
        max_iter=20,
        reg_covar=1e-4,
        init_params="random_from_data",
        random_state=0,
    )
    return pca, mixture.fit(pca.transform(values))


def encode_all(vocabulary, paths):
    return np.array(map_all(partial(encode_one, *vocabulary), paths))


def find_images(path):
    return [path] if path.is_file() else sorted(path.rglob("*.jpg"))


def read_data(path):
    if path.suffix == ".csv":
        return read_table(path)
    return (paths := find_images(path)), [own.parent.name for own in paths]


def learn_model(data):
    """Return the vocabulary, and the classifier as linear weights."""
    paths, labels = read_data(data)
    known = encode_all(vocabulary := learn_vocabulary(paths), paths)
    fitted = OneVsRestClassifier(SVC(C=10, kernel="precomputed")).fit(known @ known.T, labels)
    svms = fitted.estimators_
    weights = np.vstack([own.dual_coef_.astype("f4") @ known[own.support_] for own in svms])
    return vocabulary, weights, np.hstack([own.intercept_ for own in svms]), fitted.classes_


def score_all(model, paths):
    vocabulary, weights, intercepts, _ = model
    return encode_all(vocabulary, paths) @ weights.T + intercepts


def measure(model, data):
    """Mean class accuracy, or mean average precision for a table of tags."""
    paths, labels = read_data(data)
    scores = score_all(model, paths)
    if np.ndim(labels) == 2:
        return average_precision_score(labels, scores)
    return balanced_accuracy_score(labels, model[-1][scores.argmax(axis=1)])


def index(images, output):
    paths = find_images(images)
    signatures = encode_all(vocabulary := learn_vocabulary(paths), paths)
    pca = PCA(128, whiten=True).fit(signatures)
    joblib.dump((vocabulary, pca, normalize(pca.transform(signatures))), output)


def search(stored, images):
    vocabulary, pca, vectors = joblib.load(stored)
    np.argsort(-pca.transform(encode_all(vocabulary, find_images(images))) @ vectors.T)


# Each takes the paths that fishervec's command of that name does.
COMMANDS = {
    "train": lambda data, output: joblib.dump(learn_model(data), output),
    "predict": lambda model, images: score_all(joblib.load(model), find_images(images)),
    "encode": lambda images, output, model: np.save(
        output, encode_all(joblib.load(model)[0], find_images(images))
    ),
    "index": index,
    "search": search,
    "train-and-evaluate": lambda train, test: measure(learn_model(train), test),
}


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    threadpool_limits(PROCESSES)
    vlfeat.dense_sift(np.eye(30, dtype=np.float32))  # loads it
    seconds, result = timed(COMMANDS[sys.argv[1]], *map(Path, sys.argv[2:]))
    print(json.dumps([seconds, result if isinstance(result, float) else None]))
