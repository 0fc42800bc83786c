import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import fishervec as fv
from experiments.leborgne2011 import report, systems
from experiments.leborgne2011.__main__ import main
from experiments.leborgne2011.variants import encode_once
from tests import samples


@pytest.mark.slow
def test_one_command_writes_every_table_and_plot(home, monkeypatch):
    system = systems.system
    monkeypatch.setattr(systems, "system", lambda *parts: system(*parts) | {"pixels": 60 * 60})
    monkeypatch.setattr(systems, "TABLE_3", {64: systems.TABLE_3[64]})
    monkeypatch.setattr(report, "OUR_RECIPES", ["fast"])
    shutil.copy("test/down/0.png", "test/across/wrong.png")  # so that not every figure is 100
    main(["train", "test", "--tags", "train", "test", "-o", "out", "--splits", "1", "--each", "5"])
    text = (home / "out/report.md").read_text("utf-8")
    assert text.count("\n## ") == 8
    assert "| 64 filters, 16 knots | 88.9 (75.11) |" in text
    assert "| The recipe `fast` | 88.9 |" in text
    for name in ("figure-1", "figure-1-with-images", "filters"):
        with Image.open(home / f"out/{name}.png") as plot:
            assert plot.convert("L").getextrema() == (0, 255)


def test_shared_statistics_give_each_encoders_own_signatures():
    sets = fv.PixelPatches(size=3).transform(samples.textures(2)[0])
    variants = [{}, {"signature": "simple"}, {"basis": "cubic"}, {"basis": "natural"}, {"pca": 4}]
    encoders = {str(own): fv.SplineFisherVector(4, **own).fit(sets) for own in variants}
    for name, matrix in encode_once(encoders, sets).items():
        assert_array_equal(matrix, encoders[name].transform(sets))


def test_splits_are_balanced_disjoint_and_differ(home):
    dataset = fv.read_dataset("train")
    (train, test), (other, _) = (report.split_classes(dataset, 3, seed) for seed in (0, 1))
    assert sorted(train.images + test.images) == dataset.images
    assert np.unique(train.labels, return_counts=True)[1].tolist() == [3, 3, 3]
    assert [path.parent.name for path in test.images] == test.labels
    assert train.images != other.images
    with pytest.raises(SystemExit, match="error: 'across' has 5 images, and 100 are for training"):
        main(["train", "-o", "out"])
