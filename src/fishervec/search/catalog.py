"""Which files an index holds, and what has become of them."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from fishervec.data.folders import walk
from fishervec.data.parts import Part
from fishervec.data.reader import ImageReader
from fishervec.errors import InputError
from fishervec.storage.component import Component

NEW = -1

_NO_STAMP, _UNREACHABLE = -1, -2


class Survey(NamedTuple):
    """The images that an index should hold now."""

    images: Sequence[Any]
    sources: NDArray[np.intp]  # the row whose code each can take, or NEW
    n_unreachable: int = 0  # images that stay, though they cannot be read now
    n_dropped: int = 0
    marks: Any = None  # (images, 2): a file's stamp, and its content's key
    folders: Sequence[str] = ()
    mounts: Sequence[str] = ()


class Catalog(Sequence[str], Component):
    """Absolute paths, with marks that tell a changed file, and the folders that they came from."""

    _learnt = ("names_", "marks_", "folders_", "mounts_")

    @classmethod
    def of(cls, survey: Survey, rows: NDArray[np.intp]) -> Self:
        catalog = cls()
        names = b"".join(os.fsencode(path) + b"\0" for path in Part(survey.images, rows))
        catalog.names_, catalog.marks_ = np.frombuffer(names, np.int8), survey.marks[rows]
        catalog.folders_, catalog.mounts_ = sorted(survey.folders), sorted(survey.mounts)
        catalog._prepare()
        return catalog

    @classmethod
    def empty(cls) -> Self:
        return cls.of(Survey([], rows := np.arange(0), marks=np.empty((0, 2), np.int64)), rows)

    def __len__(self) -> int:
        return len(self.marks_)

    def __getitem__(self, row: Any) -> Any:
        row = range(len(self))[row]
        return os.fsdecode(self.names_[self._starts[row] : self._starts[row + 1] - 1].tobytes())

    def under(self, places: Iterable[str | os.PathLike[str]]) -> NDArray[np.bool_]:
        """Say which files are among these, or in these folders."""
        wanted = set(map(os.path.abspath, places))
        is_inside = functools.cache(lambda folder: bool(wanted.intersection(_lineage(folder))))
        return np.array([own in wanted or is_inside(os.path.dirname(own)) for own in self], bool)

    def take(self, rows: NDArray[np.intp]) -> Self:
        return self.of(Survey(self, rows, 0, 0, self.marks_, self.folders_, self.mounts_), rows)

    def survey(self, given: Iterable[str | os.PathLike[str]], n_jobs: int | None) -> Survey:
        """Look at the files that it holds, and for others among those given."""
        rows = {path: row for row, path in enumerate(self)}
        paths, folders = self._gather(given, rows)
        above = {own for folder in set(map(os.path.dirname, paths)) for own in _lineage(folder)}
        mounts = {own for own in above if os.path.ismount(own) or os.path.islink(own)}
        is_within_reach = _Reach(folders | mounts | set(self.mounts_))
        stamps = np.array([_stamp(own, own in rows, is_within_reach) for own in paths], np.int64)
        sources = np.array([rows.get(own, NEW) for own in paths], np.intp)
        kept = np.flatnonzero((stamps != _NO_STAMP) | (sources == NEW))
        n_dropped, paths = len(paths) - len(kept), [paths[row] for row in kept]
        sources, stamps = sources[kept], stamps[kept]

        marks = np.vstack([self.marks_, [_NO_STAMP, 0]])[sources]  # NEW is that last row
        is_away = stamps == _UNREACHABLE
        touched = np.flatnonzero(~is_away & ((marks[:, 0] != stamps) | (sources == NEW)))
        keys = ImageReader(Part(paths, touched), 0).find_keys(n_jobs)
        numbers = [int(key[:15] or b"-1", 16) for key in keys.tolist()]
        marks[touched] = np.transpose([stamps[touched], numbers])
        by_key = {key: row for row, key in enumerate(self.marks_[:, 1].tolist()) if key >= 0}
        sources[touched] = [by_key.get(key, NEW) for key in numbers]
        mounts |= above.intersection(self.mounts_) if is_away.any() else set()
        folders = above & folders
        return Survey(paths, sources, int(is_away.sum()), n_dropped, marks, [*folders], [*mounts])

    def _gather(
        self, given: Iterable[str | os.PathLike[str]], rows: dict[str, int]
    ) -> tuple[list[str], set[str]]:
        """Return the old files and the new ones, and the folders that they were given in."""
        paths, walked, others = dict.fromkeys(rows), set(), set(self.folders_)
        known = {own for folder in set(map(os.path.dirname, rows)) for own in _lineage(folder)}
        for own in given:
            if os.path.isdir(path := os.path.abspath(own)):
                if found := dict.fromkeys(map(str, walk(Path(path)))):
                    paths |= found
                    walked.add(path)
                elif path not in known:
                    raise InputError(f"{os.fspath(own)}: no images in this folder")
            elif path not in known and path not in rows:
                paths[path] = None
                others.add(os.path.dirname(path))
        return list(paths), walked | {own for own in others if walked.isdisjoint(_lineage(own))}

    def _prepare(self) -> None:
        self._starts = np.append(0, np.flatnonzero(self.names_ == 0) + 1)
        shapes = self.names_.ndim, self.names_.dtype, self.marks_.shape, self.marks_.dtype
        are_text = all(isinstance(own, str) for own in (*self.folders_, *self.mounts_))
        if shapes != (1, np.int8, (len(self._starts) - 1, 2), np.int64) or not are_text:
            raise InputError("the index is damaged: its list of files does not add up")


class _Reach:
    """Tells whether a missing file was deleted, or went away with a disk, a share or a folder."""

    def __init__(self, roots: set[str]) -> None:
        self._roots, self._has_images = roots, functools.cache(_has_images)

    def __call__(self, path: str) -> bool:
        for own in _lineage(path):
            if os.path.islink(own) and not os.path.exists(own):
                return False
            if own in self._roots:
                return self._has_images(own)
        return False


def _has_images(folder: str) -> bool:
    """Where a disk was mounted, an empty folder stays."""
    return os.path.isdir(folder) and any(walk(Path(folder), quietly=True))


def _stamp(path: str, is_held: bool, is_within_reach: _Reach) -> int:
    """A file's change time moves even where a program puts its date back."""
    try:
        facts = os.stat(path)  # noqa: PTH116
    except OSError as error:
        is_gone = isinstance(error, FileNotFoundError | NotADirectoryError)
        return _NO_STAMP if not is_held or (is_gone and is_within_reach(path)) else _UNREACHABLE
    if is_held and not os.access(path, os.R_OK):
        return _UNREACHABLE
    return (
        xxh3_64_intdigest(f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}".encode()) >> 1
    )


def _lineage(path: str) -> Iterable[str]:
    """A path, and the folders above it."""
    yield path
    while (above := os.path.dirname(path)) != path:
        yield (path := above)
