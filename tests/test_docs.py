"""The examples in the docs run."""

import re
import tomllib

import pytest
from PIL import Image

import fishervec as fv
from fishervec.pipeline.recipe import read_recipe
from tests import samples


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (samples.ROOT / page).read_text("utf-8"), re.S)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(page, home):
    (home / "photos").symlink_to(home)
    Image.fromarray(samples.stripes("down", 99, samples.TINT)).save("photo.jpg", quality=95)
    pages = page, "docs/large-collections.md", "docs/signature-store.md"
    exec("\n".join(code for own in pages for code in examples(own, "python")), found := {})
    assert found["image"]["path"].endswith("2.png")
    assert fv.load("photos.fv").predict(["photo.jpg"]).tolist() == ["down"]


def test_the_example_of_search(home):
    (home / "photos").symlink_to(home)
    Image.open("test/down/1.png").save("photo.jpg", quality=95)
    exec("\n".join(examples("docs/search.md", "python")), found := {})
    assert len(found["index"].paths_) == 15
    assert fv.load("photos.fvi").search(["photo.jpg"])[0][0].path.endswith("test/down/1.png")


def test_the_examples_of_own_descriptors(home):
    pytest.importorskip("cv2")
    (home / "photos").symlink_to(home)
    Image.new("L", (48, 48)).save("train/down/blank.png")
    exec("\n".join(examples("docs/own-descriptors.md", "python")), found := {})
    assert found["vectors"][:-1].any() and not found["vectors"][-1].any()


def test_both_example_tables_say_the_same(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.jpg").touch()
    found = []
    for text in examples("docs/data.md", "csv"):
        (tmp_path / "labels.csv").write_text(text)
        found.append(fv.read_dataset(tmp_path / "labels.csv").labels)
    assert found == [[["sea"], ["sea", "sunset"], []]] * 2


def test_the_example_recipes():
    recipes = (read_recipe(tomllib.loads(text)) for text in examples("docs/recipes.md", "toml"))
    words = [{name: own[1].n_components for name, own in r.channels.items()} for r in recipes]
    assert words == [{"shape": 64, "color": 32}, {"sift": 256}]
    (passing,) = examples("docs/large-collections.md", "toml")
    assert read_recipe(tomllib.loads(passing)).channels["sift"][1].passes == 2
