"""Finding the image that a table names."""

import functools
import os
from collections import defaultdict
from pathlib import Path

from fishervec.data.folders import spell, walk
from fishervec.errors import InputError

Key = tuple[str, ...]


class ImageFinder:
    """Takes names with or without their folders and extension, as any system writes them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def literal(self, name: str) -> Path:
        return self.folder / name.replace("\\", "/")

    def find(self, name: str) -> list[Path]:
        """Return the images that fit the name best. More than one is an ambiguity."""
        literal = self.literal(name)
        if os.path.isfile(literal):
            return [literal]
        if "\\" in name and os.path.isfile(self.folder / name):  # it can be part of a name
            return [self.folder / name]
        if not (key := _key(name)):
            return []
        whole, endings = self._index
        if found := whole.get(key) or endings.get(key):
            return found
        if (number := key[-1].removesuffix(".0")).isdecimal():  # as a spreadsheet leaves 007
            return endings.get((*key[:-1], "/" + number.lstrip("0")), [])
        if os.path.isdir(literal.parent):
            return []
        # The folders are those of another computer, or lead up to this one.
        for start in range(1, len(key)):
            if found := whole.get(key[start:]):
                return [] if key[start - 1] in self._siblings else found
        return []

    @functools.cached_property
    def _siblings(self) -> set[str]:
        """The folders beside this one: train/1.jpg is not the 1.jpg in test."""
        own = self.folder.resolve()
        beside = (path for path in own.parent.glob("*/") if path != own)
        return {part for path in beside for part in _key(path.name)} - set(_key(self.folder.name))

    @functools.cached_property
    def _index(self) -> tuple[dict[Key, list[Path]], dict[Key, list[Path]]]:
        """All images: by their path from the folder, and by each ending of it."""
        whole, endings = defaultdict(list), defaultdict(list)
        depth = len(self.folder.parts)
        for path in walk(self.folder, quietly=True):
            *folders, name = _key("/".join(path.parts[depth:]))
            stem = name.rpartition(".")[0] or name
            spellings = {name, stem, "/" + stem.lstrip("0") if stem.isdecimal() else stem}
            for last in spellings:
                whole[*folders, last].append(path)
                for start in range(len(folders) + 1):
                    endings[*folders[start:], last].append(path)
        return whole, endings


def check_missing(missing: list[str], count: int, allowed: bool, advice: str = "") -> None:
    """If none of ``count`` listed images is there, the fault lies with their folder."""
    if len(missing) == count:
        raise InputError(f"{missing[0]}, nor any other{advice}")
    if missing and not allowed:
        raise InputError("\n".join(missing))


def _key(name: str) -> Key:
    parts = spell(name, "NFKC").casefold().replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))
