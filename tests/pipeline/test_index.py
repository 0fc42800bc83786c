import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fishervec as fv
from fishervec.pipeline import indexing as module
from tests import samples

QUICK = {
    "base": "search",
    "pixels": 96 * 96,
    "channels": {own: {"encoder": {"n_components": 16}} for own in ("sift", "color")},
}


def new(**settings):
    return fv.ImageIndex(QUICK, n_bytes=32, **settings)


def first(index, *queries):
    return [os.path.relpath(own[0].path) for own in index.search(queries, 1)]


def held(index):
    return sorted(map(os.path.relpath, index.paths_))


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return samples.write_pictures("photos/a", range(5)) + samples.write_pictures(
        "photos/b", range(5, 10)
    )


@pytest.mark.parametrize("recipe", ["search", "perronnin2007", "leborgne2011"])
def test_copies_find_their_original_among_ten(photos, recipe):
    smaller = {"channels": {"ica": {"descriptor": {"n_filters": 32, "size": 8, "n_patches": 4000}}}}
    recipe = {"base": recipe, "pixels": 128**2} | (smaller if recipe == "leborgne2011" else {})
    index = fv.ImageIndex(recipe).fit("photos")
    copies = [samples.picture(seed).crop((4, 2, 124, 122)).resize((100, 100)) for seed in range(10)]
    assert first(index, *copies) == photos
    (matches,) = index.search(photos[:1], top=50)
    scores = [own.score for own in matches]
    assert scores == sorted(scores, reverse=True) and scores[0] > 0.9 > scores[1]
    assert [os.path.abspath(photos[own.number]) for own in matches] == [own.path for own in matches]
    assert len(matches) == 10


def test_one_image_or_only_blank_ones(photos):
    assert first(new().fit(photos[0]), photos[3]) == photos[:1]
    blanks = new().fit([np.zeros((40, 40), np.uint8)] * 3)
    assert [[own.number for own in group] for group in blanks.duplicates()] == [[0, 1, 2]]


def test_an_update_reads_only_what_is_new_or_changed(photos, monkeypatch):
    monkeypatch.setattr(module, "_FEW", 0)
    samples.picture(30).save(bitmap := "photos/c.bmp")
    index, before = new().fit("photos"), Path(bitmap).stat()
    samples.picture(31).save(bitmap)
    os.utime(bitmap, ns=(before.st_atime_ns, before.st_mtime_ns))
    Path(photos[0]).unlink()
    Path(photos[1]).rename("photos/b/moved.png")
    Path(photos[2]).touch()
    added = samples.write_pictures("photos/a", [20])
    assert index.update("photos").changes_ == (3, 2, 0, 0, False)
    assert held(index) == sorted([*photos[2:], *added, bitmap, "photos/b/moved.png"])
    expected = new().fit(list(index.paths_), model=index)
    assert_array_equal(index.codes_, expected.codes_)
    monkeypatch.setattr("fishervec.data.reader.content_keys", lambda own: np.array(own, "S32"))
    monkeypatch.setattr("fishervec.data.reader.decode", None)
    assert index.update("photos").changes_ == (0, 0, 0, 0, False)


def test_deleted_files_and_subfolders_are_dropped_wherever_they_were_given(photos):
    index = new().fit([*photos[:3], "photos/b"])
    Path(photos[0]).unlink()
    assert held(index.update()) == photos[1:3] + photos[5:]
    shutil.rmtree("photos/b")
    assert held(index.update("photos")) == photos[1:5]


@pytest.mark.parametrize(
    "how", ["renamed", "emptied", "link", "link emptied", "unmounted", "denied"]
)
def test_an_unreachable_folder_drops_nothing_and_holds_back_no_other(
    photos, how, monkeypatch, caplog
):
    given = ["photos/a", "photos/b"] if how in ("renamed", "emptied") else ["photos"]
    place = Path("photos/b")
    if "link" in how:
        Path("photos/b").symlink_to((place := place.rename("disk")).absolute())
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda own: how == "unmounted" and own.endswith("/b"))
        index = new().fit(given)
    with monkeypatch.context() as patch:
        if how == "denied":
            patch.setattr(os, "access", lambda own, _: "photos/b" not in str(own))
        else:
            place.rename("away")
        if how in ("emptied", "link emptied", "unmounted"):
            place.mkdir()
        added = samples.write_pictures("photos/a", [20])
        for _ in range(2):
            assert held(index.update(given)) == sorted(photos + added)
            assert index.changes_.unreachable == 5 and "5 images cannot be reached" in caplog.text
    if how != "denied":
        Path("away").replace(place)
    assert index.update(given).changes_ == (0, 0, 0, 0, True)
    assert held(index.remove("photos/b")) == sorted(photos[:5] + added)
    assert first(index, *photos[:5]) == photos[:5]


def test_a_few_that_are_away_wait_while_the_rest_is_learnt_again(photos):
    Path("photos/b/link.png").symlink_to(Path(*samples.write_pictures("disk", [20])).absolute())
    index = new().fit("photos/b")
    Path("disk").rename("away")
    index.update("photos").save("photos.fvi")
    assert index.changes_ == (5, 0, 1, 0, True)
    assert (first(index, *photos), index.duplicates()) == (photos, [])
    index = fv.load("photos.fvi")
    assert index.update().changes_ == (0, 0, 1, 0, False)
    Path("away").rename("disk")
    assert first(index.update(), "disk/20.png") == ["photos/b/link.png"]


def test_a_folder_that_goes_away_in_mid_run_loses_nothing(photos, monkeypatch):
    index, must_learn = new().fit("photos"), module._must_learn
    samples.write_pictures("photos/a", [20])
    monkeypatch.setattr(
        module,
        "_must_learn",
        lambda *own: bool(Path("photos/b").rename("x")) and must_learn(*own),
    )
    with pytest.raises(fv.InputError, match="went away in mid-run"):
        index.update("photos", skip_unreadable=True)
    assert held(index) == photos


def test_a_file_is_held_once_under_any_names_but_a_copy_is_another(photos):
    index = new().fit("photos")
    Path("alias").symlink_to("photos")
    Path("photos/a/00.png").symlink_to("0.png")
    assert held(index.update(["alias", "photos"])) == photos
    Path("photos").rename("pics")
    assert held(index.update("pics")) == [own.replace("photos", "pics") for own in photos]
    shutil.copytree("pics", "backup", symlinks=True)
    Path("pics").rename("away")
    assert index.update("backup").changes_ == (10, 0, 10, 0, False)


def test_a_broken_file_is_no_reason_to_learn_again(photos):
    Path("photos/broken.png").write_text("not a picture")
    index = new().fit("photos", skip_unreadable=True)
    Path(photos[0]).write_text("nor is this")
    assert index.update("photos", skip_unreadable=True).changes_ == (0, 1, 0, 2, False)


def test_an_index_begun_on_two_images_ends_as_one_begun_on_all(photos):
    grown = new().fit(photos[:2]).update("photos")
    assert_array_equal(grown.codes_, new().fit("photos").codes_)


def test_it_learns_again_ever_more_seldom(photos, monkeypatch):
    monkeypatch.setattr(module, "_FEW", 2)
    monkeypatch.setattr(module, "SAMPLE", 7)
    index = new().fit(photos[0])
    learnt = [len(index.codes_) for path in photos[1:] if index.update(path).changes_.relearnt]
    assert learnt == [2, 3, 4, 6, 8]


def test_another_models_parts_are_kept(photos, model):
    index = new().fit(photos[:3], model=model).update("photos")
    assert index.changes_.relearnt
    assert_array_equal(index.encoder_.transform(photos), model.encoder_.transform(photos))
    frozen = fv.ImageIndex().fit(photos[:3], model=index).update("photos")
    assert_array_equal(frozen.codes_, index.codes_)


def test_a_recipe_file_is_not_needed_again(photos):
    Path("mine.toml").write_text('base = "search"\npixels = 9000\nchannels.color = false')
    fv.ImageIndex("mine.toml").fit("photos/a").save("photos.fvi")
    Path("mine.toml").unlink()
    index = fv.load("photos.fvi").update("photos")
    assert (index.changes_.relearnt, list(index.encoder_.columns_)) == (True, ["sift"])


def test_lists_come_and_go_with_the_size(photos, monkeypatch):
    monkeypatch.setattr(module, "MOST_EXACT", 7)
    index = new().fit(photos[:7], model=new().fit("photos"))
    assert index.lists_ is None
    centres = index.update(photos[7]).lists_.centres_
    Path(photos[0]).unlink()
    index.update("photos").save("photos.fvi")
    assert index.lists_.centres_ is centres
    assert_array_equal(
        index.lists_.members_, (index.compressor_.decode(index.codes_) @ centres.T).argmax(1)
    )
    assert first(fv.load("photos.fvi"), *photos[1:]) == photos[1:]
    assert index.remove("photos/a").lists_ is None


def test_arrays_are_known_by_their_numbers(caplog):
    images = [np.array(samples.picture(seed)) for seed in range(8)]
    index = new().fit(images[:6]).update(images[6:])
    assert [own[0][::2] for own in index.search(images)] == [(None, n) for n in range(8)]
    assert "fit it on all" in caplog.text


def test_near_duplicates_are_grouped_among_few(photos):
    samples.picture(2).resize((110, 110)).save("photos/small.jpg", quality=90)
    shutil.copy(photos[2], "photos/same.png")
    samples.picture(7).crop((2, 2, 126, 126)).save("photos/other.jpg", quality=90)
    groups = fv.ImageIndex().fit("photos").duplicates()
    names = [[Path(own.path).name for own in group] for group in groups]
    assert names == [["2.png", "same.png", "small.jpg"], ["7.png", "other.jpg"]]
    assert groups[0][1].score == pytest.approx(1)


def test_a_failure_leaves_it_as_it_was(photos):
    index = new().fit("photos/a")
    before = index.search(photos)
    Path("photos/b/broken.png").write_text("not a picture")
    Path("empty").mkdir()
    for attempt, message in (
        (lambda: index.update("photos"), r"broken\.png"),
        (lambda: index.update("empty"), "no images in this folder"),
        (lambda: index.update("phtoos"), "no such file"),
        (lambda: index.update([np.zeros((9, 9))]), "give it paths"),
        (lambda: index.remove("photos"), "leave the index empty"),
        (lambda: index.remove("photos/b"), "holds nothing"),
        (lambda: index.fit([]), "no images"),
        (lambda: index.search(photos, top=0), "top must be"),
    ):
        with pytest.raises(fv.InputError, match=message):
            attempt()
        assert index.search(photos) == before
    assert held(index.update("photos", skip_unreadable=True)) == photos


def test_any_file_name_survives_saving(photos):
    for path, name in zip(photos, ["new\nline.png", "\udcff.png", "é=.png"], strict=False):
        Path(path).rename(Path("photos", name))
    (index := new().fit("photos")).save("photos.fvi")
    assert list(fv.load("photos.fvi").update("photos").paths_) == list(index.paths_)


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.update({"model.codes": a["model.codes"][:, 1:].copy()}),
        lambda a: a.update({"model.codes": a["model.codes"].astype("f4")}),
        lambda a: a["model.paths.names"].put(3, 0),
        lambda a: a["model.lists.members"].put(0, 99),
        lambda a: a.update({"model.lists.centres": a["model.lists.centres"][:, 1:].copy()}),
        lambda a: a["model.compressor.rotation"].fill(np.nan),
    ],
)
def test_a_file_that_does_not_add_up_is_refused(tmp_path, change):
    shutil.copy(samples.ROOT / "tests/fixtures/index-6.fvi", path := tmp_path / "index.fvi")
    samples.rewrite(path, lambda _, arrays: change(arrays))
    with pytest.raises(fv.InputError, match=r"damaged|NaN"):
        fv.load(path)


def test_an_index_of_each_released_format_still_finds():
    """Never rewrite it."""
    index = fv.load(samples.ROOT / "tests/fixtures/index-6.fvi")
    found = index.search([samples.picture(seed) for seed in range(10)], 1)
    assert [own[0].path for own in found] == [f"/photos/{seed}.png" for seed in range(10)]
    assert min(own[0].score for own in found) > 0.9


@pytest.mark.slow
@samples.needs_data
@pytest.mark.parametrize(("n_bytes", "least"), [(128, 3.85), (64, 3.75)])
def test_ukbench(n_bytes, least):
    from benchmarks.search import read_sets, ukbench_score

    photos, _ = read_sets(samples.DATA)
    assert ukbench_score(fv.ImageIndex(n_bytes=n_bytes).fit(photos), photos) >= least
