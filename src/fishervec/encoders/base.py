"""What all signatures on a Gaussian vocabulary share: learning it, projecting and pooling."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_flag, check_real
from fishervec.densities.em import Mixture
from fishervec.densities.gaussian import GaussianVocabulary
from fishervec.densities.statistics import Counting, Statistics
from fishervec.descriptors.sampling import sample_sets
from fishervec.descriptors.sets import DescriptorSet, SetLike, Sets, as_sets, map_sets
from fishervec.encoders.projection import Pca
from fishervec.encoders.pyramid import Levels, Pyramid
from fishervec.errors import InputError
from fishervec.kernels.compiler import Floats
from fishervec.kernels.normalization import normalize
from fishervec.storage.component import Component, RandomState, make_rng

MAX_SIGNATURE = 2**28  # values

Part = TypeVar("Part")
CellWriter = Callable[[Statistics, Floats], None]

_VOCABULARY_SETTINGS = tuple(GaussianVocabulary().get_params())


@dataclass(eq=False, repr=False)
class VocabularyEncoder(TransformerMixin, Component):
    """A signature made from the statistics of a set. `FisherVector` describes the settings."""

    _learnt: ClassVar[tuple[str, ...]] = ("projection_", "vocabulary_")

    n_components: int = 64
    _: KW_ONLY
    pca: int | None = None
    positions: bool = False
    power: float = 1
    l2: bool = False
    pyramid: Levels = ((1, 1),)
    min_posterior: float = 1e-6
    init: str = "k-means++"
    max_iter: int = 20
    tol: float = 1e-3
    variance_floor: float = 0.01
    max_samples: int = 256_000
    random_state: RandomState = 0
    n_jobs: int | None = -1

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
        encoder.vocabulary_ = GaussianVocabulary.from_parameters(weights, means, variances)
        encoder.n_components = encoder.vocabulary_.n_components
        encoder._learn_scaling([])
        encoder._prepare()
        return encoder

    def fit(self, sets: Iterable[SetLike], y: object = None) -> Self:
        """Learn the projection and the vocabulary from a sequence of (T, D) sets."""
        self._check_settings()
        rng, sets = make_rng(self.random_state), as_sets(sets)
        sample = sample_sets(sets, self.max_samples, rng, self.n_jobs)
        projection = None
        if self.pca is not None:
            projection = Pca(self.pca, n_jobs=self.n_jobs).fit(sample.values)
        vocabulary = self._new_vocabulary().set_params(random_state=int(rng.integers(2**31)))
        self.vocabulary_: GaussianVocabulary = vocabulary.fit(self._features(sample, projection))
        self.projection_: Pca | None = projection
        self._learn_scaling(sets)
        self._prepare()
        return self

    def fit_transform(self, sets: Iterable[SetLike], y: object = None) -> Floats:
        """Fit, then transform."""
        sets = as_sets(sets)  # an iterator can be read only once
        return self.fit(sets).transform(sets)

    def transform(self, sets: Iterable[SetLike]) -> Floats:
        """Return one float32 signature for each set, as the rows of a matrix."""
        check_is_fitted(self)
        self._prepare()  # the normalisations can be changed without fitting again
        readable = as_sets(sets)
        signatures = np.empty((len(readable), self.n_features_out_), np.float32)
        list(map_sets(lambda i, blocks: self.encode(blocks, signatures[i]), readable, self.n_jobs))
        return signatures

    def encode(self, blocks: Iterable[DescriptorSet], out: Floats) -> None:
        """Write the signature of one set, given in blocks, into ``out``."""
        self.write(self._pool_universal(blocks), self._write_cell, out)

    def pieces(self, blocks: Iterable[DescriptorSet]) -> Iterator[tuple[int, DescriptorSet]]:
        """Yield what the vocabulary models, with the piece of the pyramid that it lies in."""
        for block in blocks:
            features = self._features(block, self.projection_)
            if not self._pyramid.needs_positions:
                yield 0, features
                continue
            for piece, rows in self._pyramid.split(_positions_of(block)):
                yield piece, features.take(rows)

    def pool(
        self,
        parts: Iterable[tuple[int, Part]],
        zeros: Callable[[], Statistics],
        add: Callable[[Statistics, Part], None],
    ) -> dict[int, Statistics]:
        """Add up the statistics of each cell of the pyramid that holds anything."""
        cells = pieces = defaultdict[int, Statistics](zeros)
        for piece, part in parts:
            add(pieces[piece], part)
        if self._pyramid.n_cells > 1:
            cells = defaultdict(zeros)
            for piece, sums in pieces.items():
                for cell in self._pyramid.cells_of(piece):
                    cells[cell] += sums
        return {cell: sums for cell, sums in cells.items() if sums.total}

    def write(self, pooled: dict[int, Statistics], write_cell: CellWriter, out: Floats) -> None:
        """Write and normalise each cell, and then the whole."""
        cells = out.reshape(self._pyramid.n_cells, -1)
        for cell, vector in enumerate(cells):
            if cell in pooled:
                write_cell(pooled[cell], vector)
                if self.power != 1 or self.l2:  # each call hands the GIL over
                    normalize(vector, float(self.power), bool(self.l2))
            else:
                vector[:] = 0
        if len(cells) > 1:
            normalize(out, 1, bool(self.l2))

    def signature_size(self, components: int) -> int:
        size = self.cell_size(components) * Pyramid(self.pyramid).n_cells
        if not 0 < size <= MAX_SIGNATURE:
            raise InputError(f"a signature must have 1 to {MAX_SIGNATURE:,} values, not {size:,}")
        return size

    def _pool_universal(self, blocks: Iterable[DescriptorSet]) -> dict[int, Statistics]:
        return self.pool(
            self.pieces(blocks),
            lambda: Statistics.zeros(self.vocabulary_.packed, self.counting),
            lambda sums, part: sums.add(part.values, part.weights),
        )

    def _learn_scaling(self, sets: Sets) -> None:
        """Learn whatever needs the vocabulary."""

    def _features(self, block: DescriptorSet, projection: Pca | None) -> DescriptorSet:
        """What the vocabulary models: the projected values, then the positions."""
        values = block.values
        appended = _positions_of(block) if self.positions else values[:, :0]
        if projection is not None:
            values = projection.project(values, appended)
        elif self.positions:
            values = np.hstack([values, appended])
        return DescriptorSet(values, None, block.weights)

    def _new_vocabulary(self) -> GaussianVocabulary:
        return GaussianVocabulary(**{name: getattr(self, name) for name in _VOCABULARY_SETTINGS})

    def _check_settings(self) -> None:
        self._new_vocabulary()._check_settings()
        if self.pca is not None:
            Pca(self.pca)._check_settings()
        check_flag("positions", self.positions)
        check_real("power", self.power, 0.01, 1)
        check_flag("l2", self.l2)
        check_real("min_posterior", self.min_posterior, 0, 0.1)
        Pyramid(self.pyramid)

    def _prepare(self) -> None:
        self._check_settings()
        learnt = (
            len(self.vocabulary_.weights_),
            self.projection_ and self.projection_.n_components,
        )
        if (self.n_components, self.pca) != learnt:
            raise InputError("n_components and pca are not those that were learnt; call fit")
        self._pyramid = Pyramid(self.pyramid)
        self.n_features_out_ = self.signature_size(int(self.n_components))
        self._write_cell = self.cell_writer(self.vocabulary_.mixture)


def _positions_of(block: DescriptorSet) -> NDArray[Any]:
    if block.positions is None:
        raise InputError("positions and pyramid need sets with positions: see DescriptorSet")
    return block.positions
