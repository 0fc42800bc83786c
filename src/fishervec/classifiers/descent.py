"""Linear SVMs in time that is linear in the images: dual descent on one block of them at a time.

Within a block, steps are taken on its Gram matrix. The signatures meet the weights only in two
matrix products, which serve all classes and folds together.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from fishervec.classifiers.streamed import Streamed
from fishervec.data.labels import Targets
from fishervec.errors import logger
from fishervec.execution import count_threads, cut, map_ordered, track
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.svm import solve_duals
from fishervec.storage.rows import StoredRows

GAP = 0.05  # of the objective: passes end when duality shows that it is this near the least
MAX_PASSES = 30

_BLOCK_TOLERANCE = 0.1
_BLOCK_ROWS = 192  # the Gram matrix costs more with more, and the weights with fewer
_COLUMNS = 2048  # that one thread takes


class Descent:
    """Minimises ½‖w‖² + cost · Σ max(0, 1 − sign · w·x)² for each class, in several runs."""

    def __init__(
        self,
        signatures: Streamed,
        targets: Targets,
        used: NDArray[np.bool_],
        cost: float,
        bias: float,
        n_jobs: int | None,
    ) -> None:
        """``used`` (runs, images) says which images each run learns from."""
        self._signatures, self._targets, self._used = signatures, targets, used
        self._cost, self._bias, self._threads = cost, bias, count_threads(n_jobs)
        (count, width), problems = signatures.shape, len(used) * len(targets.classes)
        self._block_rows = signatures.block_rows(_BLOCK_ROWS)
        self._parts = cut(width, _COLUMNS)
        self._weights = [np.zeros((problems, len(own)), np.float32) for own in self._parts]
        self._intercepts = np.zeros(problems, np.float32)
        # The last block and its steps. They reach the weights when the next block meets them.
        self._last = np.zeros((0, width), np.float32), np.zeros((problems, 0), np.float32)
        self._duals = StoredRows(count, problems)
        self._duals.keep(range(count), itertools.repeat(np.zeros(problems, np.float32), count))

    def solve(self, rng: np.random.Generator) -> Floats:
        """Return the weights (runs, classes, values)."""
        total, settling = None, MAX_PASSES // 2
        for number in range(1, MAX_PASSES + 1):
            gap = self._pass(rng, f"Solving, pass {number}")
            if gap <= GAP:
                return self._joined()
            if number > settling:
                total = self._joined() if total is None else total + self._joined()
        # With a high cost on classes that overlap, the weights circle the solution.
        logger.warning(
            "The solver ended %.0f%% short of a proven optimum; a lower C suits these images",
            100 * gap,
        )
        return total / np.float32(MAX_PASSES - settling)  # type: ignore[operator]

    def _pass(self, rng: np.random.Generator, stage: str) -> float:
        """Visit every image, and return the duality gap's share of the objective."""
        count = len(self._signatures)
        blocks = np.array_split(rng.permutation(count), -(-count // self._block_rows))
        visits = map(self._visit, self._signatures.each(blocks), blocks)
        gap, loss = np.sum(list(track(visits, len(blocks), stage)), axis=0)
        self._meet(self._last[0][:0])
        self._last = self._last[0][:0], self._last[1][:, :0]
        return gap / (loss + sum(float(np.vdot(own, own)) for own in self._weights) / 2)

    def _joined(self) -> Floats:
        return np.hstack(self._weights).reshape(len(self._used), len(self._targets.classes), -1)

    def _meet(self, block: Floats) -> tuple[Floats, Floats]:
        """Bring the weights up to date. Return the block's scores and its Gram matrix."""
        last, steps = self._last

        def meet(index: int) -> tuple[Floats, Floats]:
            columns = slice(self._parts[index].start, self._parts[index].stop)
            weights, own = self._weights[index], block[:, columns]
            weights += steps @ last[:, columns]
            return weights @ own.T, own @ own.T

        met = list(map_ordered(meet, range(len(self._parts)), self._threads))
        scores, gram = (np.sum(own, axis=0) for own in zip(*met, strict=True))
        return scores + self._intercepts[:, None], gram + np.float32(self._bias)

    def _visit(self, block: Floats, rows: NDArray[np.intp]) -> Doubles:
        """Return the block's shares of the duality gap and of the loss, as they were found."""
        scores, gram = self._meet(block)
        present = np.tile(self._targets.matrix[rows].T, (len(self._used), 1))
        signs = np.where(present, 1, -1).astype(np.float32, order="C")
        counted = self._used[:, None, rows] & self._targets.known[rows].T
        costs = np.multiply(counted, self._cost, dtype=np.float32, order="C").reshape(signs.shape)
        before = np.ascontiguousarray(self._duals.read(rows).T)
        slack, alphas = 1 - signs * scores, signs * before
        loss = np.vdot(costs, slack.clip(0) ** 2)
        gap = loss + np.vdot(alphas, alphas / (4 * self._cost) - slack)

        after, _ = solve_duals(gram, signs, costs, _BLOCK_TOLERANCE, start=(before.copy(), scores))
        self._duals.keep(rows.tolist(), np.ascontiguousarray(after.T))
        self._last = block, after - before
        self._intercepts += self._bias * self._last[1].sum(axis=1)
        return np.array([gap, loss], np.float64)
