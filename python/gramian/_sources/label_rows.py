"""Rows whose cells are labels of any type, read as each column's distinct values and codes."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self, cast

import numpy as np

from gramian._base.checks import labels_of, name_columns
from gramian._base.types import Array
from gramian._sources.columns import Extent, Extra, as_array, as_labels
from gramian._sources.factorize import factorize
from gramian._sources.libraries import data_columns, frame_columns, is_frame, is_instance, is_sparse
from gramian._sources.matrices import Matrix, as_matrix, convert_rows, is_missing

MOST_LEVELS = 2**16


class LabelColumn(NamedTuple):
    """Python values, with None for missing, and each cell's index among them."""

    labels: list[Any]
    codes: Array


class LabelRows:
    """Stands in for a chunk's rows, until a model that knows the levels makes numbers of them."""

    def __init__(self, columns: Iterable[LabelColumn]) -> None:
        self.columns = tuple(columns)
        self.shape = len(self.columns[0].codes), len(self.columns)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, span: slice) -> "LabelRows":
        return LabelRows(LabelColumn(labels, codes[span]) for labels, codes in self.columns)

    def astype(self, dtype: Any, *, copy: bool = True) -> Self:
        return self


class _LabelMatrix(Matrix):
    def __init__(self, X: Any) -> None:
        self._columns, names = None, []
        if is_frame(X):
            if is_instance(X, "pyarrow", "Table", "RecordBatch"):
                X = X.select(data_columns(X.schema))
            self._columns = [as_labels("X", each, Extent(len(X))) for each in frame_columns(X)]
            names = labels_of(X)
        else:
            X = as_matrix(X) if is_sparse(X) else convert_rows(X, as_array)[1]
        super().__init__(X, single=False, names=names)

    def read(self, span: slice) -> Array:
        if self._columns is not None:
            columns: Any = (column[span] for column in self._columns)
        else:
            block = self._data.read(span) if isinstance(self._data, Matrix) else self._data[span]
            columns = _transposed(block)
        return cast(Array, LabelRows(map(self._read_column, range(self.shape[1]), columns)))

    def reads_in_place(self) -> bool:
        return False

    def _read_column(self, j: int, column: Any) -> LabelColumn:
        try:
            values, codes = factorize(column)
            labels = python_values(values)
            places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
        except (TypeError, NotImplementedError) as error:
            raise TypeError(
                "Each cell of the X argument must be a label, such as a string or a number, unlike "
                f"one in {name_columns([j], self.column_names)}: {error}."
            ) from None
        # Equal labels can differ in their bytes, as two copies of one string do.
        if len(places) < len(labels):
            codes = np.fromiter(map(places.__getitem__, labels), np.int32).take(codes)
        labels = [None if is_missing(label) else label for label in places]
        check_level_count(len(labels) - labels.count(None), j, self.column_names)
        if any(isinstance(label, complex) for label in labels):
            place = name_columns([j], self.column_names)
            raise ValueError(f"Complex data not supported: X has complex numbers in {place}.")
        return LabelColumn(labels, codes.astype(np.min_scalar_type(len(labels))))


def _transposed(block: Array) -> Array:
    """Make the columns contiguous, by bands of rows that stay in the cache."""
    if block.flags.f_contiguous:
        return block.T
    columns, step = np.empty(block.shape[::-1], block.dtype), max(2**12 // block.shape[1], 64)
    for start in range(0, len(block), step):
        columns[:, start : start + step] = block[start : start + step].T
    return columns


def python_values(values: Array) -> list[Any]:
    """Return labels that compare alike whatever array they were in."""
    if values.dtype.kind not in "mM" or np.datetime_data(values.dtype)[0] == "D":
        return list(values.tolist())
    # NumPy would make integers of nanoseconds.
    coarse = values.astype(f"{values.dtype.kind}8[us]")
    return [fine if fine > us else us.item() for fine, us in zip(values, coarse, strict=True)]


def check_level_count(count: int, column: int, names: tuple[str, ...] | None) -> None:
    if count > MOST_LEVELS:
        raise ValueError(
            f"X has over {MOST_LEVELS:,} distinct labels in {name_columns([column], names)}. "
            "Drop an identifier, and cut a measurement into bins."
        )


def _as_label_matrix(_name: str, X: Any, _extent: Extent) -> Matrix:
    return _LabelMatrix(X)


# Among a source's extras, this makes its chunks hold LabelRows.
LABEL_CELLS = Extra("X", _as_label_matrix)
