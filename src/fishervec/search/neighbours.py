"""The nearest codes, found by faiss: among all of a few, or in inverted lists of many.

faiss's indexes are built from plain arrays and never stored, so that it parses no file.
"""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.sparse import coo_array

from fishervec.checks import check_array, check_whole
from fishervec.errors import InputError
from fishervec.execution import cut, track
from fishervec.kernels.compiler import Floats
from fishervec.search.compression import BITS, Codes, Compressor
from fishervec.search.library import faiss_on
from fishervec.storage.component import Component, draw_seed

Numbers = NDArray[np.int64]

MOST_EXACT = 20_000  # codes

_IMAGES_FOR_A_CENTRE = 40  # in k-means
_TRIALS, _TRIAL_TOP, _RECALL = 200, 10, 0.95
_VALUES_TOGETHER = 2**23
_DUPLICATE_TOPS, _DUPLICATE_PROBES = (16, 256), 8


class Lists(Component):
    """Sorts codes by the nearest of about √n centres. The codes do not depend on it."""

    _learnt = ("centres_", "members_", "probes_", "n_learnt_")

    def learn(
        self, compressor: Compressor, codes: Codes, rng: np.random.Generator, n_jobs: int | None
    ) -> Self:
        count = math.isqrt(len(codes))
        sample = compressor.decode(
            codes[rng.permutation(len(codes))[: count * _IMAGES_FOR_A_CENTRE]]
        )
        with faiss_on(n_jobs) as faiss:
            settings = {"spherical": True, "min_points_per_centroid": 1, "seed": draw_seed(rng)}
            means = faiss.Kmeans(compressor.dimension, count, niter=10, **settings)
            means.train(sample)
        self.centres_, self.n_learnt_, self.probes_ = means.centroids, len(codes), count
        self.members_ = self.assign(compressor, codes, n_jobs)

        # Probe as many lists as some of the collection's own images need to find their neighbours.
        trials = compressor.decode(codes[rng.permutation(len(codes))[:_TRIALS]])
        found = Neighbours(compressor, codes, self).search(trials, 1 + _TRIAL_TOP, n_jobs)[1][:, 1:]
        ranks = np.argsort(-trials @ self.centres_.T).argsort()
        needed = np.take_along_axis(ranks, self.members_[found], axis=1)
        self.probes_ = min(max(int(np.quantile(needed, _RECALL)) + 1, _DUPLICATE_PROBES), count)
        return self

    def assign(self, compressor: Compressor, codes: Codes, n_jobs: int | None) -> NDArray[np.int32]:
        members, parts = np.empty(len(codes), np.int32), _parts(len(codes), compressor.dimension)
        with faiss_on(n_jobs) as faiss:
            for rows in track(parts, len(parts), "Sorting"):
                vectors = compressor.decode(codes[rows])
                _, nearest = faiss.knn(vectors, self.centres_, 1, faiss.METRIC_INNER_PRODUCT)
                members[rows] = nearest[:, 0]
        return members

    def _prepare(self) -> None:
        check_array("the lists' centres", self.centres_, (None, None))
        check_whole("the lists to probe", self.probes_, 1, len(self.centres_))
        check_whole("the images that the lists were learnt from", self.n_learnt_, 1, 2**40)
        members, count = self.members_, len(self.centres_)
        if members.dtype != np.int32 or not 0 <= members.min() <= members.max() < count:
            raise InputError("the index is damaged: an image is in a list that does not exist")


class Neighbours:
    """A score is the cosine between a query and what a code stands for."""

    def __init__(self, compressor: Compressor, codes: Codes, lists: Lists | None) -> None:
        self._compressor, self._codes, self._lists = compressor, codes, lists
        with faiss_on(1) as faiss:
            if lists is None:
                self._index = faiss.IndexFlatIP(compressor.dimension)
                self._index.add(compressor.decode(codes))
            else:
                self._index = self._invert(faiss, lists)

    def search(
        self, queries: Floats, top: int, n_jobs: int | None, probes: int | None = None
    ) -> tuple[Floats, Numbers]:
        """Return the best scores and their rows, each (queries, top). A row of −1 is none."""
        top = min(top, len(self._codes))
        with faiss_on(n_jobs) as faiss:
            if self._lists is None:
                return self._index.search(queries, top)
            # The scan rounds its tables to bytes, so more are taken, and scored again.
            taken, count = min(2 * top + 30, len(self._codes)), len(self._lists.centres_)
            probes = max(probes or self._lists.probes_, 4 * taken * count // len(self._codes))
            settings = faiss.SearchParametersIVF(nprobe=min(int(probes), count))
            rows = self._index.search(queries, taken, params=settings)[1]
        pairs = zip(rows, queries, strict=True)
        scores = np.array([self._compressor.decode(self._codes[own]) @ q for own, q in pairs])
        order = np.lexsort((rows, np.where(rows < 0, np.inf, -scores)))[:, :top]
        return np.take_along_axis(scores, order, 1), np.take_along_axis(rows, order, 1)

    def groups(self, threshold: float, n_jobs: int | None) -> list[Numbers]:
        """Return the rows that a chain of such scores joins, from the largest group."""
        count, links = len(self._codes), list(self._links(threshold, n_jobs))
        ends = np.concatenate(links, axis=1)
        graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (count, count))
        numbers = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
        rows = np.flatnonzero(np.bincount(numbers)[numbers] > 1)
        rows = rows[np.argsort(numbers[rows], kind="stable")]
        found = np.split(rows, np.flatnonzero(np.diff(numbers[rows])) + 1)
        return sorted(filter(len, found), key=len, reverse=True)

    def _links(self, threshold: float, n_jobs: int | None) -> Iterator[Numbers]:
        parts = _parts(len(self._codes), self._compressor.dimension * _DUPLICATE_TOPS[0])
        for own in track(parts, len(parts), "Comparing images"):
            asked = np.arange(own.start, own.stop)
            for top in _DUPLICATE_TOPS:  # each for the images that filled the one before
                queries = self._compressor.decode(self._codes[asked])
                scores, rows = self.search(queries, top, n_jobs, _DUPLICATE_PROBES)
                is_near = (scores >= threshold - 1e-5) & (rows >= 0)  # equal codes may round lower
                yield np.array([asked[np.nonzero(is_near)[0]], rows[is_near]])
                asked = asked[is_near[:, -1]]
                asked = asked[np.unique(self._codes[asked], return_index=True, axis=0)[1]]
                if not len(asked):
                    break

    def _invert(self, faiss: Any, lists: Lists) -> Any:
        quantizer, count = self._compressor.product_quantizer(), len(lists.centres_)
        self._coarse = faiss.IndexFlatIP(quantizer.d)  # faiss keeps only a pointer to it
        self._coarse.add(lists.centres_)
        shape = quantizer.d, count, quantizer.M, BITS
        plain = faiss.IndexIVFPQ(self._coarse, *shape, faiss.METRIC_INNER_PRODUCT)
        plain.pq, plain.by_residual, plain.is_trained = quantizer, False, True
        order = np.argsort(lists.members_, kind="stable")
        ends = np.cumsum(np.bincount(lists.members_, minlength=count))
        for number, rows in enumerate(np.split(order, ends[:-1])):
            if len(codes := self._codes[rows]):
                plain.invlists.add_entries(number, len(rows), *map(faiss.swig_ptr, (rows, codes)))
        plain.ntotal = len(order)
        return faiss.IndexIVFPQFastScan(plain)


def _parts(count: int, values_each: int) -> list[slice]:
    return [slice(own.start, own.stop) for own in cut(count, _VALUES_TOGETHER // values_each)]
