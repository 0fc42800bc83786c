import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fishervec.classifiers.stumps import Run, average, bin_features
from fishervec.data.labels import read_labels
from tests import reference


@pytest.mark.parametrize(("classes", "rate"), [(1, 1), (4, 1), (4, 0.3), (9, 0.5)])
def test_each_round_is_jointboosts(classes, rate):
    rng = np.random.default_rng(classes)
    bins = rng.integers(0, 5, (3, 90)).astype(np.uint8) * 7
    truth = bins.T / 28 @ rng.normal(size=(3, classes)) + rng.normal(0, 0.7, (90, classes)) > 0
    targets = read_labels(np.ma.array(truth, mask=rng.random(truth.shape) < 0.1), 90)
    run = Run(bins, targets, rate)
    run.advance(np.tile(np.arange(3), (2, 1)))
    run.advance(np.tile(np.arange(3), (4, 1)))

    signs, features = np.where(targets.matrix, 1.0, -1.0), []
    odds = (targets.matrix.sum(axis=0) + 0.5) / (targets.absent.sum(axis=0) + 0.5)
    scores = np.tile(np.log(odds) / 2, (90, 1))
    for _ in range(6):
        weights = np.exp(-signs * scores) * targets.known
        feature, step = reference.best_shared_stump(bins, signs, weights)
        features, scores = [*features, feature], scores + rate * step
    assert run.stumps().features.tolist() == features
    assert_allclose(run.stumps().scores(bins), scores, atol=1e-4)
    other = Run(bins[:, :50], targets.take(np.arange(50)), rate)
    other.advance(np.ones((3, 1), np.int64))
    mean = (scores + other.stumps().scores(bins)) / 2
    assert_allclose(average([run.stumps(), other.stumps()]).scores(bins), mean, atol=1e-4)


def test_bins_count_the_edges_below_and_share_the_examples_equally():
    x = np.random.default_rng(0).normal(size=(640, 130)).astype(np.float32)
    x[:, 1], x[:, 2] = 5, x[:, 2].round()
    edges, bins = bin_features(x, 2)
    assert_array_equal(bins, (x.T[..., None] > edges[:, None]).sum(axis=2))
    assert set(np.bincount(bins[129])) == {20}
    assert not np.ptp(bins[1])
