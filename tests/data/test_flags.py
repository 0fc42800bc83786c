import pytest

import fishervec as fv

NAMES = ["27-27700.jpg", "my photo, 1 0.JPG", "c.png"]
CLEAN = "27-27700.jpg 0 1 1\nmy photo, 1 0.JPG 1 0 0\nc.png 0 0 0\n"


def read(folder, text):
    for name in NAMES:
        (folder / name).touch()
    (folder / "labels.txt").write_bytes(text.encode())
    return fv.read_dataset(folder / "labels.txt")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.strip(),
        "\ufeff\n" + CLEAN.replace("\n", " \r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" 0 1 1", "\t0\t1   1"),
    ],
)
def test_concepts_are_numbered_from_0(tmp_path, text):
    images, labels = read(tmp_path, text)
    assert images == [tmp_path / name for name in NAMES]
    assert labels == [["1", "2"], ["0"], []]


def test_other_numbers_in_the_first_line_are_named(tmp_path):
    with pytest.raises(fv.InputError, match="line 1: the column '1' must hold 0 or 1, not '2'"):
        read(tmp_path, "c.png 1 2")


def test_one_flag_is_a_tag(tmp_path):
    assert read(tmp_path, "c.png 1\n27-27700.jpg 0\n").labels == [["0"], []]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("c.png 0 0", "line 4 has 2 flags, the first 3"),
        ("c.png", "line 4 has 0 flags"),
        ("c.png 0 0 2", "line 4: the column '2' must hold 0 or 1"),
        ("c.png 0 0 1", "line 4: c.png is listed again"),
        ("d.png 0 0 1", "line 4: there is no image"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, extra, message):
    with pytest.raises(fv.InputError, match=message):
        read(tmp_path, CLEAN + extra)
