import numpy as np
import pytest
from scipy import sparse

import fishervec as fv
from fishervec.data.labels import read_labels, read_truth, write_labels
from tests import samples


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def read_table(folder, text):
    touch(folder, "a.jpg", "b.jpg", "c.jpg")
    (folder / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return fv.read_dataset(folder / "labels.csv")


def test_class_folders(tmp_path, caplog):
    wanted = ["chat noir/2.JPG", "chat noir/inner/1.png", "été/1.jpeg"]
    touch(tmp_path, *wanted, "été/._1.jpeg", "été/Thumbs.db", "__MACOSX/1.jpg", "empty/.DS_Store")
    touch(tmp_path, "loose.png")
    (tmp_path / "été" / "loop").symlink_to(tmp_path)
    images, labels = fv.read_dataset(tmp_path)
    assert images == [tmp_path / name for name in wanted]
    assert labels == ["chat noir", "chat noir", "été"]
    assert "loose.png" in caplog.text
    assert "no images: 'empty'" in caplog.text


def test_train_and_test_are_not_classes(tmp_path):
    touch(tmp_path, "train/cat/1.jpg", "test/cat/2.jpg")
    with pytest.raises(fv.InputError, match="parts of a data set"):
        fv.read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("image,label\na.jpg,NA\nb.jpg,007\nc.jpg,None\n", ["NA", "007", "None"]),
        ("\ufeffimage, label\r\n\r\na.jpg, x \r\nb.jpg,y\r\nc.jpg,x\r\n,\r\n", ["x", "y", "x"]),
        ('image,labels\na.jpg,"sea, sky"\nb.jpg,\nc.jpg,sky\n', [["sea", "sky"], [], ["sky"]]),
        (
            "image,labels\na.jpg,sea;sky\nb.jpg,sky|sea\nc.jpg,\n",
            [["sea", "sky"], ["sea", "sky"], []],
        ),
        ("image,labels\na.jpg,\"['a,b', 'c']\"\nb.jpg,[]\nc.jpg,[7]\n", [["a,b", "c"], [], ["7"]]),
        ("image,sea,sky\na.jpg,1,1\nb.jpg,0,0\nc.jpg,0,TRUE\n", [["sea", "sky"], [], ["sky"]]),
        ("image,sea,sky\na.jpg,1,0\nb.jpg,0,1\nc.jpg,0,1\nc.jpg,0,1\n", ["sea", "sky", "sky"]),
    ],
)
def test_tables(text, labels, tmp_path):
    assert read_table(tmp_path, text) == ([tmp_path / f"{name}.jpg" for name in "abc"], labels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("image,label\n", "no images"),
        ("image,label\nd.jpg,x\n", r"line 2: there is no image .*d\.jpg"),
        ("image,label\na.jpg,x,y\n", "line 2 has 3 columns"),
        ("image,x,y\na.jpg,1,2\nb.jpg,0,1\n", "'y' must hold 0 or 1"),
        ("image,x,x\na.jpg,1,0\n", "name of its own"),
        ("image,label\na.jpg,x\na.jpg,y\n", "line 3: a.jpg is listed again"),
        (b"image,label\na.jpg,\xe9t\xe9\n", "UTF-8"),
    ],
)
def test_bad_tables_say_why(text, message, tmp_path):
    with pytest.raises(fv.InputError, match=rf"labels\.csv: .*{message}"):
        read_table(tmp_path, text)


@samples.needs_data
def test_both_published_miml_tables_agree():
    folder = samples.DATA / "miml"
    flags, lists = (
        fv.read_dataset(folder / f"miml_labels_{n}.csv", folder / "images") for n in (1, 2)
    )
    assert flags == lists
    assert len(flags.images) == 2000


@pytest.mark.parametrize(
    ("labels", "classes", "form"),
    [
        (["b", "a", "b"], ["a", "b"], "single"),
        ([10, 2, 10], [2, 10], "single"),
        ([["a", "b"], [], ["b"]], ["a", "b"], "lists"),
        ([[0], [1], [0, 1]], [0, 1], "lists"),
        ([[0, 1], [1, 1], [0, 0]], [0, 1], "matrix"),
    ],
)
def test_labels_come_back_as_they_were_given(labels, classes, form):
    targets = read_labels(labels, 3)
    assert (targets.classes.tolist(), targets.form) == (classes, form)
    written = write_labels(targets.matrix, targets.classes, form)
    assert (written if form == "lists" else written.tolist()) == labels


@pytest.mark.parametrize(
    ("labels", "classes", "form", "expected"),
    [
        ([[0, 1]], [0, 1, 2], "lists", [1, 1, 0]),
        ([[0, 1]], [0, 1], "matrix", [0, 1]),
        ([[0, 1]], ["sea", "sky"], "lists", [0, 1]),
        (np.array([[0, 1]]), [5, 7], "lists", [0, 1]),
        ([np.float32(7)], [5, 7], "single", [0, 1]),
        ([1], [False, True], "single", [0, 1]),
        (["7"], [5, 7], "single", [0, 1]),
        ([7], ["5", "7"], "single", [0, 1]),
    ],
)
def test_true_labels_are_matched_with_a_models_classes(labels, classes, form, expected):
    assert read_truth(labels, 1, np.array(classes), form).matrix.tolist() == [expected]


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_a_matrix_may_be_dense_or_sparse(kind):
    assert read_labels(kind([[0, 1], [1, 1]]), 2).matrix.tolist() == [[False, True], [True, True]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"], "2 images, but labels for 1"),
        (["a", None], "all text or all whole"),
        ([0.5, 1.0], "all text or all whole"),
        (np.array([[0, 2], [1, 0]]), "only 0 and 1"),
    ],
)
def test_bad_labels_say_why(labels, message):
    with pytest.raises(fv.InputError, match=message):
        read_labels(labels, 2)
