"""PASCAL VOC folders: one list for each class and split, with rows of an image's ID and a flag."""

import os
from pathlib import Path

from fishervec.data.labels import Tags
from fishervec.data.names import check_missing
from fishervec.data.text import read_text
from fishervec.errors import InputError, logger, naming

_PRESENT, _ABSENT, _IGNORED = "1", "-1", "0"
_PICTURES = {"JPEGImages": ".jpg", "PNGImages": ".png"}  # from 2007 on, and in 2006


def find_voc(folder: Path) -> Path | None:
    """Return the VOC folder that ``folder`` is or, as VOCdevkit does, holds."""
    if (folder / "ImageSets").is_dir():
        return folder
    years = sorted(lists.parent for lists in folder.glob("[!.]*/ImageSets/"))
    if len(years) > 1:
        raise InputError(f"holds several VOC folders; give one, such as {years[0]}")
    return years[0] if years else None


def read_voc(folder: Path, split: str | None, allow_missing: bool) -> tuple[list[Path], list[Tags]]:
    """Return the images of one split, and their labels. A class ignores images not in its list."""
    flags = {name: _read_flags(path) for name, path in _find_lists(folder, split).items()}
    images, labels = [], []
    for image in dict.fromkeys(image for listed in flags.values() for image in listed):
        own = {name: listed.get(image, _IGNORED) for name, listed in flags.items()}
        present, ignored = ([n for n in own if own[n] == flag] for flag in (_PRESENT, _IGNORED))
        if len(ignored) < len(own):
            images.append(image)
            labels.append(Tags(present, ignored))
    if not images:
        raise InputError(f"the split {split!r} has no labels: its lists are empty, or all 0")
    for name in sorted(set(flags).difference(*labels)):
        logger.warning("Leaving out a label that no image has: %r", name)
    return _find_pictures(folder, images, allow_missing), labels


def _find_lists(folder: Path, split: str | None) -> dict[str, Path]:
    """Return each class's file CLASS_SPLIT.txt."""
    main = folder / "ImageSets" / "Main"
    paths = sorted((main if main.is_dir() else main.parent).glob("[!.]*_*.txt"))
    if not paths:
        raise InputError("has ImageSets, but no class lists such as ImageSets/Main/cat_train.txt")
    ending = f"_{split}.txt"
    lists = {path.name.removesuffix(ending): path for path in paths if path.name.endswith(ending)}
    # No default: trainval holds val, so a guess could measure a model on its own training images.
    if split is None or not lists:
        splits = ", ".join(sorted({path.stem.rpartition("_")[2] for path in paths}))
        problem = "is a VOC folder, and needs a split" if split is None else f"has no {split!r}"
        raise InputError(f"{problem}; give --split, or split= in Python, as one of {splits}")
    return dict(sorted(lists.items()))


def _read_flags(path: Path) -> dict[str, str]:
    flags: dict[str, str] = {}
    with naming(path.name):
        for number, line in enumerate(read_text(path).splitlines(), start=1):
            if not (cells := line.strip().rsplit(maxsplit=1)):
                continue
            image, flag = cells[0], cells[-1].removeprefix("+")
            if len(cells) < 2 or flag not in (_PRESENT, _ABSENT, _IGNORED):
                raise InputError(f"line {number} must be an ID, then 1, -1 or 0, not {line[:80]!r}")
            if flags.setdefault(image, flag) != flag:
                raise InputError(f"line {number}: {image} is listed again with another label")
    return flags


def _find_pictures(folder: Path, images: list[str], allow_missing: bool) -> list[Path]:
    paths, missing = [], []
    for image in images:
        names = [Path(place, image + suffix) for place, suffix in _PICTURES.items()]
        found = [name for name in names if os.path.isfile(folder / name)]
        paths.append(folder / (found or names)[0])
        if not found:
            missing.append(f"there is no image {' or '.join(map(str, names))}")
    check_missing(missing, len(images), allow_missing)
    return paths
