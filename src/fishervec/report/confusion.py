"""Which labels are given in place of which."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.sparse import csr_array, diags_array

from fishervec.metrics.outcome import Outcome

_OVERVIEW_SIDE = 600  # cells; more classes share them
_RIGHT, _WRONG = np.array([[21, 94, 160], [200, 50, 20]])


class Confusion(NamedTuple):
    """Sparse counts: a row for the true label and a column for the one given.

    A label that is missed is paired with each that is wrongly given. The last row and column are
    for the mistakes that have no such partner, as happens only with tags.
    """

    counts: Any
    totals: NDArray[np.int64]  # the images that each row is a share of

    @classmethod
    def of(cls, outcome: Outcome) -> "Confusion":
        truth, chosen = outcome.truth, outcome.chosen
        missed, extra = truth.matrix & ~chosen, truth.absent & chosen
        rows, columns = (
            csr_array(np.column_stack([own, other.any(axis=1) & ~own.any(axis=1)]), dtype=np.int64)
            for own, other in ((missed, extra), (extra, missed))
        )
        hits = np.append((truth.matrix & chosen).sum(axis=0), 0)
        totals = np.append(truth.matrix.sum(axis=0), len(chosen)).clip(1)
        return cls(csr_array(rows.T @ columns + diags_array(hits, dtype=np.int64)), totals)

    def commonest(self, most: int | None = None) -> list[tuple[int, int, int]]:
        """Return the mistakes as true label, given label and count, from the most frequent."""
        cells = self.counts.tocoo()
        found = np.column_stack([*cells.coords, cells.data])[cells.row != cells.col]
        return list(map(tuple, found[np.argsort(-found[:, 2], kind="stable")[:most]].tolist()))

    def shown(self, most: int) -> list[int]:
        """Return all labels or, if they are too many, those of the commonest mistakes."""
        none = len(self.totals) - 1
        involved = dict.fromkeys(label for cell in self.commonest() for label in cell[:2])
        if none <= most:
            return [*range(none), *[none] * (none in involved)]
        return sorted(list(involved)[:most])

    def overview(self) -> Image.Image:
        """Draw the whole matrix, with each row's shares as the strength of a colour."""
        cells, side = self.counts.tocoo(), min(len(self.totals), _OVERVIEW_SIDE)
        shares, right = np.zeros((side, side)), np.eye(side, dtype=bool)[..., None]
        places = tuple(own.astype(np.int64) * side // len(self.totals) for own in cells.coords)
        np.maximum.at(shares, places, cells.data / self.totals[cells.row])
        strength = np.sqrt(shares.clip(max=1))[..., None]
        colors = 255 * (1 - strength) + np.where(right, _RIGHT, _WRONG) * strength
        return Image.fromarray(colors.astype(np.uint8))
