"""A model saved in each released format must keep giving the same scores. Never rewrite these."""

import json

import pytest
from numpy.testing import assert_allclose
from PIL import Image

import fishervec as fv
from tests import samples

FIXTURES = samples.ROOT / "tests" / "fixtures"


def probes():
    """Faint stripes, in grey and colour and at several sizes, so that no score is 0 or 1."""
    options = [
        {},
        {"tint": (1, 0.6, 0.8), "shape": (30, 40)},
        {"tint": (0.7, 1, 1), "shape": (90, 70)},
    ]
    return [image for o in options for image in samples.textures(1, 500, strength=0.03, **o)[0]]


@pytest.mark.parametrize("name", sorted(path.stem for path in FIXTURES.glob("*.json")))
def test_each_format_gives_its_recorded_scores(name, tmp_path):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    fv.load(FIXTURES / f"{name}.fv").save(tmp_path / "again.fv")
    for model in map(fv.load, (FIXTURES / f"{name}.fv", tmp_path / "again.fv")):
        assert model.classes_.tolist() == expected["classes"]
        assert_allclose(
            model.predict_proba(probes()), expected["scores"], atol=expected["tolerance"]
        )
        assert_allclose(
            model.encoder_.transform(probes()[-1:])[0], expected["last_signature"], atol=2e-3
        )


@pytest.mark.parametrize(("name", "seen"), [("format-3", None), ("format-4", 3)])
def test_stored_fingerprints_are_still_recognised(name, seen):
    shapes = [(48, 48), (700, 90), (20, 9000)]
    images = [samples.stripes("down", 0, samples.TINT, shape) for shape in shapes] + probes()[2:3]
    figures = fv.load(FIXTURES / f"{name}.fv").evaluate(images, ["down"] * 4)
    assert figures["seen_in_training"] == seen


def test_format_5_keeps_its_thresholds_and_estimate_and_older_ones_have_none():
    new, old = (fv.load(FIXTURES / f"format-{version}.fv") for version in (5, 4))
    assert (new.thresholds_.tolist(), new.estimate_["mean_f1"]) == ([0.5, 0.5], 1)
    assert (old.thresholds_, old.estimate_) == (None, None)


def test_a_model_of_format_3_keeps_its_scale_for_16_bits():
    dim, encoder = probes()[0].astype("u2") * 7, fv.load(FIXTURES / "format-3.fv").encoder_
    assert_allclose(*encoder.transform([dim, dim / 65_535]), atol=1e-4)
    grey = Image.fromarray(probes()[0])
    assert_allclose(*encoder.transform([grey, grey.convert("F")]), atol=1e-4)
