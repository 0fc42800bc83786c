import functools

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, softmax

import fishervec as fv
from tests import samples

_ICA = {"descriptor": {"n_filters": 12, "size": 6, "step": 2, "n_patches": 3000}}
_2011 = {"base": "leborgne2011", "pixels": 48 * 48, "channels": {"ica": _ICA}}
_MIRRORED = {
    "descriptor": {"type": "DenseSift", "bin_sizes": [2, 4], "mirror": True},
    "encoder": {"type": "FisherVector", "n_components": 8, "pca": 8, "pyramid": [[2, 1]]},
}
RECIPES = {
    "improved": samples.SMALL_RECIPE,
    "mirrored": samples.SMALL_RECIPE | {"channels": {"sift": _MIRRORED}},
    "2007": samples.small("perronnin2007"),
    "2007 supervised": samples.small("perronnin2007-supervised"),
    "2007 words": samples.small("perronnin2007-bow", n_components=16),
    "2007 decoder": samples.small("perronnin2007-map"),
    "2011": _2011,
    "2011 boosted": _2011 | {"classifier": {"type": "SharedBoosting", "n_rounds": 500}},
}


@functools.cache
def trained(name):
    return fv.ImageClassifier(RECIPES[name]).fit(*samples.textures(12, tint=samples.TINT))


def composite(left, right, seed=500, shape=(40, 30)):
    return np.hstack([samples.stripes(own, seed, samples.TINT, shape) for own in (left, right)])


@pytest.mark.parametrize("name", RECIPES)
def test_the_shares_and_the_bias_add_up_to_the_score(name):
    model, image = trained(name), composite("down", "across")
    each = [model.explain(image, label) for label in model.classes_]
    totals = [own.bias + sum(map(np.sum, own.shares.values())) for own in each]
    assert totals == pytest.approx([own.score for own in each], abs=1e-3)
    assert totals == pytest.approx([own.heatmap.sum() for own in each], abs=1e-3)
    chances = model.predict_proba([image])[0]
    assert softmax(totals) == pytest.approx(chances, abs=1e-3)
    assert [own.probability for own in each] == pytest.approx(chances)
    assert model.explain(image).label == model.predict([image])[0]


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize(
    "sides", [("down", "across"), ("across", "diagonal"), ("diagonal", "down")]
)
def test_the_map_lands_on_the_right_side(name, sides):
    for side, label in enumerate(sides):
        heatmap = trained(name).explain(composite(*sides), label).heatmap
        halves = [half.mean() for half in np.array_split(heatmap, 2, axis=1)]
        assert np.argmax(halves) == side


@pytest.mark.parametrize("name", ["improved", "2007", "2011", "2011 boosted"])
def test_removing_the_top_patches_lowers_the_score_more_than_removing_random_ones(name):
    model, rng = trained(name), np.random.default_rng(0)
    encoder = model.encoder_

    def score_without(explanation, rank):
        signature = np.zeros(encoder.n_features_out_, np.float32)
        for channel, shares in explanation.shares.items():
            if len(shares):
                patches = encoder.descriptors_[channel].describe(explanation.image)
                assert (patches.positions == explanation.positions[channel]).all()
                kept = patches.take(rank(shares)[: len(shares) * 4 // 5])
                signature[encoder.columns_[channel]] = encoder.encoders_[channel].transform([kept])
        return model.classifier_.logits(signature)[samples.TEXTURES.index(explanation.label)]

    for seed, label in enumerate(samples.TEXTURES):
        explanation = model.explain(composite(label, samples.TEXTURES[seed - 1], seed), label)
        at_random = [
            score_without(explanation, lambda s: rng.permutation(len(s))) for _ in range(9)
        ]
        assert score_without(explanation, np.argsort) < min(explanation.score, *at_random)


def test_the_picture_is_upright_red_for_and_blue_against(model, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = Image.fromarray(composite("down", "across")).transpose(Image.Transpose.ROTATE_90)
    stored.save(tmp_path / "photo.png", exif=exif)
    for _ in range(2):  # it may replace its own picture
        model.explain(tmp_path / "photo.png", "down").save(tmp_path / "why.png")
    picture = np.asarray(Image.open(tmp_path / "why.png"), float)
    left, right = np.array_split(picture[..., 0] - picture[..., 2], 2, axis=1)
    assert picture.shape[1] / picture.shape[0] == pytest.approx(1.5, abs=0.02)
    assert left.mean() > 20 > 0 > right.mean()
    with pytest.raises(fv.InputError, match="not a fishervec picture"):
        model.explain(stored).save(tmp_path / "photo.png")


def test_tags_and_numbers_can_be_explained():
    images, labels = samples.textures(6)
    tags = [[7] * (own != "down") + [9] * (own != "across") for own in labels]
    model = fv.ImageClassifier(samples.SMALL_RECIPE).fit(images, tags)
    explanation = model.explain(images[-1], "7")
    assert (explanation.label, explanation.score < 0) == (7, True)
    assert expit(explanation.score) == pytest.approx(model.predict_proba(images[-1:])[0, 0])


@pytest.mark.parametrize("name", ["improved", "2007", "2011"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (3000, 2), (48, 48)])
def test_blank_and_odd_images_are_explained(name, shape):
    explanation = trained(name).explain(np.zeros(shape))
    assert explanation.heatmap.sum() == pytest.approx(explanation.score, abs=1e-3)
    assert np.asarray(explanation.picture()).any()


def test_an_unknown_label_gets_a_hint(model):
    with pytest.raises(fv.InputError, match="did you mean 'down'"):
        model.explain("never read.png", "Down")


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["default", "perronnin2007", "leborgne2011", "nonparametric"])
def test_the_map_finds_real_textures(recipe):
    data = pytest.importorskip("skimage.data")
    photographs = {name: getattr(data, name)() for name in ("brick", "grass", "gravel")}
    corners = [(top, left) for top in (0, 100, 200) for left in (0, 120, 240, 360)]
    tiles = [own[y : y + 128, x : x + 128] for own in photographs.values() for y, x in corners]
    model = fv.ImageClassifier(recipe).fit(tiles, np.repeat(list(photographs), len(corners)))
    for sides in ("brick", "grass"), ("grass", "gravel"), ("gravel", "brick"):
        image = np.hstack([photographs[name][-128:, 200:264] for name in sides])
        for side, label in enumerate(sides):
            halves = np.array_split(model.explain(image, label).heatmap, 2, axis=1)
            assert np.argmax([half.mean() for half in halves]) == side
