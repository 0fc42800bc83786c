"""The examples in the docs run."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer
from PIL import Image

import fishervec as fv
from fishervec.cli.main import app
from fishervec.pipeline.recipe import read_recipe
from tests import samples

PAGES = ["README.md", *sorted(f"docs/{own.name}" for own in samples.ROOT.glob("docs/*.md"))]

# The pages, by language, whose examples some test reads. The Python of deep-tokens is run in
# descriptors/test_deep.py, and the papers' commands in experiments/.
TESTED = {
    "python": "README python large-collections signature-store search own-descriptors deep-tokens "
    "contributing",
    "sh": "README command-line search large-collections data deep-tokens benchmarks "
    "perronnin2007 leborgne2011",
    "toml": "recipes large-collections",
    "json": "command-line search",
    "csv": "data",
    "text": "data",
    "": "command-line",
}


def blocks(page):
    return re.findall(r"```(\w*)\n(.*?)```", (samples.ROOT / page).read_text("utf-8"), re.S)


def examples(page, language):
    return [code for own, code in blocks(page) if own == language]


def commands(*codes):
    lines = (shlex.split(line, comments=True) for code in codes for line in code.splitlines())
    return list(filter(None, lines))


def run_all(run, lines):
    """Run those that are fishervec's, and return their outputs and messages."""
    results = [run(*words[1:]) for words in lines if words[0] == "fishervec"]
    assert results and not any(status for status, _, _ in results), results
    return [out + err for _, out, err in results]


@pytest.fixture
def photos(home):
    for part in ("train", "test"):
        shutil.copytree(part, f"photos/{part}")
    Image.open("test/down/1.png").save("photo.jpg", quality=95)


def test_no_page_has_examples_that_are_passed_over():
    for page in PAGES:
        for language, _ in blocks(page):
            assert Path(page).stem in TESTED.get(language, "").split(), (page, language)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(page, photos):
    exec("\n".join(examples(page, "python")), {})
    assert fv.load("photos.fv").predict(["photo.jpg"]).tolist() == ["down"]


def test_the_examples_of_a_store(photos):
    encoding, _ = examples("docs/large-collections.md", "python")  # the other needs a cluster
    exec("\n".join([encoding, *examples("docs/signature-store.md", "python")]), found := {})
    assert found["image"]["path"].endswith("2.png")


def test_the_example_of_search(photos):
    exec("\n".join(examples("docs/search.md", "python")), found := {})
    assert len(found["index"].paths_) == 15
    assert fv.load("photos.fvi").search(["photo.jpg"])[0][0].path.endswith("test/down/1.png")


def test_the_examples_of_own_descriptors(photos):
    pytest.importorskip("cv2")
    Image.new("L", (48, 48)).save("photos/train/down/blank.png")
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


def test_the_example_of_a_vcdt_file(tmp_path):
    samples.touch(tmp_path, "27-27700.jpg", "27-27704.jpg")
    (tmp_path / "labels.txt").write_text(*examples("docs/data.md", "text"))
    labels = fv.read_dataset(tmp_path / "labels.txt").labels
    assert list(map(list, labels)) == [["1", "4"], ["1", "3"]]


def test_the_example_recipes():
    recipes = (read_recipe(tomllib.loads(text)) for text in examples("docs/recipes.md", "toml"))
    words = [{name: own[1].n_components for name, own in r.channels.items()} for r in recipes]
    assert words == [{"shape": 64, "color": 32}, {"sift": 256}]
    (passing,) = examples("docs/large-collections.md", "toml")
    assert read_recipe(tomllib.loads(passing)).channels["sift"][1].passes == 2


def test_the_synopsis_has_every_command_with_its_options():
    usages, groups = examples("docs/command-line.md", "")[0].split("\n\n")
    for name, options in re.findall(r"^([A-Z ]+):(.*(?:\n .*)*)", groups, re.M):
        usages = usages.replace(f"[{name}]", options)
    shown = {
        own.split()[0]: set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", own))
        for own in usages.replace("--no-estimate", "--estimate").split("fishervec ")[1:]
    }
    assert shown == {
        name: {own.opts[-1] for own in command.params if own.param_type_name == "option"}
        for name, command in typer.main.get_command(app).commands.items()
    }


def test_the_targets_of_make_exist():
    lines = commands(*(code for page in PAGES for code in examples(page, "sh")))
    targets = re.findall(r"^([\w-]+):", (samples.ROOT / "Makefile").read_text("utf-8"), re.M)
    assert {words[1] for words in lines if words[0] == "make"} <= set(targets)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/search.md"])
def test_commands_on_a_folder_of_photos(page, photos, run):
    said = "".join(run_all(run, commands(*examples(page, "sh"))))
    assert re.search(r"^photo\.jpg\n.*test/down/1\.png$", said, re.M)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["docs/command-line.md", "docs/large-collections.md"])
def test_commands_that_share_signatures(page, home, run):
    Path("train").rename("photos")
    Path("test").rename("more-photos")
    said = run_all(run, commands(examples(page, "sh")[0]))
    assert "Encoded 0 images; 15 were in the cache" in said[-1]


@pytest.mark.slow
def test_the_commands_on_a_voc_folder(home, run):
    (voc := home / "VOCdevkit/VOC2007").joinpath("JPEGImages").mkdir(parents=True)
    for folder, split in ("train", "trainval"), ("test", "test"):
        lists = {f"{tag}_{split}": "" for tag in samples.TEXTURES}
        for number, (path, label) in enumerate(zip(*fv.read_dataset(folder), strict=True)):
            Image.open(path).save(voc / f"JPEGImages/{split}{number}.jpg", quality=95)
            for name in lists:
                lists[name] += f"{split}{number} {1 if name.startswith(label) else -1}\n"
        samples.write_voc_lists(voc, lists)
    said = run_all(run, commands(*examples("docs/data.md", "sh")))
    assert re.search(r"mean average precision +1\.000", said[-1])


@pytest.mark.slow
def test_the_samples_of_json_have_the_keys_of_real_output(photos, run):
    run("index", "photos", "-o", "photos.fvi")
    for page, command in (
        ("docs/command-line.md", ("predict", "model.fv")),
        ("docs/search.md", ("search", "photos.fvi")),
    ):
        shown = json.loads(*examples(page, "json"))
        found, gone = json.loads(run(*command, "photo.jpg", "gone.jpg", "--format", "json")[1])
        assert (found.keys(), gone) == (shown[0].keys(), shown[-1])


@pytest.mark.slow
def test_the_commands_of_deep_tokens(photos, run, monkeypatch, capsys):
    pytest.importorskip("transformers")
    try:
        fv.DeepTokens().fit()
    except fv.InputError as error:
        pytest.skip(str(error))
    _, training, experiment = commands(*examples("docs/deep-tokens.md", "sh"))
    run_all(run, [training])
    assert fv.load("photos.fv").predict(["photo.jpg"]).tolist() == ["down"]

    _, _, module, folder = experiment
    samples.write_textures(Path(folder), 20)  # a tenth must have two of each class
    monkeypatch.setattr(f"{module}.LAYERS", {112: (12,)})  # the cheapest row
    monkeypatch.setattr(sys, "argv", [module, folder])
    sys.modules[module].main()
    row = capsys.readouterr().out.splitlines()[-1]
    assert row.startswith("| 112 | 12 |") and float(row.split()[5]) > 90


@pytest.mark.slow
def test_the_examples_of_a_cluster(home, run):
    distributed = pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    code = examples("docs/large-collections.md", "sh")[1].replace("/data/photos", "train")
    code = re.sub(r"\d+(\.\d+){3}", "127.0.0.1", code).replace("8786", port)
    scheduler, worker, encoding = commands(code.replace("auto", "1"))
    assert encoding[-1] == worker[2] == f"tcp://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        for words in [*scheduler, "--port", port], [*worker, "--local-directory", "."]:
            command = [sys.executable, "-m", *words, *loopback]
            process = stack.enter_context(subprocess.Popen(command, start_new_session=True))
            stack.callback(os.killpg, process.pid, signal.SIGKILL)  # a worker has a child
        client = stack.enter_context(
            distributed.Client(worker[2], timeout=120, set_as_default=False)
        )
        client.wait_for_workers(1, timeout=120)
        assert "Encoded 15 images" in run_all(run, [encoding])[0]

        images, labels = fv.read_dataset("train")
        found = {"fv": fv, "client": client, "images": images, "labels": labels}
        exec(examples("docs/large-collections.md", "python")[1], found)
    assert found["model"].score(*fv.read_dataset("test")) == 1
