"""Labelled images, in whichever layout they come."""

import os
from pathlib import Path
from typing import NamedTuple

from fishervec.data.folders import read_class_folders
from fishervec.data.labels import Tags
from fishervec.data.tables import read_table
from fishervec.data.voc import find_voc, read_voc
from fishervec.errors import InputError, naming


class Dataset(NamedTuple):
    images: list[Path]
    labels: list[str] | list[list[str]] | list[Tags]


def read_dataset(
    path: str | os.PathLike[str],
    images: str | os.PathLike[str] | None = None,
    *,
    split: str | None = None,
) -> Dataset:
    """Return the image paths and labels of class folders, a label table or a VOC folder.

    Labels are one string an image if every image has exactly one, and a list an image otherwise.
    A table's file names start from its own folder, or from ``images``. A VOC folder needs a
    ``split``, and gives `Tags`.
    """
    path = Path(path)
    with naming(path):
        if not path.exists():
            raise InputError("no such file or folder")
        if path.is_dir() and images is not None:
            raise InputError("is a folder, and a folder of images goes only with a table")
        if voc := path.is_dir() and find_voc(path):
            return Dataset(*read_voc(voc, split))
        if split is not None:
            raise InputError("has no ImageSets folder, and a split goes only with a VOC folder")
        if path.is_dir():
            return Dataset(*read_class_folders(path))
        paths, labels = read_table(path, path.parent if images is None else Path(images))
    if all(len(row) == 1 for row in labels):
        return Dataset(paths, [row[0] for row in labels])
    return Dataset(paths, labels)
