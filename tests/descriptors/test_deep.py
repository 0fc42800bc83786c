import json
import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fishervec as fv
from fishervec.descriptors import network
from tests import samples
from tests.test_docs import examples

pytestmark = pytest.mark.slow  # importing transformers takes seconds

TINY = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "patch_size": 8}
TINY |= {"image_size": 32, "intermediate_size": 16}
TEXT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 9}
MEAN, DEVIATION = [0.5, 0.4, 0.3], [0.2, 0.3, 0.4]


@pytest.fixture(scope="module")
def torch():
    pytest.importorskip("transformers")
    return pytest.importorskip("torch")


def write_network(torch, folder, family="dinov2", seed=0):
    from transformers import AutoConfig, AutoModel

    torch.manual_seed(seed)
    both = {"vision_config": TINY, "text_config": TEXT}
    extra = {"num_register_tokens": 2} if family in ("dinov2_with_registers", "dinov3_vit") else {}
    config = AutoConfig.for_model(
        family, **(both if family in ("clip", "siglip") else TINY | extra)
    )
    (model := AutoModel.from_config(config).eval()).save_pretrained(folder)
    settings = {"image_mean": MEAN, "image_std": DEVIATION}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return model


@pytest.fixture
def folder(torch, tmp_path):
    write_network(torch, tmp_path / "network")
    return tmp_path / "network"


def recipe_for(folder):
    mean = {"descriptor": {"model": str(folder)}}
    fisher = {
        "descriptor": {"model": str(folder), "layers": [1]},
        "encoder": {"n_components": 4, "pca": 8},
    }
    return {"base": "dinov2", "pixels": 48 * 48, "channels": {"mean": mean, "fisher": fisher}}


@pytest.mark.parametrize("family", network.FAMILIES)
def test_tokens_are_those_of_transformers_at_any_size(torch, tmp_path, family):
    model, image = write_network(torch, tmp_path, family), samples.clouds(24, 56, 3)
    model = getattr(model, "vision_model", model)
    given = torch.tensor((image - MEAN) / DEVIATION, dtype=torch.float32).permute(2, 0, 1)[None]
    options = {} if "dino" in family else {"interpolate_pos_encoding": True}
    with torch.no_grad():
        last = model(pixel_values=given, **options).last_hidden_state[0, -21:]
        expected = model.post_layernorm(last) if "clip" in family else last
    found = fv.DeepTokens(tmp_path).describe(image)
    assert_allclose(found.values, expected, atol=1e-4)
    assert_allclose(
        found.positions[[0, 6, 20], :2] * (56, 24), [[4, 4], [52, 4], [52, 20]], atol=1e-4
    )

    image[8:16, 40:48] = 1 - image[8:16, 40:48]
    change = fv.DeepTokens(tmp_path, layers=[1, -1]).describe(image).values[:, 16:] - found.values
    assert np.linalg.norm(change, axis=1).argmax() == 7 + 5


def test_batches_scales_and_odd_sizes(folder, monkeypatch):
    shapes = [(32, 32), (32, 32, 3), (1, 1), (33, 30), (200, 3), (32, 32)]
    images = [samples.clouds(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    tokens = fv.DeepTokens(folder, scales=(1, 2), batch_size=4)
    alone = [tokens.describe(image).values for image in images]
    assert list(map(len, alone)) == [20, 20, 2, 20, 37, 20]
    sizes, run = [], network.Network.run
    monkeypatch.setattr(network.Network, "run", lambda *own: sizes.append(len(own[1])) or run(*own))
    for together, expected in zip(
        pickle.loads(pickle.dumps(tokens)).transform(images), alone, strict=True
    ):
        assert_allclose(together.values, expected, atol=1e-4)
    assert max(sizes) == 3
    assert_allclose(
        fv.Vlad(2).fit_transform(tokens.transform(images)),
        fv.Vlad(2).fit_transform(alone),
        atol=1e-3,
    )


def test_the_recipe_learns_explains_and_runs_the_network_once_an_image(folder, home, monkeypatch):
    model = fv.ImageClassifier(recipe_for(folder)).fit(*samples.textures(12), cache="cache")
    model.save("deep.fv")
    seen, run = [], network.Network.run
    monkeypatch.setattr(network.Network, "run", lambda *own: seen.append(len(own[1])) or run(*own))
    images, labels = samples.textures(4, seed=100)
    assert fv.load("deep.fv").score(images, labels) > 0.8
    why = model.explain(images[0])
    assert why.bias + sum(map(np.sum, why.shares.values())) == pytest.approx(why.score, abs=1e-3)
    assert sorted(seen) == [1, 4, 8]
    rows = list(model.predict_each([images[0], "gone.png", images[-1]]))
    assert isinstance(rows[1], fv.InputError)
    assert_allclose(rows[::2], model.predict_proba(images)[[0, -1]], atol=1e-3)
    assert np.ptp(np.asarray(model.encoder_.picture(images))) > 200


def test_a_saved_model_takes_only_its_own_weights(torch, folder, tmp_path):
    fv.ImageEncoder(recipe_for(folder)).fit(samples.textures(2)[0]).save(tmp_path / "m.fv")
    image = [samples.stripes("down", 0)]
    expected = fv.load(tmp_path / "m.fv").transform(image)
    write_network(torch, folder, seed=1)
    with pytest.raises(fv.InputError, match="restore those, or fit again"):
        fv.load(tmp_path / "m.fv").transform(image)
    write_network(torch, folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_attention_heads": 4}))
    with pytest.raises(fv.InputError, match="restore those"):
        fv.load(tmp_path / "m.fv").transform(image)
    shutil.rmtree(folder)
    loaded = fv.load(tmp_path / "m.fv")  # which needs no weights
    with pytest.raises(fv.InputError, match="cannot be loaded"):
        loaded.transform(image)
    write_network(torch, folder)
    assert_allclose(loaded.transform(image), expected)


def test_nothing_that_comes_with_a_model_is_run(torch, folder):
    expected = fv.DeepTokens(folder).describe(np.eye(16)).values
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoModel": "own.Model", "AutoConfig": "own.Config"}
    config["_attn_implementation"] = config["attn_implementation"] = "no such kernel"
    (folder / "config.json").write_text(json.dumps(config))
    assert_allclose(fv.DeepTokens(folder).describe(np.eye(16)).values, expected)
    for change in (
        {"model_type": "own"},
        {"quantization_config": {"a": 1}},
        {"num_hidden_layers": 4},
    ):
        (folder / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(fv.InputError, match=r"model_type|plain safetensors|lacks the weights"):
            fv.DeepTokens(folder).fit()
    torch.save(write_network(torch, folder).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(fv.InputError, match="safetensors"):
        fv.DeepTokens(folder).fit()
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "side", "message"),
    [({"layers": [4]}, 8, "layers"), ({"device": "nowhere"}, 8, "device"), ({}, 1100, "pixels=")],
)
def test_what_cannot_work_is_refused(folder, settings, side, message):
    with pytest.raises(fv.InputError, match=message):
        fv.DeepTokens(folder, **settings).describe(np.zeros((side, side), np.uint8))


def test_the_image_at_fault_in_a_batch_is_named(folder):
    sets = fv.DeepTokens(folder).transform([np.eye(16), np.eye(16), np.eye(1100)])
    with pytest.raises(fv.InputError, match="set 2: "):
        fv.Vlad(1).fit(sets)


def test_the_example_in_the_docs(folder, home):
    (home / "photos").symlink_to(home)
    (example,) = examples("docs/deep-tokens.md", "python")
    exec(
        example.replace("facebook/dinov2-small", str(folder)).replace("[6, -1]", "[1, -1]"),
        found := {},
    )
    assert found["pipeline"].score(found["images"], found["labels"]) > 0.6  # of a random network


@samples.needs_data
def test_dinov2_learns_scenes_from_three_images_each(torch):
    try:
        assert len(fv.DeepTokens().fit().commit_) == 40
    except fv.InputError as error:
        pytest.skip(str(error))
    images, labels = fv.read_dataset(samples.DATA / "scene15/train")
    known = [row for row in range(len(images)) if row % 100 < 3]
    model = fv.ImageClassifier("dinov2").fit([images[n] for n in known], [labels[n] for n in known])
    assert model.score(images[10::25], labels[10::25]) > 0.7
