"""What all signatures on a Gaussian vocabulary share."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Protocol, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fishervec.checks import check_flag, check_kind, check_real
from fishervec.densities.assignment import TermWeights, assign, weigh_terms
from fishervec.densities.em import Corpus
from fishervec.densities.gaussian import GaussianVocabulary
from fishervec.densities.joined import join
from fishervec.densities.statistics import Counting, Statistics, as_floats, pairs_of
from fishervec.descriptors.sets import DescriptorSet, as_set
from fishervec.encoders.base import SetEncoder, Weigher, positions_of
from fishervec.encoders.gradients import GradientWriter
from fishervec.errors import InputError
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.mixture import UNREACHED, Mixture, pack_mixture
from fishervec.kernels.small_sets import encode_small_sets


class CellWriter(Protocol):
    def write(self, sums: Statistics, out: Floats) -> None: ...


_VOCABULARY_SETTINGS = tuple(GaussianVocabulary().get_params())


@dataclass(eq=False, repr=False)
class VocabularyEncoder(SetEncoder[Statistics]):
    """A signature made from Σγ and its moments. `FisherVector` describes the settings."""

    _learnt: ClassVar[tuple[str, ...]] = ("projection_", "vocabulary_")
    _vocabulary_kind: ClassVar[type[GaussianVocabulary]] = GaussianVocabulary

    n_components: int = 64
    _: KW_ONLY
    positions: bool = False
    min_posterior: float = 1e-6
    init: str = "k-means++"
    max_iter: int = 20
    tol: float = 1e-3
    variance_floor: float = 0.01
    passes: int = 0

    @property
    @abstractmethod
    def counting(self) -> Counting:
        """Which statistics the signature needs."""

    @abstractmethod
    def cell_size(self, components: int) -> int:
        """The number of values in one cell of the pyramid."""

    @abstractmethod
    def cell_writer(self, mixture: Mixture) -> CellWriter:
        """Return what turns statistics under ``mixture`` into a cell, before power and L2."""

    @classmethod
    def from_parameters(
        cls, weights: ArrayLike, means: ArrayLike, variances: ArrayLike, **settings: Any
    ) -> Self:
        """Make a fitted encoder from weights (K,), means (K, D) and variances (K, D)."""
        encoder = cls(**settings)
        encoder.projection_ = None
        encoder.vocabulary_ = cls._vocabulary_kind.from_parameters(weights, means, variances)
        encoder.n_components = encoder.vocabulary_.n_components
        encoder._learn_scaling([])
        encoder._prepare()
        return encoder

    def term_weigher(
        self, multipliers: Doubles, total: float, adapted: GaussianVocabulary | None = None
    ) -> Weigher:
        """``adapted`` is a class's vocabulary, to be joined with the universal one."""
        mixture, packed = self.vocabulary_.mixture, self.vocabulary_.packed
        if adapted is not None:
            mixture = join(mixture, adapted.mixture)
            packed = pack_mixture(*mixture)
        weights = self._term_weights(mixture, multipliers, total)
        # The sums keep smaller posteriors for a component that holds little.
        counting = self.counting._replace(min_posterior=self.counting.min_posterior * UNREACHED)
        return lambda features: weigh_terms(assign(features, packed, counting), weights)

    @property
    def n_words(self) -> int:
        return int(self.n_components)

    def favourites(self, features: DescriptorSet) -> tuple[NDArray[np.intp], Floats]:
        assigned = assign(features, self.vocabulary_.packed, Counting(0, hard=True))
        rows, words = pairs_of(assigned.posteriors)
        order = np.argsort(-assigned.log_densities[rows], kind="stable")
        reached, firsts = np.unique(words[order], return_index=True)
        best, liking = np.zeros(self.n_words, np.intp), np.full(self.n_words, -np.inf, np.float32)
        best[reached] = rows[order[firsts]]
        liking[reached] = assigned.log_densities[best[reached]]
        return best, liking

    @property
    def takes_runs(self) -> bool:
        is_plain = not (
            self.positions or self._pyramid.n_cells > 1 or self.vocabulary_.packed.exact
        )
        return is_plain and isinstance(self._writer, GradientWriter)

    def encode_run(self, sets: list[NDArray[Any]], out: Floats) -> bool:
        packed, ends = self.vocabulary_.packed, np.cumsum(list(map(len, sets)))
        try:
            features = self.features(as_set(np.concatenate(sets)))
            values, mixture = as_floats(features.values, packed, len(packed.centre))
        except InputError:
            return False
        settings: Any = (mixture.tables, *self.counting[:2], *self._writer, *self.normalizing, out)  # type: ignore[misc]
        return math.isfinite(encode_small_sets(values, ends, *settings))

    def signature_size(self, components: int) -> int:
        return self._with_pyramid(self.cell_size(components))

    @property
    def _density_shape(self) -> tuple[int, ...]:
        return self.vocabulary_.means_.shape[::-1]

    @property
    def _measuring(self) -> object:
        return self.counting

    def _zeros(self) -> Statistics:
        return Statistics.zeros(self.vocabulary_.packed, self.counting)

    def _learn(self, sample: DescriptorSet, rng: np.random.Generator, whole: Corpus) -> None:
        vocabulary = self._new_vocabulary().set_params(random_state=int(rng.integers(2**31)))
        self.vocabulary_: GaussianVocabulary = vocabulary.learn(sample, whole)

    def write_cell(self, sums: Statistics, out: Floats) -> None:
        self._writer.write(sums, out)

    def _term_weights(self, mixture: Mixture, multipliers: Doubles, total: float) -> TermWeights:
        """The transpose of `cell_writer`."""
        writer = cast(GradientWriter, self.cell_writer(mixture))
        return writer.transpose(multipliers, total, mixture.means.shape[1])

    def _appended(self, block: DescriptorSet) -> NDArray[Any]:
        return positions_of(block) if self.positions else super()._appended(block)

    def _new_vocabulary(self) -> GaussianVocabulary:
        return self._vocabulary_kind(**{name: getattr(self, name) for name in _VOCABULARY_SETTINGS})

    def _check_settings(self) -> None:
        self._new_vocabulary()._check_settings()
        super()._check_settings()
        check_flag("positions", self.positions)
        check_real("min_posterior", self.min_posterior, 0, 0.1)

    def _prepare(self) -> None:
        super()._prepare()
        check_kind("the vocabulary", self.vocabulary_, self._vocabulary_kind)
        learnt = (
            len(self.vocabulary_.weights_),
            self.projection_ and self.projection_.n_components,
        )
        if (self.n_components, self.pca) != learnt:
            raise InputError("n_components and pca are not those that were learnt; call fit")
        self.n_features_out_ = self.signature_size(int(self.n_components))
        self._writer = self.cell_writer(self.vocabulary_.mixture)
