"""Finding images in folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fishervec.data.images import SUFFIXES
from fishervec.errors import InputError, logger

# HEIC has no decoder here. It is listed so that such a photo is reported, not passed over.
_IMAGE_SUFFIXES = {".heic", ".heif"}.union(*SUFFIXES.values())

_SPLIT_NAMES = {"test", "testing", "val", "valid", "validation"}


def expand_paths(paths: Iterable[Path]) -> list[Path]:
    """Replace each folder by the images in it and its subfolders, in the order of their names."""
    images = []
    for path in paths:
        found = list(_walk(path, set())) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: no images in this folder")
        images += found
    return images


def read_class_folders(folder: Path) -> tuple[list[Path], list[str]]:
    """Label each image with the name of the subfolder of ``folder`` that it is under."""
    entries = [Path(entry) for entry in _visible(folder)]
    classes = [path for path in entries if path.is_dir()]
    names = {path.name.lower(): path for path in classes}
    training = names.get("train") or names.get("training")
    if training and _SPLIT_NAMES & names.keys():
        raise InputError(
            f"holds the parts of a data set, not classes; give one, such as {training}"
        )
    seen = {folder.resolve()}
    found = [(image, path.name) for path in classes for image in _walk(path, seen.copy())]
    if not found:
        raise InputError("no images in class folders; put each class's images in a subfolder")
    images, labels = (list(column) for column in zip(*found, strict=True))
    if loose := [path for path in entries if is_image(path) and path not in classes]:
        logger.warning("Leaving out images in no class folder, such as %r", str(loose[0]))
    for name in sorted({path.name for path in classes}.difference(labels)):
        logger.warning("Leaving out a class folder with no images: %r", name)
    return images, labels


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _IMAGE_SUFFIXES


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]
    return sorted(visible, key=lambda entry: entry.name)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:  # reached again through a symbolic link
        return
    seen.add(real)
    for entry in _visible(folder):
        path = folder / entry.name
        if entry.is_dir():
            yield from _walk(path, seen)
        elif is_image(path):
            yield path
