"""Labels in the three forms that users give them, as one matrix."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from fishervec.errors import InputError, some

# "single": one label an image. "lists": a list of labels an image. "matrix": a 0/1 row an image.
Form = Literal["single", "lists", "matrix"]
FORMS = get_args(Form)

_MAX_CHARACTERS = 10**8
_MAX_FLAGS = 2**32  # images times classes


@dataclass
class Tags(Collection[Any]):
    """An image's labels, and those for which it counts as neither present nor absent.

    It is no list, because NumPy and slicing would copy the labels and drop the rest.
    """

    labels: Collection[Any] = ()
    ignored: Collection[Any] = ()

    def __post_init__(self) -> None:
        if isinstance(self.labels, str) or isinstance(self.ignored, str):
            raise InputError("Tags takes lists of labels: put a single label in a list")
        self.labels, self.ignored = list(self.labels), list(self.ignored)
        if both := [label for label in self if label in self.ignored]:
            raise InputError(f"{some(both)} cannot be both given and ignored")

    def __contains__(self, label: object) -> bool:
        return label in self.labels

    def __iter__(self) -> Iterator[Any]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class Targets:
    classes: NDArray[Any]  # (C,)
    matrix: NDArray[np.bool_]  # (images, C)
    known: NDArray[np.bool_]  # (images, C): false where a label is ignored
    form: Form
    groups: NDArray[np.intp] | None = None  # (images,): alike for the copies of one picture
    weights: NDArray[np.float64] | None = None  # (images,): how many each stands for, in a sample

    @property
    def absent(self) -> NDArray[np.bool_]:
        return self.known & ~self.matrix

    @property
    def exclusive(self) -> bool:
        return self.form == "single"

    def take(self, rows: NDArray[Any] | slice) -> Self:
        columns = {name: getattr(self, name) for name in ("matrix", "known", "groups", "weights")}
        return replace(self, **{k: own[rows] for k, own in columns.items() if own is not None})

    def each_class(self) -> Iterator[Self]:
        """Yield each class against all others, as a task of one tag."""
        for own in np.arange(len(self.classes))[:, None]:
            columns = self.matrix[:, own], self.known[:, own]
            yield type(self)(self.classes[own], *columns, "matrix", self.groups)

    def pictures(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the first image of each distinct picture, and which of those each image is."""
        groups = np.arange(len(self.matrix)) if self.groups is None else self.groups
        _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
        return firsts, numbers

    def share_matched(self, predicted: NDArray[np.bool_], weights: Any = None) -> float:
        """The share of images whose labels are predicted exactly."""
        correct = (predicted == self.matrix).all(axis=1, where=self.known)
        return float(np.average(correct, weights=weights))

    def check_learnable(self) -> None:
        """Cross-validation needs an example on each side of every class after holding one out."""
        names, counts = self.classes.astype(str), self.matrix.sum(axis=0)
        if not len(names):
            raise InputError("no image has a label")
        if self.exclusive and len(names) == 1:
            raise InputError(
                f"every image is {some(names)}, which is one class; training needs at least two "
                "classes, so add another"
            )
        if len(rare := names[counts < 2]):
            raise InputError(f"each class needs at least two images; add some of {some(rare)}")
        if len(common := names[self.absent.sum(axis=0) < 2]):
            raise InputError(f"each label needs at least two images without it: {some(common)}")


def read_labels(labels: Any, count: int, numbered_tags: bool = False) -> Targets:
    """Read one label an image, a list of labels an image, or a 0/1 matrix.

    Nested lists such as ``[[0, 1], [1, 1]]`` are a matrix, unless ``numbered_tags`` says otherwise.
    """
    if labels is None or isinstance(labels, str):
        hint = ": this requires y to be passed, but the target y is None" * (labels is None)
        raise InputError(f"expected labels for {count} images, not {labels!r}{hint}")
    names = getattr(labels, "columns", None)  # of a data frame
    if hasattr(labels, "toarray"):  # a sparse matrix
        labels = labels.toarray()
    if isinstance(labels, list | tuple) and any(map(np.ma.is_masked, labels)):
        labels = np.ma.array(labels)
    is_table = getattr(labels, "ndim", 1) == 2
    masked = np.ma.getmask(labels) if isinstance(labels, np.ma.MaskedArray) else np.False_
    if masked.any():
        if not is_table:
            raise InputError("only a 0/1 matrix of labels can be masked")
        labels = labels.filled(0)
    rows = np.asarray(labels).tolist() if hasattr(labels, "__array__") else list(labels)
    if not count:
        raise InputError("there are no images")
    if len(rows) != count:
        raise InputError(f"there are {count} images, but labels for {len(rows)}")

    if not any(map(_is_list, rows)):
        return _from_lists([[label] for label in rows], "single")
    lists = [list(row) if _is_list(row) else [row] for row in rows]
    if any(isinstance(row, Tags) for row in rows):
        targets = _from_lists(lists, "lists")
        return replace(targets, known=~_ignored(rows, targets.classes))
    width = len(lists[0])
    is_binary = all(len(row) == width and all(cell in (0, 1) for cell in row) for row in lists)
    if is_binary and (is_table or (width > 1 and not numbered_tags)):
        classes = np.arange(width) if names is None else as_classes(list(names))
        matrix = np.array(lists, bool)
        return Targets(classes, matrix, np.ones_like(matrix) & ~masked, "matrix")
    if is_table and (width > 1 or masked.any()):
        raise InputError("a label matrix may hold only 0 and 1")
    return _from_lists(lists, "single" if is_table else "lists")


def read_truth(labels: Any, count: int, classes: NDArray[Any], form: Form) -> Targets:
    """Read labels with one column for each class of a model trained on ``form``."""
    if isinstance(labels, Iterator):
        labels = list(labels)
    given = read_labels(labels, count, form == "lists" and classes.dtype.kind != "U")
    if given.form == "matrix" and given.classes.tolist() == list(range(len(classes))):
        return replace(given, classes=classes)
    columns = _columns(classes)
    names = [name if name in columns else str(name) for name in given.classes.tolist()]
    is_known = np.array([name in columns for name in names], bool)
    if len(new := given.classes[given.matrix.any(axis=0) & ~is_known].astype(str)):
        raise InputError(
            f"the model was not trained on {some(new)}; it knows {some(classes)}. "
            "Rename or leave out those images, or train again"
        )
    truth = np.zeros((count, len(classes)), bool)
    # A label can be ignored in some images without being present in any.
    known = ~_ignored(labels, classes) if given.form == "lists" else ~truth
    own = [columns[name] for name in names if name in columns]
    truth[:, own], known[:, own] = given.matrix[:, is_known], given.known[:, is_known]
    return Targets(classes, truth, known, given.form)


def find_class(label: object, classes: NDArray[Any]) -> int:
    """Return the column of a label, given as it is or as text."""
    columns, text = _columns(classes), unicodedata.normalize("NFC", str(label))
    if text not in columns:
        close = difflib.get_close_matches(text, classes.astype(str).tolist(), n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"it knows {some(classes)}"
        raise InputError(f"the model was not trained on {text!r}; {hint}")
    return columns[text]


def write_labels(matrix: NDArray[np.bool_], classes: NDArray[Any], form: Form) -> Any:
    """The inverse of `read_labels`."""
    if form == "single":
        return classes[matrix.argmax(axis=1)]
    return matrix.astype(int) if form == "matrix" else [classes[row].tolist() for row in matrix]


def as_classes(names: Any) -> NDArray[Any]:
    """NumPy gives every name the room of the longest."""
    if any(map(_is_list, names)):
        raise InputError("each class must be one name or number")
    longest = max(map(str, names), key=len, default="")
    if len(longest) * len(names) > _MAX_CHARACTERS:
        raise InputError(f"there are {len(names):,} labels, and {longest[:40]!r}... is too long")
    classes = np.array(names)
    if len(set(classes.tolist())) < len(classes):
        raise InputError(f"the names of the classes must differ, and they are {some(classes)}")
    return classes


def _is_list(row: object) -> bool:
    return isinstance(row, Collection) and not isinstance(row, str | bytes)


def _ignored(rows: Iterable[Any], classes: NDArray[Any]) -> NDArray[np.bool_]:
    columns = _columns(classes)
    found = [
        [columns.get(label, columns.get(str(label))) for label in getattr(row, "ignored", ())]
        for row in rows
    ]
    ignored = np.zeros((len(found), len(classes)), bool)
    for row, own in zip(ignored, found, strict=True):
        row[[column for column in own if column is not None]] = True
    return ignored


def _columns(classes: NDArray[Any]) -> dict[Any, int]:
    """By value, and by text: a model trained on numbers from Python meets folders named "3"."""
    names = list(enumerate(classes.tolist()))
    spelt = {unicodedata.normalize("NFC", str(name)): column for column, name in names}
    return spelt | {name: column for column, name in names}


def _from_lists(lists: Sequence[Sequence[Any]], form: Form) -> Targets:
    distinct = {label for row in lists for label in row}
    is_whole = all(isinstance(x, Real | np.bool_) and float(x).is_integer() for x in distinct)
    if not is_whole and not all(isinstance(label, str) for label in distinct):
        found = some(sorted(distinct, key=lambda label: isinstance(label, str)))
        raise InputError(
            f"labels must be all text or all whole numbers, not continuous or mixed as {found}"
        )
    columns = {label: column for column, label in enumerate(sorted(distinct))}
    if len(lists) * len(columns) > _MAX_FLAGS:
        raise InputError(
            f"{len(lists):,} images have {len(columns):,} different labels, such as "
            f"{some(list(columns), 2)}; check that these are the labels"
        )
    matrix = np.zeros((len(lists), len(columns)), bool)
    for row, labels in zip(matrix, lists, strict=True):
        row[[columns[label] for label in labels]] = True
    return Targets(as_classes(list(columns)), matrix, np.ones_like(matrix), form)
