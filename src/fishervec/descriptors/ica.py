"""Independent component analysis: a projection whose outputs are as independent as can be."""

import functools
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from fishervec.checks import check_whole
from fishervec.descriptors.projection import Pca
from fishervec.execution import map_ordered, single_threaded_blas, track
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.storage.component import RandomState, make_rng

MAX_SOURCES = 4096

_TOLERANCE = 1e-4  # of 1 − cos, between a direction and the one before it
_NOISE = 1e-9  # whitening a direction with less of the largest variance would magnify rounding
_MOMENTUM = 0.9
_BLOCK_ROWS = 2048


@dataclass(eq=False, repr=False)
class Ica(Pca):
    """Whitening on ``n_components`` principal directions, then a rotation by FastICA.

    Outputs have unit variance, and those of least gain come first. If the values span fewer
    directions, the last outputs are 0.
    """

    _: KW_ONLY
    max_iter: int = 100
    random_state: RandomState = 0

    @single_threaded_blas()
    def fit(self, values: NDArray[Any], weights: NDArray[Any] | None = None) -> Self:
        gains = np.ones(values.shape[1], np.float32)
        if self.n_components == len(gains):
            # With no direction to drop, units do not matter, and must not pass for noise.
            ranges = np.subtract(values.max(axis=0), values.min(axis=0), dtype=np.float64)
            gains = np.ldexp(gains, -np.frexp(ranges)[1].clip(-99, 99))
        super().fit(values := values * gains, weights)
        rank = np.count_nonzero(self.variances_ > max(_NOISE * self.variances_[0], 1e-60))
        unmixing = np.zeros_like(self.components_)
        if rank:
            deviations = np.sqrt(self.variances_[:rank])
            white = self.project(values, values[:, :0])[:, :rank] / deviations.astype(np.float32)
            start = (rng := make_rng(self.random_state)).normal(size=(rank, rank))
            if weights is not None:
                white = rng.choice(
                    white, len(white), p=weights.astype(float) / weights.sum(dtype=float)
                )
            rotation = find_rotation(white, start, self.max_iter, self.n_jobs)
            found = rotation / deviations @ self.components_[:rank]
            unmixing[:rank] = found[np.argsort(np.linalg.norm(found, axis=1))]
        self.mean_, self.components_ = self.mean_ / gains, unmixing * gains
        # No more than the values' own, so that `Pca` errs towards centring them first.
        self.variances_ = self.variances_ / float(gains.max()) ** 2
        self._prepare()
        return self

    def _check_settings(self) -> None:
        check_whole("the number of independent components", self.n_components, 1, MAX_SOURCES)
        check_whole("max_iter", self.max_iter, 0, 100_000)


def find_rotation(white: Floats, start: Doubles, max_iter: int, n_jobs: int | None) -> Doubles:
    """Run symmetric FastICA with the log-cosh contrast, and return its directions as rows.

    The sources in images are not independent, and plain steps then creep for hundreds of
    iterations. So a direction that keeps its course is carried further along it.
    """
    blocks = [white[top : top + _BLOCK_ROWS] for top in range(0, len(white), _BLOCK_ROWS)]
    rotation = ahead = _orthonormalize(start)
    move = np.zeros_like(rotation)
    for _ in track(range(max_iter), max_iter, "Learning filters"):
        total = np.zeros_like(rotation)
        for part in map_ordered(functools.partial(_pull, ahead.astype(np.float32)), blocks, n_jobs):
            total += part
        new = _orthonormalize(total)
        cosines = _dots(new, ahead)
        new *= np.where(cosines < 0, -1, 1)
        move, earlier, rotation = new - rotation, move, new
        if np.abs(cosines).min() > 1 - _TOLERANCE:
            break
        ahead = rotation + _MOMENTUM * move * (_dots(move, earlier) > 0)
        ahead /= np.sqrt(_dots(ahead, ahead))
    return rotation


def _dots(first: Doubles, second: Doubles) -> Doubles:
    return np.vecdot(first, second)[:, None]


def _pull(rotation: Floats, block: Floats) -> Floats:
    """Σ g x − (1 − g²) w for each row w, with g = tanh(w·x)."""
    squashed = block @ rotation.T
    np.tanh(squashed, out=squashed)
    slopes = len(block) - np.einsum("ij,ij->j", squashed, squashed)
    return squashed.T @ block - slopes[:, None] * rotation


def _orthonormalize(rows: Doubles) -> Doubles:
    values, vectors = eigh(rows @ rows.T, driver="evd")
    return vectors / np.sqrt(values.clip(values[-1] * 1e-15)) @ (vectors.T @ rows)
