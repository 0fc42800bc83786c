"""The baselines of the 2007 paper: word counts, and the likelihood itself."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from fishervec.checks import check_choice
from fishervec.densities.assignment import assign
from fishervec.densities.gaussian import GaussianVocabulary
from fishervec.densities.statistics import LIKELIHOOD_ONLY, Counting, Statistics
from fishervec.descriptors.sets import DescriptorSet
from fishervec.encoders.base import Weigher
from fishervec.encoders.gradients import GradientWriter
from fishervec.encoders.vocabulary import CellWriter, VocabularyEncoder
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.mixture import Mixture

ASSIGNMENTS = ("soft", "hard")


@dataclass(eq=False, repr=False)
class BagOfWords(VocabularyEncoder):
    """Turn each set of local descriptors into the share of them that each Gaussian holds.

    The defaults give eq. 15 of Perronnin and Dance 2007. An empty set gives zeros.

    Parameters
    ----------
    n_components : int
    assignment : {"soft", "hard"}
        Share each descriptor by its posteriors, or give it to the Gaussian with the largest.
    power, l2
        As in `FisherVector`, but off by default. ``power=0.5`` gives the Hellinger kernel.
    pca, positions, pyramid, min_posterior, init, max_iter, tol, variance_floor, max_samples, passes
    random_state, n_jobs
        As in `FisherVector`.
    """

    n_components: int = 256
    _: KW_ONLY
    assignment: str = "soft"

    @property
    def counting(self) -> Counting:
        return Counting(float(self.min_posterior), self.assignment == "hard", moments=False)

    def cell_size(self, components: int) -> int:
        return components

    def cell_writer(self, mixture: Mixture) -> CellWriter:
        """Σγ / T is the weights' gradient, Σ(γ − w) / T, with w taken as 0."""
        ones = np.ones_like(mixture.weights)
        return GradientWriter(exponent=-1, weights=0 * ones, factors=ones, of_weights=True)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("assignment", self.assignment, ASSIGNMENTS)


class LogLikelihood(VocabularyEncoder):
    """Turn each set of local descriptors into one number: the mean of log p(x).

    In a `PerClassEncoder` it is the score of the MAP decoder: that mean under the class's
    vocabulary, less that under the universal one. Its settings are those of `BagOfWords`, without
    ``assignment``.
    """

    @property
    def counting(self) -> Counting:
        return LIKELIHOOD_ONLY

    def cell_size(self, components: int) -> int:
        return 1

    def cell_writer(self, mixture: Mixture) -> CellWriter:
        return _MeanLikelihood()

    def term_weigher(
        self, multipliers: Doubles, total: float, adapted: GaussianVocabulary | None = None
    ) -> Weigher:
        def weigh(features: DescriptorSet) -> Floats:
            terms = assign(features, self.vocabulary_.packed, LIKELIHOOD_ONLY).log_densities
            if adapted is not None:
                terms = assign(features, adapted.packed, LIKELIHOOD_ONLY).log_densities - terms
            return terms * (multipliers.item() / total)

        return weigh


class _MeanLikelihood:
    def write(self, sums: Statistics, out: Floats) -> None:
        out[0] = sums.log_likelihood / sums.total
