import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import fishervec as fv
from fishervec.pipeline import cache
from tests import samples
from tests.pipeline.test_cache import contents
from tests.samples import SMALL_RECIPE

KILLED = """
import os, fishervec as fv
from fishervec.pipeline import cache
from tests.samples import SMALL_RECIPE
cache._MOST_IN_A_SHARD, fsync, left = 4, os.fsync, iter(range(5))
os.fsync = lambda file: fsync(file) if next(left, None) is not None else os.kill(os.getpid(), 9)
fv.encode([{0!r} + "/train"], {0!r} + "/resumed", recipe=SMALL_RECIPE)
"""


def listed(folder):
    """Each path's signature, read without fishervec."""
    entries = map(json.loads, (folder / "images.jsonl").read_text().splitlines())
    pairs = [(e["path"], np.load(folder / e["shard"])["signatures"][e["row"]]) for e in entries]
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def assert_holds(done, *folders):
    paths = sorted(str(own.absolute()) for top in folders for own in Path(top).rglob("*.png"))
    found = listed(done.folder)
    assert sorted(found) == paths
    assert_array_equal([found[own] for own in paths], done.encoder.transform(paths))


def test_the_list_follows_changed_moved_repeated_and_deleted_files(home, model):
    assert_holds(fv.encode(["train", "test"], "store", model=model), "train", "test")
    Image.fromarray(samples.stripes("down", 70)).save("train/down/0.png")
    Path("train/down/1.png").rename("train/down/moved\n.png")
    shutil.copy("train/down/2.png", "train/across/copy.png")
    Path("train/down/3.png").unlink()
    done = fv.encode(["train"], "store", model=model)
    assert (len(done), done.n_cached) == (15, 14)
    assert_holds(done, "train", "test")
    assert_array_equal(done[3:9], model.encoder_.transform(done.images[3:9]))
    assert_array_equal(done[-1], done[[14]][0])


def test_the_encoder_is_learnt_once_and_kept(home):
    first = fv.encode(["train"], "store", recipe=SMALL_RECIPE)
    for recipe in (None, SMALL_RECIPE):
        later = fv.encode(["test"], "store", recipe=recipe)
        assert later.folder == first.folder
    assert_holds(later, "train", "test")
    before = contents("store")
    with pytest.raises(fv.InputError, match="another recipe"):
        fv.encode(["test"], "store", recipe=SMALL_RECIPE | {"pixels": 3000})
    assert contents("store") == before


def test_training_finds_what_was_encoded(home):
    fv.encode(["train"], "store", recipe=SMALL_RECIPE)
    data = fv.read_dataset("train")
    for vocabulary in (None, fv.load("store/encoder.fv")):
        model = fv.ImageClassifier(SMALL_RECIPE).fit(*data, cache="store", vocabulary=vocabulary)
        assert model.n_cached_ == 15


@pytest.mark.slow
def test_after_a_kill_it_ends_with_the_same_bytes(home, monkeypatch):
    for name in ("across/00.png", "down/9.png"):
        shutil.copy("train/across/0.png", f"train/{name}")
    killed = subprocess.run([sys.executable, "-c", KILLED.format(str(home))], cwd=samples.ROOT)
    assert killed.returncode == -9
    monkeypatch.setattr(cache, "_MOST_IN_A_SHARD", 4)
    assert fv.encode(["train"], "resumed", recipe=SMALL_RECIPE).n_cached == 10
    assert_holds(fv.encode(["train"], "whole", recipe=SMALL_RECIPE), "train")
    assert contents("resumed") == contents("whole")


def test_writers_at_once_lose_none_of_each_others_images(home, model, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_IN_A_SHARD", 2)
    folders = [*Path("train").iterdir(), *Path("test").iterdir(), "train", "train"]
    with ThreadPoolExecutor(len(folders)) as pool:
        done = list(pool.map(lambda own: fv.encode([own], "store", model=model), folders))
    assert_holds(done[0], "train", "test")


@pytest.mark.parametrize("passes", [0, 1])
def test_unreadable_images_do_not_stop_the_others(home, caplog, passes):
    recipe = {"base": "fast", "pixels": 2304, "channels": {"sift": {"encoder": {"passes": passes}}}}
    for name in ("a.jpg", "b.jpg"):
        Path("train/down", name).write_text("not a picture")
    with pytest.raises(fv.InputError, match=r"(?s)gone\.jpg.*a\.jpg.*b\.jpg"):
        fv.encode(["gone.jpg", "train"], "store", recipe=recipe)
    done = fv.encode(["gone.jpg", "train"], "store", skip_unreadable=True)
    assert (len(done), done.n_cached, caplog.text.count("Leaving out")) == (15, 15, 3)
    assert_holds(done, "train")
    assert_array_equal(done[:], done.encoder.transform(done.images))


def test_writers_at_once_share_one_encoder(home):
    with ThreadPoolExecutor(2) as pool:
        done = pool.map(lambda own: fv.encode(own, "store", recipe=SMALL_RECIPE), ["train", "test"])
    assert_holds(next(done), "train", "test")


def test_deleted_shards_leave_the_list(home, model):
    next(fv.encode("train", "store", model=model).folder.glob("*.npz")).unlink()
    assert_holds(fv.encode("test", "store", model=model), "test")


def test_colour_that_a_grey_store_cannot_see_is_mentioned(home, caplog):
    fv.encode(samples.textures(2)[0], "store", recipe=SMALL_RECIPE)
    assert not caplog.text.count("colour")
    fv.encode("train", "store")
    assert "colour will not be used" in caplog.text


def test_a_full_disk_is_an_error(home, model, monkeypatch):
    def add(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(cache.SignatureStore, "add", add)
    with pytest.raises(OSError, match="No space"):
        fv.encode(["train"], "store", model=model)


def test_a_damaged_shard_is_encoded_again(home, model):
    done, whole = fv.encode(["train"], "store", model=model), contents("store")
    (shard,) = done.folder.glob("*.npz")
    np.memmap(shard, np.uint8, "r+")[shard.stat().st_size - 9000] ^= 1
    assert fv.encode(["train"], "store", model=model).n_cached == 0
    assert contents("store") == whole


def test_arrays_are_encoded_too(model, tmp_path):
    images = samples.textures(2, tint=samples.TINT)[0]
    assert_array_equal(
        fv.encode(images, tmp_path, model=model)[:], model.encoder_.transform(images)
    )


def test_bad_arguments_leave_nothing_behind(home, model):
    for images, options, message in (
        (["train"], {"model": model, "recipe": "fast"}, "not both"),
        (["train"], {"recipe": "fats"}, "no such recipe"),
        (["train"], {"model": fv.DenseSift()}, "fitted model"),
        ([], {}, "no images"),
        (["train", np.zeros((9, 9))], {}, "not both"),
    ):
        with pytest.raises(fv.InputError, match=message):
            fv.encode(images, "store", **options)
    assert not Path("store").exists()
