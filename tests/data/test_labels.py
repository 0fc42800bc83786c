import numpy as np
import pytest
from scipy import sparse

import fishervec as fv
from fishervec.data.labels import read_labels, read_truth, write_labels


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
