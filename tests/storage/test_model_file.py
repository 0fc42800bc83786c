import errno
import json
import os

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from safetensors import safe_open

import fishervec as fv
from tests import samples


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model.fv")
    return tmp_path / "model.fv"


def sift_of(header):
    return header["model"]["learnt"]["encoder"]["learnt"]["descriptors"]["items"]["sift"]


def test_a_loaded_model_scores_and_saves_the_same(model, saved, tmp_path):
    images, loaded = samples.textures(2, seed=50, strength=0.03)[0], fv.load(saved)
    assert_array_equal(loaded.predict_proba(images), model.predict_proba(images))
    loaded.save(tmp_path / "again.fv")
    assert (tmp_path / "again.fv").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize(
    "names", [(3, 20, 100), (1.0, 2.0, 3.0), (False, True, True), ("é", "a b", "=1")]
)
def test_labels_keep_their_type(names, tmp_path):
    images, labels = samples.textures(3)[0], np.repeat(names, 3)
    fv.ImageClassifier(samples.SMALL_RECIPE).fit(images, labels).save(tmp_path / "model.fv")
    predicted = fv.load(tmp_path / "model.fv").predict(images)
    assert (predicted.tolist(), predicted.dtype) == (labels.tolist(), labels.dtype)


def test_arrays_have_names_and_settings_are_complete(model, saved):
    arrays = safetensors.numpy.load_file(saved)
    means = model.encoder_.encoders_["sift"].vocabulary_.means_
    assert_array_equal(arrays["model.encoder.encoders.sift.vocabulary.means"], means)
    with safe_open(saved, "numpy") as file:
        settings = sift_of(json.loads(file.metadata()["fishervec"]))["settings"]
    assert settings == {
        "step": 4,
        "bin_sizes": [2, 4],
        "mirror": False,
        "root": True,
        "smoothing": 1 / 6,
        "scales": [1],
        "pixels": None,
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, a: h.update(format_version=99), "format version 99.*upgrade"),
        (lambda h, a: h.update(format_version=1), "format version is wrong"),
        (lambda h, a: sift_of(h)["settings"].pop("root"), "settings of its DenseSift"),
        (lambda h, a: sift_of(h)["settings"].update(step=0), "step must be"),
        (lambda h, a: sift_of(h).update(type="os.system"), "holds a os.system"),
        (lambda h, a: a.update({"model.classifier.coef": np.ones((3, 2))}), "does not fit"),
        (lambda h, a: a["model.classifier.intercept"].fill(np.nan), "NaN"),
        (lambda h, a: a.pop("model.classifier.coef"), "incomplete"),
    ],
)
def test_files_that_do_not_add_up_are_refused(saved, change, message):
    samples.rewrite(saved, change)
    with pytest.raises(fv.InputError, match=rf"model\.fv: .*{message}"):
        fv.load(saved)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a fishervec model"),
        (lambda data: data[:-10], "incomplete"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
        (lambda data: data.replace(rb"step\": 4", rb"step\": 5"), "damaged"),
    ],
)
def test_damaged_files_are_refused(saved, damage, message):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(fv.InputError, match=message):
        fv.load(saved)


def test_a_full_disk_leaves_the_old_model_whole(model, saved, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*model\.fv"):
        model.encoder_.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_file_of_another_kind_is_never_replaced(model, tmp_path):
    (path := tmp_path / "labels.csv").write_text("image,label\n")
    with pytest.raises(fv.InputError, match="not a fishervec model"):
        model.save(path)
    assert path.read_text() == "image,label\n"
