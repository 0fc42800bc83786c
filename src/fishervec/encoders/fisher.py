"""Fisher vectors on a Gaussian vocabulary."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_choice, check_flag, check_list, check_real
from fishervec.densities.gaussian import GaussianVocabulary
from fishervec.densities.statistics import Statistics
from fishervec.descriptors.sampling import sample_sets
from fishervec.descriptors.sets import DescriptorSet, SetLike, as_sets, read_blocks
from fishervec.encoders.projection import Pca
from fishervec.encoders.pyramid import Levels, Pyramid
from fishervec.errors import InputError, naming
from fishervec.execution import map_ordered
from fishervec.kernels.compiler import Floats
from fishervec.kernels.fisher import write_gradients
from fishervec.kernels.normalization import normalize
from fishervec.storage.component import Component, RandomState, make_rng

GRADIENTS = ("weights", "means", "deviations")
CONVENTIONS = ("improved", "perronnin2007")
MAX_SIGNATURE = 2**28  # values

_VOCABULARY_SETTINGS = tuple(GaussianVocabulary().get_params())


class FisherVector(TransformerMixin, Component):
    """Turn each set of local descriptors into the gradient of its log-likelihood.

    The defaults give VLFeat's improved vector: all mean gradients, then all deviation gradients,
    with a signed square root and L2 normalisation. An empty set gives zeros.

    Parameters
    ----------
    n_components : int
        Gaussians in the vocabulary.
    pca : int, optional
        Project the descriptors on this many principal components first.
    positions : bool
        Append each descriptor's position to it, after the projection.
    gradients : sequence of {"weights", "means", "deviations"}
        The blocks of the signature, which always come in this order.
    convention : {"improved", "perronnin2007"}
        "improved" has N weight terms and divides sums by T. "perronnin2007" has N − 1 and divides
        by √T.
    power : float
        Raise each magnitude to this power. 1 leaves it alone.
    l2 : bool
        Scale each cell of the pyramid, and then the whole signature, to length 1.
    pyramid : sequence of (rows, columns)
        One vector for each cell of each of these grids, in reading order.
    min_posterior : float
        Smaller posteriors are left out of the sums. The default is VLFeat's; 1e-4 is faster, and
        moves a signature by about 0.1%.
    max_iter, tol, variance_floor, max_samples, random_state, n_jobs
        As in `GaussianVocabulary`. The projection is learnt from the same sample.

    Attributes
    ----------
    vocabulary_ : GaussianVocabulary
    n_features_out_ : int
        The length of a signature.
    """

    _learnt = ("projection_", "vocabulary_")

    def __init__(
        self,
        n_components: int = 64,
        *,
        pca: int | None = None,
        positions: bool = False,
        gradients: Sequence[str] = ("means", "deviations"),
        convention: str = "improved",
        power: float = 0.5,
        l2: bool = True,
        pyramid: Levels = ((1, 1),),
        min_posterior: float = 1e-6,
        max_iter: int = 20,
        tol: float = 1e-3,
        variance_floor: float = 0.01,
        max_samples: int = 256_000,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_components = n_components
        self.pca = pca
        self.positions = positions
        self.gradients = gradients
        self.convention = convention
        self.power = power
        self.l2 = l2
        self.pyramid = pyramid
        self.min_posterior = min_posterior
        self.max_iter = max_iter
        self.tol = tol
        self.variance_floor = variance_floor
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_parameters(
        cls, weights: ArrayLike, means: ArrayLike, variances: ArrayLike, **settings: Any
    ) -> Self:
        """Make a fitted encoder from weights (K,), means (K, D) and variances (K, D)."""
        vocabulary = GaussianVocabulary.from_parameters(weights, means, variances)
        return cls(vocabulary.n_components, **settings)._adopt(None, vocabulary)

    def fit(self, sets: Iterable[SetLike], y: object = None) -> Self:
        """Learn the projection and the vocabulary from a sequence of (T, D) sets."""
        self._check_settings()
        rng = make_rng(self.random_state)
        sample = sample_sets(as_sets(sets), self.max_samples, rng, self.n_jobs)
        projection = None
        if self.pca is not None:
            projection = Pca(self.pca, n_jobs=self.n_jobs).fit(sample.values)
        features = DescriptorSet(self._features(sample, projection), None, sample.weights)
        vocabulary = self._new_vocabulary().set_params(random_state=int(rng.integers(2**31)))
        return self._adopt(projection, vocabulary.fit(features))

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

        def encode(index: int) -> None:
            with naming(f"set {index}"):
                self.encode(read_blocks(readable, index), signatures[index])

        list(map_ordered(encode, range(len(readable)), self.n_jobs, "Encoding"))
        return signatures

    def encode(self, blocks: Iterable[DescriptorSet], out: Floats) -> None:
        """Write the signature of one set, given in blocks, into ``out``."""
        cells = out.reshape(self._pyramid.n_cells, -1)
        pooled = self._pool(blocks)
        for cell, vector in enumerate(cells):
            if cell in pooled and pooled[cell].total:
                self._write_cell(pooled[cell], vector)
            else:
                vector[:] = 0
        if len(cells) > 1:
            normalize(out, 1, bool(self.l2))

    def _pool(self, blocks: Iterable[DescriptorSet]) -> dict[int, Statistics]:
        """Add up the statistics of each cell of the pyramid."""
        pieces: dict[int, Statistics] = defaultdict(self._new_statistics)
        for block in blocks:
            features = DescriptorSet(self._features(block, self.projection_), None, block.weights)
            if not self._pyramid.needs_positions:
                pieces[0].add(features.values, features.weights)
                continue
            for piece, rows in self._pyramid.split(_positions_of(block)):
                part = features.take(rows)
                pieces[piece].add(part.values, part.weights)
        if self._pyramid.n_cells == 1:
            return pieces
        cells: dict[int, Statistics] = defaultdict(self._new_statistics)
        for piece, sums in pieces.items():
            for cell in self._pyramid.cells_of(piece):
                cells[cell] += sums
        return cells

    def _new_statistics(self) -> Statistics:
        return self.vocabulary_.new_statistics(float(self.min_posterior))

    def _write_cell(self, sums: Statistics, out: Floats) -> None:
        weights, dimension = self.vocabulary_.weights_, self.vocabulary_.n_features_in_
        first, second = sums.moments
        write_gradients(
            sums.counts, first, second, sums.total, weights, dimension, *self._choices, out
        )
        normalize(out, float(self.power), bool(self.l2))

    def _features(self, block: DescriptorSet, projection: Pca | None) -> NDArray[Any]:
        """What the vocabulary models: the projected values, then the positions."""
        appended = _positions_of(block) if self.positions else block.values[:, :0]
        if projection is not None:
            return projection.project(block.values, appended)
        return np.hstack([block.values, appended]) if self.positions else block.values

    def _new_vocabulary(self) -> GaussianVocabulary:
        return GaussianVocabulary(**{name: getattr(self, name) for name in _VOCABULARY_SETTINGS})

    def _adopt(self, projection: Pca | None, vocabulary: GaussianVocabulary) -> Self:
        self.projection_, self.vocabulary_ = projection, vocabulary
        self._prepare()
        return self

    def _check_settings(self) -> None:
        self._new_vocabulary()._check_settings()
        if self.pca is not None:
            Pca(self.pca)._check_settings()
        check_flag("positions", self.positions)
        check_list("gradients", self.gradients, len(GRADIENTS))
        for name in self.gradients:
            check_choice("each of gradients", name, GRADIENTS)
        check_choice("convention", self.convention, CONVENTIONS)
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
        of_weights, of_means, of_deviations = (name in self.gradients for name in GRADIENTS)
        as_in_2007 = self.convention == "perronnin2007"
        self._choices = (of_weights, of_means, of_deviations, as_in_2007)
        means = self.vocabulary_.means_
        cell = of_weights * (len(means) - as_in_2007) + (of_means + of_deviations) * means.size
        self.n_features_out_ = cell * self._pyramid.n_cells
        if not 0 < self.n_features_out_ <= MAX_SIGNATURE:
            raise InputError(
                f"a signature must have 1 to {MAX_SIGNATURE:,} values, not {self.n_features_out_:,}"
            )


def _positions_of(block: DescriptorSet) -> NDArray[Any]:
    if block.positions is None:
        raise InputError("positions and pyramid need sets with positions: see DescriptorSet")
    return block.positions
