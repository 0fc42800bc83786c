"""Whether a file has changed, was deleted, or went away with a disk, a share or a folder."""

import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from xxhash import xxh3_64_intdigest

from fishervec.data.folders import walk

GONE, AWAY = -1, -2  # in place of a stamp


class Reach:
    def __init__(self, roots: set[str]) -> None:
        """A missing file counts as deleted only if the nearest of ``roots`` still has images."""
        self._roots, self._has_images = roots, functools.cache(_has_images)

    def stamp(self, path: str) -> int:
        """Hash a file's size and times. Its change time moves even if its date is put back."""
        try:
            facts = os.stat(path)  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            return GONE if self._is_deleted(path) else AWAY
        except OSError:
            return AWAY
        text = f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
        return xxh3_64_intdigest(text.encode()) >> 1 if os.access(path, os.R_OK) else AWAY

    def _is_deleted(self, path: str) -> bool:
        for own in lineage(path):
            if os.path.islink(own) and not os.path.exists(own):
                return False
            if own in self._roots:
                return self._has_images(own)
        return False


def lineage(path: str) -> Iterator[str]:
    """Yield a path, and the folders above it."""
    yield path
    while (above := os.path.dirname(path)) != path:
        yield (path := above)


def folders_above(paths: Iterable[str]) -> set[str]:
    return {own for folder in set(map(os.path.dirname, paths)) for own in lineage(folder)}


def _has_images(folder: str) -> bool:
    """Where a disk was mounted, an empty folder stays."""
    return os.path.isdir(folder) and any(walk(Path(folder), forgiving=True))
