"""Which files an index holds, and what has become of them."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fishervec.data.folders import walk
from fishervec.data.parts import Part
from fishervec.data.reader import ImageReader
from fishervec.errors import InputError
from fishervec.search.reach import AWAY, GONE, Reach, folders_above, lineage
from fishervec.storage.component import Component

NEW = -1

Places = Iterable[str | os.PathLike[str]]
Numbers = NDArray[np.intp]


class Survey(NamedTuple):
    """The images that an index should hold now."""

    images: Sequence[Any]
    formers: Numbers  # the row that each had, or NEW
    sources: Numbers  # the row whose code each can take, or NEW
    is_away: NDArray[np.bool_]
    marks: Any = None  # (images, 2): a file's stamp, and its content's key
    folders: Collection[str] = ()
    mounts: Collection[str] = ()


class Catalog(Sequence[str], Component):
    """Absolute paths, with marks that tell a changed file, and the folders that they came from.

    ``waiting_`` are further files. They were away when the codes were last made, and have none.
    """

    _learnt = ("names_", "marks_", "folders_", "mounts_", "waiting_")

    @classmethod
    def of(
        cls,
        paths: Iterable[str] = (),
        marks: Any = (),
        folders: Iterable[str] = (),
        mounts: Iterable[str] = (),
        waiting: Iterable[str] = (),
    ) -> Self:
        catalog = cls()
        catalog.names_ = np.frombuffer(b"".join(os.fsencode(own) + b"\0" for own in paths), np.int8)
        catalog.marks_ = np.array(marks, np.int64).reshape(-1, 2)
        catalog.folders_, catalog.mounts_ = sorted(folders), sorted(mounts)
        catalog.waiting_ = sorted(waiting)
        catalog._prepare()
        return catalog

    def __len__(self) -> int:
        return len(self.marks_)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row := range(len(self))[row], range):
            return list(map(self.__getitem__, row))
        return os.fsdecode(self.names_[self._starts[row] : self._starts[row + 1] - 1].tobytes())

    def without(self, places: Places) -> tuple[Self, Numbers]:
        """Leave out these files, and those in these folders. Also return the rows that stay."""
        unwanted = set(map(os.path.abspath, places))
        paths = [*self, *self.waiting_]
        if unknown := unwanted - folders_above(paths) - set(paths):
            raise InputError(f"the index holds nothing of {min(unknown)}")
        rows = np.flatnonzero([unwanted.isdisjoint(lineage(own)) for own in self])
        rest = (
            [own for own in some if unwanted.isdisjoint(lineage(own))]
            for some in (self.folders_, self.mounts_, self.waiting_)
        )
        return self.of(Part(self, rows), self.marks_[rows], *rest), rows

    def survey(self, given: Places, n_jobs: int | None) -> Survey:
        """Look at the files that it holds, and for others among those given."""
        held = {path: row for row, path in enumerate(self)} | dict.fromkeys(self.waiting_, NEW)
        paths, folders = self._gather(given, held)
        above = folders_above(paths)
        mounts = {own for own in above if os.path.ismount(own) or os.path.islink(own)}
        reach = Reach(folders | mounts | set(self.mounts_))
        stamps = np.array(list(map(reach.stamp, paths)), np.int64)
        formers = np.array([held.get(own, NEW) for own in paths], np.intp)
        is_held = np.arange(len(paths)) < len(held)
        is_away = is_held & (stamps == AWAY)

        marks, sources = np.vstack([self.marks_, [GONE, -1]])[formers], formers.copy()  # NEW is −1
        is_kept = ~is_held | (stamps != GONE)
        touched = np.flatnonzero(is_kept & ~is_away & ((marks[:, 0] != stamps) | (formers == NEW)))
        keys = ImageReader(Part(paths, touched), 0).find_keys(n_jobs)
        numbers = [int(key[:15] or b"-1", 16) for key in keys.tolist()]
        by_key = {key: row for row, key in enumerate(self.marks_[:, 1].tolist()) if key >= 0}
        sources[touched] = [by_key.get(key, NEW) for key in numbers]
        formers[touched[marks[touched, 1] != numbers]] = NEW
        marks[touched] = np.transpose([stamps[touched], numbers])

        is_kept[_other_names(paths, marks, is_kept, is_away)] = False
        rows = np.flatnonzero(is_kept)
        mounts |= above.intersection(self.mounts_) if is_away[rows].any() else set()
        columns = formers[rows], sources[rows], is_away[rows], marks[rows]
        above = folders_above(paths := [paths[row] for row in rows])
        return Survey(paths, *columns, above & folders, above & mounts)

    def _gather(self, given: Places, held: Collection[str]) -> tuple[list[str], set[str]]:
        """Return the old files and then the new, and the folders that they were given in."""
        paths, walked, others = dict.fromkeys(held), set(), set(self.folders_)
        known = folders_above(held)
        for own in given:
            is_known = (path := os.path.abspath(own)) in known or path in held
            if os.path.isdir(path):
                if found := dict.fromkeys(map(str, walk(Path(path), forgiving=True))):
                    paths |= found
                    walked.add(path)
                elif not is_known:
                    raise InputError(f"{os.fspath(own)}: no images in this folder")
            elif not is_known:
                if not os.path.lexists(path):
                    raise InputError(f"{os.fspath(own)}: no such file or folder")
                paths[path] = None
                others.add(os.path.dirname(path))
        return list(paths), walked | {own for own in others if walked.isdisjoint(lineage(own))}

    def _prepare(self) -> None:
        self._starts = np.append(0, np.flatnonzero(self.names_ == 0) + 1)
        shapes = self.names_.ndim, self.names_.dtype, self.marks_.shape, self.marks_.dtype
        texts = *self.folders_, *self.mounts_, *self.waiting_
        are_text = all(isinstance(own, str) for own in texts)
        if shapes != (1, np.int8, (len(self._starts) - 1, 2), np.int64) or not are_text:
            raise InputError("the index is damaged: its list of files does not add up")


def _other_names(
    paths: Sequence[str],
    marks: NDArray[Any],
    is_kept: NDArray[np.bool_],
    is_away: NDArray[np.bool_],
) -> list[int]:
    """Find the second names that links give a file, and its old name if its folder was renamed.

    A copy has another change time, so only files with the same marks can be one file.
    """
    rows = np.flatnonzero(is_kept & (marks[:, 1] >= 0))
    _, groups, sizes = np.unique(marks[rows, 0] ^ marks[rows, 1], False, True, True)
    rows, groups = rows[sizes[groups] > 1], groups[sizes[groups] > 1]
    is_former = is_away[rows] & np.isin(groups, groups[~is_away[rows]])
    here = sorted(rows[~is_away[rows]].tolist(), key=lambda row: os.path.islink(paths[row]))
    firsts: dict[str, int] = {}
    seconds = [row for row in here if firsts.setdefault(os.path.realpath(paths[row]), row) != row]
    return [*rows[is_former].tolist(), *seconds]
