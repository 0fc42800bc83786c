import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fishervec as fv
from fishervec.data import reader
from fishervec.pipeline import cache
from tests import samples
from tests.samples import SMALL_RECIPE


def fit(data, recipe=SMALL_RECIPE, seed=0, **options):
    return fv.ImageClassifier(recipe, random_state=seed).fit(*data, **options)


def assert_same(first, second):
    assert_array_equal(first.classifier_.coef_, second.classifier_.coef_)
    assert_array_equal(first.fingerprints_, second.fingerprints_)
    assert first.estimate_ == second.estimate_


def contents(folder):
    return {own.relative_to(folder): own.read_bytes() for own in Path(folder).rglob("[!.]*.*")}


@pytest.fixture
def decoded(monkeypatch):
    found, decode = [], reader.decode
    monkeypatch.setattr(reader, "decode", lambda own, n: found.append(own) or decode(own, n))
    return found


@pytest.mark.parametrize("skip", [False, True])
def test_a_new_class_is_all_that_is_decoded(home, decoded, skip):
    images, labels = data = fv.read_dataset("train")
    fit((images[:10], labels[:10]), cache="cache").save("old.fv")
    expected = fit(data, vocabulary=fv.load("old.fv"))
    decoded.clear()
    grown = fit(data, vocabulary=fv.load("old.fv"), cache="cache", skip_unreadable=skip)
    assert (set(decoded), grown.n_cached_) == (set(images[10:]), 10)
    assert_same(grown, expected)
    assert fit(data, vocabulary=grown, cache="cache").n_cached_ == 15


def test_images_are_known_by_content_and_not_by_name_size_or_time(home, model):
    first, second = Path("train/down/a.bmp"), Path("train/across/b.bmp")
    Image.fromarray(samples.stripes("down", 70)).save(first)
    Image.fromarray(samples.stripes("across", 71)).save(second)
    fit(fv.read_dataset("train"), vocabulary=model, cache="cache")
    before = first.stat()
    Image.fromarray(samples.stripes("down", 72)).save(first)
    os.utime(first, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first.stat().st_size == before.st_size
    second.rename("train/diagonal/moved.bmp")
    again = fit(data := fv.read_dataset("train"), vocabulary=model, cache="cache")
    assert again.n_cached_ == 16
    assert_same(again, fit(data, vocabulary=model))


def test_another_encoder_is_served_nothing(home):
    data = fv.read_dataset("train")
    sift = SMALL_RECIPE["channels"]["sift"]
    rootless = sift | {"encoder": sift["encoder"] | {"power": 1}}
    recipes = [SMALL_RECIPE | {"channels": {"sift": own}} for own in (sift, rootless)]
    changes = [
        (recipes[0], 0),
        (recipes[1], 0),
        (recipes[0], 1),
        (recipes[0] | {"pixels": 2400}, 0),
    ]
    assert [fit(data, *own, cache="cache").n_cached_ for own in changes] == [0] * 4
    assert fit(data, recipes[0] | {"classifier": {"C": 5}}, cache="cache").n_cached_ == 15


def test_a_deeper_camera_makes_another_encoder(tmp_path):
    images, labels = samples.textures(3)
    dim = [image.astype("u2") * 4 for image in images]
    old = fit((dim, labels), cache=tmp_path)
    assert fit((dim, labels), vocabulary=old, cache=tmp_path).n_cached_ == 9
    data = [*dim, dim[0] * 16], [*labels, labels[0]]
    assert_same(fit(data, vocabulary=old, cache=tmp_path), fit(data, vocabulary=old))


def test_arrays_and_pil_images_are_known_by_their_pixels(model, tmp_path):
    images, labels = samples.textures(3, tint=samples.TINT)
    fit((images, labels), vocabulary=model, cache=tmp_path)
    images = list(map(Image.fromarray, images))
    images[0].putpixel((5, 5), (1, 2, 3))
    images[1].getexif()[0x0112] = 6
    again = fit((images, labels), vocabulary=model, cache=tmp_path)
    assert again.n_cached_ == 7
    assert_same(again, fit((images, labels), vocabulary=model))


def test_a_file_that_changes_while_it_is_read_is_not_stored(home, model, monkeypatch):
    data, decode = fv.read_dataset("train"), reader.decode
    original = data.images[0].read_bytes()
    with monkeypatch.context() as patch:
        overwrite = lambda: data.images[0].write_bytes(data.images[9].read_bytes())  # noqa: E731
        patch.setattr(reader, "decode", lambda own, n: overwrite() and decode(own, n))
        fv.ImageClassifier(n_jobs=1).fit(*data, vocabulary=model, cache="cache")
    data.images[0].write_bytes(original)
    assert_same(fit(data, vocabulary=model, cache="cache"), fit(data, vocabulary=model))


def test_numpy_reads_the_store_as_the_docs_say(home):
    data = fv.read_dataset("train")
    fit(data, cache="cache")
    (shard,) = Path("cache").glob("*/*.npz")
    with np.load(shard) as stored:
        assert stored["paths"].tolist() == [str(home / own) for own in data.images]
        encoder = fv.load(shard.with_name("encoder.fv"))
        assert_array_equal(stored["signatures"], encoder.transform(data.images))


def test_an_interrupted_run_resumes_and_ends_as_a_whole_one(home, model, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_IN_A_SHARD", 4)
    data, add = fv.read_dataset("train"), cache.SignatureStore.add
    fit(data, vocabulary=model, cache="whole")
    with monkeypatch.context() as patch:
        turns = iter([add, add])
        patch.setattr(cache.SignatureStore, "add", lambda *own: next(turns, sum)(*own))
        with pytest.raises(TypeError):
            fit(data, vocabulary=model, cache="resumed")
    (section,) = Path("resumed").glob("*/")
    os.utime(shutil.copy("model.fv", section / ".fishervec-left.tmp"), (0, 0))
    assert fit(data, vocabulary=model, cache="resumed").n_cached_ == 8
    assert not (section / ".fishervec-left.tmp").exists()
    assert contents("resumed") == contents("whole")


def test_several_writers_leave_a_sound_store(home, model, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_IN_A_SHARD", 2)
    images, labels = data = fv.read_dataset("train")
    with ThreadPoolExecutor(4) as pool:
        parts = [(images[n:], labels[n:]) for n in range(4)]
        list(pool.map(lambda own: fit(own, vocabulary=model, cache="cache"), parts))
    again = fit(data, vocabulary=model, cache="cache")
    assert again.n_cached_ == 15
    assert_same(again, fit(data, vocabulary=model))


def test_no_damaged_byte_changes_the_model(home, model, caplog):
    data, rng = fv.read_dataset("train"), random.Random(0)
    expected = fit(data, vocabulary=model, cache="cache", estimate=False)
    (shard,) = Path("cache").glob("*/*.npz")
    whole = shard.read_bytes()
    for _ in range(samples.FUZZ_ROUNDS // 2):
        place = rng.choice([rng.randrange(200), rng.randrange(len(whole)), -rng.randrange(2, 400)])
        shard.write_bytes(whole[:place] + rng.randbytes(1) + whole[place + 1 :] * (place % 5 > 0))
        assert_same(fit(data, vocabulary=model, cache="cache", estimate=False), expected)
    assert "encoded again" in caplog.text


def test_a_full_cache_does_not_stop_training(home, model, monkeypatch, caplog):
    def add(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(cache, "_MOST_IN_A_SHARD", 4)
    monkeypatch.setattr(cache.SignatureStore, "add", add)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: add())
    data = fv.read_dataset("train")
    assert_same(fit(data, vocabulary=model, cache="cache"), fit(data, vocabulary=model))
    assert caplog.text.count("No space left") == 1


def test_grey_images_are_not_decoded_again_and_other_files_stay(model, tmp_path, decoded):
    fit(data := samples.textures(2), vocabulary=model, cache=tmp_path)
    np.savez(mine := next(tmp_path.glob("*/")) / "mine.npz", x=[1])
    decoded.clear()
    assert fit(data, vocabulary=model, cache=tmp_path).n_cached_ == 6
    assert (decoded, mine.exists()) == ([], True)


def test_what_cannot_be_a_cache_is_refused_untouched(home):
    data, before = fv.read_dataset("train"), contents(home)
    for folder, message in ("test", "not a signature store"), ("model.fv", "is a file"):
        with pytest.raises(fv.InputError, match=message):
            fit(data, cache=folder)
    with pytest.raises(fv.InputError, match=r"does not go with \[adaptation\]"):
        fit(data, "perronnin2007-supervised", cache="new")
    assert contents(home) == before
    Path("test/fishervec-store.json").write_text('{"format_version": 99}')
    with pytest.raises(fv.InputError, match="upgrade fishervec"):
        fit(data, cache="test")


def test_unreadable_images_are_named_or_left_out_with_a_cache(home, model):
    images, labels = fv.read_dataset("train")
    Path("text.png").write_text("not a picture")
    data = ["gone.png", "text.png", *images], ["down"] * 2 + labels
    with pytest.raises(fv.InputError, match=r"(?s)gone\.png.*text\.png"):
        fit(data, vocabulary=model, cache="cache")
    for expected in (0, 15):
        found = fit(data, vocabulary=model, cache="cache", skip_unreadable=True)
        assert found.n_cached_ == expected
        assert_same(found, fit((images, labels), vocabulary=model))


def test_a_store_of_each_released_format_still_serves(tmp_path):
    """Never rewrite it. If this fails, the store needs a migration or REVISION must rise."""
    store = shutil.copytree(samples.ROOT / "tests/fixtures/store-1", tmp_path / "store")
    data, encoder = samples.textures(2, tint=samples.TINT), fv.load(*store.glob("*/encoder.fv"))
    served, fresh = (fit(data, vocabulary=encoder, cache=own) for own in (store, None))
    assert served.n_cached_ == 6
    assert_allclose(served.classifier_.coef_, fresh.classifier_.coef_, atol=0.05)
