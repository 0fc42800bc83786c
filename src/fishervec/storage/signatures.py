"""Records of images, in NumPy files that never change. docs/signature-store.md describes them.

A shard is written whole under a name that its keys decide. So a kill loses only the shard in hand,
and two writers can at worst do the same work twice.
"""

import io
import json
import os
import time
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from fishervec.errors import InputError, logger, naming
from fishervec.storage.atomic import TEMPORARY_FILES, write_atomically
from fishervec.storage.migrations import check_version

STORE_VERSION = 1

Columns = Mapping[str, NDArray[Any]]  # each has a row for each image

_MARKER = "fishervec-store.json"
_SHARDS = "[0-9a-f]" * 32 + ".npz"
_ABANDONED_SECONDS = 24 * 3600


class SignatureStore:
    """A folder with one section for each encoder. It is made if it does not exist."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path}: is a file; give a folder for the signatures")
        self.path.mkdir(parents=True, exist_ok=True)
        marker = self.path / _MARKER
        if all(own.name.startswith(".") for own in self.path.iterdir()):
            write_atomically(marker, json.dumps({"format_version": STORE_VERSION}).encode())
        _check_marker(marker)

    def section(self, identity: str) -> Path:
        """Return the folder of one encoder, ready to be written to."""
        folder = self.path / identity
        folder.mkdir(exist_ok=True)
        for temporary in folder.glob(TEMPORARY_FILES):  # left by a kill
            with suppress(FileNotFoundError):
                if time.time() - temporary.stat().st_mtime > _ABANDONED_SECONDS:
                    temporary.unlink()
        return folder

    def add(self, identity: str, keys: Sequence[str], columns: Columns) -> None:
        content = io.BytesIO()
        np.savez(content, keys=np.array(keys, "S"), **columns)  # type: ignore[arg-type]
        name = xxh3_128_hexdigest(" ".join(keys).encode())
        write_atomically(self.path / identity / f"{name}.npz", content.getbuffer())

    def fill(self, identity: str, keys: Sequence[str], columns: Columns) -> NDArray[np.bool_]:
        """Copy what is stored under these keys into the rows of ``columns``. Say which were."""
        rows_of = defaultdict(list)
        for row, key in enumerate(keys):
            rows_of[key.encode()].append(row)
        found = np.zeros(len(keys), bool)
        for path in sorted((self.path / identity).glob(_SHARDS)):
            with _passing_over_faults(path), zipfile.ZipFile(path) as shard:
                stored = _read(shard, "keys").tolist()
                pairs = [
                    (row, place)
                    for place, key in enumerate(stored)
                    for row in rows_of.get(key, ())
                    if not found[row]
                ]
                if not pairs:
                    continue
                rows, places = np.transpose(pairs)
                for name, column in columns.items():
                    own = _read(shard, name)
                    if (own.dtype, own.shape) != (column.dtype, (len(stored), *column.shape[1:])):
                        raise ValueError(f"its {name} have another shape")
                    column[rows] = own[places]
                found[rows] = True
        return found


def _read(shard: zipfile.ZipFile, name: str) -> NDArray[Any]:
    # Only a member that is read to its end has its checksum compared.
    return np.load(io.BytesIO(shard.read(f"{name}.npy")), allow_pickle=False)


@contextmanager
def _passing_over_faults(shard: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile and its decompressors raise many kinds
        fate = "cannot be read"
        if not isinstance(error, OSError):
            with suppress(OSError):
                shard.unlink()
                fate = "was damaged and is removed"
        logger.warning("%s %s, so its images are encoded again (%s)", shard, fate, error)


def _check_marker(marker: Path) -> None:
    with naming(marker.parent):
        try:
            version = json.loads(marker.read_bytes())["format_version"]
        except (FileNotFoundError, ValueError, TypeError, KeyError) as error:
            raise InputError("is not a signature store; give a new or empty folder") from error
        check_version(version, STORE_VERSION)
