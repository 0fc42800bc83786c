"""Finding the image that a table names."""

import functools
import os
from collections import defaultdict
from pathlib import Path

from fishervec.data.folders import is_image, spell, walk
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
        for path in (literal, self.folder / name):
            if os.path.isfile(path):
                return [path]
        if not (key := _key(name)):
            return []
        whole, endings = self._index
        if found := whole.get(key) or endings.get(key):
            return found
        if key[-1].isdecimal():  # a spreadsheet drops the zeros that a number starts with
            return endings.get((*key[:-1], "/" + key[-1].lstrip("0")), [])
        if os.path.isdir(literal.parent):
            return []
        # The folders are those of another computer, or lead up to this one.
        return next(filter(None, (whole.get(key[start:]) for start in range(1, len(key)))), [])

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


def names_image(cell: str, finder: ImageFinder | None) -> bool:
    """By its extension, or because the finder has it."""
    return is_image(cell) if finder is None else bool(finder.find(cell))


def check_missing(missing: list[str], count: int, allowed: bool, advice: str = "") -> None:
    """If none of ``count`` listed images is there, the fault lies with their folder."""
    if len(missing) == count:
        raise InputError(f"{missing[0]}, nor any other{advice}")
    if missing and not allowed:
        raise InputError("; ".join(missing))


def _key(name: str) -> Key:
    parts = spell(name, "NFKC").casefold().replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))
