"""The recipe perronnin2007 from the peers' parts. Trains on a label table, in two processes.

Pillow, VLFeat's dense SIFT, colour statistics in NumPy, scikit-learn's PCA and mixture, a Fisher
vector, and liblinear's L1 logistic regression. Given a second table, it prints the mean AUC on it.
"""

import math
import sys
import warnings
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from skimage.feature import fisher_vector
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks import vlfeat
from benchmarks.harness import read_table

PROCESSES = 2
PIXELS, SCALES, STEP, CELL = 50_000, (1, 1.414, 2, 2.828, 4), 12, 6
DIMENSION, COMPONENTS, ITERATIONS = 50, 128, 10
SAMPLE_IMAGES, SAMPLE_EACH = 400, 250
COST = 30  # fixed: the peers are spared the cross-validation


def describe(path):
    """Return the SIFT descriptors and the colour descriptors."""
    image = Image.open(path).convert("RGB")
    factor = math.sqrt(PIXELS / (image.width * image.height))
    image = image.resize([round(side * factor) for side in image.size])
    levels = [image.resize([round(side / scale) for side in image.size]) for scale in SCALES]
    greys = (np.asarray(level.convert("L"), np.float32) / 255 for level in levels)
    sift = [vlfeat.dense_sift(grey, STEP, [CELL], 0)[0] for grey in greys]
    return np.vstack(sift), np.vstack([color_statistics(np.asarray(level)) for level in levels])


def color_statistics(image):
    rows, columns = (side // CELL for side in image.shape[:2])
    values = image[: rows * CELL, : columns * CELL].reshape(rows, CELL, -1) / np.float32(255)
    # Two contiguous sums are several times faster than mean and std over two axes.
    across = np.tile(np.eye(3, dtype=np.float32), (CELL, 1)) / CELL**2
    mean, square = (x.sum(axis=1).reshape(rows, columns, -1) @ across for x in (values, values**2))
    cells = np.dstack([mean, np.sqrt(np.maximum(square - mean**2, 0))])
    if min(rows, columns) < 4:
        return np.empty((0, 96), np.float32)
    return sliding_window_view(cells, (4, 4, 6))[:: STEP // CELL, :: STEP // CELL].reshape(-1, 96)


def with_scikit_image(values, mixture):
    return fisher_vector(values, mixture)[COMPONENTS:].astype(np.float32)


def with_vlfeat(values, mixture):
    parameters = mixture.weights_, mixture.means_, mixture.covariances_
    return vlfeat.fisher_vector(values, *parameters, improved=False)


def encode(vocabularies, vector_of, path):
    channels = zip(describe(path), vocabularies, strict=True)
    return [vector_of(pca.transform(values), mixture) for values, (pca, mixture) in channels]


def sample(path):
    return [np.random.default_rng(0).choice(x, SAMPLE_EACH, replace=False) for x in describe(path)]


def learn_vocabulary(samples):
    values = np.vstack(samples)
    projected = (pca := PCA(DIMENSION)).fit_transform(values)
    mixture = GaussianMixture(
        COMPONENTS,
        covariance_type="diag",
        max_iter=ITERATIONS,
        reg_covar=0.3 * float(np.median(pca.explained_variance_)),
        init_params="random_from_data",
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return pca, mixture.fit(projected)


def learn_classes(signatures, labels):
    """Return weights and intercepts. The penalty is scaled as `SparseLogisticRegression`'s is."""
    centre, spread = signatures.mean(axis=0), np.sqrt(signatures.var(axis=0).sum())
    scaled, found = (signatures - centre) / spread, []
    for truth in labels.T:
        cost = COST / np.abs((truth - truth.mean()) @ scaled).max()
        model = LogisticRegression(C=cost, l1_ratio=1, solver="liblinear", tol=0.01, random_state=0)
        model.fit(scaled, truth)
        found.append(
            (model.coef_[0] / spread, model.intercept_[0] - model.coef_[0] @ centre / spread)
        )
    return [np.array(part) for part in zip(*found, strict=True)]


def main():
    (images, labels), *tests = (read_table(Path(name)) for name in sys.argv[1:])
    with Pool(PROCESSES, partial(threadpool_limits, 1)) as pool:
        samples = pool.map(sample, images[:: max(1, len(images) // SAMPLE_IMAGES)][:SAMPLE_IMAGES])
        vocabularies = pool.map(learn_vocabulary, zip(*samples, strict=True))

        def channels_of(paths):
            rows = pool.map(partial(encode, vocabularies, with_scikit_image), paths, 32)
            return [np.array(channel) for channel in zip(*rows, strict=True)]

        systems = pool.map(partial(learn_classes, labels=labels), channels_of(images))
        for images, labels in tests:
            each = zip(channels_of(images), systems, strict=True)
            print(roc_auc_score(labels, sum(x @ weights.T + bias for x, (weights, bias) in each)))


if __name__ == "__main__":
    main()
