"""Expectation-maximisation for a diagonal Gaussian mixture."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fishervec.densities.shortlists import (
    LIFETIME,
    Shortlist,
    add_shortlisted,
    make_shortlist,
    shortlists_pay,
)
from fishervec.densities.statistics import Counting, Statistics, as_weights
from fishervec.descriptors.mapping import add_up_sets
from fishervec.descriptors.sets import BLOCK_ROWS, DescriptorSet, Sets, split
from fishervec.execution import current_cluster, map_ordered, spread, track
from fishervec.kernels import em
from fishervec.kernels.compiler import Doubles
from fishervec.kernels.mixture import FARTHEST, Mixture, PackedMixture, pack_mixture


class Corpus(NamedTuple):
    """All the descriptors that a sample was drawn from."""

    sets: Sets
    features: Callable[[DescriptorSet], DescriptorSet] = lambda block: block


class Expectation:
    """The E step under one mixture."""

    def __init__(
        self, mixture: Mixture, counting: Counting, packed: PackedMixture | None = None
    ) -> None:
        self.mixture, self.counting = mixture, counting
        self.packed = packed or pack_mixture(*mixture)

    def __reduce__(self) -> tuple[Any, ...]:
        # Each worker packs it for its own processor.
        return type(self), (self.mixture, self.counting)

    def __call__(self, blocks: Iterable[DescriptorSet]) -> Statistics:
        sums = Statistics.zeros(self.packed, self.counting)
        for block in blocks:
            sums.add(block.values, block.weights)
        return sums

    def shortlist(self, blocks: Sequence[DescriptorSet]) -> Shortlist:
        return make_shortlist(blocks[0], self.packed)

    def of_shortlisted(self, listed: tuple[DescriptorSet, Shortlist]) -> Statistics:
        add_shortlisted(sums := self([]), *listed)
        return sums

    def add(self, parts: Iterable[Statistics]) -> Statistics:
        sums = self([])
        for part in parts:
            part.mixture = sums.mixture
            sums += part
        return sums

    def of(self, sample: DescriptorSet, n_jobs: int | None) -> Statistics:
        return self.add(map_ordered(self, [[block] for block in split(sample)], n_jobs))


class _Rounds:
    """One E step after another on a sample, which stays on the cluster if there is one."""

    def __init__(self, sample: DescriptorSet, n_jobs: int | None) -> None:
        self._sample, self._n_jobs, self._cluster = sample, n_jobs, current_cluster.get()
        self._blocks = self._keep([block] for block in split(sample))
        self._listed: list[Any] = []
        self._done = 0

    def __call__(self, step: Expectation) -> Statistics:
        if not self._done % LIFETIME:
            self._listed = []
            if not step.counting.hard and shortlists_pay(self._sample, step.packed):
                lists = self._map(step.shortlist, self._blocks)
                self._listed = self._keep(zip(split(self._sample), lists, strict=True))
        self._done += 1
        if self._listed:
            return step.add(self._map(step.of_shortlisted, self._listed))
        return step.add(self._map(step, self._blocks))

    def _keep(self, items: Iterable[object]) -> list[Any]:
        return list(items if self._cluster is None else map(self._cluster.keep, items))

    def _map(self, function: Callable[[Any], Any], kept: list[Any]) -> Iterable[Any]:
        return spread(function, lambda item: item, kept, self._n_jobs, self._cluster)


def expect(
    mixture: Mixture, sample: DescriptorSet, n_jobs: int | None, hard: bool = False
) -> Statistics:
    return Expectation(mixture, Counting(em.NEGLIGIBLE, hard)).of(sample, n_jobs)


def maximize(
    mixture: Mixture, sums: Statistics, floor: Doubles, size: int, tied: bool = False
) -> Mixture:
    """The M step, from the statistics of ``size`` descriptors."""
    updated = Mixture(*map(np.array, mixture))
    em.maximize(*updated, sums.counts, *sums.moments, sums.total / size, floor, tied)  # type: ignore[call-arg]
    return updated


@dataclass(frozen=True)
class Fitting:
    """A sample to be fitted."""

    sample: DescriptorSet
    variances: Doubles  # of each dimension over all
    floor: Doubles  # the least that a component may have
    tied: bool  # makes it k-means
    n_jobs: int | None

    def step(self, mixture: Mixture, part: DescriptorSet, hard: bool) -> Mixture:
        sums = expect(mixture, part, self.n_jobs, hard or self.tied)
        return maximize(mixture, sums, self.floor, len(part), self.tied)

    def converge(self, mixture: Mixture, max_iter: int, tol: float) -> tuple[Mixture, int]:
        """Return the last mixture, which may be the first one changed, and the iterations."""
        values, weights = self.sample.values, as_weights(self.sample.weights)
        # No point lies more than √n deviations from the mean.
        is_near = len(values) * (self.variances / self.floor).max() < FARTHEST**2
        if len(values) <= BLOCK_ROWS and is_near and values.dtype == np.float32:
            total = weights.sum(dtype=np.float64) if len(weights) else len(values)
            settings: Any = self.floor, self.tied, max_iter, tol
            return mixture, em.iterate(values, weights, total, *mixture, *settings)
        steps = track(range(1, max_iter + 1), max_iter, "Learning words")
        return self._iterate(mixture, _Rounds(self.sample, self.n_jobs), steps, tol)

    def pass_over(
        self, mixture: Mixture, whole: Corpus, passes: int, tol: float
    ) -> tuple[Mixture, int]:
        """Go on with EM on all descriptors, of which only a block is held at a time."""
        features = whole.features

        def expect_all(own: Expectation) -> Statistics:
            def measure(blocks: Iterable[DescriptorSet]) -> Statistics:
                return own(map(features, blocks))

            return add_up_sets(measure, own.add, whole.sets, self.n_jobs, "Refining words")

        return self._iterate(mixture, expect_all, range(1, passes + 1), tol)

    def _iterate(
        self,
        mixture: Mixture,
        expect_by: Callable[[Expectation], Statistics],
        steps: Iterable[int],
        tol: float,
    ) -> tuple[Mixture, int]:
        previous, done = -np.inf, 0
        for done in steps:  # noqa: B007
            sums = expect_by(Expectation(mixture, Counting(em.NEGLIGIBLE, self.tied)))
            # The sample's size sets how little a component may hold before it is moved.
            mixture = maximize(mixture, sums, self.floor, len(self.sample), self.tied)
            if abs((likelihood := sums.log_likelihood / sums.total) - previous) < tol:
                break
            previous = likelihood
        return mixture, done
