"""Records of images, in NumPy files that never change. docs/signature-store.md describes them.

A shard is written whole under a name that its keys decide. So a kill loses only the shard in hand,
and two writers can at worst do the same work twice.
"""

import io
import json
import os
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from fishervec.errors import InputError, logger, naming
from fishervec.storage.atomic import TEMPORARY_FILES, replacing, write_atomically
from fishervec.storage.migrations import check_version

STORE_VERSION = 1
ENCODER_FILE = "encoder.fv"

Columns = Mapping[str, NDArray[Any]]  # each has a row for each image

_SIGNATURES, _IMAGES = "signatures.npy", "images.jsonl"
_MARKER = "fishervec-store.json"
_SHARDS = "[0-9a-f]" * 32 + ".npz"
_ABANDONED_SECONDS = 24 * 3600


class Entry(NamedTuple):
    """Where an image's signature lies."""

    path: str
    shard: str
    row: int


class Found(NamedTuple):
    numbers: NDArray[np.intp]  # of the wanted keys that a shard has
    places: NDArray[np.intp]  # their rows in it
    columns: Columns
    start: int  # of the signatures, in bytes


class SignatureStore:
    """A folder with one section for each encoder. It is made if it does not exist."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._tidied: set[Path] = set()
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
        if folder in self._tidied:
            return folder
        folder.mkdir(exist_ok=True)
        self._tidied.add(folder)
        for temporary in folder.glob(TEMPORARY_FILES):  # left by a kill
            with suppress(FileNotFoundError):
                if time.time() - temporary.stat().st_mtime > _ABANDONED_SECONDS:
                    temporary.unlink()
        return folder

    def add(self, identity: str, keys: NDArray[np.bytes_], columns: Columns) -> tuple[Path, int]:
        """Write a shard. Return it, and where its signatures start."""
        path = self.path / identity / f"{xxh3_128_hexdigest(b' '.join(keys.tolist()))}.npz"
        with replacing(path) as file:
            np.savez(file, keys=keys, **columns)  # type: ignore[arg-type]
        with zipfile.ZipFile(path) as shard:
            return path, _start_of_signatures(path, shard, columns["signatures"].nbytes)

    def shards(self, identity: str) -> list[Path]:
        return sorted((self.path / identity).glob(_SHARDS))

    def list_images(
        self, identity: str, entries: Iterable[Entry], is_kept: Callable[[str], bool]
    ) -> None:
        """Add to a section's list of images. Of the earlier ones, some are kept."""
        path = self.path / identity / _IMAGES
        with locked(path.parent), replacing(path) as file:
            shards = {own.name for own in self.shards(identity)}
            earlier = (own for own in _read_list(path) if own.shard in shards and is_kept(own.path))
            for entry in chain(earlier, entries):
                file.write(f"{json.dumps(entry._asdict())}\n".encode())


def locked(folder: Path) -> AbstractContextManager[object]:
    """The system releases it if its holder is killed."""
    from filelock import FileLock

    return FileLock(folder / ".lock")


def _read_list(path: Path) -> Iterator[Entry]:
    if not path.exists():
        return
    with path.open("rb") as file:
        for line in file:
            try:
                entry = Entry(**json.loads(line))
                if tuple(map(type, entry)) != (str, str, int):
                    raise ValueError
            except (ValueError, TypeError) as error:
                raise InputError(f"{path}: is damaged; delete it, and encode again") from error
            yield entry


def search_shard(
    path: Path, wanted: NDArray[np.bytes_], like: Columns, width: int | None
) -> Found | None:
    """Look for sorted keys. Read the columns of ``like``, and check signatures of ``width``."""
    with _passing_over_faults(path), zipfile.ZipFile(path) as shard:
        keys = _read(shard, "keys")
        numbers = np.searchsorted(wanted, keys).clip(max=len(wanted) - 1)
        if not len(places := np.flatnonzero(wanted[numbers] == keys)):
            return None
        columns = {name: _read(shard, name) for name in like}
        for name, own in columns.items():
            if (own.dtype, own.shape) != (like[name].dtype, (len(keys), *like[name].shape[1:])):
                raise ValueError(f"its {name} have another shape")
        start = 0 if width is None else _locate_signatures(path, shard, (len(keys), width))
        return Found(numbers[places], places, {n: own[places] for n, own in columns.items()}, start)
    return None


def _locate_signatures(path: Path, shard: zipfile.ZipFile, shape: tuple[int, int]) -> int:
    """Check them, and return the byte at which they start."""
    with shard.open(_SIGNATURES) as member:
        np.lib.format.read_magic(member)
        if np.lib.format.read_array_header_1_0(member) != (shape, False, np.dtype("f4")):
            raise ValueError("its signatures have another shape")
        size = sum(map(len, iter(lambda: member.read(2**20), b"")))
    if size != 4 * shape[0] * shape[1] or shard.getinfo(_SIGNATURES).compress_type:
        raise ValueError("its signatures are cut short or compressed")
    return _start_of_signatures(path, shard, size)


def _start_of_signatures(path: Path, shard: zipfile.ZipFile, size: int) -> int:
    """A member follows a header of 30 bytes, which ends in the lengths of two more fields."""
    member = shard.getinfo(_SIGNATURES)
    fields = np.fromfile(path, "<u2", 2, offset=member.header_offset + 26).sum(dtype=int)
    return member.header_offset + 30 + int(fields) + member.file_size - size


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
