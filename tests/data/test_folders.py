import os
import unicodedata

import pytest
from PIL import Image

import fishervec as fv
from tests.samples import touch


def read(folder):
    images, labels = fv.read_dataset(folder)
    return {str(p.relative_to(folder)): label for p, label in zip(images, labels, strict=True)}


def test_class_folders(tmp_path, caplog):
    wanted = ["chat noir/2.JPG", "chat noir/inner/1.png", "été/1.jpeg", "été/2.HEIC"]
    touch(tmp_path, *wanted, "été/._1.jpeg", "été/Thumbs.db", "__MACOSX/1.jpg", "empty/.DS_Store")
    (tmp_path / "drive").symlink_to(tmp_path / "unmounted")
    touch(tmp_path, "loose.png", "été/raw.NEF", "été/.ipynb_checkpoints/1.jpg")
    images, labels = fv.read_dataset(tmp_path)
    assert images == [tmp_path / name for name in wanted]
    assert labels == ["chat noir", "chat noir", "été", "été"]
    for warning in ("loose.png", "no images: 'empty'", "raw.NEF", "leads nowhere"):
        assert warning in caplog.text


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "data/cat/1.jpg", "dogs/2.jpg", "more/3.jpg", "beside/4.jpg")
    links = {
        "data/dog": "dogs",
        "data/cat/more": "more",
        "data/cat/self": "data/cat",
        "data/cat/top": "data",
        "data/cat/above": ".",
        "data/cat/dog": "dogs",
        "data/cat/knot": "data/cat/knot",
        "more/back": "data/cat",
        "data/up": ".",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    expected = {"cat/1.jpg": "cat", "cat/more/3.jpg": "cat", "dog/2.jpg": "dog"}
    assert read(tmp_path / "data") == expected


def test_an_image_needs_no_extension_and_a_pipe_is_none(tmp_path):
    touch(tmp_path, "cat/README")
    Image.new("L", (2, 2)).save(tmp_path / "cat/download", "PNG")
    os.mkfifo(tmp_path / "cat/pipe.jpg")
    assert read(tmp_path) == {"cat/download": "cat"}


def test_accents_from_macos_give_the_same_label(tmp_path):
    touch(tmp_path, unicodedata.normalize("NFD", "été/1.jpg"))
    assert fv.read_dataset(tmp_path).labels == ["été"]


def test_one_file_in_two_classes_is_refused(tmp_path):
    touch(tmp_path, "cat/1.jpg", "dog/2.jpg")
    (tmp_path / "dog/1.jpg").symlink_to(tmp_path / "cat/1.jpg")
    with pytest.raises(fv.InputError, match=r"cat/1\.jpg and .*dog/1\.jpg are one file"):
        fv.read_dataset(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        "train test",
        "Train Val docs",
        "seg_train seg_test",
        "training_set test_set",
        "train test1",
        "TrainImages PublicTest",
        "1_traindata 2_test",
        "test valid",
    ],
)
def test_the_parts_of_a_data_set_are_not_classes(names, tmp_path):
    touch(tmp_path, *(f"{name}/cat/1.jpg" for name in names.split()))
    with pytest.raises(fv.InputError, match=rf"parts of a data set.*{names.split()[0]}$"):
        fv.read_dataset(tmp_path)


def test_a_folder_too_high_or_unpacked_twice_is_refused(tmp_path):
    touch(tmp_path, "a/data/train/x/1.jpg", "a/data/test/x/1.jpg")
    with pytest.raises(fv.InputError, match=r"such as .*a/data/train$"):
        fv.read_dataset(tmp_path / "a")
    touch(tmp_path, "b/x/1.jpg", "b/y/1.jpg", "b/all/x/1.jpg", "b/all/y/1.jpg")
    with pytest.raises(fv.InputError, match="b/all holds the class folders again"):
        fv.read_dataset(tmp_path / "b")


def test_a_train_can_be_a_class(tmp_path):
    touch(tmp_path, "bus/1.jpg", "test_tube/1.jpg", "train/1.jpg")
    assert fv.read_dataset(tmp_path).labels == ["bus", "test_tube", "train"]
