"""The 2011 paper's parts, put together by recipes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fishervec as fv
from tests import reference, samples

CLASSIFIERS = [{}, {"type": "SharedBoosting", "n_rounds": 2000}]


def small(classifier=None, **changes):
    channel = {"descriptor": {"n_filters": 12}, "encoder": {"n_knots": 6}}
    recipe = {"base": "leborgne2011", "pixels": 48 * 48, "channels": {"ica": channel}}
    return recipe | {"classifier": classifier or {}} | changes


def test_the_papers_signature_is_the_mean_response_then_counts():
    images, _ = samples.textures(3)
    encoder = fv.ImageEncoder(small()).fit(images)
    filters, knots = encoder.descriptors_["ica"], encoder.encoders_["ica"].knots_
    responses = reference.filter_responses(images[0] / 255, filters.filters_, filters.offsets_, 1)
    expected = [
        [own.mean(), *np.histogram(own, [*edges[1:], np.inf])[0] / 33**2]
        for own, edges in zip(responses.T, knots, strict=True)
    ]
    assert_allclose(encoder.transform(images[:1])[0], np.ravel(expected), atol=1e-3)


@pytest.mark.parametrize(
    "recipe", [*map(small, CLASSIFIERS), {"base": "nonparametric", "pixels": 72 * 72}], ids=str
)
def test_each_system_learns_textures_on_any_threads_and_can_be_saved(recipe, tmp_path):
    train, test = (
        samples.textures(20, tint=samples.TINT),
        samples.textures(3, 100, tint=samples.TINT),
    )
    one, two = (fv.ImageClassifier(recipe, n_jobs=jobs).fit(*train) for jobs in (1, 2))
    two.save(tmp_path / "model.fv")
    assert one.score(*test) == 1
    odd = [*test[0], np.zeros((1, 1)), np.ones((3, 500))]
    assert_array_equal(fv.load(tmp_path / "model.fv").predict_proba(odd), one.predict_proba(odd))
    assert_allclose(one.predict_proba(odd).sum(axis=1), 1)


def test_boosting_takes_another_models_channels_and_ignored_labels(model):
    images, labels = samples.textures(8, tint=samples.TINT)
    tags = [
        fv.Tags([name], ["down"] * (name != "down" and i % 4 == 0)) for i, name in enumerate(labels)
    ]
    boosted = fv.ImageClassifier(small(CLASSIFIERS[1])).fit(images, tags, vocabulary=model)
    assert sum(boosted.channel_weights_.values()) == pytest.approx(1)
    assert boosted.evaluate(*samples.textures(3, 100, tint=samples.TINT))["mean_eer"] == 0


def test_range_scaling_goes_with_class_vocabularies(tmp_path):
    recipe = samples.small("perronnin2007-supervised") | {"classifier": {"scaling": "range"}}
    fv.ImageClassifier(recipe).fit(*samples.textures(10)).save(tmp_path / "model.fv")
    assert fv.load(tmp_path / "model.fv").score(*samples.textures(3, 100)) == 1


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (small(adaptation={}), "must be a FisherVector"),
        (samples.SMALL_RECIPE | {"adaptation": {}, "classifier": CLASSIFIERS[1]}, "does not go"),
        (small({"scaling": "minmax"}), "scaling must be one of channel, range"),
    ],
)
def test_parts_that_do_not_go_together(recipe, message):
    with pytest.raises(fv.InputError, match=message):
        fv.ImageClassifier(recipe).fit(*samples.textures(3))


@pytest.mark.slow
@samples.needs_data
@pytest.mark.parametrize(("recipe", "least"), [("leborgne2011", 0.7649), ("nonparametric", 0.86)])
def test_the_recipes_on_scene15(recipe, least):
    train, test = (fv.read_dataset(samples.DATA / "scene15" / part) for part in ("train", "test"))
    assert fv.ImageClassifier(recipe).fit(*train).evaluate(*test)["mean_class_accuracy"] >= least
