import csv
import io
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import fishervec as fv
from tests import samples


def test_train_evaluate_and_info(home, run):
    status, out, err = run("train", "train", "-o", "new.fv", "--recipe", "fast", "--seed", 3)
    assert status == 0
    assert re.search(r"mean class accuracy +1\.000  0\.7\d\d to 1\.000", out)
    assert "weakest classes" in out
    assert run("info", "new.fv")[1].endswith(out)
    assert "3 classes from 15 images" in err
    figures = json.loads(run("evaluate", "new.fv", "test", "--format", "json")[1])
    assert list(figures.pop("classes")) == list(samples.TEXTURES)
    best = ["accuracy", "mean_class_accuracy", "mean_auc", "mean_average_precision", "mean_max_f1"]
    rest = {"images": 6, "mean_f1": 1, "mean_eer": 0, "calibration_error": 0, "seen_in_training": 0}
    assert figures == pytest.approx(dict.fromkeys(best, 1) | rest, abs=1e-3)
    assert "mean class accuracy 1.000" in " ".join(run("evaluate", "new.fv", "test")[1].split())
    described = " ".join(run("info", "new.fv")[1].split())
    for fact in ("recipe fast seed 3", "15 images", "DenseSift(bin_sizes=(4, 12)", "diagonal 5"):
        assert fact in described


def test_a_class_is_added_from_a_cache_beside_the_images(home, run):
    shutil.move("train/down", "down")
    options = ("--cache", "train/cache", "--recipe", "fast")
    assert run("train", "train", "-o", "old.fv", *options, "--no-estimate")[:2] == (0, "")
    shutil.move("down", "train/down")
    _, out, err = run(
        "train", "train", "-o", "new.fv", *options, "--vocabulary", "old.fv", "--format", "json"
    )
    assert "Encoded 5 images; 10 were in the cache" in err
    assert list(json.loads(out)["classes"]) == list(samples.TEXTURES)


def test_report_explain_and_vocabulary(home, run, model):
    plain = run("evaluate", "model.fv", "test")[1]
    assert run("evaluate", "model.fv", "test", "--report", "r.html")[:2] == (0, plain)
    assert "6 images, 3 classes" in (home / "r.html").read_text("utf-8")
    image = "test/down/0.png"
    assert run("explain", "model.fv", image, "-o", "a.png")[1].startswith("down (")
    assert (
        run("explain", "model.fv", image, "-o", "a.png", "--label", "across")[1] == "across (0%)\n"
    )
    assert Image.open("a.png").tobytes() == model.explain(image, "across").picture().tobytes()
    assert run("info", "model.fv", "test", "-o", "w.png")[:2] == run("info", "model.fv")[:2]
    expected = model.encoder_.picture(fv.read_dataset("test").images)
    assert Image.open("w.png").tobytes() == expected.tobytes()
    assert "takes both" in run("info", "model.fv", "test")[2]


def test_top_labels_and_unsure_in_every_format(home, run, model):
    Image.fromarray(samples.stripes("down", 9, strength=0)).save("plain.png")
    paths = ["test/down/0.png", "plain.png"]
    chances = model.predict_proba(paths)
    found = json.loads(run("predict", "model.fv", *paths, "--top", 2, "--format", "json")[1])
    assert [row["labels"] for row in found] == model.classes_[np.argsort(-chances)[:, :2]].tolist()
    command = ("predict", "model.fv", *paths, "--min-confidence", chances.max(axis=1).mean())
    found = json.loads(run(*command, "--format", "json")[1])
    assert [(row["labels"], row.get("unsure")) for row in found] == [(["down"], None), ([], True)]
    rows = csv.DictReader(io.StringIO(run(*command, "--format", "csv")[1]))
    assert [row["labels"] for row in rows] == ["down", "unsure"]
    assert run(*command)[1].splitlines()[2].split()[:2] == ["plain.png", "unsure;"]
    assert run(*command[:-1], 80)[:2] == (1, "")


def test_a_table_of_tags(home, run):
    tags = {"across": "1,0", "down": "0,1", "diagonal": "1,1"}
    rows = [f"{path},{tags[path.parent.name]}\n" for path in fv.read_dataset("train").images]
    (home / "tags.csv").write_text("image,rows,columns\n" + "".join(rows))
    assert run("train", "tags.csv", "-o", "tags.fv", "--recipe", "fast")[0] == 0
    assert "accuracy" not in json.loads(
        run("evaluate", "tags.fv", "tags.csv", "--format", "json")[1]
    )
    found = json.loads(run("predict", "tags.fv", "test", "--format", "json")[1])
    assert [sorted(row["labels"]) for row in found[::2]] == [
        ["rows"],
        ["columns", "rows"],
        ["columns"],
    ]


def test_predict_agrees_with_python_in_every_format(home, run, model):
    paths = ["test/down/0.png", "test/across/0.png", "test/across/1.png"]
    scores, labels = model.predict_proba(paths).tolist(), ["down", "across", "across"]
    arguments = ("predict", "model.fv", paths[0], "test/across")
    assert json.loads(run(*arguments, "--format", "json")[1]) == [
        {"path": path, "labels": [label], "scores": dict(zip(samples.TEXTURES, row, strict=True))}
        for path, label, row in zip(paths, labels, scores, strict=True)
    ]
    rows = list(csv.DictReader(io.StringIO(run(*arguments, "--format", "csv")[1])))
    assert [(row["path"], row["labels"]) for row in rows] == list(zip(paths, labels, strict=True))
    assert float(rows[0]["down"]) == pytest.approx(scores[0][2], abs=1e-6)
    assert run(*arguments)[1].splitlines()[1].split() == [paths[0], "down", f"({scores[0][2]:.0%})"]


def test_predict_reports_a_bad_file_and_carries_on(home, run):
    status, out, err = run("predict", "model.fv", "gone.jpg", "test/down/0.png", "--format", "json")
    bad, good = json.loads(out)
    assert (status, err) == (1, "error: gone.jpg: No such file or directory\n")
    assert (bad, good["labels"]) == (
        {"path": "gone.jpg", "error": "No such file or directory"},
        ["down"],
    )


def test_file_names_stay_text(home, run):
    name = "=SUM(1)\x1b[31m[bold]\u202f.png"
    shutil.copy("test/down/0.png", name)
    assert "=SUM(1)\\x1b[31m[bold]\u202f.png" in run("predict", "model.fv", name)[1]
    assert (
        run("predict", "model.fv", name, "--format", "csv")[1].splitlines()[1].startswith("'=SUM")
    )


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("train nowhere -o new.fv", "nowhere"),
        ("train hollow -o new.fv", "hollow"),
        ("train empty.csv -o new.fv", "empty.csv"),
        ("train broken -o new.fv", "broken/down/1.png"),
        ("train train -o nowhere/new.fv", "nowhere/new.fv"),
        ("train train -o test/down/0.png", "test/down/0.png"),
        ("train train -o new.fv --recipe nothing.toml", "nothing.toml"),
        ("train train -o new.fv --vocabulary empty.csv", "empty.csv"),
        ("train train -o ./model.fv --vocabulary model.fv", "model.fv"),
        ("train train -o test", "test"),
        ("train . -o new.fv", "."),
        ("evaluate gone.fv test", "gone.fv"),
        ("evaluate model.fv broken", "broken/down/1.png"),
        ("predict model.fv hollow", "hollow"),
        ("predict test/down/0.png model.fv", "test/down/0.png"),
        ("info empty.csv", "empty.csv"),
        ("demo train", "train"),
        ("train train -o new.fv --cache test", "test"),
        ("evaluate model.fv test --report model.fv", "model.fv"),
        ("explain model.fv test/down/0.png -o test/down/0.png", "test/down/0.png"),
        ("explain model.fv test/down/0.png -o test/down/1.png", "test/down/1.png"),
        ("explain model.fv test/down/0.png -o why.jpg", "why.jpg"),
        ("explain model.fv broken/down/1.png -o why.png", "broken/down/1.png"),
        ("info model.fv test -o test/down/1.png", "test/down/1.png"),
    ],
)
def test_bad_input_gets_one_line_that_names_it(home, run, command, named):
    (home / "hollow").mkdir()
    (home / "empty.csv").touch()
    shutil.copytree("train", "broken")
    (home / "broken/down/1.png").write_text("not a picture")
    status, out, err = run(*command.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith("error: ")
    assert f"{named}: " in err
    assert not (home / "new.fv").exists()


@pytest.mark.parametrize(
    ("rows", "command", "advice"),
    [
        ("0,a 1,a 2,a", "train labels.csv -o new.fv", "every image is 'a'.* add another"),
        ("0,a 1,a 2,b", "train labels.csv -o new.fv", "at least two images; add some of 'b'"),
        ("0,a 1,b 0,b", "train labels.csv -o new.fv", "line 4: .* listed again.* keep one row"),
        ("0,down 1,up", "evaluate model.fv labels.csv", "not trained on 'up'.* train again"),
        ("0,a 1,a 2,b 3,b", "train labels.csv -o new.fv --recipe r.toml", "did you mean pixels"),
        ("0,a", "train labels.csv -o gone/new.fv", "does not exist; make it first"),
    ],
)
def test_a_mistake_gets_one_line_that_says_what_to_do(home, run, rows, command, advice):
    (home / "labels.csv").write_text("\n".join(["image,label", *rows.split()]))
    (home / "r.toml").write_text('base = "fast"\npixles = 9000')
    status, _, err = run(*command.split(), "--images", "train/down")
    assert status == 1
    assert re.fullmatch(f"error: .*{advice}.*\n", err)


@pytest.mark.parametrize("command", ["train labels.csv -o new.fv", "evaluate model.fv labels.csv"])
def test_unreadable_images_are_all_named_or_skipped(home, run, command):
    rows = [f"{path},{label},me\n" for path, label in zip(*fv.read_dataset("train"), strict=True)]
    (home / "labels.csv").write_text("image,kind,by\n" + "".join(rows))
    (home / "train/across/1.png").unlink()
    (home / "train/down/4.png").write_text("not a picture")
    arguments = [*command.split(), "--label-column", "kind"]
    assert run(*arguments) == (
        1,
        "",
        "error: train/across/1.png: No such file or directory\n"
        "error: train/down/4.png: not a readable image. "
        "Repair or remove these 2 images, or give --skip-unreadable\n",
    )
    status, out, err = run(*arguments, "--skip-unreadable")
    assert (status, err.count("Leaving out train/")) == (0, 2)
    assert re.search("from 13 images|images +13", out + err)


def test_labels_stay_text(home, run):
    for old, new in zip(samples.TEXTURES, ["path", "@x;=1", "\x1b]0;[red]"], strict=True):
        (home / "train" / old).rename(home / "train" / new)
    shutil.copy("train/path/0.png", "train/\x1b]0;[red]/copy.png")
    commands = ["train train -o new.fv", "info new.fv", "evaluate new.fv train"]
    for command in [*commands, "predict new.fv train", "predict new.fv train --format csv"]:
        status, out, err = run(*command.split())
        assert (status, "\x1b" in out + err, "\\x1b]0;[red]" in out + err) == (0, False, True)
    assert out.startswith("path,labels,\\x1b]0;[red],'@x;'=1,path (class),error\n")


def test_progress_goes_to_a_terminal_on_standard_error(home, run, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    _, out, err = run("evaluate", "model.fv", "test", "--format", "json")
    assert json.loads(out)["images"] == 6
    assert "Predicting" in err
    assert "6/6" in err


def test_the_demo_learns_real_pictures(run, tmp_path):
    pytest.importorskip("skimage")
    status, out, _ = run("demo", tmp_path / "demo")
    (line,) = [line for line in out.splitlines() if line.startswith("accuracy")]
    assert status == 0
    assert float(line.split()[-1]) > 0.9
    assert "cat" in fv.load(tmp_path / "demo" / "demo.fv").classes_
    assert "confident mistakes" in (tmp_path / "demo" / "report.html").read_text("utf-8")
    picture = np.asarray(Image.open(tmp_path / "demo" / "explanation.png"), float)
    brick, cat = np.array_split(picture[..., 0] - picture[..., 2], 2, axis=1)
    assert cat.mean() > brick.mean() + 20


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fishervec", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "sklearn", "numpy"}


def test_a_voc_folder_with_a_borrowed_vocabulary(home, run):
    (home / "VOC/PNGImages").mkdir(parents=True)
    lists = {}
    for split in ("train", "test"):
        for path, label in zip(*fv.read_dataset(split), strict=True):
            shutil.copy(path, f"VOC/PNGImages/{(name := f'{split}_{label}{path.stem}')}.png")
            for tag in ("across", "down"):
                flag = {tag: 1, "diagonal": 0 if tag == "down" else -1}.get(label, -1)
                lists[f"{tag}_{split}"] = lists.get(f"{tag}_{split}", "") + f"{name} {flag}\n"
    samples.write_voc_lists(home / "VOC", lists)
    assert "--split" in run("train", "VOC", "-o", "voc.fv")[2]
    assert (
        run("train", "VOC", "--split", "train", "-o", "voc.fv", "--vocabulary", "model.fv")[0] == 0
    )
    assert "channels from another model" in " ".join(run("info", "voc.fv")[1].split())
    options = ("--split", "test", "--convention", "voc", "--format", "json")
    out = run("evaluate", "voc.fv", "VOC", *options)[1]
    assert (json.loads(out)["images"], json.loads(out)["mean_average_precision"]) == (6, 1)


@pytest.mark.parametrize(
    ("system", "fact"),
    [
        ("perronnin2007", "128 values trained on"),
        ("perronnin2007-bow-supervised", "16 values for each class"),
        ("perronnin2007-map", "classifier MapDecoder channel"),
    ],
)
def test_info_on_the_papers_systems(home, run, system, fact):
    fv.ImageClassifier(samples.small(system)).fit(*fv.read_dataset("train")).save("new.fv")
    assert fact in " ".join(run("info", "new.fv")[1].split())


def test_boosting_on_ica_filters_from_a_vcdt_file(home, run):
    for part in ("train", "test"):
        lines = (
            f"{path} {int(label == 'across')} {int(label != 'down')}\n"
            for path, label in zip(*fv.read_dataset(part), strict=True)
        )
        (home / f"{part}.txt").write_text("".join(lines))
    (home / "boost.toml").write_text(
        'base = "leborgne2011"\npixels = 2304\nchannels.ica.descriptor.n_filters = 16\n'
        'classifier = { type = "SharedBoosting", n_rounds = 2000 }\n'
    )
    assert run("train", "train.txt", "-o", "new.fv", "--recipe", "boost.toml")[0] == 0
    figures = json.loads(run("evaluate", "new.fv", "test.txt", "--format", "json")[1])
    assert {name: own["images"] for name, own in figures["classes"].items()} == {"0": 2, "1": 4}
    assert figures["mean_eer"] == 0
    stumps = len(fv.load("new.fv").classifier_.steps_)
    assert f"SharedBoosting, {stumps:,} stumps" in run("info", "new.fv")[1]


def test_encode_prints_its_folder_and_resumes(home, run):
    status, out, err = run("encode", "train", "-o", "store", "--model", "model.fv")
    assert (status, err) == (0, "Encoded 15 images; 0 were in the store\n")
    assert len((home / out.strip() / "images.jsonl").read_text().splitlines()) == 15
    (home / "test/broken.png").write_text("not a picture")
    status, _, err = run("encode", "train", "test", "-o", "store", "--model", "model.fv")
    assert status == 1 and "broken.png" in err
    again = run(
        "encode", "train", "test", "-o", "store", "--model", "model.fv", "--skip-unreadable"
    )
    assert again[:2] == (0, out) and "Encoded 0 images; 21 were" in again[2]
