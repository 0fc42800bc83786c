"""Nonparametric Fisher vectors: Le Borgne and Muñoz Fuentes 2011."""

import functools
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fishervec.checks import check_array, check_choice, check_flag, check_whole
from fishervec.densities import splines
from fishervec.densities.cell_statistics import CellStatistics, weigh_cubics
from fishervec.densities.em import Corpus
from fishervec.densities.knots import MAX_KNOTS, place_knots, sort_values
from fishervec.descriptors.ica import Ica
from fishervec.descriptors.projection import Pca
from fishervec.descriptors.sets import DescriptorSet
from fishervec.encoders.base import SetEncoder, Weigher
from fishervec.errors import InputError
from fishervec.execution import map_range
from fishervec.kernels.cells import POWERS, pack_knots
from fishervec.kernels.compiler import Doubles, Floats

BASES = (*splines.DEGREES, "natural")
SUPPORTS = ("between", "above")
SIGNATURES = ("simple", "centered", "normalized")
MAX_BASIS = 2**24  # dimensions times knots squared

_LARGEST = float(np.finfo(np.float32).max)
_ROUNDING = 2e-5  # what float32 descriptors and their sums may be off by, relative to their range


@dataclass(eq=False, repr=False)
class SplineFisherVector(SetEncoder[CellStatistics]):
    """Turn each set of local descriptors into the means of a spline basis, dimension by dimension.

    With the natural basis, the centred signature is the gradient of the set's mean log-likelihood
    under one `Logspline` for each dimension. The others simplify that. An empty set gives zeros.

    Parameters
    ----------
    n_knots : int
        K, for each dimension, at the k / (K + 1) quantiles of the training descriptors.
    basis : {"binary", "linear", "cubic", "natural"}
        For each knot t, the function 1, y − t or (y − t)³, from t upwards: K values a dimension.
        Or the natural cubic splines that are 1 at one knot and 0 at the others: K − 1 values.
    support : {"between", "above"}
        Whether each knot's function ends at the next knot. Not for the natural basis.
    linear_term : bool
        Put y itself in place of the first knot's function, as in the paper. Likewise.
    signature : {"simple", "centered", "normalized"}
        The means as they are; less the training means (eq. 14); or also divided by the training
        deviations (eq. 16).
    pca : int, optional
        Project the descriptors on this many principal components first.
    ica : bool
        Then whiten them and rotate them by FastICA, because dimensions count as independent.
    power, l2
        As in `FisherVector`, but off by default.
    pyramid, max_samples, random_state, n_jobs
        As in `FisherVector`.

    Attributes
    ----------
    knots_ : array of shape (D, K)
    n_features_out_ : int

    Notes
    -----
    Only ``n_knots``, ``pca`` and ``ica`` shape what is learnt. The other settings can be changed
    without fitting again.
    """

    _learnt: ClassVar[tuple[str, ...]] = ("projection_", "knots_", "moments_")

    n_knots: int = 16
    _: KW_ONLY
    basis: str = "binary"
    support: str = "between"
    linear_term: bool = True
    signature: str = "normalized"
    ica: bool = False
    max_samples: int = 50_000

    def term_weigher(self, multipliers: Doubles, total: float) -> Weigher:
        weights = multipliers.reshape(self._gain.shape) * self._gain / total
        first = int(self._has_linear_term)
        cubics = np.zeros((*self.moments_.shape[:2], POWERS))
        basis = self._basis[:, first:]
        cubics[..., : basis.shape[-1]] = np.einsum("df,dfcp->dcp", weights[:, first:], basis)
        if self._has_linear_term:
            cubics[..., 0] += weights[:, :1] * splines.origins(self.knots_)
            cubics[..., 1] += weights[:, :1]
        return functools.partial(weigh_cubics, self._packed, cubics)

    @property
    def n_words(self) -> int:
        """Each dimension counts as a word, which likes its highest values."""
        return len(self.knots_)

    def favourites(self, features: DescriptorSet) -> tuple[NDArray[np.intp], Floats]:
        return features.values.argmax(axis=0), features.values.max(axis=0)

    @property
    def _density_shape(self) -> tuple[int, ...]:
        return self.knots_.shape

    @property
    def _measuring(self) -> object:
        return self.basis == "binary"

    def _zeros(self) -> CellStatistics:
        return CellStatistics(self._packed, self.knots_.shape, self.basis == "binary")

    def _new_projection(self, dimension: int, rng: np.random.Generator) -> Pca | None:
        if not self.ica:
            return super()._new_projection(dimension, rng)
        return Ica(int(self.pca or dimension), random_state=rng, n_jobs=self.n_jobs)

    def _learn(self, sample: DescriptorSet, rng: np.random.Generator, whole: Corpus) -> None:
        self._check_size(sample.values.shape[1])
        weights = None if sample.weights is None else sample.weights.astype(np.float64)

        def learn(dimension: int) -> tuple[Doubles, Doubles]:
            values, own = sort_values(sample.values[:, dimension], weights)
            knots = place_knots(values, own, int(self.n_knots), _ROUNDING)
            return knots, splines.measure_cells(knots, values, own)

        found = map_range(learn, sample.values.shape[1], self.n_jobs, "Placing knots")
        knots, moments = zip(*found, strict=True)
        self.knots_: NDArray[Any] = np.array(knots)
        self.moments_ = np.array(moments)

    def write_cell(self, sums: CellStatistics, out: Floats) -> None:
        mean, moments = sums.averages()
        means = splines.means_of(self._basis, moments)
        if self._has_linear_term:
            means[:, 0] = mean
        signature = (means - self._training_means) * self._gain  # eqs. 14 and 16
        if np.abs(signature).max() > _LARGEST:
            raise InputError("the descriptors are too large for a signature in float32")
        out[:] = signature.ravel()

    @property
    def _has_linear_term(self) -> bool:
        return bool(self.linear_term) and self.basis != "natural"

    def _check_size(self, dimension: int) -> None:
        if dimension * int(self.n_knots) ** 2 > MAX_BASIS:
            raise InputError(
                f"dimensions times n_knots² can be at most {MAX_BASIS:,}: "
                f"{self.n_knots} knots are too many for {dimension:,} dimensions"
            )

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("basis", self.basis, BASES)
        check_whole("n_knots", self.n_knots, 3 if self.basis == "natural" else 2, MAX_KNOTS)
        check_choice("support", self.support, SUPPORTS)
        check_flag("linear_term", self.linear_term)
        check_choice("signature", self.signature, SIGNATURES)
        check_flag("ica", self.ica)

    def _prepare(self) -> None:
        super()._prepare()
        knots, outputs = self.knots_, self.projection_ and self.projection_.n_components
        check_array("the knots", knots, (outputs, None))
        wanted = (self.n_knots, self.pca or (len(knots) if self.ica else None), self.ica)
        if wanted != (knots.shape[1], outputs, isinstance(self.projection_, Ica)):
            raise InputError("n_knots, pca and ica are not those that were learnt; call fit")
        self._check_size(len(knots))
        shape = (len(knots), knots.shape[1] + 1, splines.SQUARED_POWERS)
        check_array("the cells' moments", self.moments_, shape)
        if (np.diff(knots) <= 0).any():
            raise InputError("the knots must increase")

        if self.basis == "natural":
            self._basis = np.array([splines.natural_basis(own) for own in knots])
        else:
            degree, between = splines.DEGREES[self.basis], self.support == "between"
            self._basis = splines.power_basis(knots, degree, between)
        self._training_means, self._gain = self._standardization()
        self._packed = pack_knots(knots)
        self.n_features_out_ = self._with_pyramid(self._gain.size)

    def _standardization(self) -> tuple[Doubles, Doubles]:
        """Return what is taken from a set's means of the basis, and what they are multiplied by."""
        means, deviations = splines.means_and_deviations(self._basis, self.moments_)
        rounding = _ROUNDING * np.abs(means)
        if self._has_linear_term:
            line = np.stack(np.broadcast_arrays(splines.origins(self.knots_), 1), axis=-1)[:, None]
            means[:, :1], deviations[:, :1] = splines.means_and_deviations(line, self.moments_)
            rounding[:, 0] = _ROUNDING * np.ptp(self.knots_, axis=1)  # its mean may be far from 0
        if self.signature != "normalized":
            return means * (self.signature == "centered"), np.ones_like(means)
        # What never varied in training, rounding apart, has no scale and is left out.
        return means, np.divide(1, deviations, np.zeros_like(means), where=deviations > rounding)
