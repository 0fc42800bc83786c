"""Supervised signatures: one for each class, on the universal vocabulary joined with its own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_whole
from fishervec.data.folds import Folds, assign_folds
from fishervec.data.labels import Targets, as_classes, read_labels
from fishervec.densities.adaptation import check_adaptation
from fishervec.densities.assignment import Assigned, assign
from fishervec.densities.gaussian import GaussianVocabulary
from fishervec.densities.joined import add_joined, join
from fishervec.densities.statistics import Statistics
from fishervec.descriptors.mapping import map_sets
from fishervec.descriptors.sets import DescriptorSet, SetLike, as_set, as_sets, concatenate
from fishervec.encoders.base import Weigher
from fishervec.encoders.vlad import Vlad
from fishervec.encoders.vocabulary import VocabularyEncoder
from fishervec.errors import InputError
from fishervec.execution import map_range
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.storage.component import Component, RandomState, make_rng

MAX_HELD_BYTES = 16 * 10**9
_ENOUGH_TO_ESTIMATE = 100  # sets

AssignedSet = list[tuple[int, Assigned]]  # by piece of the pyramid


@dataclass(eq=False, repr=False)
class Adaptation(Component):
    """The settings of `GaussianVocabulary.adapt`."""

    relevance: float = 10
    iterations: int = 2

    def _check_settings(self) -> None:
        check_adaptation(self.relevance, self.iterations)


class ClassEncoder:
    """Writes one class's signatures, with the verbs of `SetEncoder`."""

    def __init__(self, encoder: VocabularyEncoder, adapted: GaussianVocabulary) -> None:
        if adapted.means_.shape != encoder.vocabulary_.means_.shape:
            raise InputError("a class's vocabulary must have the shape of the universal one")
        self._encoder, self._adapted = encoder, adapted
        self.write_cell = encoder.cell_writer(
            join(encoder.vocabulary_.mixture, adapted.mixture)
        ).write

    def encode(self, assigned: AssignedSet, out: Floats) -> None:
        self.write(self._pool(assigned), out)

    def measure(self, blocks: Iterable[DescriptorSet]) -> dict[int, Statistics]:
        return self._pool(assign_set(self._encoder, blocks))

    def write(self, pooled: dict[int, Statistics], out: Floats) -> None:
        self._encoder.write(pooled, out, self.write_cell)

    def term_weigher(self, multipliers: Doubles, total: float) -> Weigher:
        return self._encoder.term_weigher(multipliers, total, self._adapted)

    def _pool(self, assigned: AssignedSet) -> dict[int, Statistics]:
        return self._encoder._pyramid.pool(assigned, self._zeros, add_joined)

    def _zeros(self) -> Statistics:
        return Statistics.zeros(self._adapted.packed, self._encoder.counting, halves=2)


@dataclass(frozen=True)
class HeldSets:
    """One channel's sets, projected and assigned once, to be read again for every class."""

    encoder: VocabularyEncoder
    sets: Sequence[AssignedSet]
    adaptation: Adaptation
    n_jobs: int | None

    def adapt(self, members: NDArray[np.bool_]) -> GaussianVocabulary:
        blocks = [part.block for own in compress(self.sets, members) for _, part in own]
        universal = self.encoder.vocabulary_.set_params(n_jobs=self.n_jobs)
        if (total := sum(map(len, blocks))) > universal.max_samples:
            rng, share = make_rng(universal.random_state), universal.max_samples / total
            blocks = [block.take(rng.random(len(block)) < share) for block in blocks]
        sample = concatenate(blocks) if blocks else as_set(None)
        return universal.adapt(sample, **self.adaptation.get_params())

    def encode(self, adapted: GaussianVocabulary, rows: Sequence[int], out: Floats) -> None:
        encode = ClassEncoder(self.encoder, adapted).encode
        list(map_range(lambda i: encode(self.sets[rows[i]], out[rows[i]]), len(rows), self.n_jobs))

    def cross_fit(self, members: NDArray[np.bool_], folds: Folds, out: Floats) -> None:
        """Encode each fold on a vocabulary adapted without it, as new sets will be."""
        for fold in np.unique(folds):
            adapted = self.adapt(members & (folds != fold))
            self.encode(adapted, np.flatnonzero(folds == fold).tolist(), out)


def class_signature_size(encoder: VocabularyEncoder) -> int:
    return encoder.signature_size(2 * int(encoder.n_components))


def check_adaptable(encoder: object) -> None:
    if not isinstance(encoder, VocabularyEncoder) or isinstance(encoder, Vlad):
        raise InputError(
            "a class vocabulary's encoder must be a FisherVector, a BagOfWords or a LogLikelihood"
        )
    if getattr(encoder, "normalization", None) == "range":
        raise InputError('normalization="range" does not go with class vocabularies')


def assign_set(encoder: VocabularyEncoder, blocks: Iterable[DescriptorSet]) -> AssignedSet:
    """Do the work on one set that all classes share."""
    universal, counting = encoder.vocabulary_.packed, encoder.counting
    return [(piece, assign(part, universal, counting)) for piece, part in encoder.pieces(blocks)]


def hold(rows: Iterable[Sequence[AssignedSet]], count: int) -> list[tuple[AssignedSet, ...]]:
    """Gather ``count`` rows of one set a channel, by channel. Stop as soon as they will not fit."""
    held, size = [], 0
    for row in rows:
        held.append(row)
        size += sum(part.nbytes for assigned in row for _, part in assigned)
        if (needed := size * count / max(len(held), _ENOUGH_TO_ESTIMATE)) > MAX_HELD_BYTES:
            raise InputError(
                f"class vocabularies hold all descriptors in memory, up to "
                f"{MAX_HELD_BYTES / 1e9:g} GB, and these need about {needed / 1e9:.0f} GB"
            )
    return list(zip(*held, strict=True))


@dataclass(eq=False, repr=False)
class PerClassEncoder(Component):
    """Give each set one signature for each class: the supervised systems of the 2007 paper.

    The universal vocabulary is adapted to each class by MAP. That class's signature is the
    encoder's on the two vocabularies joined, universal first, each with half of the weight.

    Parameters
    ----------
    encoder : FisherVector, BagOfWords or LogLikelihood
        A copy of it learns the universal vocabulary.
    relevance, iterations
        As in `GaussianVocabulary.adapt`.
    folds : int
        Of `fit_transform`.
    random_state : int, optional
        Deals the folds. The encoder's own seeds the vocabulary.
    n_jobs : int, optional

    Attributes
    ----------
    classes_ : array of shape (C,)
    encoder_ : the fitted copy
    vocabularies_ : list of GaussianVocabulary
        One for each class.
    """

    _learnt = ("classes_", "encoder_", "vocabularies_")

    encoder: VocabularyEncoder
    _: KW_ONLY
    relevance: float = 10
    iterations: int = 2
    folds: int = 5
    random_state: RandomState = 0
    n_jobs: int | None = -1

    def fit(self, sets: Iterable[SetLike], labels: Any) -> Self:
        """Learn the vocabularies from (T, D) sets, and labels as `ImageClassifier` takes them."""
        self._fit(sets, labels)
        return self

    def fit_transform(self, sets: Iterable[SetLike], labels: Any) -> Iterator[Floats]:
        """Fit, then yield each class's signatures to train its classifier on.

        These differ from `transform`'s: no set is encoded on a vocabulary adapted to itself.
        """
        held, targets = self._fit(sets, labels)
        folds = assign_folds(targets, self.folds, make_rng(self.random_state))

        def signatures(members: NDArray[np.bool_]) -> Floats:
            held.cross_fit(members, folds, out := _new_matrix(held))
            return out

        return map(signatures, targets.matrix.T)

    def transform(self, sets: Iterable[SetLike]) -> Iterator[Floats]:
        """Yield each class's float32 matrix, with a row for each set, as it is asked for."""
        check_is_fitted(self)
        held = self._hold(self.encoder_, as_sets(sets))

        def signatures(adapted: GaussianVocabulary) -> Floats:
            held.encode(adapted, range(len(held.sets)), out := _new_matrix(held))
            return out

        return map(signatures, self.vocabularies_)

    def _fit(self, sets: Iterable[SetLike], labels: Any) -> tuple[HeldSets, Targets]:
        self._check_settings()
        sets = as_sets(sets)
        targets = read_labels(labels, len(sets))
        encoder = clone(self.encoder).set_params(n_jobs=self.n_jobs).fit(sets)
        held = self._hold(encoder, sets)
        self.vocabularies_ = [held.adapt(members) for members in targets.matrix.T]
        self.classes_, self.encoder_ = targets.classes, encoder
        return held, targets

    def _hold(self, encoder: VocabularyEncoder, sets: Sequence[SetLike]) -> HeldSets:
        rows = map_sets(
            lambda _, blocks: [assign_set(encoder, blocks)], sets, self.n_jobs, local=True
        )
        (assigned,) = hold(rows, len(sets)) or [()]
        return HeldSets(encoder, assigned, Adaptation(self.relevance, self.iterations), self.n_jobs)

    def _check_settings(self) -> None:
        check_adaptable(self.encoder)
        check_adaptation(self.relevance, self.iterations)
        check_whole("folds", self.folds, 2, 100)

    def _prepare(self) -> None:
        check_adaptable(self.encoder_)
        self.classes_, self.vocabularies_ = as_classes(self.classes_), list(self.vocabularies_)
        if len(self.classes_) != len(self.vocabularies_):
            raise InputError("each class needs one vocabulary")
        for adapted in self.vocabularies_:
            ClassEncoder(self.encoder_, adapted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.target_tags.required = False, True
        return tags


def _new_matrix(held: HeldSets) -> Floats:
    return np.empty((len(held.sets), class_signature_size(held.encoder)), np.float32)
