import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import fishervec as fv
from tests import samples
from tests.samples import SMALL_RECIPE


def noise(count):
    return [(samples.clouds(48, 48, seed=seed) * 255).astype(np.uint8) for seed in range(count)]


def recompressed(image):
    Image.fromarray(image).resize((96, 96)).save(file := io.BytesIO(), "JPEG", quality=90)
    return Image.open(file)


@pytest.mark.parametrize("recipe", [SMALL_RECIPE, samples.small("perronnin2007-supervised")])
@pytest.mark.parametrize("copy", [np.copy, recompressed])
def test_copies_do_not_teach_random_labels(copy, recipe):
    images, labels = noise(100), [0, 1] * 50
    model = fv.ImageClassifier(recipe).fit(images * 2 + list(map(copy, images)), labels * 3)
    assert model.estimate_["images"] == 300
    assert model.estimate_["accuracy"] < 0.7
    assert np.ptp(model.estimate_["intervals"]["accuracy"]) > 0.15  # that of 100 pictures
    assert model.predict_proba(noise(120)[100:]).max(axis=1).mean() < 0.75


def test_the_estimate_foretells_new_images_and_is_saved(tmp_path):
    data = samples.textures(100, strength=0.015)
    model = fv.ImageClassifier(SMALL_RECIPE).fit(*data)
    found = model.score(*samples.textures(150, 1000, strength=0.015))
    assert 0.6 < found < 0.95
    assert model.estimate_["accuracy"] == pytest.approx(found, abs=0.07)
    model.save(tmp_path / "model.fv")
    assert fv.load(tmp_path / "model.fv").estimate_ == model.estimate_
    plain = fv.ImageClassifier(SMALL_RECIPE).fit(*data, estimate=False)
    assert plain.estimate_ is None
    assert_array_equal(plain.classifier_.coef_, model.classifier_.coef_)


def test_a_class_of_one_picture_is_learnt_but_not_estimated():
    images, labels = samples.textures(4)
    model = fv.ImageClassifier(SMALL_RECIPE).fit(images[:8] + images[8:9] * 3, labels[:11])
    assert model.predict(images[8:9]).tolist() == ["down"]
    assert (model.estimate_["images"], model.estimate_["classes"]["down"]["f1"]) == (8, None)
    assert fv.ImageClassifier(SMALL_RECIPE).fit(images[::8] * 2, labels[::8] * 2).estimate_ is None


def test_tags_are_given_from_their_own_thresholds(tmp_path):
    images, labels = samples.textures(30, strength=0.015)
    tags = np.array([[own == "down", own != "across"] for own in labels])
    fv.ImageClassifier(SMALL_RECIPE).fit(images, tags).save(tmp_path / "tags.fv")
    model, new = fv.load(tmp_path / "tags.fv"), samples.textures(30, 1000, strength=0.015)[0]
    chances, given = model.predict_proba(new), model.predict(new)
    assert_array_equal(given, chances >= model.thresholds_)
    assert (model.thresholds_ > 0.25).all() and (model.thresholds_ < 0.5).all()
    model.thresholds_ = np.median(chances, axis=0)
    given = model.predict(new)
    assert given.sum(axis=0).tolist() == [45, 45]
    f1 = 2 * (given & tags).sum(axis=0) / (given + tags).sum(axis=0)
    assert model.evaluate(new, tags)["mean_f1"] == pytest.approx(f1.mean())


@pytest.mark.slow
@samples.needs_data
def test_scene15s_estimate_calibration_and_rare_class():
    images, labels = fv.read_dataset(samples.DATA / "scene15/train")
    test = fv.read_dataset(samples.DATA / "scene15/test")
    figures = (model := fv.ImageClassifier().fit(images, labels)).evaluate(*test)
    key = "mean_class_accuracy"
    assert model.estimate_[key] == pytest.approx(figures[key], abs=0.02)
    assert figures["calibration_error"] <= 0.03
    rare = fv.ImageClassifier().fit(images[:-95], labels[:-95], vocabulary=model)
    assert rare.evaluate(*test)["classes"][labels[-1]]["accuracy"] > 0.3


@pytest.mark.slow
@samples.needs_data
def test_mimls_thresholds_come_near_the_best():
    model = fv.ImageClassifier().fit(*fv.read_dataset(samples.DATA / "miml/train.csv"))
    figures = model.evaluate(*fv.read_dataset(samples.DATA / "miml/test.csv"))
    assert figures["mean_f1"] > figures["mean_max_f1"] - 0.02
