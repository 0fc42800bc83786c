"""Fisher vectors on a Gaussian vocabulary. Equations are those of Perronnin and Dance 2007."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone

from fishervec.checks import check_array, check_choice, check_list
from fishervec.densities.assignment import TermWeights
from fishervec.densities.statistics import Counting, Statistics
from fishervec.descriptors.mapping import map_sets
from fishervec.descriptors.sets import DescriptorSet, Sets
from fishervec.encoders.gradients import GradientWriter
from fishervec.encoders.vocabulary import CellWriter, VocabularyEncoder
from fishervec.errors import InputError
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.mixture import Mixture

GRADIENTS = ("weights", "means", "deviations")
CONVENTIONS = ("improved", "perronnin2007", "scikit-image")
NORMALIZATIONS = ("fisher", "none", "range")


@dataclass(eq=False, repr=False)
class FisherVector(VocabularyEncoder):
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
    convention : {"improved", "perronnin2007", "scikit-image"}
        "improved" has N weight terms and divides sums by T. "perronnin2007" has N − 1 and divides
        by √T. "scikit-image" is "improved" with the sign of the deviation gradients reversed.
    normalization : {"fisher", "none", "range"}
        Divide each gradient by the root of its Fisher information; leave it as it is; or take its
        range over the sets given to `fit` to [−1, 1], and clip what lies outside.
    power : float
        Raise each magnitude to this power. 1 leaves it alone.
    l2 : bool
        Scale each cell of the pyramid, and then the whole signature, to length 1.
    pyramid : sequence of (rows, columns)
        One vector for each cell of each of these grids, in reading order.
    min_posterior : float
        Smaller posteriors are left out of the sums. The default is VLFeat's; 1e-4 is faster, and
        moves a signature by about 0.1%.
    init, max_iter, tol, variance_floor, max_samples, passes, random_state, n_jobs
        As in `GaussianVocabulary`. The projection is learnt from the same sample.

    Attributes
    ----------
    vocabulary_ : GaussianVocabulary
    n_features_out_ : int
        The length of a signature.
    """

    _learnt: ClassVar[tuple[str, ...]] = (*VocabularyEncoder._learnt, "range_")

    _: KW_ONLY
    gradients: Sequence[str] = ("means", "deviations")
    convention: str = "improved"
    normalization: str = "fisher"
    power: float = 0.5
    l2: bool = True

    @property
    def counting(self) -> Counting:
        moments = "means" in self.gradients or "deviations" in self.gradients
        return Counting(float(self.min_posterior), moments=moments)

    def cell_size(self, components: int) -> int:
        sizes = self._block_sizes(components)
        return sum(size for name, size in sizes.items() if name in self.gradients)

    def cell_writer(self, mixture: Mixture) -> CellWriter:
        write = self._gradient_writer(mixture)
        if self.normalization != "range":
            return write
        return _InRange(write, *self._range_scaling())

    def _term_weights(self, mixture: Mixture, multipliers: Doubles, total: float) -> TermWeights:
        gain = self._range_scaling()[1] if self.normalization == "range" else 1
        return self._gradient_writer(mixture).transpose(
            multipliers * gain, total, mixture.means.shape[1]
        )

    def _gradient_writer(self, mixture: Mixture) -> GradientWriter:
        """Eq. 3: each gradient of the log-likelihood, over the root of its Fisher information."""
        normalized, factors = self.normalization == "fisher", []
        for name, information in fisher_information(mixture, self._as_in_2007).items():
            if name in self.gradients:
                units = 1 if name == "weights" else mixture.variances  # the 1 / σ of eqs. 10, 11
                sign = -1 if (name, self.convention) == ("deviations", "scikit-image") else 1
                factors.append(sign / np.sqrt(units * information**normalized).ravel())
        # Eqs. 12–14 have a factor T, so the paper divides its sums by √T. Later work averages them.
        exponent = -0.5 * normalized if self._as_in_2007 else -1
        blocks = (name in self.gradients for name in GRADIENTS)
        return GradientWriter(
            exponent, mixture.weights, np.concatenate(factors), *blocks, as_in_2007=self._as_in_2007
        )  # type: ignore[misc]

    def _range_scaling(self) -> tuple[Floats, Floats]:
        sizes = self._block_sizes(int(self.n_components))
        chosen = np.repeat([name in self.gradients for name in sizes], list(sizes.values()))
        if np.shape(self.range_) != (2, len(chosen)):
            raise InputError('normalization="range" has to be learnt from sets; call fit')
        check_array("the gradients' range", self.range_, (2, len(chosen)))
        return _centre_and_gain(self.range_[:, chosen])

    @property
    def _as_in_2007(self) -> bool:
        return self.convention == "perronnin2007"

    def _block_sizes(self, components: int) -> dict[str, int]:
        each = components * self.vocabulary_.n_features_in_
        return {"weights": components - self._as_in_2007, "means": each, "deviations": each}

    def _learn_scaling(self, sets: Sets) -> None:
        self.range_: Any = None
        if self.normalization != "range":
            return
        # That of the whole gradient, so that any subset can be chosen afterwards.
        whole = clone(self).set_params(gradients=GRADIENTS, normalization="none")
        whole.projection_, whole.vocabulary_ = self.projection_, self.vocabulary_
        whole.range_ = None
        whole._prepare()

        def cells_of(_: int, blocks: Iterable[DescriptorSet]) -> Floats:
            pooled = whole.measure(blocks)
            cells = np.empty((len(pooled), whole.cell_size(whole.n_words)), np.float32)
            for sums, cell in zip(pooled.values(), cells, strict=True):
                whole.write_cell(sums, cell)
            return cells

        for cells in filter(len, map_sets(cells_of, sets, self.n_jobs)):
            seen = cells if self.range_ is None else np.vstack([self.range_, cells])
            self.range_ = np.array([seen.min(axis=0), seen.max(axis=0)])

    def _check_settings(self) -> None:
        super()._check_settings()
        check_list("gradients", self.gradients, len(GRADIENTS))
        for name in self.gradients:
            check_choice("each of gradients", name, GRADIENTS)
        check_choice("convention", self.convention, CONVENTIONS)
        check_choice("normalization", self.normalization, NORMALIZATIONS)


def fisher_information(mixture: Mixture, as_in_2007: bool) -> dict[str, Doubles]:
    """The diagonal of the Fisher information of one descriptor, if posteriors are sharp."""
    weights, _, variances = mixture
    return {
        "weights": 1 / weights[1:] + 1 / weights[0] if as_in_2007 else weights,  # eq. 12
        "means": weights[:, None] / variances,  # eq. 13
        "deviations": 2 * weights[:, None] / variances,  # eq. 14
    }


def _centre_and_gain(limits: Floats) -> tuple[Floats, Floats]:
    """What takes each range to [−1, 1], and a value that never varied to 0."""
    low, high = limits
    varies = high - low > np.finfo(np.float32).tiny * 2
    return (low + high) / 2, np.divide(2, high - low, out=np.zeros_like(low), where=varies)


class _InRange(NamedTuple):
    gradients: GradientWriter
    centre: Floats
    gain: Floats

    def write(self, sums: Statistics, out: Floats) -> None:
        self.gradients.write(sums, out)
        with np.errstate(over="ignore"):
            np.clip((out - self.centre) * self.gain, -1, 1, out=out)
