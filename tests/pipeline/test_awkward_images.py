"""Images that are odd, unreadable, or there twice."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fishervec as fv
from fishervec.data.reader import ImageReader
from fishervec.pipeline.recipe import recipe_names
from tests import samples

SHAPES = [(1, 1), (2, 3, 3), (1, 5000), (5000, 1), (40, 60_000), (1, 3_000_000), (50, 50, 4)]


@pytest.mark.parametrize(
    "recipe",
    [
        pytest.param(name, marks=[] if name == "default" else pytest.mark.slow)
        for name in recipe_names()
    ],
)
def test_odd_shapes_and_blanks_give_probabilities(recipe):
    model = fv.ImageClassifier(recipe).fit(*samples.textures(2, tint=samples.TINT))
    rng = np.random.default_rng(0)
    images = [rng.integers(256, size=shape, dtype=np.uint8) for shape in SHAPES]
    images += [np.zeros((30, 30), bool), np.ones((30, 30, 3)), np.full((9, 700), 0.5)]
    assert_allclose(model.predict_proba(images).sum(axis=1), 1, atol=1e-6)


def test_grey_and_colour_go_with_either_model(model):
    grey, labels = samples.textures(2, seed=50)
    as_rgb = [np.dstack([image] * 3) for image in grey]
    assert_allclose(model.predict_proba(grey), model.predict_proba(as_rgb), atol=1e-3)
    grey_model = fv.ImageClassifier(samples.SMALL_RECIPE).fit(*samples.textures(6))
    assert grey_model.predict(samples.textures(2, 50, tint=samples.TINT)[0]).tolist() == labels


@pytest.mark.parametrize("borrowed", [False, True])
def test_dim_and_bright_frames_of_one_camera_keep_one_scale(model, borrowed, tmp_path):
    images, labels = samples.textures(4, tint=samples.TINT)
    gains = [16, 4, 1] * 4  # of 12, 10 and 8 bits, as far as each one shows
    frames = [
        image.astype("u2") * gain + 1 - gain % 2 for image, gain in zip(images, gains, strict=True)
    ]
    floats, donor = [frame / 4095 for frame in frames], model if borrowed else None
    deep, plain = (
        fv.ImageClassifier(samples.SMALL_RECIPE).fit(own, labels, vocabulary=donor)
        for own in (frames, floats)
    )
    deep.save(tmp_path / "deep.fv")
    found = fv.load(tmp_path / "deep.fv").predict_proba(frames)
    assert_allclose(found, plain.predict_proba(floats), atol=1e-3)
    assert_allclose(*deep.encoder_.transform([images[0], images[0].astype("u2") * 257]), atol=1e-4)


def test_one_image_with_its_bands_first_is_not_three(model):
    with pytest.raises(fv.InputError, match="bands first"):
        model.predict(samples.stripes("down", 0, samples.TINT).transpose(2, 0, 1))
    assert len(model.predict(np.array(samples.textures(1)[0]))) == 3


def test_every_pixel_counts_in_a_fingerprint():
    pages = np.full((3, 1500, 1500), 255, np.uint8)
    pages[1, 777, 5] = pages[2, -1, -1] = 0
    reader = ImageReader([*pages, pages[0]], 64, noting=True)
    assert not reader.find_unreadable(1)
    assert len(set(reader.notes.fingerprints)) == len(set(reader.notes.fingerprints[:3])) == 3


def test_every_unreadable_image_is_named_or_left_out(home, caplog):
    images, labels = fv.read_dataset("train")
    Path("text.png").write_text("not a picture")
    more = ["text.png", *images, np.full((9, 9), 300.0)], ["down", *labels, "across"]
    model, clean = (fv.ImageClassifier(samples.SMALL_RECIPE) for _ in range(2))
    clean.fit(images, labels)
    for work in (model.fit, clean.evaluate):
        with pytest.raises(fv.InputError, match=r"text\.png: not a .*\nimage 16: float pixels"):
            work(*more)
    assert_array_equal(
        model.fit(*more, skip_unreadable=True).classifier_.coef_, clean.classifier_.coef_
    )
    assert clean.evaluate(*more, skip_unreadable=True) == clean.evaluate(images, labels)
    assert caplog.text.count("Leaving out text.png") == 2


def test_skipping_cannot_leave_a_class_or_everything_empty(home, model):
    images, labels = fv.read_dataset("train")
    with pytest.raises(fv.InputError, match=r"at least two images.*'new'"):
        fv.ImageClassifier().fit([*images, "a", "b"], [*labels, "new", "new"], skip_unreadable=True)
    with pytest.raises(fv.InputError, match=r"gone\.png: No such file"):
        model.evaluate(["gone.png"], ["down"], skip_unreadable=True)


@pytest.mark.parametrize("recipe", [samples.SMALL_RECIPE, samples.small("perronnin2007-map")])
def test_evaluate_knows_training_images_under_any_name(home, recipe, caplog):
    fv.ImageClassifier(recipe).fit(*fv.read_dataset("train")).save("new.fv")
    model = fv.load("new.fv")
    assert model.evaluate(*fv.read_dataset("test"))["seen_in_training"] == 0
    assert not caplog.text
    shutil.copy("train/down/3.png", "test/down/copy.png")
    images, labels = fv.read_dataset("test")
    as_array = samples.stripes("across", 0, samples.TINT)
    assert model.evaluate([*images, as_array], [*labels, "across"])["seen_in_training"] == 2
    assert "2 of the 8 test images were also in the training set" in caplog.text


def test_copies_with_different_labels_are_pointed_out(home, caplog):
    shutil.copy("train/down/3.png", "train/across/slip.png")
    fv.ImageClassifier(samples.SMALL_RECIPE).fit(*fv.read_dataset("train"))
    assert "train/across/slip.png and train/down/3.png are the same picture" in caplog.text
