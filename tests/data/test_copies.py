import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from fishervec.data import copies
from fishervec.data.folds import assign_folds
from fishervec.data.labels import read_labels
from fishervec.data.reader import ImageReader
from tests import samples


def find(images, labels):
    reader = ImageReader(images, 64 * 64, noting=True)
    assert not reader.find_unreadable(1)
    targets = read_labels(labels, len(images))
    return copies.find_copies(reader.notes.fingerprints, reader.notes.sketches, targets, 2)


def partition(groups):
    return sorted(np.flatnonzero(groups == own).tolist() for own in set(groups))


def jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=40)
    return Image.open(file)


@pytest.mark.parametrize(
    "change",
    [
        jpeg,
        lambda image: image.resize((50, 70)),
        lambda image: image.convert("L"),
        lambda image: ImageEnhance.Brightness(image).enhance(0.6),
        *(lambda image, way=way: image.transpose(way) for way in Image.Transpose),
    ],
)
def test_a_photograph_is_grouped_with_its_copy_alone(change):
    photograph = Image.fromarray(pytest.importorskip("skimage.data").astronaut())
    tiles = [
        photograph.crop((x, y, x + 128, y + 100)) for x in (0, 140, 280) for y in (0, 130, 260)
    ]
    found = find(tiles + list(map(change, tiles)), list("abc") * 6)
    assert partition(found.groups) == [[index, index + 9] for index in range(9)]
    assert not found.parted.any()


def test_a_fixed_cameras_view_makes_no_group():
    scene = samples.clouds(64, 64)
    frames = [(scene * 0.9 + 0.1 * samples.clouds(64, 64, seed=1 + n) ** 4) for n in range(20)]
    found = find([*frames, frames[3]], [0, 1] * 10 + [1])
    assert [own for own in partition(found.groups) if len(own) > 1] == [[3, 20]]
    assert not found.parted.any()


def test_a_class_that_is_mostly_one_picture_has_its_copies_left_out():
    pictures = [samples.clouds(64, 64, seed=seed) for seed in range(9)]
    found = find([pictures[0] * (1 - n / 99) for n in range(7)] + pictures[1:], [0] * 11 + [1] * 4)
    assert found.parted.tolist() == [True] * 7 + [False] * 8


def test_blank_images_are_copies_only_if_they_are_equal():
    found = find([np.full((9, 9), n / 9) for n in (1, 2, 3, 4, 1, 5)], [0, 1] * 3)
    assert partition(found.groups) == [[0, 4], [1], [2], [3], [5]]


def test_copies_are_found_among_many_images(monkeypatch):
    monkeypatch.setattr(copies, "_NEIGHBOURS", 64)
    rng = np.random.default_rng(0)
    originals = rng.integers(-100, 100, (700, 16, 16))
    sketches = np.vstack([originals, originals[..., ::-1] + rng.integers(-2, 3, originals.shape)])
    targets = read_labels([0, 1] * 700, 1400)
    groups = copies.find_copies(np.arange(1400), sketches.astype(np.int8), targets, 2).groups
    assert partition(groups) == [[index, index + 700] for index in range(700)]


def test_folds_keep_groups_whole_and_classes_even():
    targets = replace(read_labels([0] * 30 + [1] * 10, 40), groups=np.arange(40) // 2)
    folds = assign_folds(targets, 5, np.random.default_rng(0))
    assert (folds[::2] == folds[1::2]).all()
    assert [targets.matrix[folds == fold].sum(axis=0).tolist() for fold in range(5)] == [[6, 2]] * 5
