import csv
import io
import json
import shutil
import sys
from pathlib import Path

import pytest

import fishervec as fv
from tests import samples


@pytest.fixture
def photos(home, run):
    paths = samples.write_pictures("photos", range(6))
    shutil.copy(paths[1], "photos/=<b>\x1b.png")
    assert run("index", "photos", "-o", "p.fvi", "--bytes", 64)[:2] == (0, "")
    return paths


def test_every_format_says_what_python_does(photos, run, home):
    (expected,) = fv.load("p.fvi").search(photos[:1], 3)
    arguments = "search", "p.fvi", photos[0], "gone.jpg", "--top", 3
    status, out, err = run(*arguments, "--format", "json")
    assert (status, err) == (1, "error: gone.jpg: No such file or directory\n")
    matches = [{"path": own.path, "score": round(own.score, 6)} for own in expected]
    error = {"path": "gone.jpg", "error": "No such file or directory"}
    assert json.loads(out) == [{"path": photos[0], "matches": matches}, error]
    rows = list(csv.DictReader(io.StringIO(run(*arguments, "--format", "csv")[1])))
    assert [float(row["score"]) for row in rows[:3]] == [own["score"] for own in matches]
    assert [row["rank"] + row["error"] for row in rows] == ["1", "2", "3", error["error"]]
    lines = run(*arguments)[1].splitlines()
    assert lines[1].split() == [f"{expected[0].score:.3f}", str(home / photos[0])]


def test_names_stay_text_in_lists_and_sheets(photos, run, home):
    (group,) = json.loads(run("duplicates", "p.fvi", "--format", "json")[1])
    assert [(Path(own["path"]).name, own["score"]) for own in group] == [
        ("1.png", 1),
        ("=<b>\x1b.png", pytest.approx(1)),
    ]
    Path(photos[5]).unlink()
    for command, pictures in (("duplicates", "p.fvi"), 2), (("search", "p.fvi", photos[1]), 7):
        for form in ("table", "csv"):
            out = run(*command, "--format", form, "--report", "sheet.html")[1]
            assert "=<b>\\x1b.png" in out
        page = Path("sheet.html").read_text("utf-8")
        assert "=&lt;b&gt;\\x1b.png" in page and str(home) not in page
        assert page.count("data:image/jpeg") == pictures
    assert page.count("cannot be read") == 1


@pytest.mark.parametrize(("room", "is_cut"), [(5, True), (8, False)])
def test_a_sheet_says_if_it_lacks_room(photos, run, monkeypatch, room, is_cut):
    monkeypatch.setattr("fishervec.report.sheet._MOST_PICTURES", room)
    run("search", "p.fvi", *photos[:2], "--top", 3, "--report", "sheet.html")
    page = Path("sheet.html").read_text("utf-8")
    assert (page.count("<figure>"), f"only the first {room}" in page) == (room, is_cut)


def test_index_again_follows_the_folder(photos, run):
    Path(photos[0]).unlink()
    samples.write_pictures("photos", [8, 9])
    Path("photos/broken.png").write_text("not a picture")
    status, _, err = run("index", "photos", "-o", "p.fvi")
    assert status == 1 and "broken.png" in err and "8 images, 2 new or changed, 1 dropped" in err
    status, _, err = run("index", "-o", "p.fvi", "--drop", photos[2])
    assert status == 0 and "7 images, 0 new or changed, 1 dropped" in err
    described = " ".join(run("info", "p.fvi")[1].split())
    assert "index 7 images codes 64 bytes, product search exact" in described
    assert "recipe search" in described


def test_nothing_is_replaced_by_mistake(photos, run):
    before = [Path(own).read_bytes() for own in ("p.fvi", "model.fv")]
    for arguments, message in (
        (("index", "photos", "-o", "p.fvi", "--bytes", 32), "made with --bytes 64"),
        (("index", "photos", "-o", "p.fvi", "--recipe", "fast"), "another recipe"),
        (("index", "photos", "-o", "p.fvi", "--model", "model.fv"), "another encoder"),
        (("index", "photos", "-o", "q.fvi", "--model", "p.fvi", "--bytes", 8), "--bytes 64"),
        (("index", "photos", "-o", "q.fvi", "--bytes", 0), "from 1 to 1,024"),
        (("index", "photos", "-o", "model.fv"), "not a fishervec index"),
        (("train", "train", "-o", "p.fvi"), "not a fishervec model"),
        (("search", "model.fv", "photos"), "not an index"),
        (("predict", "p.fvi", "photos"), "labels no images"),
    ):
        status, _, err = run(*arguments)
        assert status == 1 and message in err
    assert [Path(own).read_bytes() for own in ("p.fvi", "model.fv")] == before


def test_the_same_recipe_in_other_words_is_accepted(photos, run):
    Path("same.toml").write_text('base = "search"\nchannels.color.encoder.positions = false')
    status, _, err = run("index", "photos", "-o", "p.fvi", "--recipe", "same.toml")
    assert status == 0 and "7 images, 0 new or changed" in err


def test_without_faiss_the_extra_is_named(home, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    status, _, err = run("index", "train", "-o", "p.fvi")
    assert status == 1 and "extra 'search'" in err
