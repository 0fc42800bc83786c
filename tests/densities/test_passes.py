import tracemalloc
from collections.abc import Sequence

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.mixture import GaussianMixture

import fishervec as fv
from tests import samples

TRUTH = samples.mixture(4, 6)
SETTINGS = {"max_samples": 300, "tol": 0, "variance_floor": 1e-6}


class Drawn(Sequence):
    def __len__(self):
        return 600

    def __getitem__(self, index):
        return samples.draw(range(100, 700)[index], *TRUTH, seed=index)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("offset", [0, 1e6])
def test_passes_are_scikit_learns_iterations_on_all_descriptors(offset):
    x = samples.draw(20_000, *TRUTH).astype(float)
    start, ours = (fv.GaussianVocabulary(4, passes=n, **SETTINGS).fit(x + offset) for n in (0, 3))
    oracle = GaussianMixture(4, covariance_type="diag", max_iter=3, tol=0, reg_covar=0)
    oracle.set_params(
        weights_init=start.weights_,
        means_init=start.means_ - offset,
        precisions_init=1 / start.variances_,
    ).fit(x)
    assert_allclose(ours.weights_, oracle.weights_, atol=2e-3)
    assert_allclose(ours.means_ - offset, oracle.means_, atol=5e-3)
    assert_allclose(ours.variances_, oracle.covariances_, rtol=1e-2)
    assert ours.n_iter_ == start.n_iter_ + 3


@pytest.mark.parametrize("kind", [fv.FisherVector, fv.Vlad])
def test_an_encoder_passes_over_all_sets_without_holding_them(kind):
    sampled = kind(4, pca=5, max_samples=300).fit(Drawn())
    one = kind(4, pca=5, max_samples=300, passes=2, n_jobs=1).fit(Drawn())
    tracemalloc.start()
    many = kind(4, pca=5, max_samples=300, passes=2, n_jobs=3).fit(Drawn())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(one.vocabulary_.means_, many.vocabulary_.means_)
    x = np.vstack(list(Drawn()))
    assert peak < x.nbytes / 4
    projected = one.features(fv.DescriptorSet(x))
    assert one.vocabulary_.score(projected) > sampled.vocabulary_.score(projected) + 0.01


def test_a_recipes_passes_reach_images_outside_the_sample(monkeypatch):
    monkeypatch.setattr("fishervec.pipeline.encoder._SAMPLE_IMAGES", (3, 3))
    images = samples.textures(5)[0]
    channel = {"descriptor": {"type": "PixelPatches", "size": 4, "scales": [1]}}
    channel["encoder"] = {"type": "FisherVector", "n_components": 1, "passes": 1}
    encoder = fv.ImageEncoder({"pixels": 48 * 48, "channels": {"a": channel}}).fit(images)
    x = np.vstack([encoder.descriptors_["a"].describe(own).values for own in images])
    assert_allclose(encoder.encoders_["a"].vocabulary_.means_[0], x.mean(axis=0), atol=1e-4)


def test_a_pass_names_all_unreadable_images(home, monkeypatch):
    monkeypatch.setattr("fishervec.pipeline.encoder._choose_sample", lambda *_: [0, 1, 2])
    for name in "ab":
        (home / f"train/down/{name}.png").write_text("not a picture")
    recipe = {
        "base": "fast",
        "pixels": 2304,
        "channels": {"sift": {"encoder": {"passes": 1, "n_components": 2}}},
    }
    with pytest.raises(fv.InputError, match=r"(?s)a\.png.*b\.png"):
        fv.ImageClassifier(recipe).fit(*fv.read_dataset("train"))
