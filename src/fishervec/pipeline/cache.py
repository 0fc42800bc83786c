"""Signatures that are computed once, and then found by the image's content and the encoder."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fishervec.data.images import is_path
from fishervec.data.reader import ImageReader, raising
from fishervec.errors import logger
from fishervec.execution import map_ordered
from fishervec.kernels.compiler import Floats
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.storage.atomic import write_atomically
from fishervec.storage.model_file import checksum_of, model_bytes
from fishervec.storage.rows import StoredRows
from fishervec.storage.signatures import ENCODER_FILE, SignatureStore, search_shard

# Raise it when a file and an encoder would give another signature, beyond rounding.
REVISION = 1

_SHARD_BYTES = 2**24
_MOST_IN_A_SHARD = 256  # images: what a kill can lose


class StoreWriter:
    """Finds images in a store by their keys, and encodes and adds the others."""

    def __init__(
        self, store: SignatureStore, encoder: ImageEncoder, images: ImageReader, held: bool = False
    ) -> None:
        """Say if all signatures will be ``held`` in memory."""
        self._store, self._encoder, self._images = store, encoder, images
        self.identity = identity_of(encoder)
        self.signatures = StoredRows(len(images), encoder.n_features_out_, held)
        self.faults: dict[int, str] = {}

    def fill(self) -> int:
        """Give each readable image its signature. Return how many were in the store."""
        images, stored = self._images, self.signatures
        images.noted[:] = False
        _search(self._store.shards(self.identity), images, stored, self._encoder.n_jobs)
        missing, keys = stored.missing, np.asarray(images.keys)
        # Of files with the same content only the first is encoded, as it would be after a kill.
        _, firsts, same = np.unique(keys[missing], return_index=True, return_inverse=True)
        originals = missing[firsts[same]]
        self._add(np.sort(missing[firsts]))
        is_served = (keys[originals] != b"") & images.noted[originals]
        _repeat(images, stored, missing[is_served], originals[is_served])
        self._add(np.setdiff1d(stored.missing, np.array(list(self.faults), np.intp)))
        return len(images) - len(missing)

    def _add(self, rows: NDArray[np.intp]) -> None:
        keys = np.asarray(self._images.keys)

        def storable() -> Iterator[tuple[int, Floats]]:
            for row, signature in self._encode(rows):
                if keys[row]:
                    yield row, signature
                else:
                    self._on_no_key(row, signature)

        size = np.clip(_SHARD_BYTES // (4 * self.signatures.shape[1]), 1, _MOST_IN_A_SHARD)
        done = storable()
        while shard := dict(islice(done, int(size))):
            self._write(shard)

    def _encode(self, rows: NDArray[np.intp]) -> Iterator[tuple[int, Floats]]:
        return self._encoder.encode_readable(self._images, rows, self.faults)

    def _on_no_key(self, row: int, signature: Floats) -> None:
        self.faults[row] = f"{self._images.name(row)}: changed while it was read, or is no file"

    def _write(self, shard: dict[int, Floats]) -> None:
        if not (path := self._store.section(self.identity) / ENCODER_FILE).exists():
            write_atomically(path, model_bytes(self._encoder))
        part = self._images.take(rows := list(shard))
        paths = [os.path.abspath(own) if is_path(own) else "" for own in part.images]
        columns = {"signatures": np.array(list(shard.values())), "paths": np.array(paths)}
        written = self._store.add(
            self.identity, np.asarray(part.keys), part.notes._asdict() | columns
        )
        self.signatures.point(rows, *written, np.arange(len(rows)))


class TrainingCache(StoreWriter):
    """Training needs every signature, but can do without the store."""

    _is_writable = True

    def _encode(self, rows: NDArray[np.intp]) -> Iterator[tuple[int, Floats]]:
        signatures = raising(self._encoder.encode_each(self._images, rows))
        return zip(rows.tolist(), signatures, strict=True)

    def _on_no_key(self, row: int, signature: Floats) -> None:
        self.signatures.keep([row], [signature])

    def _write(self, shard: dict[int, Floats]) -> None:
        try:
            if self._is_writable:
                super()._write(shard)
        except OSError as error:
            logger.warning(
                "The cache cannot be written to, so it will lack some images (%s)", error
            )
            self._is_writable = False
        if not self._is_writable:
            self.signatures.keep(list(shard), shard.values())


def recall_notes(
    store: SignatureStore, donor: ImageEncoder, images: ImageReader, n_jobs: int | None
) -> None:
    """Take the stored notes on images, so that none is decoded to fit ``donor`` to them."""
    for identity in {identity_of(donor), identity_of(donor, in_color=False)}:
        _search(store.shards(identity), images, None, n_jobs)


def _search(
    shards: list[Path], images: ImageReader, stored: StoredRows | None, n_jobs: int | None
) -> None:
    """Note the images that are in these shards, and point ``stored`` at their signatures."""
    keys, notes = np.asarray(images.keys), images.notes._asdict()
    wanted, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    width = None if stored is None else stored.shape[1]
    found = map_ordered(
        lambda path: search_shard(path, wanted, notes, width), shards, n_jobs, "Checking"
    )
    is_found = np.zeros(len(wanted), bool)
    for own, path in zip(found, shards, strict=True):
        if own is not None:
            rows, is_found[own.numbers] = firsts[own.numbers], True
            for name, column in notes.items():
                column[rows] = own.columns[name]
            if stored is not None:
                stored.point(rows, path, own.start, own.places)
    rows = np.flatnonzero(is_found[numbers])
    images.noted[rows] = True
    _repeat(images, stored, rows, firsts[numbers[rows]])


def _repeat(
    images: ImageReader,
    stored: StoredRows | None,
    rows: NDArray[np.intp],
    originals: NDArray[np.intp],
) -> None:
    """Give files with the same content the same notes and signature."""
    copies, originals = rows[rows != originals], originals[rows != originals]
    for column in (*images.notes, images.noted):
        column[copies] = column[originals]
    if stored is not None:
        stored.repeat(copies, originals)


def identity_of(encoder: ImageEncoder, in_color: bool = True) -> str:
    """Hash all that shapes a signature. The recipe's name and the number of threads do not."""
    channels = {
        name: parts
        for name, parts in encoder.channels().items()
        if in_color or not parts[0].uses_color
    }
    return checksum_of([REVISION, encoder.pixels_, encoder.depth_, channels])[:32]
