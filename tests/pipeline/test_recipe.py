import pytest

import fishervec as fv
from fishervec.pipeline.recipe import read_recipe

TEXT = """
[channels.shape]
descriptor = { type = "DenseSift", step = 8 }
encoder = { type = "FisherVector", n_components = 4 }
"""


def test_built_in_recipes_have_the_three_channels():
    channels = {name: list(read_recipe(name).channels) for name in ("default", "fast")}
    assert channels == dict.fromkeys(["default", "fast"], ["sift", "patches", "color"])  # noqa: RUF024


def test_a_file_sets_what_it_names_and_leaves_the_rest(tmp_path):
    (path := tmp_path / "mine.toml").write_text(TEXT + "[classifier]\nC = 2", "utf-8-sig")
    assert read_recipe(path).classifier.C == 2
    descriptor, encoder = read_recipe(path).channels["shape"]
    assert (descriptor.step, descriptor.root, encoder.n_components) == (8, True, 4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("step", "stpe", "channel shape: descriptor: unknown key 'stpe'; did you mean step"),
        ("8", "-1", "step must be a whole number"),
        ("DenseSift", "Sift", "one of DenseSift"),
        ("channels", "channel", "did you mean channels"),
        ("n_components = 4", 'gradients = ["mean"]', "one of weights, means"),
        ("n_components = 4", "pyramid = [1, 2]", r"\(rows, columns\)"),
        ("8 }", "8", "not valid TOML"),
    ],
)
def test_mistakes_are_located(old, new, message, tmp_path):
    (path := tmp_path / "mine.toml").write_text(TEXT.replace(old, new))
    with pytest.raises(fv.InputError, match=rf"mine\.toml: .*{message}"):
        read_recipe(path)


def test_a_recipe_needs_a_number_of_pixels():
    with pytest.raises(fv.InputError, match=r"pixels must be .* not None"):
        read_recipe({"pixels": None})


def test_an_unknown_name_lists_the_known():
    with pytest.raises(fv.InputError, match=r"quick: no such recipe.*default, dinov2, fast"):
        read_recipe("quick")


def test_a_recipe_changes_only_what_it_names_of_its_base():
    channels = {"sift": {"encoder": {"pca": 7}}, "patches": {"encoder": {"type": "BagOfWords"}}}
    recipe = read_recipe({"base": "fast", "channels": channels | {"color": False}})
    (descriptor, changed), (_, replaced) = recipe.channels.values()
    assert (descriptor.step, changed.pca, changed.positions) == (8, 7, True)
    assert replaced.get_params() == fv.BagOfWords().get_params()
