"""From signatures to codes of a few bytes: PCA, partial whitening, a rotation, and a quantiser."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from fishervec.checks import check_array, check_choice, check_whole
from fishervec.classifiers.gram import gram_matrix
from fishervec.classifiers.linear import standardize
from fishervec.execution import single_threaded_blas
from fishervec.kernels.compiler import Floats
from fishervec.search.library import faiss_on
from fishervec.storage.component import Component, RandomState, draw_seed, make_rng

Codes = NDArray[np.uint8]

QUANTIZERS = {"product": 2, "sign": 4}  # the dimensions that share four bits
BITS = 4  # of each part of a code. faiss scans such codes with byte shuffles
MAX_BYTES = 1024

_WHITENING = 0.125  # each direction is divided by this power of its variance; 0.5 would be all
_NOISE = 1e-5  # a direction with less of the largest variance than this holds only rounding
_CODEBOOK_POINTS = 4096


class Compressor(Component):
    """Learns from the signatures of a sample, however few."""

    _learnt = ("mean_", "components_", "rotation_", "codebook_")

    def __init__(
        self, n_bytes: int = 128, quantizer: str = "product", *, random_state: RandomState = 0
    ) -> None:
        self.n_bytes = n_bytes
        self.quantizer = quantizer
        self.random_state = random_state

    @property
    def dimension(self) -> int:
        return int(self.n_bytes) * 8 // BITS * QUANTIZERS[self.quantizer]

    @single_threaded_blas()
    def learn(self, signatures: Floats, channels: Sequence[slice], n_jobs: int | None) -> Self:
        self._check_settings()
        count, rng = len(signatures), make_rng(self.random_state)
        # The origin counts as one more image, or a single one would be centred to nothing.
        self.mean_ = (signatures.sum(axis=0, dtype=np.float64) / (count + 1)).astype(np.float32)
        centred = signatures - self.mean_
        gains = standardize(centred, channels)
        strongest = max(count - self.dimension, 0), count - 1
        variances, mixes = eigh(gram_matrix(centred, n_jobs), subset_by_index=strongest)
        variances = variances.clip(1e-30)
        is_real = variances >= _NOISE * variances[-1]
        variances, mixes = variances[is_real], mixes[:, is_real]
        whitening = (variances / variances[-1]) ** -_WHITENING
        self.components_ = (mixes * (whitening / np.sqrt(variances))).T @ centred * gains
        # A random rotation makes all coordinates alike and Gaussian. One codebook then suits every
        # part of every collection.
        turn = np.linalg.qr(rng.standard_normal((self.dimension, len(variances)), np.float32))[0]
        self.rotation_ = np.ascontiguousarray(turn.T)
        self.codebook_ = self._new_codebook(rng) / np.float32(self.dimension**0.5)
        return self

    @single_threaded_blas()
    def project(self, signatures: Floats) -> Floats:
        """Return unit vectors, whose inner products are the scores."""
        return _to_unit((signatures - self.mean_) @ self.components_.T @ self.rotation_)

    def encode(self, vectors: Floats) -> Codes:
        with faiss_on(1):
            return self.product_quantizer().compute_codes(vectors)

    def decode(self, codes: Codes) -> Floats:
        with faiss_on(1):
            return _to_unit(self.product_quantizer().decode(np.ascontiguousarray(codes)))

    def product_quantizer(self) -> Any:
        with faiss_on(1) as faiss:
            parts = self.dimension // self.codebook_.shape[1]
            quantizer = faiss.ProductQuantizer(self.dimension, parts, BITS)
            faiss.copy_array_to_vector(np.tile(self.codebook_.ravel(), parts), quantizer.centroids)
            return quantizer

    def _new_codebook(self, rng: np.random.Generator) -> Floats:
        width = QUANTIZERS[self.quantizer]
        if self.quantizer == "sign":
            # The nearest corner of a cube has the signs' bits as its number.
            return (np.arange(2**BITS)[:, None] >> np.arange(width) & 1).astype(np.float32) * 2 - 1
        with faiss_on(1) as faiss:
            means = faiss.Kmeans(width, 2**BITS, niter=50, seed=draw_seed(rng))
            means.train(rng.standard_normal((_CODEBOOK_POINTS, width), np.float32))
            return means.centroids

    def _check_settings(self) -> None:
        check_whole("the bytes of an image", self.n_bytes, 1, MAX_BYTES)
        check_choice("the quantizer", self.quantizer, QUANTIZERS)

    def _prepare(self) -> None:
        check_array("the signatures' mean", self.mean_, (None,))
        check_array("the signatures' components", self.components_, (None, len(self.mean_)))
        check_array("the rotation", self.rotation_, (len(self.components_), self.dimension))
        check_array("the codebook", self.codebook_, (2**BITS, QUANTIZERS[self.quantizer]))
        self.codebook_ = self.codebook_.astype(np.float32)


def _to_unit(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-30)
    return (vectors / lengths[:, None]).astype(np.float32, copy=False)
