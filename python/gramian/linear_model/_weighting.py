"""What standard errors need to know of the weights."""

from typing import NamedTuple

import numpy as np

from gramian._sources import Chunk, Source

# The kinds of weights. Rows together have the largest of their kinds.
UNWEIGHTED, WHOLE, FRACTIONAL = range(3)


class RowCount(NamedTuple):
    """The number of rows of positive weight, and the kind of their weights."""

    n_rows: int
    weighting: int

    @classmethod
    def of(cls, chunk: Chunk) -> "RowCount":
        if (weight := chunk.weight) is None:
            return cls(len(chunk.rows), UNWEIGHTED)
        # Fractions nearly always show in the first few.
        is_whole = all((part == np.rint(part)).all() for part in (weight[:64], weight))
        return cls(int(np.count_nonzero(weight)), WHOLE if is_whole else FRACTIONAL)

    def plus(self, other: "RowCount") -> "RowCount":
        return RowCount(self.n_rows + other.n_rows, max(self.weighting, other.weighting))


def count_weighted_rows(source: Source, has_weights: bool) -> RowCount:
    if has_weights:
        return source.reduce(RowCount.of, RowCount.plus)
    return RowCount(source.count_rows(), UNWEIGHTED)
