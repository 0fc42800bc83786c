"""The steps of `ImageClassifier.fit`, from reading the images to estimating the result."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fishervec.classifiers.linear import check_held
from fishervec.data.copies import find_copies
from fishervec.data.images import ImageLike
from fishervec.data.labels import Targets
from fishervec.data.reader import ImageReader, leave_out, raising
from fishervec.data.repeats import warn_of_contradictions
from fishervec.errors import InputError, UnreadableImagesError
from fishervec.execution import single_threaded_blas
from fishervec.metrics.intervals import find_intervals
from fishervec.metrics.summary import summarize
from fishervec.pipeline.cache import TrainingCache, recall_notes
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.pipeline.per_class import Adapted, fit_per_class
from fishervec.pipeline.recipe import RecipeLike, read_recipe
from fishervec.storage.component import RandomState, draw_seed
from fishervec.storage.rows import StoredRows
from fishervec.storage.signatures import SignatureStore


class Training:
    """It holds what is learnt, so that a model is changed only once all has gone well."""

    def __init__(
        self,
        recipe: RecipeLike,
        donor: ImageEncoder | None,
        estimating: bool,
        random_state: RandomState,
        n_jobs: int | None,
    ) -> None:
        self._given_recipe, self._recipe = recipe, read_recipe(recipe)
        self._donor, self._estimating, self._n_jobs = donor, estimating, n_jobs
        self._seed = draw_seed(random_state)
        self.classifier = self._recipe.classifier
        self.classifier.set_params(random_state=self._seed, n_jobs=n_jobs)
        self.adapted: Adapted | None = None
        self.n_cached = 0

    def run(
        self,
        images: Sequence[ImageLike],
        targets: Targets,
        cache: str | os.PathLike[str] | None,
        skip_unreadable: bool,
    ) -> None:
        recipe, donor = self._recipe, self._donor
        self.classifier.check_targets(targets)
        if recipe.adaptation is not None:
            check_held(len(images), "class vocabularies hold")
        if donor is None:
            recipe.check_encoders(part for _, part in recipe.channels.values())
        pixels = recipe.pixels if donor is None else donor.pixels_
        self.reader, self.targets = ImageReader(images, pixels, noting=True), targets
        store = None if cache is None else self._open_cache(cache)
        if skip_unreadable or self.reader.lacks_files():
            faults = self.reader.find_unreadable(self._n_jobs)
            rows = leave_out(faults, len(self.reader), skip_unreadable)
            self.reader, self.targets = self.reader.take(rows), targets.take(rows)
            self.classifier.check_targets(self.targets)
        try:
            self._learn(store)
        except UnreadableImagesError as error:
            # Looking for the others only now saves a sound collection from being decoded twice.
            reasons = list(self.reader.find_unreadable(self._n_jobs).values())
            raise UnreadableImagesError(reasons or error.reasons) from error.__cause__
        warn_of_contradictions(self.reader.notes.fingerprints, self.targets, self.reader.name)
        self._assess()

    def _open_cache(self, path: str | os.PathLike[str]) -> SignatureStore:
        if self._recipe.adaptation is not None:
            raise InputError(
                "a cache does not go with [adaptation], whose signatures change with the labels"
            )
        store = SignatureStore(path)
        self.reader.find_keys(self._n_jobs)
        if self._donor is not None:
            recall_notes(store, self._donor, self.reader, self._n_jobs)
        return store

    def _learn(self, store: SignatureStore | None) -> None:
        reader, recipe = self.reader, self._recipe
        if self._donor is None:
            encoder = ImageEncoder(self._given_recipe, random_state=self._seed, n_jobs=self._n_jobs)
            encoder.fit(reader.images)
        else:
            encoder = self._donor.copy_for(reader, self._seed, self._n_jobs)
            recipe.check_encoders(encoder.encoders_.values())
        self.encoder, reader.depth = encoder, encoder.depth_
        if recipe.adaptation is not None:
            self.adapted = fit_per_class(
                self.classifier,
                encoder,
                recipe.adaptation,
                reader,
                self._with_copies,
                self._estimating,
            )
            return
        signatures, channels = self._encode(store), list(encoder.columns_.values())
        self.classifier.learn(signatures, self._with_copies(), channels, nested=self._estimating)

    def _encode(self, store: SignatureStore | None) -> Any:
        """Return the signatures: as an array or, if the classifier will stream them, on disk."""
        shape = len(self.reader), self.encoder.n_features_out_
        is_streamed = self.classifier.streams(*shape)
        if store is not None:
            cache = TrainingCache(store, self.encoder, self.reader, held=not is_streamed)
            self.n_cached, stored = cache.fill(), cache.signatures
            return stored if is_streamed else stored.read(np.arange(len(stored)))
        if not is_streamed:
            return self.encoder.encode_all(self.reader)
        (stored := StoredRows(*shape)).check_room()
        for row, signature in enumerate(raising(self.encoder.encode_each(self.reader))):
            stored.keep([row], [signature])
        return stored

    def _with_copies(self) -> Targets:
        notes = self.reader.notes
        groups, self._parted = find_copies(
            notes.fingerprints, notes.sketches, self.targets, self._n_jobs
        )
        return replace(self.targets, groups=groups)

    @single_threaded_blas()
    def _assess(self) -> None:
        validation = self.classifier.validation_
        del self.classifier.validation_  # it grows with the images
        self.thresholds = validation.thresholds()
        self.estimate: dict[str, Any] | None = None
        parted = self._parted[validation.rows]
        if self._estimating and not parted.all():
            outcome = validation.unseen().take(~parted)
            figures = summarize(outcome)
            self.estimate = figures | {"intervals": find_intervals(outcome, figures)}
