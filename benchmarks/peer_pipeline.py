"""What users glue together today. Prints the mean class accuracy on TEST after learning TRAIN.

VLFeat dense SIFT, RootSIFT, PCA to 64, scikit-learn's mixture of 256 Gaussians, scikit-image's
improved Fisher vector, and one-versus-all SVC on the Gram matrix, in two processes.
"""

import sys
import warnings
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.feature import fisher_vector
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score
from sklearn.mixture import GaussianMixture
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import vlfeat

PROCESSES = 2
SAMPLE_IMAGES, SAMPLE_EACH = 500, 512


def root_sift(path):
    values, _ = vlfeat.dense_sift(np.asarray(Image.open(path).convert("L"), np.float32) / 255)
    values /= values.sum(axis=1, keepdims=True) + 1e-12
    return np.sqrt(values, out=values)


def sample(path):
    return np.random.default_rng(0).choice(root_sift(path), SAMPLE_EACH, replace=False)


def encode(pca, mixture, path):
    vector = fisher_vector(pca.transform(root_sift(path)), mixture, improved=True)
    return vector.astype(np.float32)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    train, test = (sorted(Path(folder).glob("*/*.jpg")) for folder in sys.argv[1:])
    with Pool(PROCESSES, partial(threadpool_limits, 1)) as pool, threadpool_limits(PROCESSES):
        values = np.vstack(pool.map(sample, train[:: len(train) // SAMPLE_IMAGES]))
        pca = PCA(64).fit(values)
        # The random start is scikit-learn's quickest, and ends at nearly the same likelihood.
        mixture = GaussianMixture(
            256,
            covariance_type="diag",
            max_iter=20,
            reg_covar=1e-4,
            init_params="random_from_data",
            random_state=0,
        ).fit(pca.transform(values))
        known, unknown = (
            np.array(pool.map(partial(encode, pca, mixture), paths, 32)) for paths in (train, test)
        )
        classifier = OneVsRestClassifier(SVC(C=10, kernel="precomputed"))
        classifier.fit(known @ known.T, [path.parent.name for path in train])
        predicted = classifier.predict(unknown @ known.T)
    print(balanced_accuracy_score([path.parent.name for path in test], predicted))


if __name__ == "__main__":
    main()
