"""What all encoders share: sampling, projecting, pooling over a pyramid, and normalising."""

import math
import operator
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from typing import Any, Generic, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_flag, check_kind, check_real, check_whole
from fishervec.densities.em import Corpus
from fishervec.descriptors.projection import Pca
from fishervec.descriptors.sampling import sample_sets
from fishervec.descriptors.sets import DescriptorSet, SetLike, Sets, as_sets, in_batches, split
from fishervec.encoders.batches import encode_all
from fishervec.encoders.pyramid import Levels, Pyramid, Sums
from fishervec.encoders.statistics import SetStatistics
from fishervec.errors import InputError
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.normalization import normalize
from fishervec.storage.component import Component, RandomState, make_rng
from fishervec.storage.model_file import checksum_of

MAX_SIGNATURE = 2**28  # values

Weigher = Callable[[DescriptorSet], Floats]


@dataclass(eq=False, repr=False)
class SetEncoder(TransformerMixin, Component, Generic[Sums]):
    """A signature made from the statistics of a set. `FisherVector` describes the settings."""

    _: KW_ONLY
    pca: int | None = None
    power: float = 1
    l2: bool = False
    pyramid: Levels = ((1, 1),)
    max_samples: int = 256_000
    random_state: RandomState = 0
    n_jobs: int | None = -1

    @property
    @abstractmethod
    def _density_shape(self) -> tuple[int, ...]:
        """The dimensions that the density models, and its components or knots."""

    @property
    @abstractmethod
    def _measuring(self) -> object:
        """The settings that decide which statistics are kept."""

    @abstractmethod
    def _learn(self, sample: DescriptorSet, rng: np.random.Generator, whole: Corpus) -> None:
        """Learn the density from a sample of projected descriptors."""

    @abstractmethod
    def _zeros(self) -> Sums:
        """Return the statistics of an empty set."""

    @abstractmethod
    def write_cell(self, sums: Sums, out: Floats) -> None:
        """Turn statistics into one cell of the signature, before power and L2."""

    @abstractmethod
    def term_weigher(self, multipliers: Doubles, total: float) -> Weigher:
        """Return what gives each descriptor's term in ``multipliers @ cell``, before power and L2.

        The cell is that of ``total`` descriptors. What all their terms have alike may be left out.
        """

    @property
    @abstractmethod
    def n_words(self) -> int: ...

    @abstractmethod
    def favourites(self, features: DescriptorSet) -> tuple[NDArray[np.intp], Floats]:
        """Return each word's best descriptor, and how well it is liked: −∞ if none is."""

    def fit(self, sets: Iterable[SetLike], y: object = None) -> Self:
        """Learn the projection and the density from a sequence of (T, D) sets."""
        sets = as_sets(sets)
        return self.learn(sets, whole=sets)

    def learn(self, sets: Sets, whole: Sets) -> Self:
        """Fit to ``sets``, which stand for ``whole``. Only full passes read that."""
        self._check_settings()
        rng = make_rng(self.random_state)
        sample = sample_sets(sets, int(self.max_samples), rng, self.n_jobs)
        if projection := self._new_projection(sample.values.shape[1], rng):
            projection.fit(sample.values, sample.weights)
        features = partial(clone(self)._features, projection=projection)
        self._learn(features(sample), rng, Corpus(whole, features))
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
        self._make_ready()
        if not isinstance(sets, Iterator):
            return encode_all(self, as_sets(sets))
        parts, done = [], 0
        for batch in in_batches(sets):
            parts.append(encode_all(self, batch, done))
            done += len(batch)
        return np.vstack(parts)

    def statistics(self, piece: SetLike) -> SetStatistics:
        """Measure a set, or a piece of one. The statistics of its pieces add up to its own."""
        self._make_ready()
        return SetStatistics(self.measure(split(piece)), self._source())

    def signature_of(self, statistics: SetStatistics) -> Floats:
        """Return the signature of the set that has these statistics."""
        self._make_ready()
        check_kind("the statistics", statistics, SetStatistics)
        statistics.check_source(self._source())
        self.write(statistics.cells, out := np.empty(self.n_features_out_, np.float32))
        return out

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        self._make_ready()
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{index}" for index in range(self.n_features_out_)], object)

    @property
    def takes_runs(self) -> bool:
        """Whether it has `encode_run`."""
        return False

    def encode_run(self, sets: list[NDArray[Any]], out: Floats) -> bool:
        """Encode small arrays of one type and width together. Return False if one is unusable."""
        raise NotImplementedError

    @property
    def normalizing(self) -> tuple[float, int, bool]:
        """The arguments of `normalize` for a cell."""
        return float(self.power), 0, bool(self.l2)

    def measure(self, blocks: Iterable[DescriptorSet]) -> dict[int, Sums]:
        """Return the statistics of one set, by cell of the pyramid."""
        return self._pyramid.pool(
            self.pieces(blocks), self._zeros, lambda sums, part: sums.add(part.values, part.weights)
        )

    def encode(self, blocks: Iterable[DescriptorSet], out: Floats) -> None:
        """Write the signature of one set, given in blocks, into ``out``."""
        self.write(self.measure(blocks), out)

    def pieces(self, blocks: Iterable[DescriptorSet]) -> Iterator[tuple[int, DescriptorSet]]:
        """Yield what the density models, with the piece of the pyramid that it lies in."""
        for block in blocks:
            features = self.features(block)
            if not self._pyramid.needs_positions:
                yield 0, features
                continue
            for piece, rows in self._pyramid.split(positions_of(block)):
                yield piece, features.take(rows)

    def features(self, block: DescriptorSet) -> DescriptorSet:
        """Return what the density models."""
        return self._features(block, self.projection_)

    def write(
        self,
        pooled: dict[int, Sums],
        out: Floats,
        write_cell: Callable[[Sums, Floats], None] | None = None,
    ) -> None:
        """Write and normalise each cell, and then the whole."""
        cells = out.reshape(self._pyramid.n_cells, -1)
        for cell, vector in enumerate(cells):
            if cell in pooled:
                (write_cell or self.write_cell)(pooled[cell], vector)
                if self.normalizing != (1, 0, False):  # each call hands the GIL over
                    normalize(vector, *self.normalizing)
            else:
                vector[:] = 0
        if len(cells) > 1:
            normalize(out, 1, 0, bool(self.l2))

    def check_inputs(self, dimension: int, position_size: int) -> None:
        """Refuse descriptors of another shape than was learnt."""
        empty = DescriptorSet(np.empty((0, dimension)), np.empty((0, position_size)))
        if self.features(empty).values.shape[1] != self._density_shape[0]:
            raise InputError("the encoder was not learnt on these descriptors")

    def _make_ready(self) -> None:
        """Prepare again if anything has changed: some settings can, without fitting again."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        settings = repr([getattr(self, own.name) for own in fields(self)])
        learnt = [getattr(own, "packed", own) for own in map(vars(self).get, self._learnt)]
        before = vars(self).get("_ready_for")
        if not before or before[0] != settings or any(map(operator.is_not, before[1], learnt)):
            self._prepare()
            self._ready_for, self._hash = (settings, learnt), ""

    def _source(self) -> str:
        """Hash what shapes the statistics. The normalisations do not."""
        if not self._hash:
            learnt = [getattr(self, name) for name in self._learnt]
            self._hash = checksum_of([learnt, self.pyramid, self._measuring])
        return self._hash

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _with_pyramid(self, cell_size: int) -> int:
        size = cell_size * Pyramid(self.pyramid).n_cells
        if not 0 < size <= MAX_SIGNATURE:
            raise InputError(f"a signature must have 1 to {MAX_SIGNATURE:,} values, not {size:,}")
        return size

    def _new_projection(self, dimension: int, rng: np.random.Generator) -> Pca | None:
        return None if self.pca is None else Pca(int(self.pca), n_jobs=self.n_jobs)

    def _learn_scaling(self, sets: Sets) -> None:
        """Learn whatever needs the density."""

    def _appended(self, block: DescriptorSet) -> NDArray[Any]:
        """The columns that follow the projected values."""
        return block.values[:, :0]

    def _features(self, block: DescriptorSet, projection: Pca | None) -> DescriptorSet:
        values, appended = block.values, self._appended(block)
        if projection is not None:
            values = projection.project(values, appended)
        elif appended.shape[1]:
            values = np.hstack([values, appended])
        return DescriptorSet(values, None, block.weights)

    def _check_settings(self) -> None:
        if self.pca is not None:
            Pca(self.pca)._check_settings()
        check_real("power", self.power, 0.01, 1)
        check_flag("l2", self.l2)
        check_whole("max_samples", self.max_samples, 1, 2**40)
        Pyramid(self.pyramid)

    def _prepare(self) -> None:
        self._check_settings()
        self._pyramid = Pyramid(self.pyramid)
        self.__dict__.pop("_ready_for", None)
        if self.projection_ is not None:
            check_kind("the projection", self.projection_, Pca)
        if self._pyramid.n_pieces * math.prod(self._density_shape) > MAX_SIGNATURE // 2:
            raise InputError("the pyramid has too many borders for a density of this size")


def positions_of(block: DescriptorSet) -> NDArray[Any]:
    if block.positions is None:
        raise InputError("positions and pyramid need sets with positions: see DescriptorSet")
    return block.positions
