"""From an image to the most alike of a collection."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_flag, check_kind, check_real, check_whole
from fishervec.data.images import ImageLike, as_files_or_pixels, is_path
from fishervec.data.parts import Part
from fishervec.data.reader import ImageReader, leave_out, raising
from fishervec.errors import InputError, UnreadableImagesError, logger
from fishervec.kernels.compiler import Floats
from fishervec.pipeline.classifier import ImageClassifier, encoder_of
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.pipeline.recipe import RecipeLike, read_recipe, whole_recipe
from fishervec.search.catalog import NEW, Catalog, Survey
from fishervec.search.compression import Codes, Compressor
from fishervec.search.library import faiss_on
from fishervec.search.matches import Match
from fishervec.search.neighbours import MOST_EXACT, Lists, Neighbours
from fishervec.storage.component import Component, RandomState, draw_seed, make_rng

SAMPLE = 2048  # images that the compressor is learnt from

_MOST_AWAY = 0.1  # the share of the images that may wait for new codes
_FEWEST_WORDS = 4
_FEW = 300  # images, which are learnt again in a moment
_TOGETHER = 128  # signatures that are projected at once


class Changes(NamedTuple):
    """What `ImageIndex.fit` or `update` did."""

    added: int  # new or changed images
    dropped: int
    unreachable: int  # kept, though their folder cannot be read now
    unreadable: int  # left out
    relearnt: bool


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
            new.compressor_, new.n_learnt_, model = (
                model.compressor_,
                model.n_learnt_,
                model.encoder_,
            )
        if model is not None:
            new.encoder_ = encoder_of(model).on_threads(self.n_jobs)
        images = as_files_or_pixels(images)
        new.paths_ = Catalog.of() if len(images) and is_path(images[0]) else None
        new.codes_ = np.empty((0, new.compressor_.n_bytes), np.uint8)
        new.lists_, new.n_since_ = None, 0
        return self._become(new._change(images, skip_unreadable))

    def update(self, images: Iterable[ImageLike] = (), *, skip_unreadable: bool = False) -> Self:
        """Add these files and folders, encode the changed files again, and drop the deleted ones.

        An index that has outgrown what it learnt from learns again. One of arrays only appends.
        """
        check_is_fitted(self)
        return self._become(copy.copy(self)._change(as_files_or_pixels(images), skip_unreadable))

    def remove(self, paths: Iterable[str | os.PathLike[str]]) -> Self:
        """Drop these files, and all in these folders, whether or not they still exist."""
        check_is_fitted(self)
        new, places = copy.copy(self), as_files_or_pixels(paths)
        if self.paths_ is None or not all(map(is_path, places)):
            raise InputError("only files can be removed, by their paths")
        new.paths_, rows = self.paths_.without(places)
        if not len(rows):
            raise InputError("that would leave the index empty; make a new one")
        new.codes_ = self.codes_[rows]
        new._sort_into_lists(rows)
        new.changes_ = Changes(0, len(self.codes_) - len(rows), 0, 0, False)
        return self._become(new)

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

    def _become(self, new: Self) -> Self:
        """Changes are made to a copy, so that a failure leaves this as it was."""
        new._prepare()
        self.__dict__.update(new.__dict__)
        return self

    def _change(self, given: Sequence[Any], skip_unreadable: bool) -> Self:
        with faiss_on(self.n_jobs):  # that it is missing is said before the long work
            survey = self._survey(given)
        if not len(survey.images):
            raise InputError("there are no images to index")
        relearnt, is_waiting = self._must_learn(survey), survey.is_away & (survey.sources == NEW)
        sources = np.full_like(survey.sources, NEW) if relearnt else survey.sources
        is_waiting |= survey.is_away & relearnt
        codes = np.empty((len(sources), self.codes_.shape[1]), np.uint8)
        codes[sources != NEW] = self.codes_[sources[sources != NEW]]
        faults = self._encode(
            survey.images, np.flatnonzero((sources == NEW) & ~is_waiting), codes, relearnt
        )
        for row in [row for row in faults if survey.formers[row] != NEW]:  # it has just gone away
            is_waiting[row], reason = True, faults.pop(row)
            if is_waiting.mean() > _MOST_AWAY:
                raise InputError(f"{reason}; it went away in mid-run, so the index is as it was")
        rows = leave_out(dict(sorted(faults.items())), len(codes), skip_unreadable)
        if not len(rows := rows[~is_waiting[rows]]):
            raise InputError("that would leave the index empty; make a new one")

        added = int(np.count_nonzero(survey.formers[rows] == NEW))
        if self.paths_ is not None:
            waiting = Part(survey.images, np.flatnonzero(is_waiting))
            places = survey.folders, survey.mounts, waiting
            catalog = Catalog.of(Part(survey.images, rows), survey.marks[rows], *places)
            dropped, self.paths_ = len(set(self.paths_).difference(catalog, waiting)), catalog
        else:
            dropped = 0
        self.codes_ = codes[rows]
        self.n_since_ += int(np.count_nonzero(survey.sources[rows] == NEW))
        if relearnt:
            self.lists_, self.n_learnt_, self.n_since_ = None, len(rows), 0
        self._sort_into_lists(sources[rows])
        self.changes_ = Changes(added, dropped, int(survey.is_away.sum()), len(faults), relearnt)
        return self

    def _survey(self, given: Sequence[Any]) -> Survey:
        if self.paths_ is None:
            held = len(self.codes_)
            rows = np.append(np.arange(held), np.full(len(given), NEW))
            images = Part(given, np.arange(-held, len(given)))
            return Survey(images, rows, rows, np.zeros(len(rows), bool))
        if not all(map(is_path, given)):
            raise InputError("this is an index of files, so give it paths")
        survey = self.paths_.survey(given, self.n_jobs)
        if survey.is_away.any():
            logger.warning(
                "%s images cannot be reached, such as %s. They stay in the index until you drop them",
                f"{survey.is_away.sum():,}",
                survey.images[survey.is_away.argmax()],
            )
        return survey

    def _must_learn(self, survey: Survey) -> bool:
        """Learning again only when it has grown by a share keeps the cost linear over all."""
        new, total = np.flatnonzero((survey.sources == NEW) & ~survey.is_away), len(survey.images)
        if len(self.codes_) and len(new) <= _FEW:  # a broken file is new on every run
            faults = self.encoder_.reader(survey.images).find_unreadable(self.n_jobs, new)
            new = np.setdiff1d(new, list(faults))
        share = 0 if total <= _FEW else 0.25 if self.n_learnt_ < SAMPLE else 3
        if self.is_frozen_:
            is_poor = self.n_learnt_ < min(total, _FEW)
            obstacle = "it has the parts of an index of few images" if is_poor else ""
        elif self.n_since_ + len(new) <= share * self.n_learnt_:
            return False
        elif self.paths_ is None and len(self.codes_):
            obstacle = "it cannot read arrays again; fit it on all"
        elif survey.is_away.mean() > _MOST_AWAY:
            obstacle = "too many images cannot be reached"
        else:
            return True
        if obstacle:
            logger.warning("Matches may be poor: the index should learn again, but %s", obstacle)
        return False

    def _encode(
        self, images: Sequence[Any], rows: NDArray[np.intp], codes: Codes, learning: bool
    ) -> dict[int, str]:
        """Fill these rows of ``codes``, and return what is wrong with those that fail."""
        seed, faults = self.compressor_.random_state, {}
        if learning and self.recipe_ is not None:
            new = ImageEncoder(
                _sized_for(self.recipe_, len(rows)), random_state=seed, n_jobs=self.n_jobs
            )
            self.encoder_ = new.learn(ImageReader(images, 0).take(rows), skipping=True)
        encoder = self.encoder_.set_params(n_jobs=self.n_jobs)
        rows = make_rng(seed).permutation(rows) if learning else rows  # the first are the sample

        def readable() -> Iterator[tuple[int, Floats]]:
            results = encoder.encode_each(encoder.reader(images), rows)
            for result, row in zip(results, rows.tolist(), strict=True):
                if isinstance(result, InputError):
                    faults[row] = str(result)
                else:
                    yield row, result

        done, size = readable(), SAMPLE if learning else _TOGETHER
        while batch := dict(islice(done, size)):
            signatures, size = np.array(list(batch.values())), _TOGETHER
            if learning:
                channels, learning = list(encoder.columns_.values()), False
                self.compressor_ = copy.copy(self.compressor_).learn(
                    signatures, channels, self.n_jobs
                )
            codes[list(batch)] = self.compressor_.encode(self.compressor_.project(signatures))
        return faults

    def _sort_into_lists(self, sources: NDArray[np.intp]) -> None:
        """``sources`` has each code's former row."""
        lists, count = copy.copy(self.lists_), len(self.codes_)
        if count <= MOST_EXACT:
            lists = None
        elif lists is None or not lists.n_learnt_ / 2 <= count <= lists.n_learnt_ * 2:
            rng = make_rng(self.compressor_.random_state)
            lists = Lists().learn(self.compressor_, self.codes_, rng, self.n_jobs)
        else:
            lists.members_, new = lists.members_[sources], sources == NEW
            lists.members_[new] = lists.assign(self.compressor_, self.codes_[new], self.n_jobs)
        self.lists_ = lists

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


def _sized_for(recipe: dict[str, Any], images: int) -> dict[str, Any]:
    """A Gaussian that one image has to itself fits it, and leaves it a gradient of mere noise."""
    sized, most = copy.deepcopy(recipe), max(images // 2, _FEWEST_WORDS)
    for name, (_, encoder) in read_recipe(recipe).channels.items():
        if getattr(encoder, "n_components", 0) > most:
            sized["channels"][name]["encoder"]["n_components"] = most
    return sized


def _in_batches(function: Any, results: Iterator[Floats | UnreadableImagesError]) -> Iterator[Any]:
    """Give ``function`` several signatures at a time, and pass on errors in their places."""
    while batch := list(islice(results, _TOGETHER)):
        signatures = [own for own in batch if not isinstance(own, InputError)]
        done = function(np.array(signatures)) if signatures else iter(())
        yield from (own if isinstance(own, InputError) else next(done) for own in batch)
