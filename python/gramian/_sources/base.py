"""The contract between estimators and their data."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gramian._checks import name_columns
from gramian._gramian import CellError
from gramian._types import Array, Floats

Result = TypeVar("Result")

# A refused cell above this cannot have underflowed, even in float32.
_TINY = 1e-12


class Chunk(NamedTuple):
    """Consecutive rows, laid out for the compiled core."""

    rows: Array
    target: Any
    weight: Floats | None
    first_row: int
    # Of counts: how many attempts each is out of, (n, 1) or (n, d).
    trials: Floats | None = None


class Source(ABC):
    """Rows that can be read a chunk at a time, as often as needed.

    The functions that a source is given must be picklable, so that they can travel to the rows.
    """

    n_columns: int
    column_names: tuple[str, ...] | None
    dtype: np.dtype[Any]
    has_target: bool

    @abstractmethod
    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Apply ``function`` to every chunk, and merge the results in a fixed order."""

    @abstractmethod
    def map_chunks(self, function: Callable[[Chunk], Array]) -> Array:
        """Apply ``function`` to every chunk, and join the results end to end."""

    def predict(self, function: Callable[[Array], Array]) -> Array:
        """Do the same with a function of the rows alone."""
        return self.map_chunks(partial(_on_rows, function))

    @abstractmethod
    def count_samples(self) -> float:
        """Return the number of rows of positive weight, or their total weight if that is more."""

    def count_rows(self) -> int:
        """Return the number of rows, of any weight. A source that knows it spares the pass."""
        return self.reduce(_count_rows, operator.add)


def _count_rows(chunk: Chunk) -> int:
    return len(chunk.rows)


def _on_rows(function: Callable[[Array], Array], chunk: Chunk) -> Array:
    return function(chunk.rows)


def run_on_chunk(
    function: Callable[[Chunk], Result], chunk: Chunk, column_names: tuple[str, ...] | None
) -> Result:
    """Call ``function``, and restate a bad cell's place in terms of the whole source."""
    try:
        return function(chunk)
    except CellError as error:
        place = name_cell(chunk.first_row + error.row, error.column, column_names)
        if math.isnan(error.value):
            fault = f"NaN (a missing value) at {place}. Drop that row or fill the cell in."
        elif math.isinf(error.value):
            fault = f"infinity at {place}. Drop that row or give the cell a finite value."
        else:
            size = "small" if abs(error.value) < _TINY else "large, or too far from the model,"
            fault = (
                f"{error.value:g} at {place}, which is too {size} to square in "
                f"{chunk.rows.dtype}. Rescale that column."
            )
        raise ValueError(f"X contains {fault}") from None


def name_cell(row: int, column: int, column_names: tuple[str, ...] | None) -> str:
    return f"row {row}, {name_columns([column], column_names)}"
