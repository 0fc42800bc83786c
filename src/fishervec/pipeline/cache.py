"""Signatures that are computed once, and then found by the image's content and the encoder."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.data.images import is_path
from fishervec.data.reader import ImageReader
from fishervec.errors import UnreadableImagesError, logger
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


class Encoding(NamedTuple):
    signatures: StoredRows
    n_cached: int
    faults: dict[int, str]


class SignatureCache:
    """Its methods take images whose keys have been found."""

    def __init__(self, path: str | os.PathLike[str], n_jobs: int | None, *, is_aim: bool) -> None:
        """If the store ``is_aim``, bad images are passed over, and a full disk is an error.

        Otherwise it serves training, for which it is the other way round.
        """
        self.store, self._n_jobs, self._is_aim = SignatureStore(path), n_jobs, is_aim
        self._is_writable = True

    def recall(self, donor: ImageEncoder, images: ImageReader) -> None:
        """Take the notes on the images that are stored, so that nothing needs to decode them."""
        for identity in {identity_of(donor), identity_of(donor, in_color=False)}:
            self._search(identity, images, None)

    def encode_all(
        self, encoder: ImageEncoder, images: ImageReader, held: bool = False
    ) -> Encoding:
        """Encode and store what is not stored yet. Say if all will be ``held`` in memory."""
        identity, stored = (
            identity_of(encoder),
            StoredRows(len(images), encoder.n_features_out_, held),
        )
        images.noted[:] = False
        self._search(identity, images, stored)
        missing, keys = stored.missing, np.asarray(images.keys)
        # Of files with the same content only the first is encoded, as it would be after a kill.
        _, firsts, same = np.unique(keys[missing], return_index=True, return_inverse=True)
        originals = missing[firsts[same]]
        faults = self._encode(encoder, identity, images, np.sort(missing[firsts]), stored)
        is_served = (keys[originals] != b"") & images.noted[originals]
        _repeat(images, stored, missing[is_served], originals[is_served])
        rest = np.setdiff1d(stored.missing, np.array(list(faults), np.intp))
        faults |= self._encode(encoder, identity, images, rest, stored)
        return Encoding(stored, len(images) - len(missing), faults)

    def _search(self, identity: str, images: ImageReader, stored: StoredRows | None) -> None:
        """Note the images that are stored, and point ``stored`` at their signatures."""
        keys, notes = np.asarray(images.keys), images.notes._asdict()
        wanted, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        width, shards = None if stored is None else stored.shape[1], self.store.shards(identity)
        found = map_ordered(
            lambda path: search_shard(path, wanted, notes, width), shards, self._n_jobs, "Checking"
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

    def _encode(
        self,
        encoder: ImageEncoder,
        identity: str,
        images: ImageReader,
        rows: NDArray[np.intp],
        stored: StoredRows,
    ) -> dict[int, str]:
        faults, keys = {}, np.asarray(images.keys)

        def storable() -> Iterator[tuple[int, Floats]]:
            for result, row in zip(encoder.encode_each(images, rows), rows.tolist(), strict=True):
                if isinstance(result, UnreadableImagesError):
                    if not self._is_aim:
                        raise result
                    faults[row] = str(result)
                elif keys[row]:
                    yield row, result
                elif self._is_aim:
                    faults[row] = f"{images.name(row)}: changed while it was read, or is no file"
                else:
                    stored.keep([row], [result])

        size, done = np.clip(_SHARD_BYTES // (4 * stored.shape[1]), 1, _MOST_IN_A_SHARD), storable()
        while shard := dict(islice(done, int(size))):
            try:
                if self._is_writable:
                    self._write(encoder, identity, images, shard, stored)
                    continue
            except OSError as error:
                if self._is_aim:
                    raise
                logger.warning(
                    "The cache cannot be written to, so it will lack some images (%s)", error
                )
                self._is_writable = False
            stored.keep(list(shard), shard.values())
        return faults

    def _write(
        self,
        encoder: ImageEncoder,
        identity: str,
        images: ImageReader,
        shard: dict[int, Floats],
        stored: StoredRows,
    ) -> None:
        if not (path := self.store.section(identity) / ENCODER_FILE).exists():
            write_atomically(path, model_bytes(encoder))
        part = images.take(rows := list(shard))
        paths = [os.path.abspath(own) if is_path(own) else "" for own in part.images]
        columns = {"signatures": np.array(list(shard.values())), "paths": np.array(paths)}
        written = self.store.add(identity, np.asarray(part.keys), part.notes._asdict() | columns)
        stored.point(rows, *written, np.arange(len(rows)))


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
        name: (descriptor, encoder.encoders_[name])
        for name, descriptor in encoder.descriptors_.items()
        if in_color or not descriptor.uses_color
    }
    return checksum_of([REVISION, encoder.pixels_, encoder.depth_, channels])[:32]
