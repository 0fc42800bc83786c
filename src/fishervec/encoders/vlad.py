"""Vectors of locally aggregated descriptors."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from fishervec.checks import check_array, check_flag, real_array
from fishervec.densities.gaussian import Codebook
from fishervec.densities.statistics import Counting
from fishervec.encoders.gradients import GradientWriter
from fishervec.encoders.vocabulary import VocabularyEncoder
from fishervec.errors import InputError
from fishervec.kernels.mixture import FARTHEST, Mixture

_PROBES = 256  # centres whose nearest neighbours are looked for
_ROUNDING = 1e-6  # of z, for each deviation that a centre lies from the middle


@dataclass(eq=False, repr=False)
class Vlad(VocabularyEncoder):
    """Turn each set of local descriptors into the sums of their offsets from the nearest centres.

    The centres are learnt by k-means. With one, this is mean pooling: the set's mean less that of
    the training descriptors. An empty set gives zeros. A descriptor that is exactly as near to
    several centres is shared among them.

    Parameters
    ----------
    n_components : int
        Centres.
    intra_normalize : bool
        Scale each centre's sum to length 1, after ``power`` and before ``l2``.
    power, l2, pca, positions, pyramid, max_iter, tol, max_samples, passes, random_state, n_jobs
        As in `FisherVector`, but with no root by default.

    Attributes
    ----------
    vocabulary_ : GaussianVocabulary
        Its ``means_`` are the centres.
    n_features_out_ : int
    """

    _vocabulary_kind = Codebook

    _: KW_ONLY
    intra_normalize: bool = True
    l2: bool = True
    # What only Gaussians need is no setting here.
    min_posterior: float = field(default=0, init=False)
    init: str = field(default="k-means++", init=False)
    variance_floor: float = field(default=1e-6, init=False)

    @classmethod
    def from_centers(cls, centers: ArrayLike, **settings: Any) -> Self:
        """Make a fitted encoder from centres of shape (K, D)."""
        means = real_array("centers", centers, 2).astype(np.float64)
        check_array("centers", means, (None, None))
        # The variance cancels from the sums, but float32 needs it near the scale of the gaps.
        gaps = scipy.spatial.distance.cdist(
            means[:: len(means) // _PROBES + 1], means, "sqeuclidean"
        )
        nearest = gaps.min(axis=1, where=gaps > 0, initial=np.inf)
        variances = np.full(
            means.shape, np.nan_to_num(np.median(nearest) / means.shape[1], posinf=1)
        )
        return cls.from_parameters(
            np.full(len(means), 1 / len(means)), means, variances, **settings
        )

    @property
    def counting(self) -> Counting:
        return Counting(0, hard=True)

    def cell_size(self, components: int) -> int:
        return components * self.vocabulary_.n_features_in_

    def cell_writer(self, mixture: Mixture) -> GradientWriter:
        if np.ptp(mixture.variances) or np.ptp(mixture.weights):
            raise InputError("Vlad needs equal weights and variances; use Vlad.from_centers")
        # Offsets that cancel must give 0, or normalising would blow up their rounding error.
        noise = _ROUNDING * (1 + min(np.abs(self.vocabulary_.packed.shifts).max(), FARTHEST))
        factors = np.sqrt(mixture.variances).ravel()
        return GradientWriter(0, mixture.weights, factors, of_means=True, noise=float(noise))

    @property
    def normalizing(self) -> tuple[float, int, bool]:
        power, _, l2 = super().normalizing
        return power, self.vocabulary_.n_features_in_ * bool(self.intra_normalize), l2

    def _check_settings(self) -> None:
        super()._check_settings()
        check_flag("intra_normalize", self.intra_normalize)
