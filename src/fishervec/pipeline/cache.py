"""Signatures that are computed once, and then found by the image's content and the encoder."""

import hashlib
import os
from collections import deque
from itertools import islice
from pathlib import Path

import numpy as np
from xxhash import xxh3_128, xxh3_128_hexdigest

from fishervec.data.images import ImageLike, decode
from fishervec.data.reader import ImageReader
from fishervec.data.repeats import fingerprint
from fishervec.descriptors.base import Member
from fishervec.descriptors.batching import raising
from fishervec.errors import InputError, logger
from fishervec.execution import map_range
from fishervec.kernels.compiler import Floats
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.storage.atomic import write_atomically
from fishervec.storage.model_file import checksum_of, model_bytes
from fishervec.storage.signatures import SignatureStore

# Raise it when a file and an encoder would give another signature, beyond rounding.
REVISION = 1

_SHARD_BYTES = 2**24
_MOST_IN_A_SHARD = 256  # images: what a kill can lose
_LARGEST_FILE = 2**33  # bytes: no image within the limits needs more


class SignatureCache:
    def __init__(
        self, path: str | os.PathLike[str], images: ImageReader, n_jobs: int | None
    ) -> None:
        """Its methods take these images, or some of them."""
        self._store, self._n_jobs = SignatureStore(path), n_jobs
        keys = map_range(lambda i: content_key(images.images[i]), len(images), n_jobs, "Looking up")
        self._keys = np.array(list(keys), object)

    def recall(self, donor: ImageEncoder, images: ImageReader) -> None:
        """Take the notes on the images that are stored, so that nothing needs to decode them."""
        keys = self._keys[images.numbers].tolist()
        for identity in {identity_of(donor), identity_of(donor, in_color=False)}:
            images.noted |= self._store.fill(identity, keys, images.notes._asdict())

    def encode_all(self, encoder: ImageEncoder, images: ImageReader) -> tuple[Floats, int]:
        """Return the signatures, and how many of them were stored already. Store the others."""
        identity, keys = identity_of(encoder), self._keys[images.numbers]
        signatures = np.empty((len(images), encoder.n_features_out_), np.float32)
        columns = images.notes._asdict() | {"signatures": signatures}
        found = self._store.fill(identity, keys.tolist(), columns)
        images.noted[:], missing = found, np.flatnonzero(~found).tolist()

        def encode(row: int, member: Member) -> int | None:
            encoder.encode(member, signatures[row])
            # A file that changed while it was read must not be stored under its former key.
            is_file = isinstance(image := images.images[row], str | os.PathLike)
            return row if keys[row] and (not is_file or content_key(image) == keys[row]) else None

        done = raising(encoder.map_images(encode, images, rows=missing))
        storable = (row for row in done if row is not None)
        size = int(np.clip(_SHARD_BYTES // signatures[0].nbytes, 1, _MOST_IN_A_SHARD))
        try:
            if missing and not (path := self._store.section(identity) / "encoder.fv").exists():
                write_atomically(path, model_bytes(encoder))
            while rows := list(islice(storable, size)):
                paths = np.array([_path_of(images.images[row]) for row in rows])
                shard = {name: column[rows] for name, column in columns.items()} | {"paths": paths}
                self._store.add(identity, keys[rows].tolist(), shard)
        except OSError as error:
            logger.warning(
                "The cache cannot be written to, so it will lack some images (%s)", error
            )
            deque(storable, maxlen=0)
        return signatures, int(found.sum())


def identity_of(encoder: ImageEncoder, in_color: bool = True) -> str:
    """Hash all that shapes a signature. The recipe's name and the number of threads do not."""
    channels = {
        name: (descriptor, encoder.encoders_[name])
        for name, descriptor in encoder.descriptors_.items()
        if in_color or not descriptor.uses_color
    }
    return checksum_of([REVISION, encoder.pixels_, encoder.depth_, channels])[:32]


def content_key(image: ImageLike) -> str:
    """Hash a file's bytes, or else the pixels. What cannot be read has no key, and fails later."""
    try:
        if not isinstance(image, str | os.PathLike):
            raster = decode(image, None)
            facts = fingerprint(raster), raster.depth, raster.orientation
            return xxh3_128_hexdigest(repr(facts).encode())
        if not os.path.isfile(image) or Path(image).stat().st_size > _LARGEST_FILE:
            return ""
        with Path(image).open("rb") as file:
            return hashlib.file_digest(file, xxh3_128).hexdigest()
    except (OSError, InputError):
        return ""


def _path_of(image: ImageLike) -> str:
    return os.path.abspath(image) if isinstance(image, str | os.PathLike) else ""
