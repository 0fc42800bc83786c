"""Reading many images: which of them cannot be read, and a few notes on the others."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fishervec.data.copies import SKETCH_SIDE, sketch
from fishervec.data.images import ImageLike, as_images, decode, has_color, is_path, to_pixels
from fishervec.data.parts import Part
from fishervec.data.raster import Pixels
from fishervec.data.repeats import Keys, content_key, content_keys, fingerprint
from fishervec.errors import ClusterError, InputError, UnreadableImagesError, logger, naming
from fishervec.execution import Result, current_cluster, cut, map_range, spread, task_size, track

Rows = NDArray[np.intp] | Sequence[int]

_UNSEEN = "a worker cannot read it; workers need to see the files at the same paths"
_LEVELS = 2**16 - 1
_KEYS_FOR_AN_IMAGE = 32  # that are found in the time that it is encoded


class Notes(NamedTuple):
    """All that training needs of each image, apart from its signature."""

    fingerprints: NDArray[np.int64]
    sketches: NDArray[np.int8]
    depths: NDArray[np.uint8]  # 0 unless its bits had to be inferred
    colored: NDArray[np.bool_]

    @classmethod
    def zeros(cls, count: int) -> Self:
        sketches = np.zeros((count, SKETCH_SIDE, SKETCH_SIDE), np.int8)
        return cls(
            np.zeros(count, np.int64), sketches, np.zeros(count, np.uint8), np.zeros(count, bool)
        )

    def take(self, rows: NDArray[np.intp] | list[int]) -> Self:
        return type(self)(**{name: column[rows] for name, column in self._asdict().items()})


class ImageReader(Sequence[Pixels]):
    """Reads images at one size, and at no less than ``depth`` bits where theirs is inferred."""

    def __init__(
        self,
        images: Iterable[ImageLike],
        pixels: int,
        depth: int | None = None,
        *,
        noting: bool = False,
        sketching: bool = True,
    ) -> None:
        """``noting`` takes `Notes`. Without ``sketching``, it takes only the fingerprints."""
        self.images, self.pixels, self.depth = as_images(images), pixels, depth
        self.notes, self.noted = Notes.zeros(len(self.images)), np.zeros(len(self.images), bool)
        self.numbers = np.arange(len(self.images))  # as the user counts them
        self.keys: Keys | None = None
        self._noting, self._sketching, self._is_sent = noting, sketching, False
        self._held: Sequence[NDArray[np.uint16]] | None = None
        self._is_rounded = False

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        if not self._is_rounded:
            return self._read(index)
        levels = self._read_rounded(index) if self._held is None else self._held[index]
        return levels / np.float32(_LEVELS)

    def _read_rounded(self, index: int) -> NDArray[np.uint16]:
        return np.rint(self._read(index) * _LEVELS).astype(np.uint16)

    def _read(self, index: int) -> Pixels:
        image = self.images[index]
        try:
            with nullcontext() if is_path(image) else naming(self.name(index)):
                raster = decode(image, self.pixels)
        except InputError as error:
            if self._is_rounded and self._is_sent:  # it was read at home before it was sent
                raise ClusterError(f"{self.name(index)}: {_UNSEEN}") from error
            raise UnreadableImagesError([str(error)]) from error.__cause__
        if self.keys is not None and is_path(image) and content_key(image) != self.keys[index]:
            self.keys[index] = b""  # it has changed, and must not be stored under its former key
        if not self._noting or self.noted[index]:
            return to_pixels(raster.at_depth(self.depth), self.pixels)
        raster, notes = raster.converted(), self.notes
        pixels = to_pixels(raster.at_depth(self.depth), self.pixels)
        notes.fingerprints[index], notes.depths[index] = fingerprint(raster), raster.depth or 0
        if self._sketching:
            notes.sketches[index], notes.colored[index] = sketch(pixels), has_color(pixels)
        self.noted[index] = True
        return pixels

    def __copy__(self) -> Self:
        vars(reader := object.__new__(type(self))).update(vars(self))
        return reader

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": None}  # a worker reads the files itself

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _is_sent=True)

    def take(self, rows: Rows) -> Self:
        reader, rows = copy.copy(self), np.asarray(rows, np.intp)
        reader.images, reader.numbers = Part(self.images, rows), self.numbers[rows]
        reader.notes, reader.noted = self.notes.take(rows), self.noted[rows]
        reader.keys = None if self.keys is None else self.keys[rows]
        reader._held = None if self._held is None else Part(self._held, rows)
        return reader

    def name(self, index: int) -> str:
        image = self.images[index]
        return os.fspath(image) if is_path(image) else f"image {self.numbers[index]}"

    def held(self, n_jobs: int | None, skipping: bool = False) -> Self:
        """Return a reader that keeps the images in 16 bits. Workers read them anew, alike.

        With ``skipping``, it lacks those that cannot be read, unless none can.
        """

        def read(index: int) -> NDArray[np.uint16] | UnreadableImagesError:
            try:
                return self._read_rounded(index)
            except UnreadableImagesError as error:
                return error

        found = list(map_range(read, len(self), n_jobs, "Reading"))
        faults = faults_in(found, range(len(self)))
        reader = self.take(rows := leave_out(faults, len(self), skipping, quietly=True))
        reader._held, reader._is_rounded = Part(found, rows), True
        return reader

    def map(
        self,
        work: Callable[[list[Pixels]], Iterable[Result]],
        n_jobs: int | None,
        stage: str,
        *,
        rows: Rows | None = None,
        batch: int = 1,
        local: bool = False,
    ) -> Iterator[Result | UnreadableImagesError]:
        """Yield a result for all or some images in order, or why one cannot be read.

        ``work`` gets up to ``batch`` images at a time. Unless ``local``, it may go to a cluster.
        """
        chosen = np.arange(len(self)) if rows is None else np.asarray(rows, np.intp)
        cluster = None if local else current_cluster.get()
        tasks = cut(len(chosen), task_size(len(chosen), n_jobs, cluster, batch))
        function = partial(_work_on_part, work, batch)
        done = spread(function, lambda task: self.take(chosen[task]), tasks, n_jobs, cluster)

        def results() -> Iterator[Result | UnreadableImagesError]:
            for (found, learnt), task in zip(done, tasks, strict=True):
                for column, values in zip(self._learnt(), learnt, strict=True):
                    column[chosen[task]] = values
                for row, result in zip(chosen[task].tolist(), found, strict=True):
                    is_remote = cluster is not None and isinstance(result, UnreadableImagesError)
                    yield self._confirm(row) if is_remote else result

        return track(results(), len(chosen), stage)

    def find_keys(self, n_jobs: int | None) -> Keys:
        """Hash each image's content. From now on, a file that changes loses its key."""
        cluster = current_cluster.get()
        tasks = cut(len(self), _KEYS_FOR_AN_IMAGE * task_size(len(self), n_jobs, cluster))
        found = spread(content_keys, partial(Part, self.images), tasks, n_jobs, cluster)
        self.keys = np.concatenate([content_keys([]), *track(found, len(tasks), "Looking up")])
        for row in np.flatnonzero(self.keys == b"").tolist() if cluster else ():
            if content_key(self.images[row]):
                raise ClusterError(f"{self.name(row)}: {_UNSEEN}")
        return self.keys

    def lacks_files(self) -> bool:
        return not all(map(os.path.isfile, filter(is_path, self.images)))

    def find_unreadable(
        self, n_jobs: int | None, rows: NDArray[np.intp] | None = None
    ) -> dict[int, str]:
        """Read the images that have no notes yet, and return what is wrong with those that fail."""
        rows = np.flatnonzero(~self.noted) if rows is None else rows[~self.noted[rows]]
        results = self.map(partial(map, len), n_jobs, "Checking images", rows=rows)
        return faults_in(results, rows.tolist())

    def _learnt(self) -> list[NDArray[Any]]:
        """The columns that reading changes."""
        keys = [] if self.keys is None else [self.keys]
        return [*self.notes, self.noted, *keys] if self._noting else keys

    def _confirm(self, row: int) -> UnreadableImagesError:
        """An image that only a worker cannot read must not be left out as damaged."""
        try:
            self[row]
        except UnreadableImagesError as error:
            return error
        raise ClusterError(f"{self.name(row)}: {_UNSEEN}")


def _work_on_part(
    work: Callable[[list[Pixels]], Iterable[Result]], batch: int, images: ImageReader
) -> tuple[list[Result | UnreadableImagesError], list[NDArray[Any]]]:
    results: list[Result | UnreadableImagesError] = []
    for rows in cut(len(images), batch):
        read, faults = [], {}
        for row in rows:
            try:
                read.append(images[row])
            except UnreadableImagesError as error:
                faults[row] = error
        done = iter(work(read))
        results += [faults.get(row) or next(done) for row in rows]
    return results, images._learnt()


def faults_in(results: Iterable[object], rows: Iterable[int]) -> dict[int, str]:
    pairs = zip(rows, results, strict=True)
    return {row: str(result) for row, result in pairs if isinstance(result, InputError)}


def raising(results: Iterable[Result | UnreadableImagesError]) -> Iterator[Result]:
    for result in results:
        if isinstance(result, UnreadableImagesError):
            raise result
        yield result


def leave_out(
    faults: dict[int, str], count: int, allowed: bool, quietly: bool = False
) -> NDArray[np.intp]:
    """Return the numbers of the readable images, or refuse to go on without the others."""
    if faults and (not allowed or len(faults) == count):
        raise UnreadableImagesError(list(faults.values()))
    for reason in () if quietly else faults.values():
        logger.warning("Leaving out %s", reason)
    return np.delete(np.arange(count), list(faults))
