"""Linear SVMs in time that is linear in the images: dual descent on one block of them at a time.

Within a block, steps are taken on its Gram matrix. The signatures meet the weights only in two
matrix products, which serve all classes and folds together.
"""

import itertools
import tempfile

import numpy as np
from numpy.typing import NDArray

from fishervec.classifiers.streamed import Streamed
from fishervec.data.labels import Targets
from fishervec.execution import cut, map_ordered, track
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.kernels.svm import solve_duals
from fishervec.storage.rows import scratch_folder

GAP = 0.02  # of the objective: passes end when duality shows that it is this near the least
MAX_PASSES = 30

_BLOCK_TOLERANCE = 0.1
_VALUES_TOGETHER = 2**19  # weights that one thread takes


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
        self._cost, self._bias, self._n_jobs = cost, bias, n_jobs
        count, width = signatures.shape
        problems = len(used) * len(targets.classes)
        parts = max(2, -(-problems * width // _VALUES_TOGETHER))
        self._parts = [
            slice(own.start, own.stop) for own in cut(width, -(-width // min(parts, 64)))
        ]
        self._weights = [np.zeros((problems, len(range(width)[own])), "f4") for own in self._parts]
        self._intercepts = np.zeros(problems, np.float32)
        with tempfile.TemporaryFile(dir=scratch_folder()) as file:  # so that it can be paged out
            file.writelines(itertools.repeat(bytes(4 * problems), count))  # a full disk shows now
            self._duals = np.memmap(file, np.float32, "r+", shape=(count, problems))

    def solve(self, rng: np.random.Generator) -> Floats:
        """Return the weights (runs, classes, values)."""
        count, size = len(self._signatures), self._signatures.block_rows
        for number in range(1, MAX_PASSES + 1):
            blocks = np.array_split(rng.permutation(count), -(-count // size))
            read = map_ordered(self._read, blocks, self._signatures.readers)
            visits = itertools.starmap(self._visit, read)
            gap, loss = sum(track(visits, len(blocks), f"Solving, pass {number}"))  # type: ignore[misc]
            norm = sum(float(np.vdot(own, own)) for own in self._weights)
            self.trace(number, gap, loss + norm / 2)
            if gap <= GAP * (loss + norm / 2):
                break
        return np.hstack(self._weights).reshape(len(self._used), len(self._targets.classes), -1)

    def trace(self, *_):
        pass

    def _read(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.intp], Floats, Floats]:
        block = self._signatures[rows]
        return rows, block, block @ block.T + np.float32(self._bias)

    def _visit(self, rows: NDArray[np.intp], block: Floats, gram: Floats) -> Doubles:
        """Return the block's share of the duality gap and of the loss, as they were found."""
        parts = list(zip(self._parts, self._weights, strict=True))
        scores = sum(map_ordered(lambda own: own[1] @ block[:, own[0]].T, parts, self._n_jobs))
        scores += self._intercepts[:, None]
        signs = np.where(self._targets.matrix[rows].T, 1, -1).astype(np.float32)
        signs = np.tile(signs, (len(self._used), 1))
        counted = self._used[:, None, rows] & self._targets.known[rows].T
        costs = np.multiply(counted, self._cost, dtype=np.float32, order="C").reshape(signs.shape)
        before = np.ascontiguousarray(self._duals[rows].T)
        slack, alphas = 1 - signs * scores, signs * before
        loss = np.vdot(costs, slack.clip(0) ** 2)
        gap = loss + np.vdot(alphas, alphas / (4 * self._cost) - slack)

        after, _ = solve_duals(
            gram,
            np.ascontiguousarray(signs),
            costs,
            _BLOCK_TOLERANCE,
            start=(before.copy(), scores),
        )
        self._duals[rows], steps = after.T, after - before
        self._intercepts += self._bias * steps.sum(axis=1)

        def update(part: tuple[slice, Floats]) -> None:
            weights = part[1]
            weights += steps @ block[:, part[0]]

        list(map_ordered(update, parts, self._n_jobs))
        return np.array([gap, loss], np.float64)
