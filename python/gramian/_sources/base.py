"""The contract between estimators and their data."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

import numpy as np

from gramian._base.checks import name_columns
from gramian._base.storage.state import Stored
from gramian._base.types import Array, Codes, Floats
from gramian._gramian import CellError
from gramian._sources.factorize import factorize
from gramian._sources.libraries import is_sparse

Result = TypeVar("Result")

# A refused cell above this cannot have underflowed, even in float32.
_TINY = 1e-12


class MissingCellError(ValueError):
    """A pass that needs complete rows met NaN."""


class BadCellError(ValueError):
    """Holds a message, and the row in the chunk and the column to name at its "{place}"."""


class Chunk(NamedTuple):
    """Consecutive rows, laid out for the compiled core, and the columns that line up with them."""

    rows: Array
    target: Any = None
    weight: Floats | None = None
    first_row: int = 0
    # By the argument's name: a column with an entry for each row, or a tuple of such columns.
    extras: Mapping[str, Any] = {}
    # Columns that were factorized ahead of need, each with its distinct values and its codes.
    factorized: tuple[tuple[Any, Array, Codes], ...] = ()

    def factorize(self, column: Any) -> tuple[Array, Codes]:
        """Return the distinct values and the codes of one of the columns beside the rows."""
        for known, values, codes in self.factorized:
            if known is column:
                return values, codes
        return factorize(column)

    def map(self, function: Callable[[Any], Any]) -> "Chunk":
        """Apply ``function`` to the rows and to every column beside them."""
        rows, target, weight = (map_columns(function, field) for field in self[:3])
        extras = {name: map_columns(function, extra) for name, extra in self.extras.items()}
        return Chunk(rows, target, weight, self.first_row, extras)


def map_columns(function: Callable[[Any], Any], columns: Any) -> Any:
    """Apply ``function`` to one column, to each of a tuple, or to none."""
    if isinstance(columns, tuple):
        return tuple(map(function, columns))
    return None if columns is None else function(columns)


@dataclass(frozen=True, eq=False)
class Scan(Stored):
    """A table to read a chunk at a time, made by :func:`gramian.scan`. It holds no rows."""

    table: Any
    columns: tuple[Any, ...] | None = None
    target: Any = None
    weight: Any = None


class Source(ABC):
    """Rows that can be read a chunk at a time.

    The functions that a source is given must be picklable, so that they can travel to the rows.
    They may run on another thread or machine. No chunk is empty, and ``reduce`` and ``fold`` may
    leave out one whose weights are all zero.
    """

    n_columns: int
    column_names: tuple[str, ...] | None
    dtype: np.dtype[Any]
    # The names of the arguments that come with the rows: "y", "sample_weight" and any extras.
    beside: frozenset[str]
    # False for an iterator, which gives one pass.
    repeatable = True
    # Whether the rows lie in this process's memory, so that a pass costs only its arithmetic.
    is_resident = False

    @property
    def is_sparse(self) -> bool:
        """Whether the user holds the rows, or their first part, as a sparse matrix."""
        return False

    @property
    def is_blank(self) -> bool:
        """Whether the user's rows have no columns, and one of zeros stands in."""
        return self.column_names == ()

    def keep_sparse(self) -> "Source":
        """Return a source whose chunks have CSR rows wherever the user's are sparse."""
        return self

    @property
    def has_target(self) -> bool:
        return "y" in self.beside

    @property
    def extra_names(self) -> frozenset[str]:
        return self.beside - {"y", "sample_weight"}

    def require_repeatable(self, subject: str) -> None:
        """Refuse a one-shot iterator. Call this first, since even its columns take a chunk."""
        if not self.repeatable:
            _refuse_one_shot(subject)

    def expect_one_pass(self) -> "Source":
        """Spare the next pass, if it is the first, the checksums that only a second would need."""
        return self

    def numbered(self) -> "Source":
        """Make sure that ``map_chunks`` shows each chunk's true ``first_row``, at any cost."""
        return self

    def in_long_chunks(self) -> "Source":
        """Cut the rows, where that is ours to choose, for a pass that gathers (d, d) or (n, d)."""
        return self

    def converted_once(self) -> "Source":
        """Hold rows that every pass would convert to floats, if they are few enough."""
        return self

    @abstractmethod
    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Apply ``function`` to every chunk, and merge the results in a fixed order."""

    @abstractmethod
    def fold(self, function: Callable[[Result, Chunk], Result], state: Result) -> Result:
        """Carry ``state`` through the chunks, one after another."""

    def reduce_growing(
        self,
        function: Callable[[Chunk], Result],
        merge: Callable[[Result, Result], Result],
        size: Callable[[Result], int],
    ) -> Result:
        """Reduce results that grow as they merge, as a table of the labels seen so far does.

        Merging each chunk's into the whole would take quadratic time. So a result waits until it
        has half the ``size`` of the one before, and all that wait take less room than the first.
        """
        alike = partial(_merge_alike, merge, size)
        waiting: list[Result] = self.reduce(partial(_listed, function), alike)
        return reduce(lambda later, earlier: merge(earlier, later), reversed(waiting))

    def derive(self, function: Callable[[Chunk], Chunk]) -> "Source":
        """Return a source of recoded chunks. Its attributes still describe the original."""
        return _Derived(self, function)

    @abstractmethod
    def map_chunks(self, function: Callable[[Chunk], Array]) -> Array:
        """Apply ``function`` to every chunk, and join the results end to end.

        A large source returns a lazy stand-in for the array, from which only columns can be
        picked, so all other work belongs in ``function``. That may be tried on no rows at all,
        and is not shown the weights that a source brings with it.
        """

    def predict(self, function: Callable[[Array], Array]) -> Array:
        """Do the same with a function of the rows alone."""
        return self.map_chunks(partial(_on_rows, function))

    @abstractmethod
    def count_samples(self) -> float:
        """Return the number of rows of positive weight, or their total weight if that is more."""

    def count_rows(self) -> int:
        """Return the number of rows, of any weight. A source that knows it spares the pass."""
        return int(self.reduce(_count_rows, operator.add))


class _Derived(Source):
    def __init__(self, source: Source, recode: Callable[[Chunk], Chunk]) -> None:
        self._source, self._recode = source, recode
        self.n_columns, self.column_names = source.n_columns, source.column_names
        self.dtype, self.beside, self.repeatable = source.dtype, source.beside, source.repeatable
        self.is_resident = source.is_resident

    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return self._source.reduce(partial(_on_recoded, self._recode, function), merge)

    def fold(self, function: Callable[[Result, Chunk], Result], state: Result) -> Result:
        return self._source.fold(partial(_on_recoded, self._recode, function), state)

    def map_chunks(self, function: Callable[[Chunk], Array]) -> Array:
        return self._source.map_chunks(partial(_on_recoded, self._recode, function))

    def count_samples(self) -> float:
        return self._source.count_samples()

    def count_rows(self) -> int:
        return self._source.count_rows()


def _listed(function: Callable[[Chunk], Result], chunk: Chunk) -> list[Result]:
    return [function(chunk)]


def _merge_alike(
    merge: Callable[[Any, Any], Any],
    size: Callable[[Any], int],
    first: list[Any],
    second: list[Any],
) -> list[Any]:
    waiting = list(first)
    for result in second:
        waiting.append(result)
        while len(waiting) > 1 and 2 * size(waiting[-1]) >= size(waiting[-2]):
            waiting[-2:] = [merge(*waiting[-2:])]
    return waiting


def _on_recoded(recode: Callable[[Chunk], Chunk], function: Callable[..., Any], *given: Any) -> Any:
    return function(*given[:-1], recode(given[-1]))


def refuse_iterator(X: Any, subject: str) -> None:
    """Do what ``Source.require_repeatable`` does, for an argument that is not yet a source."""
    if isinstance(X.table if isinstance(X, Scan) else X, Iterator):
        _refuse_one_shot(subject)


def _refuse_one_shot(subject: str) -> NoReturn:
    raise ValueError(
        f"{subject} needs several passes, but X is a one-shot iterator. Pass a function that "
        "returns a fresh iterator each time: make_chunks, not make_chunks()."
    )


def mask_weightless(chunk: Chunk, filler: Floats) -> Array:
    """Return the rows with ``filler`` for those of weight zero, which may hold anything."""
    if chunk.weight is None or chunk.weight.all():
        return chunk.rows
    if is_sparse(chunk.rows):  # Zeros serve as well.
        rows: Any = copy(chunk.rows)
        rows.data = np.where((chunk.weight > 0).repeat(np.diff(rows.indptr)), rows.data, 0)
        return cast(Array, rows)
    return np.where(chunk.weight[:, None] > 0, chunk.rows, filler.astype(chunk.rows.dtype))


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
    except BadCellError as error:
        message, row, column = error.args
        place = name_cell(chunk.first_row + row, column, column_names)
        raise ValueError(message.replace("{place}", place)) from None
    except CellError as error:
        name, column, width = "X", error.column, chunk.rows.shape[1]
        if column >= width:  # The targets of a regression follow the columns.
            name, column, column_names = "y", column - width, None
        place = name_cell(chunk.first_row + error.row, column, column_names)
        if math.isnan(error.value):
            fault = f"NaN (a missing value) at {place}. Drop that row or fill the cell in."
        elif math.isinf(error.value):
            fault = f"infinity at {place}. Drop that row or give the cell a finite value."
        else:
            is_small = abs(error.value) < _TINY
            size = "small" if is_small else "large, or too far from the model,"
            fault = (
                f"{error.value:g} at {place}, which is too {size} to square in "
                f"{chunk.rows.dtype}. Rescale that column{', or the weights' if is_small else ''}."
            )
        kind = MissingCellError if math.isnan(error.value) else ValueError
        raise kind(f"{name} contains {fault}") from None


def name_cell(row: int, column: int, column_names: tuple[str, ...] | None) -> str:
    return f"row {row}, {name_columns([column], column_names)}"
