"""From an image to the most alike of a collection."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_flag, check_kind, check_real, check_whole
from fishervec.data.images import ImageLike, as_files_or_pixels, is_path
from fishervec.data.reader import raising
from fishervec.errors import InputError, UnreadableImagesError
from fishervec.kernels.compiler import Floats
from fishervec.pipeline.classifier import ImageClassifier, encoder_of
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.pipeline.indexing import TOGETHER, Changes, set_codes, take_in
from fishervec.pipeline.recipe import RecipeLike, whole_recipe
from fishervec.search.catalog import Catalog
from fishervec.search.compression import Codes, Compressor
from fishervec.search.matches import Match
from fishervec.search.neighbours import Lists, Neighbours
from fishervec.storage.component import Component, RandomState, draw_seed


class ImageIndex(Component):
    """Find the images of a collection that show the same object or place. It needs no labels.

    Parameters
    ----------
    recipe : str, path or dict
        The name of a built-in recipe, a TOML file, or the contents of one.
    n_bytes : int
        The size of an image's code.
    quantizer : {"product", "sign"}
        Two bits for each of 4 × ``n_bytes`` dimensions, or the signs of twice as many.
    random_state : int, optional
    n_jobs : int, optional
        Threads; -1 is all cores.

    Attributes
    ----------
    paths_ : sequence of str, or None
        The files' absolute paths. An index of arrays has none.
    codes_ : array of shape (images, n_bytes)
    encoder_ : ImageEncoder
    changes_ : Changes
    """

    codes_: Codes
    compressor_: Compressor
    lists_: Lists | None
    paths_: Catalog | None
    encoder_: ImageEncoder
    recipe_: dict[str, Any] | None
    is_frozen_: bool
    n_learnt_: int
    n_since_: int

    _kind = "index"
    _learnt = (
        "encoder_",
        "compressor_",
        "codes_",
        "paths_",
        "lists_",
        "recipe_",  # None if the encoder is another model's
        "is_frozen_",  # if so is the compressor
        "n_learnt_",  # the images that it held when it was last learnt
        "n_since_",  # and those that have come since
    )

    def __init__(
        self,
        recipe: RecipeLike = "search",
        *,
        n_bytes: int = 128,
        quantizer: str = "product",
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.recipe = recipe
        self.n_bytes = n_bytes
        self.quantizer = quantizer
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        images: Iterable[ImageLike],
        y: object = None,
        *,
        model: "ImageClassifier | ImageEncoder | ImageIndex | None" = None,
        skip_unreadable: bool = False,
    ) -> Self:
        """Index files and folders, or else arrays and PIL images.

        A fitted ``model`` lends its encoder, in place of the recipe's. An index also lends its
        compressor, and with that its ``n_bytes`` and ``quantizer``.
        """
        new = copy.copy(self)
        new.compressor_ = Compressor(
            self.n_bytes, self.quantizer, random_state=draw_seed(self.random_state)
        )
        new.compressor_._check_settings()
        new.recipe_ = whole_recipe(self.recipe) if model is None else None
        new.is_frozen_, new.n_learnt_ = isinstance(model, ImageIndex), 0
        if isinstance(model, ImageIndex):
            check_is_fitted(model)
            new.compressor_, new.n_learnt_ = model.compressor_, model.n_learnt_
            model = model.encoder_
        if model is not None:
            new.encoder_ = encoder_of(model).on_threads(self.n_jobs)
        images = as_files_or_pixels(images)
        new.paths_ = Catalog.of() if len(images) and is_path(images[0]) else None
        new.codes_ = np.empty((0, new.compressor_.n_bytes), np.uint8)
        new.lists_, new.n_since_ = None, 0
        return self._become(new, take_in(new, images, skip_unreadable))

    def update(self, images: Iterable[ImageLike] = (), *, skip_unreadable: bool = False) -> Self:
        """Add these files and folders, encode the changed files again, and drop the deleted ones.

        An index that has outgrown what it learnt from learns again. One of arrays only appends.
        """
        check_is_fitted(self)
        new = copy.copy(self)
        return self._become(new, take_in(new, as_files_or_pixels(images), skip_unreadable))

    def remove(self, paths: Iterable[str | os.PathLike[str]]) -> Self:
        """Drop these files, and all in these folders, whether or not they still exist."""
        check_is_fitted(self)
        new, places = copy.copy(self), as_files_or_pixels(paths)
        if self.paths_ is None or not all(map(is_path, places)):
            raise InputError("only files can be removed, by their paths")
        new.paths_, rows = self.paths_.without(places)
        set_codes(new, self.codes_[rows], rows)
        return self._become(new, Changes(0, len(self.codes_) - len(rows), 0, 0, False))

    def search(self, images: Iterable[ImageLike], top: int = 10) -> list[list[Match]]:
        """Return each image's ``top`` matches, the best first."""
        return list(raising(self.search_each(images, top)))

    def search_each(
        self, images: Iterable[ImageLike], top: int = 10
    ) -> Iterator[list[Match] | UnreadableImagesError]:
        """Yield each image's matches, or the error that reading it gave, and carry on."""
        check_is_fitted(self)
        check_whole("top", top, 1, 10**9)
        neighbours, encoder = self._neighbours(), self.encoder_.set_params(n_jobs=self.n_jobs)

        def search(signatures: Floats) -> Iterator[list[Match]]:
            found = neighbours.search(self.compressor_.project(signatures), int(top), self.n_jobs)
            return map(self._matches, *found)

        return _in_batches(search, encoder.encode_each(encoder.reader(images)))

    def duplicates(self, threshold: float | None = None) -> list[list[Match]]:
        """Return the groups of images that scores of ``threshold`` or more join, the largest first.

        Each match has its score against the first of its group. The default threshold rises from
        0.6 for 40 images to 0.8 for 1,600, as do the scores of both copies and look-alikes.
        """
        check_is_fitted(self)
        if threshold is None:
            size = np.log(len(self.codes_))
            by_chance = min(2 * np.sqrt(size / self.compressor_.dimension), 1)  # with short codes
            threshold = float(max(np.interp(size, np.log([40, 1600]), [0.6, 0.8]), by_chance))
        check_real("the threshold", threshold, 0, 1)
        groups = self._neighbours().groups(threshold, self.n_jobs)
        vectors = (self.compressor_.decode(self.codes_[rows]) for rows in groups)
        return [
            self._matches(own @ own[0], rows) for own, rows in zip(vectors, groups, strict=True)
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {key: own for key, own in super().__getstate__().items() if key != "_built"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _become(self, new: Self, changes: Changes) -> Self:
        """Changes are made to a copy, so that a failure leaves this as it was."""
        new._prepare()
        self.__dict__.update(new.__dict__, changes_=changes)
        return self

    def _neighbours(self) -> Neighbours:
        if self._built is None:
            self._built: Neighbours | None = Neighbours(self.compressor_, self.codes_, self.lists_)
        return self._built

    def _matches(self, scores: Floats, rows: NDArray[Any]) -> list[Match]:
        return [
            Match(self.paths_ and self.paths_[row], min(score, 1.0), row)
            for score, row in zip(scores.tolist(), rows.tolist(), strict=True)
            if row >= 0
        ]

    def _prepare(self) -> None:
        check_kind("the encoder", self.encoder_, ImageEncoder)
        check_kind("the compressor", self.compressor_, Compressor)
        check_flag("whether it is frozen", self.is_frozen_)
        for count in (self.n_learnt_, self.n_since_):
            check_whole("a number of images", count, 0, 2**40)
        count, dimension = len(self.codes_), self.compressor_.dimension
        shapes = [
            (self.codes_.dtype, np.uint8),
            (self.codes_.shape, (count or 1, self.compressor_.n_bytes)),
            (len(self.compressor_.mean_), self.encoder_.n_features_out_),
        ]
        if self.paths_ is not None:
            check_kind("the list of files", self.paths_, Catalog)
            shapes.append((len(self.paths_), count))
        if self.lists_ is not None:
            check_kind("the lists", self.lists_, Lists)
            shapes += [
                (self.lists_.members_.shape, (count,)),
                (self.lists_.centres_.shape[1], dimension),
            ]
        if any(found != wanted for found, wanted in shapes):
            raise InputError("the index is damaged: its parts do not fit each other")
        self._built = None


def _in_batches(
    function: Callable[[Floats], Iterator[Any]], results: Iterator[Floats | UnreadableImagesError]
) -> Iterator[Any]:
    """Give ``function`` several signatures at a time, and pass on errors in their places."""
    while batch := list(islice(results, TOGETHER)):
        signatures = [own for own in batch if not isinstance(own, InputError)]
        done = function(np.array(signatures)) if signatures else iter(())
        yield from (own if isinstance(own, InputError) else next(done) for own in batch)
