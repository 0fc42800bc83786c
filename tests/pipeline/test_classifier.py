import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import fishervec as fv
from tests import samples
from tests.samples import SMALL_RECIPE

RED, BLUE = (1, 0.5, 0.5), (0.5, 0.5, 1)


def test_unseen_images_get_their_labels(model):
    images, labels = samples.textures(5, seed=100, tint=samples.TINT, shape=(60, 50))
    assert model.predict(images).tolist() == labels
    assert_allclose(model.predict_proba(iter(images)).sum(axis=1), 1)
    assert model.score(images, labels[::-1]) == pytest.approx(1 / 3)
    assert model.evaluate(images[5:], labels[5:])["mean_class_accuracy"] == 1


@pytest.mark.parametrize("as_matrix", [False, True])
def test_tags_come_back_in_the_form_given(as_matrix):
    def tagged(seed):
        flags = np.array([(0, 0), (0, 1), (1, 0), (1, 1)] * 6)
        images = [
            samples.stripes("down" if down else "across", seed + index, RED if red else BLUE)
            for index, (down, red) in enumerate(flags)
        ]
        return images, flags.tolist() if as_matrix else [
            ["down"] * a + ["red"] * b for a, b in flags
        ]

    images, labels = tagged(100)
    predicted = fv.ImageClassifier(SMALL_RECIPE).fit(*tagged(0)).predict(images)
    assert (predicted.tolist() if as_matrix else predicted) == labels


@pytest.mark.parametrize("tint", [None, (1, 1, 1)], ids=["grey", "saved as RGB"])
def test_grey_collections_compute_no_colour(tint, monkeypatch):
    monkeypatch.delattr(fv.ColorStatistics, "_writer")
    model = fv.ImageClassifier(SMALL_RECIPE).fit(*samples.textures(5, tint=tint))
    assert list(model.channel_weights_) == ["sift", "patches"]
    assert model.predict([samples.stripes("down", 99, (1, 0.9, 0.8))]).tolist() == ["down"]


def test_the_same_seed_gives_the_same_file_on_any_number_of_threads(tmp_path):
    data = samples.textures(6, tint=RED, strength=0.03)

    def saved(seed, jobs):
        fv.ImageClassifier("fast", random_state=seed, n_jobs=jobs).fit(*data).save(
            tmp_path / "m.fv"
        )
        return (tmp_path / "m.fv").read_bytes()

    assert saved(7, 1) == saved(7, 2) == saved(7, 5) != saved(8, 1)


def test_the_encoder_puts_its_channels_side_by_side(model, tmp_path):
    images, encoder = samples.textures(1, tint=RED)[0], model.encoder_
    parts = [
        encoder.encoders_[name].transform(descriptor.transform(images))
        for name, descriptor in encoder.descriptors_.items()
    ]
    encoder.save(tmp_path / "encoder.fv")
    assert_array_equal(fv.load(tmp_path / "encoder.fv").transform(images), np.hstack(parts))


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (3000, 2), (48, 48)])
def test_blank_and_odd_images_get_probabilities(model, shape):
    images = [np.zeros(shape), np.ones(shape), np.random.default_rng(0).random(shape)]
    assert_allclose(model.predict_proba(images).sum(axis=1), 1)


def test_an_unseen_size_gives_nearly_the_same_signature():
    # All of these are close enough to the recipe's area to be left as they are.
    known = [samples.clouds(256, 256 + index % 2, seed=index) for index in range(4)]
    image = pytest.importorskip("skimage.data").camera()[:256, :256]
    whole, cropped = fv.ImageEncoder("fast").fit(known).transform([image, image[:246, :246]])
    assert whole @ cropped / (whole @ whole) > 0.9


def test_a_collection_of_blank_images_trains_to_even_odds():
    images = [np.full((48, 48), 0.5)] * 6
    model = fv.ImageClassifier(SMALL_RECIPE).fit(images, [0, 1] * 3)
    assert_allclose(model.predict_proba(images), 0.5, atol=1e-3)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 4, "at least two classes"),
        (["a", "a", "a", "b"], "at least two images; add some of 'b'"),
        ([[], [], [], []], "no image has a label"),
        ([["a"], ["a"], ["a", "b"], ["a", "b"]], "two images without it: 'a'"),
    ],
)
def test_labels_that_cannot_be_learnt_are_refused_before_any_image_is_read(labels, message):
    with pytest.raises(fv.InputError, match=message):
        fv.ImageClassifier().fit(["missing.jpg"] * len(labels), labels)


def test_misuse_is_explained(model):
    image = samples.stripes("down", 0, RED)
    for single in (image, image[..., 0], "photo.jpg"):
        with pytest.raises(fv.InputError, match="list of images"):
            model.predict(single)
    with pytest.raises(fv.InputError, match="image 1: "):
        model.predict([image, image * 1.0])
    with pytest.raises(fv.InputError, match="not trained on 'dots'"):
        model.evaluate([image], ["dots"])
    with pytest.raises(NotFittedError):
        fv.ImageClassifier().score([image], ["down"])
    with pytest.raises(fv.InputError, match="no images"):
        model.evaluate([], [])


@pytest.mark.slow
@samples.needs_data
@pytest.mark.parametrize(
    ("train", "test", "measure", "least"),
    [
        ("scene15/train", "scene15/test", "mean_class_accuracy", 0.885),
        ("miml/train.csv", "miml/test.csv", "mean_average_precision", 0.93),
    ],
)
def test_the_default_recipe_on_real_images(train, test, measure, least):
    model = fv.ImageClassifier().fit(*fv.read_dataset(samples.DATA / train))
    assert model.evaluate(*fv.read_dataset(samples.DATA / test))[measure] >= least
