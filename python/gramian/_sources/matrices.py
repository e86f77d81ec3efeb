"""Readers that turn slices of arrays, sparse matrices and data frames into float rows."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gramian._base.checks import labels_of, name_columns
from gramian._base.types import Array
from gramian._sources.base import name_cell
from gramian._sources.columnar import rows_of
from gramian._sources.embeddings import holds_singles, is_list_type, list_width, stack_lists
from gramian._sources.libraries import (
    data_columns,
    frame_columns,
    is_frame,
    is_instance,
    is_series,
    is_sparse,
)
from gramian._sources.sparse import canonical, cut

REAL_KINDS = "biuf"
_PLAIN_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
# From this many rows, copying a column of a frame takes longer than asking for it.
_LONG = 2**13
_ENCODE = "Encode it as numbers, or drop it."


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def keep_masks(rows: Any) -> Any:
    """Join a list of masked rows into one array, since ``np.asarray`` would drop their masks."""
    masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", None)
    if masked and isinstance(rows, list | tuple) and masked in set(map(type, rows)):
        return np.ma.stack(rows)
    return rows


def convert_rows(X: Any, convert: Callable[[Any], Array]) -> tuple[Any, Array]:
    """Return X with its masks kept, and its array. Refuse ragged rows, and what has no rows."""
    try:
        array = convert(X := keep_masks(X))
    except ValueError as error:
        raise ValueError(f"X must have rows of equal length{_find_ragged(X)}.") from error
    if array.ndim == 0 and array.dtype.kind == "O":
        raise TypeError(f"X must be an array or a data frame, not {type(X).__name__}.")
    return X, array


class Matrix(ABC):
    """A non-empty table of real numbers."""

    # The argument, for errors.
    name = "X"
    # The checked CSR rows, if the table is sparse.
    sparse_rows: Any = None

    def __init__(self, data: Any, *, single: bool, names: Iterable[Any] = ()) -> None:
        check_shape(data.shape)
        self._data = data
        self.shape: tuple[int, int] = data.shape
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if single else np.float64)
        # Whether it may follow a part of float32, as it also may with columns of nulls alone.
        self.fits_single = single
        names = list(names)
        named = any(isinstance(name, str) for name in names)
        self.column_names = tuple(map(str, names)) if named else None

    @abstractmethod
    def read(self, span: slice) -> Array:
        """Return these rows in a layout that the core accepts, with NaN for missing cells."""

    def read_columnar(self, span: slice) -> Array:
        """Do the same for rows that are used once, so that joining their columns would not pay."""
        return self.read(span)

    def reads_in_place(self) -> bool:
        """Whether ``read`` returns views, so that a large slice costs no memory."""
        probe = slice(0, 2)
        return bool(np.may_share_memory(self.read(probe), self.read(probe)))

    def _as_rows(self, block: Array, first_row: int = 0) -> Array:
        if block.dtype.kind == "O" and not all(
            issubclass(kind, _PLAIN_NUMBERS) for kind in set(map(type, block.flat))
        ):
            cells = [
                self._as_float(cell, first_row + i, j) for (i, j), cell in np.ndenumerate(block)
            ]
            block = np.reshape(cells, block.shape)
        strides = block.strides
        usable = block.flags.aligned and min(strides) >= 0 and block.itemsize in strides
        if usable and block.dtype == self.dtype:
            return block
        try:
            return np.array(block, self.dtype)
        except OverflowError:
            raise ValueError(
                f"{self.name} contains an integer too large for float64. Rescale it."
            ) from None

    def _as_float(self, cell: Any, row: int, column: int) -> float:
        if isinstance(cell, str | bytes | complex | np.complexfloating):
            place = name_cell(row, column, self.column_names)
            if isinstance(cell, str | bytes):
                raise ValueError(
                    f"{self.name} contains the text {cell[:40]!r} at {place}. {_ENCODE}"
                )
            raise ValueError(f"Complex data not supported: {self.name} contains {cell} at {place}.")
        try:
            return np.nan if is_missing(cell) else float(cell)
        except (TypeError, ValueError) as error:
            place = name_cell(row, column, self.column_names)
            raise TypeError(
                f"{self.name} contains a {type(cell).__name__} at {place}: {error}."
            ) from None

    def _require_real(self, dtypes: Iterable[Any], real: Iterable[bool]) -> None:
        for column, (dtype, is_real) in enumerate(zip(dtypes, real, strict=True)):
            if not is_real:
                place = name_columns([column], self.column_names)
                raise ValueError(f"X holds {dtype} in {place}, not real numbers. {_ENCODE}")


class _Dense(Matrix):
    def __init__(self, X: Any, name: str) -> None:
        self.name = name
        X, array = convert_rows(X, np.asarray)
        super().__init__(array, single=_is_single(array.dtype))
        if array.dtype.kind in "SUT":
            # In a list, one text cell turns the numbers to text too, so look at the original.
            self._as_rows(np.array(array[:1] if array is X else X, dtype=object))
        _check_kind(name, array.dtype, REAL_KINDS + "O")
        self._mask = X.mask if is_instance(X, "numpy.ma", "MaskedArray") and X.mask.ndim else None

    def read(self, span: slice) -> Array:
        block = self._data[span]
        if self._mask is not None:
            block = np.where(self._mask[span], np.nan, block)
        return self._as_rows(block, span.start)


class Blank(_Dense):
    """Rows without columns. The core needs one, so they read as a column of zeros with no name."""

    def __init__(self, n_rows: int) -> None:
        super().__init__(np.zeros((n_rows, 1)), "X")
        self.column_names = ()


class _Sparse(Matrix):
    def __init__(self, X: Any) -> None:
        super().__init__(X, single=_is_single(X.dtype))
        _check_kind("X", X.dtype, REAL_KINDS)
        self._data = self.sparse_rows = canonical(X)

    def read(self, span: slice) -> Array:
        return self._as_rows(cut(self._data, span).toarray())


class _Pandas(Matrix):
    def __init__(self, X: Any) -> None:
        dtypes = X.dtypes.tolist()
        super().__init__(X, single=all(map(_is_single, dtypes)), names=X.columns.tolist())
        self._require_real(dtypes, (dtype.kind not in "cmM" for dtype in dtypes))
        self._numeric = all(dtype.kind in REAL_KINDS for dtype in dtypes)
        is_plain = all(isinstance(dtype, np.dtype) for dtype in dtypes)
        self._nulls = {} if is_plain else {"na_value": np.nan}

    def read(self, span: slice) -> Array:
        part = self._data if span.stop - span.start == self.shape[0] else self._data.iloc[span]
        if not self._numeric:
            return self._as_rows(part.to_numpy(object), span.start)
        return self._as_rows(part.to_numpy(self.dtype, **self._nulls))

    def read_columnar(self, span: slice) -> Array:
        if not self._numeric or span.stop - span.start < _LONG or self.reads_in_place():
            return self.read(span)
        columns = self._data.iloc[span].items()
        return rows_of(column.to_numpy(self.dtype, **self._nulls) for _, column in columns)


class _Polars(Matrix):
    def __init__(self, X: Any) -> None:
        polars, dtypes = sys.modules["polars"], X.dtypes
        single = all(dtype == polars.Float32 for dtype in dtypes)
        super().__init__(X, single=single, names=X.columns)
        self.fits_single = all(dtype in (polars.Float32, polars.Null) for dtype in dtypes)
        others = (polars.Boolean, polars.Null)
        self._require_real(dtypes, (dtype.is_numeric() or dtype in others for dtype in dtypes))
        floats = polars.Float32 if single else polars.Float64
        self._cast = None if all(dtype == floats for dtype in dtypes) else floats

    def read(self, span: slice) -> Array:
        return self._as_rows(self._floats(span).to_numpy())

    def read_columnar(self, span: slice) -> Array:
        if span.stop - span.start < _LONG:
            return self.read(span)
        return rows_of(column.to_numpy() for column in self._floats(span))

    def _floats(self, span: slice) -> Any:
        return self._data[span] if self._cast is None else self._data[span].cast(self._cast)


class _Arrow(Matrix):
    def __init__(self, X: Any) -> None:
        types = sys.modules["pyarrow"].types
        dtypes = X.schema.types
        plain = {kind.value_type if types.is_dictionary(kind) else kind for kind in set(dtypes)}
        super().__init__(X, single=all(map(types.is_float32, plain)), names=X.schema.names)
        self.fits_single = all(types.is_float32(kind) or types.is_null(kind) for kind in plain)
        tests = ("floating", "integer", "boolean", "decimal", "null")
        real = {kind for kind in plain if any(getattr(types, f"is_{t}")(kind) for t in tests)}
        if real != plain:
            dtypes = [kind.value_type if types.is_dictionary(kind) else kind for kind in dtypes]
            self._require_real(dtypes, (kind in real for kind in dtypes))
        # Then PyArrow joins the columns, at less cost than a call for each.
        self._joins_itself = is_instance(X, "pyarrow", "RecordBatch") and all(
            types.is_float32(kind) or types.is_float64(kind) for kind in set(dtypes)
        )

    def read(self, span: slice) -> Array:
        return np.asarray(self.read_columnar(span))

    def read_columnar(self, span: slice) -> Array:
        if self._joins_itself and span.stop - span.start < _LONG:
            return np.asarray(self._data[span].to_tensor(null_to_nan=True, row_major=False))
        floats = sys.modules["pyarrow"].from_numpy_dtype(self.dtype)
        columns = (
            column if column.type == floats else column.cast(floats, safe=False)
            for column in self._data[span].columns
        )
        return rows_of(column.to_numpy(zero_copy_only=False) for column in columns)

    def reads_in_place(self) -> bool:
        return False


class _WithLists(Matrix):
    """A frame in which the numbers of a column of lists count as columns: e[0], e[1] and so on."""

    def __init__(self, X: Any, names: list[Any], columns: list[Any], widths: list[Any]) -> None:
        self._lists, plain, expanded = [], [], list[Any]()
        for j, (name, column, width) in enumerate(zip(names, columns, widths, strict=True)):
            if width is None:
                plain.append((j, len(expanded)))
                expanded.append(name)
                continue
            place = slice(len(expanded), len(expanded) + width)
            self._lists.append((column, place, f"column {j} ({name!r})"))
            expanded += [f"{name}[{i}]" if isinstance(name, str) else i for i in range(width)]
        self._places = [place for _, place in plain]
        self._plain = as_matrix(_take_columns(X, [j for j, _ in plain])) if plain else None
        single = all(holds_singles(column) for column, _, _ in self._lists)
        single &= self._plain is None or self._plain.fits_single
        shaped = np.broadcast_to(0, (len(X), len(expanded)))
        super().__init__(shaped, single=single, names=expanded)

    def read(self, span: slice) -> Array:
        rows = np.empty((span.stop - span.start, self.shape[1]), self.dtype)
        if self._plain is not None:
            rows[:, self._places] = self._plain.read(span)
        for column, place, name in self._lists:
            lists = getattr(column, "iloc", column)[span]
            cells = stack_lists(lists, place.stop - place.start, name, span.start)
            if cells.shape == rows.shape:
                return self._as_rows(cells, span.start)
            rows[:, place] = self._as_rows(cells, span.start)
        return rows

    def reads_in_place(self) -> bool:
        return False


def as_matrix(X: Any, name: str = "X") -> Matrix:
    if isinstance(X, np.ndarray | list):
        return _Dense(X, name)
    if is_series(X) and (width := list_width(X)):
        return _WithLists(X, [0], [X], [width])
    if not is_frame(X):
        return _Sparse(X) if is_sparse(X) else _Dense(X, name)
    is_arrow = is_instance(X, "pyarrow", "Table", "RecordBatch")
    if is_arrow and len(names := data_columns(X.schema)) < X.num_columns:
        X = X.select(names)
    is_pandas = is_instance(X, "pandas", "DataFrame")
    dtypes = set(X.schema.types if is_arrow else X.dtypes)
    if any(map(is_list_type, dtypes)) or (is_pandas and np.dtype(object) in dtypes):
        columns = frame_columns(X)
        widths = list(map(list_width, columns))
        if any(widths):
            return _WithLists(X, labels_of(X), columns, widths)
    return _Arrow(X) if is_arrow else _Pandas(X) if is_pandas else _Polars(X)


def _take_columns(frame: Any, positions: list[int]) -> Any:
    if is_instance(frame, "pyarrow", "Table", "RecordBatch"):
        return frame.select(positions)
    return getattr(frame, "iloc", frame)[:, positions]


def _is_single(dtype: Any) -> bool:
    return bool(dtype.kind == "f" and getattr(dtype, "itemsize", None) == 4)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a 2D array of rows and columns, but has shape {shape}. Reshape your data: "
            "X.reshape(-1, 1) makes one column, and X.reshape(1, -1) one row."
        )
    if 0 in shape:
        noun = "sample" if shape[0] == 0 else "feature"
        raise ValueError(
            f"X is empty: it has 0 {noun}(s) (shape={shape}) while a minimum of 1 is required."
        )


def _check_kind(name: str, dtype: np.dtype[Any], kinds: str) -> None:
    if dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported: give {name}'s real and imaginary parts as columns."
        )
    if dtype.kind not in kinds:
        raise ValueError(f"{name} has dtype {dtype}, but must hold real numbers.")


def _find_ragged(rows: Any) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for row, length in enumerate(lengths):
        if length != lengths[0]:
            return f", but row 0 has {lengths[0]} cells and row {row} has {length}"
    return ", with one number in each cell"
