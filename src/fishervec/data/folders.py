"""Finding images in folders."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal

from fishervec.data.decoding import SUFFIXES, starts_like_image
from fishervec.errors import InputError, logger

_IMAGE_SUFFIXES = tuple(suffix for own in SUFFIXES.values() for suffix in own)
_UNREAD = re.compile(r"\.(arw|cr[23]|dcm|dng|exr|jxl|nef|orf|pcx|psd|raf|rw2|svg|tga)$", re.I)
# What macOS, Windows, Linux, file servers and Python leave behind.
_CLUTTER = (
    ".",
    "__MACOSX",
    "$RECYCLE.BIN",
    "System Volume Information",
    "@eaDir",
    "__pycache__",
    "lost+found",
)
_SPLIT = re.compile(r"(train|test|val|eval|dev)(?:ing|idation|id|uation|s(?!et))?")
_FILLER = re.compile(r"images?|imgs?|data|sets?|public|private|v\d|[\W\d_]")


def expand_paths(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Replace each folder by the images in it and its subfolders, in the order of their names."""
    images = []
    for path in paths:
        # As text, a path takes a quarter of the memory.
        found = list(map(str, walk(Path(path)))) if os.path.isdir(path) else [os.fspath(path)]
        if not found:
            raise InputError(f"{path}: no images in this folder")
        images += found
    return images


def read_class_folders(folder: Path) -> tuple[list[Path], list[str]]:
    """Label each image with the name of the subfolder of ``folder`` that it is under."""
    entries = [folder / entry.name for entry in _visible(folder)]
    classes = [path for path in entries if os.path.isdir(path) and not _leads_up(path, folder)]
    _check_are_classes(classes)
    for path in entries:
        if path.is_symlink() and not os.path.exists(path):
            logger.warning("Leaving out a link that leads nowhere: %r", str(path))
    places = {path.resolve() for path in classes}
    owners: dict[str, tuple[Path, str]] = {}
    images, labels = [], []
    names = {path: spell(path.name, "NFC") for path in classes}
    for path, label in names.items():
        for image in walk(path, places):
            first, first_label = owners.setdefault(os.path.realpath(image), (image, label))
            if first_label != label:
                raise InputError(
                    f"{first} and {image} are one file in two classes; keep one, "
                    "or list its labels in a table"
                )
            images.append(image)
            labels.append(label)
    if not images:
        raise InputError("no images in class folders; put each class's images in a subfolder")
    if loose := [path for path in entries if is_image(path.name) and path not in names]:
        logger.warning("Leaving out images in no class folder, such as %r", str(loose[0]))
    for name in sorted(set(names.values()).difference(labels)):
        logger.warning("Leaving out a class folder with no images: %r", name)
    return images, labels


def is_image(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def spell(name: str, form: Literal["NFC", "NFKC"]) -> str:
    """A file's name as text, whatever the locale and however its accents are stored."""
    text = name.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return unicodedata.normalize(form, text)


def walk(
    top: Path, avoided: Collection[Path] = (), quietly: bool = False, forgiving: bool = False
) -> Iterator[Path]:
    """Yield the images under a folder. Links are followed, but not back or into ``avoided``.

    A folder that may not be read is an error, or is named if ``forgiving``.
    """
    seen, unread = {top.resolve()}, []
    stack = [(top, iter(_visible(top, quietly, forgiving)))]
    while stack:
        folder, entries = stack[-1]
        if (entry := next(entries, None)) is None:
            stack.pop()
            continue
        path, is_link = folder / entry.name, entry.is_symlink()
        if os.path.isdir(path) if is_link else entry.is_dir():
            real = path.resolve()
            if real not in seen and real not in avoided and not _leads_up(path, top):
                seen.add(real)
                stack.append((path, iter(_visible(path, quietly, forgiving))))
        elif is_image(entry.name):
            if is_link or entry.is_file():  # a broken link is reported, but a pipe would hang
                yield path
        elif _UNREAD.search(entry.name):
            unread.append(path)
        elif "." not in entry.name and not quietly and starts_like_image(path):
            yield path
    if unread and not quietly:
        logger.warning("Leaving out pictures in formats that are not read, such as %s", unread[0])


def _visible(
    folder: Path, quietly: bool = False, forgiving: bool = False
) -> list[os.DirEntry[str]]:
    if (quietly or forgiving) and not os.access(folder, os.R_OK | os.X_OK):
        if not quietly:
            logger.warning("Passing over a folder that may not be read: %s", folder)
        return []
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(_CLUTTER)]
    return sorted(visible, key=lambda entry: entry.name)


def _leads_up(folder: Path, top: Path) -> bool:
    """A link to a folder above itself would bring in all that lies beside it."""
    above = (folder.parent, top)
    return folder.is_symlink() and any(
        own.resolve().is_relative_to(folder.resolve()) for own in above
    )


def _check_are_classes(folders: list[Path]) -> None:
    inner = {
        own: [own / e.name for e in _visible(own) if not is_image(e.name) and os.path.isdir(e)]
        for own in folders
    }
    _check_no_splits(inner[folders[0]] if len(folders) == 1 else folders)
    names = {folder.name for folder in folders}
    for folder, subfolders in inner.items():
        real = {own.name for own in subfolders if not own.is_symlink()}
        if len(real & names - {folder.name}) > 1:
            raise InputError(f"{folder} holds the class folders again; move it away, or give it")


def _check_no_splits(folders: list[Path]) -> None:
    """Refuse names that differ only in such a word as train or test."""
    alike: dict[str, dict[str, Path]] = defaultdict(dict)
    for folder in folders:
        if word := _SPLIT.search(name := folder.name.lower()):
            alike[_FILLER.sub("", name.replace(word[0], "", 1))][word[1]] = folder
    for parts in alike.values():
        if len(parts) > 1:
            example = parts.get("train", min(parts.values()))
            raise InputError(
                f"holds the parts of a data set, not classes; give one, such as {example}"
            )
