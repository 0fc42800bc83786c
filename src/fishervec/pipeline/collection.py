"""Encoding a collection of any size into a signature store."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fishervec.data.folders import expand_paths
from fishervec.data.images import ImageLike, as_files_or_pixels, is_path
from fishervec.data.parts import Part
from fishervec.data.reader import leave_out
from fishervec.errors import InputError
from fishervec.kernels.compiler import Floats
from fishervec.pipeline.cache import StoreWriter
from fishervec.pipeline.classifier import ImageClassifier, encoder_of
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.pipeline.loading import load
from fishervec.pipeline.recipe import RecipeLike, read_recipe
from fishervec.storage.component import RandomState, draw_seed
from fishervec.storage.rows import StoredRows
from fishervec.storage.signatures import ENCODER_FILE, Entry, SignatureStore, locked


@dataclass(frozen=True, eq=False, repr=False)
class Encoded:
    """What `encode` returns. ``encoded[rows]`` reads the signatures of those ``images``."""

    images: Sequence[ImageLike]  # without any that were left out
    encoder: ImageEncoder
    folder: Path  # the encoder's, in the store
    n_cached: int  # images that were stored already
    _stored: StoredRows
    _rows: Any

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: Any) -> Floats:
        chosen = np.asarray(self._rows[rows])
        return self._stored.read(chosen.ravel()).reshape(*chosen.shape, self._stored.shape[1])


def encode(
    images: Iterable[ImageLike] | str | os.PathLike[str],
    store: str | os.PathLike[str],
    *,
    model: ImageClassifier | ImageEncoder | None = None,
    recipe: RecipeLike | None = None,
    skip_unreadable: bool = False,
    random_state: RandomState = 0,
    n_jobs: int | None = -1,
) -> Encoded:
    """Write the signatures of images, or of folders of them, to a store. It resumes by itself.

    Without a fitted ``model``, an encoder is learnt from the images by ``recipe``, and kept in the
    store for later calls. Unreadable images are named in one error once all others are stored, or
    are left out with ``skip_unreadable``.
    """
    if model is not None and recipe is not None:
        raise InputError("give either a model or a recipe, not both")
    given = found = as_files_or_pixels(images)
    if len(given) and is_path(given[0]):
        found = expand_paths(given)
    if not len(found):
        raise InputError("there are no images")
    # The seed is drawn as in training, so that both can share signatures.
    new = ImageEncoder(
        "default" if recipe is None else recipe, random_state=draw_seed(random_state), n_jobs=n_jobs
    )
    read_recipe(new.recipe)  # a mistake in it, or in the model, must not leave a store behind
    encoder = None if model is None else encoder_of(model).on_threads(n_jobs)
    opened = SignatureStore(store)
    if encoder is None:
        encoder = _keep(opened.path / ENCODER_FILE, new, found)
        if recipe is not None and not encoder.follows(recipe):
            raise InputError(
                f"{store}: keeps an encoder of another recipe; give no recipe, or another store"
            )

    reader = encoder.reader(found, noting=True)
    reader.find_keys(n_jobs)
    writer = StoreWriter(opened, encoder, reader)
    n_cached, stored, faults = writer.fill(), writer.signatures, writer.faults
    if reader.notes.colored.any():
        encoder.warn_if_color_blind()
    if len(faults) < len(found):
        _list_images(opened, writer.identity, found, stored, [] if found is given else given)
    rows = leave_out(dict(sorted(faults.items())), len(found), skip_unreadable)
    folder = opened.path / writer.identity
    return Encoded(Part(found, rows), encoder, folder, n_cached, stored, rows)


def _keep(path: Path, new: ImageEncoder, images: Sequence[ImageLike]) -> ImageEncoder:
    """Return the encoder at ``path``. If there is none, learn the new one and put it there."""
    if not path.exists():
        with locked(path.parent):
            if not path.exists():  # another writer may have been quicker
                new.learn(images, skipping=True).save(path)
    return encoder_of(load(path)).on_threads(new.n_jobs)


def _list_images(
    store: SignatureStore,
    identity: str,
    images: Sequence[Any],
    stored: StoredRows,
    given: Sequence[Any],
) -> None:
    """The images replace all that was listed in the ``given`` folders."""
    rows = {os.path.abspath(own): row for row, own in enumerate(images if len(given) else ())}
    folders = tuple(
        os.path.abspath(own).rstrip(os.sep) + os.sep for own in given if os.path.isdir(own)
    )
    places = ((path, *stored.where(row)) for path, row in rows.items())
    entries = (Entry(path, shard.name, place) for path, shard, place in places if shard)
    store.list_images(
        identity, entries, lambda path: not (path in rows or path.startswith(folders))
    )
