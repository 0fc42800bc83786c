"""Labelled images, in whichever layout they come."""

import os
from collections.abc import Sequence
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
    image_column: str | None = None,
    label_columns: str | Sequence[str] = (),
    allow_missing: bool = False,
) -> Dataset:
    """Return the image paths and labels of class folders, a label table or a VOC folder.

    Labels are one string an image if every image has exactly one, and a list an image otherwise.

    Parameters
    ----------
    path : path
    images : path, optional
        The folder of a table's images, if that is not the table's own.
    split : str, optional
        The part of a VOC folder. Its labels are `Tags`.
    image_column : str, optional
    label_columns : str or list of str
        The headings of a table's images and labels, where other columns could be meant.
    allow_missing : bool
        Keep listed images that do not exist, for ``skip_unreadable`` to leave out.
    """
    path = Path(path)
    with naming(path):
        if not path.exists():
            raise InputError("no such file or folder")
        if path.is_dir() and images is not None:
            raise InputError("is a folder, and a folder of images goes only with a table")
        if path.is_dir() and (image_column or label_columns):
            raise InputError("is a folder, and columns go only with a table")
        if voc := path.is_dir() and find_voc(path):
            return Dataset(*read_voc(voc, split, allow_missing))
        if split is not None:
            raise InputError("has no ImageSets folder, and a split goes only with a VOC folder")
        if path.is_dir():
            return Dataset(*read_class_folders(path))
        folder = path.parent if images is None else Path(images)
        if not folder.is_dir():
            raise InputError(f"there is no folder {folder} to hold its images")
        wanted = [label_columns] if isinstance(label_columns, str) else label_columns
        paths, labels = read_table(path, folder, image_column, wanted, allow_missing)
    if all(len(row) == 1 for row in labels):
        return Dataset(paths, [row[0] for row in labels])
    return Dataset(paths, labels)
