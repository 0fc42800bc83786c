"""The recipes of the 2007 paper, and vocabularies borrowed from other models."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fishervec as fv
from fishervec.pipeline.recipe import read_recipe, recipe_names
from tests import samples
from tests.samples import SMALL_RECIPE, TINT, small

SYSTEMS = [name for name in recipe_names() if name.startswith("perronnin2007")]


@pytest.mark.parametrize("shape", [(480, 640), (256, 256), (333, 500), (41, 60)])
def test_the_recipe_has_the_papers_numbers(shape):
    recipe = read_recipe("perronnin2007")
    image = fv.read_image(samples.clouds(*shape, 3), recipe.pixels)
    for (descriptor, encoder), width in zip(recipe.channels.values(), (128, 96), strict=True):
        count, dimension = descriptor.describe(image).values.shape
        assert 500 <= count <= 600
        assert (dimension, encoder.pca, encoder.n_components) == (width, 50, 128)


@pytest.mark.parametrize("system", SYSTEMS)
def test_each_system_learns_and_is_saved_whole_on_any_number_of_threads(system, tmp_path):
    for jobs in (1, 3):
        model = fv.ImageClassifier(small(system), n_jobs=jobs).fit(*samples.textures(10, tint=TINT))
        model.save(tmp_path / f"{jobs}.fv")
    assert (tmp_path / "1.fv").read_bytes() == (tmp_path / "3.fv").read_bytes()
    images, labels = samples.textures(4, seed=100, tint=TINT)
    assert model.predict(images).tolist() == labels
    for copy in (fv.load(tmp_path / "1.fv"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(images), model.predict_proba(images))


@pytest.mark.parametrize("system", SYSTEMS)
def test_two_images_a_class_and_blank_images_are_enough_to_train(system):
    images = [np.full((48, 48), 0.5)] * 4
    model = fv.ImageClassifier(small(system)).fit(images, [0, 1] * 2)
    assert_allclose(model.predict_proba(images), 0.5, atol=0.05)


def test_the_map_decoder_ranks_by_the_channels_mean_likelihood_ratio():
    data = samples.textures(6, tint=TINT, strength=0.03)
    model = fv.ImageClassifier(small("perronnin2007-map")).fit(data[0], [[x] for x in data[1]])
    images, encoder = samples.textures(3, 100, tint=TINT, strength=0.03)[0], model.encoder_
    ratios = np.zeros((len(images), 3))
    for name, part in encoder.encoders_.items():
        for row, found in zip(ratios, encoder.descriptors_[name].transform(images), strict=True):
            x = (found.values - part.projection_.mean_) @ part.projection_.components_.T
            row += [own.score(x) - part.vocabulary_.score(x) for own in model.adapted_[name]]
    odds = model.predict_proba(images)
    for ours, theirs in zip(np.log(odds / (1 - odds)).T, ratios.T, strict=True):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.9999


def test_one_classs_signatures_are_held_at_a_time():
    images = samples.textures(40)[0]
    recipe = small("perronnin2007-supervised", n_components=16, pca=50) | {"classifier": {"C": 3}}

    def peak(classes):
        tracemalloc.start()
        fv.ImageClassifier(recipe, n_jobs=1).fit(images, np.arange(120) % classes)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(2)
    assert peak(12) - peak(2) < 3 * (120 * 3200 * 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classifier": {"type": "MapDecoder"}}, "MapDecoder needs"),
        ({"channels": {"sift": {"encoder": {"type": "LogLikelihood"}}}}, "needs a recipe with"),
        ({"adaptation": {"relevance": -1}}, "adaptation: relevance must be"),
        ({"channels": {"colour": False}}, "did you mean color"),
        ({"base": "perronnin2007-map", "adaptation": False}, "MapDecoder needs"),
        ({"base": "mine.toml"}, "base must be one of"),
    ],
)
def test_parts_that_do_not_go_together_are_refused_before_any_image_is_read(change, message):
    with pytest.raises(fv.InputError, match=message):
        fv.ImageClassifier({"base": "perronnin2007"} | change).fit(["gone.jpg"] * 4, [0, 1] * 2)


def test_a_borrowed_vocabulary_is_used_as_it_is(model):
    images = samples.textures(6, seed=50, tint=TINT)[0]
    labels = ["level"] * 6 + ["not"] * 12
    new = fv.ImageClassifier().fit(images, labels, vocabulary=model)
    assert_array_equal(new.encoder_.transform(images), model.encoder_.transform(images))
    assert new.predict(samples.textures(1, 99, tint=TINT)[0]).tolist() == ["level", "not", "not"]


def test_grey_images_borrow_no_colour_and_the_lender_keeps_it(model):
    new = fv.ImageClassifier().fit(*samples.textures(5), vocabulary=model.encoder_)
    assert (list(new.channel_weights_), len(model.encoder_.columns_)) == (["sift", "patches"], 3)


def test_colour_images_with_a_grey_vocabulary_get_a_warning(caplog):
    grey = fv.ImageEncoder(SMALL_RECIPE).fit(samples.textures(2)[0])
    fv.ImageClassifier().fit(*samples.textures(3, tint=TINT), vocabulary=grey)
    assert "colour will not be used" in caplog.text


@pytest.mark.slow
@samples.needs_data
def test_the_papers_recipe_on_miml():
    train, test = (fv.read_dataset(samples.DATA / f"miml/{part}.csv") for part in ("train", "test"))
    assert fv.ImageClassifier("perronnin2007").fit(*train).evaluate(*test)["mean_auc"] >= 0.93


@pytest.mark.slow
@samples.needs_data
def test_a_foreign_vocabulary_costs_little_on_scene15():
    train, test = (fv.read_dataset(samples.DATA / "scene15" / part) for part in ("train", "test"))
    lender = fv.ImageEncoder().fit(fv.read_dataset(samples.DATA / "miml/train.csv").images)
    own, foreign = (
        fv.ImageClassifier().fit(*train, vocabulary=words).evaluate(*test)["mean_class_accuracy"]
        for words in (None, lender)
    )
    assert own - foreign <= 0.015
