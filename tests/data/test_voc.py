import shutil

import numpy as np
import pytest

import fishervec as fv
from fishervec.data.labels import read_labels, read_truth
from tests import samples

LISTS = {
    "cat_train": "a  1\nb -1\nc  0\nd -1\n",
    "potted_plant_train": "a  1\nb  1\nc -1\n",
    "cat_val": "e  1\n",
    "train": "a\nb\nc\nd\n",
}


def flags(labels):
    targets = read_labels(labels, len(labels))
    return (targets.matrix.astype(int) - targets.absent).T.tolist()


@pytest.fixture
def voc(tmp_path):
    samples.write_voc_lists(tmp_path / "VOC2007", LISTS)
    (tmp_path / "VOC2007/JPEGImages").mkdir()
    for name in "abcde":
        (tmp_path / f"VOC2007/JPEGImages/{name}.jpg").touch()
    return tmp_path / "VOC2007"


def test_a_split_gives_tags_with_ignored_labels(voc):
    images, labels = fv.read_dataset(voc, split="train")
    assert images == [voc / "JPEGImages" / f"{name}.jpg" for name in "abcd"]
    assert [list(row) for row in labels] == [["cat", "potted_plant"], ["potted_plant"], [], []]
    assert flags(labels) == [[1, -1, 0, -1], [1, 1, -1, 0]]
    assert fv.read_dataset(voc.parent, split="train").images == images


def test_lists_as_windows_saves_them(voc):
    expected = flags(fv.read_dataset(voc, split="train").labels)
    text = LISTS["cat_train"].replace("  1", "\t+1 ") + "\n"
    (voc / "ImageSets/Main/cat_train.txt").write_text(text, "utf-8-sig", newline="\r\n")
    assert flags(fv.read_dataset(voc, split="train").labels) == expected


@pytest.mark.parametrize(
    ("split", "lists", "message"),
    [
        (None, {}, "needs a split.*train, val"),
        ("test", {}, "has no 'test'.*train, val"),
        ("val", {"cat_val": "e 2"}, "cat_val.txt: line 1 must be an ID"),
        ("val", {"cat_val": "e 1\ne -1"}, "line 2: e is listed again"),
        ("val", {"cat_val": "e 0"}, "has no labels"),
        ("val", {"cat_val": "f 1"}, r"no image JPEGImages.f\.jpg"),
    ],
)
def test_mistakes_are_named(voc, split, lists, message):
    samples.write_voc_lists(voc, lists)
    with pytest.raises(fv.InputError, match=message):
        fv.read_dataset(voc, split=split)


def test_a_split_needs_a_voc_folder(home):
    with pytest.raises(fv.InputError, match="only with a VOC folder"):
        fv.read_dataset("train", split="train")


@samples.needs_data
@pytest.mark.parametrize(
    ("source", "pictures"),
    [("voc2006-text/VOC2006", "PNGImages/{}.png"), ("voc2007-text/VOC2007", "JPEGImages/{}.jpg")],
)
def test_the_real_lists(source, pictures, tmp_path):
    shutil.copytree(
        samples.DATA / source / "ImageSets", tmp_path / "ImageSets", copy_function=shutil.copyfile
    )
    lists = sorted(tmp_path.rglob("*_test.txt"))
    rows = [dict(map(str.split, path.read_text().splitlines())) for path in lists]
    (tmp_path / pictures).parent.mkdir()
    for name in rows[0]:
        (tmp_path / pictures.format(name)).touch()
    images, labels = fv.read_dataset(tmp_path, split="test")
    assert len(images) == len(rows[0]) > 50
    assert flags(labels) == [[int(own[image.stem]) for image in images] for own in rows]


def test_tags_and_masks_say_the_same():
    tags = [fv.Tags([0], ignored=[1]), fv.Tags([0, 1]), []]
    masked = np.ma.masked_equal([[1, 9], [1, 1], [0, 0]], 9)
    for labels in (tags, masked, list(masked)):
        assert flags(labels) == [[1, 1, -1], [0, 1, -1]]


def test_tags_keep_what_they_ignore_in_an_array():
    tags = np.array([fv.Tags(["a"], ["b"]), fv.Tags(["b"]), fv.Tags(["a"])])
    assert flags(tags[[1, 0]]) == [[-1, 1], [1, 0]]
    assert tags[0] != tags[2]


def test_a_label_can_be_ignored_in_images_of_which_none_has_it():
    truth = read_truth([fv.Tags(["a"], ["b", "new"]), []], 2, np.array(["a", "b"]), "lists")
    assert truth.known.tolist() == [[True, False], [True, True]]
