"""Giving filled rows back in the kind of frame that they came in."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from gramian._base.types import Array
from gramian._sources.libraries import data_columns, frame_columns, is_frame, is_instance
from gramian._sources.matrices import as_matrix


def imputed_like(X: Any, result: Any, return_std: bool = False) -> Any:
    """Return what ``impute`` does, from filled rows (n, d), or those and deviations (n, 2, d)."""
    if return_std:
        return imputed_like(X, result[..., 0, :]), imputed_like(X, result[..., 1, :])
    return _frame_like(X, result) if is_frame(X) and isinstance(result, np.ndarray) else result


def labelled_like(X: Any, categories: Sequence[Array], codes: Array) -> Any:
    """Return a frame like X, of the levels that these codes (n, d) number."""
    is_arrow = is_instance(X, "pyarrow", "Table", "RecordBatch")
    names = data_columns(X.schema) if is_arrow else list(X.columns)
    old = frame_columns(X.select(names) if is_arrow else X)
    levels = list(map(_levels_like, old, categories))
    if is_instance(X, "polars", "DataFrame"):
        return type(X)({name: levels[j].gather(codes[:, j]) for j, name in enumerate(names)})
    columns = [each.take(np.ascontiguousarray(codes[:, j])) for j, each in enumerate(levels)]
    if is_arrow:
        return _arrow_like(X, columns, names)
    joined = sys.modules["pandas"].concat([each.set_axis(X.index) for each in columns], axis=1)
    return joined.set_axis(X.columns, axis=1)


def _levels_like(column: Any, levels: Array) -> Any:
    """Return the levels as a column of this library, and of this type if that can hold them."""
    values = levels.tolist()
    if is_instance(column, "pandas", "Series"):
        make = sys.modules["pandas"].Series
        if column.dtype == "category":
            known = set(column.cat.categories)
            column = column.iloc[:0].cat.add_categories([x for x in values if x not in known])
        typed = partial(make, dtype=column.dtype)
    elif is_instance(column, "polars", "Series"):
        make = sys.modules["polars"].Series
        typed = partial(make, dtype=column.dtype, strict=False)
    else:
        make = sys.modules["pyarrow"].array
        typed = partial(make, type=column.type)
    with suppress(Exception):  # Each library has errors of its own.
        alike = typed(values)
        if (alike.to_pylist() if hasattr(alike, "to_pylist") else alike.to_list()) == values:
            return alike
    return make(values)


def _frame_like(X: Any, cells: Array) -> Any:
    is_arrow = is_instance(X, "pyarrow", "Table", "RecordBatch")
    names = data_columns(X.schema) if is_arrow else X.columns
    if len(names) != cells.shape[1]:  # Each number in a column of lists has a column of its own.
        names = as_matrix(X).column_names
    if is_instance(X, "pandas", "DataFrame"):
        from gramian._sources.filled_frame import FilledFrame

        return FilledFrame(cells, X.index, names, copy=False)
    if is_arrow:
        return _arrow_like(X, list(cells.T), list(names))
    return sys.modules["polars"].from_numpy(cells, list(names), orient="row")


def _arrow_like(X: Any, columns: list[Any], names: list[str]) -> Any:
    """Keep any index that pandas stored, but not its record of the other columns' old types."""
    metadata = dict(X.schema.metadata or {})
    if pandas := X.schema.pandas_metadata:
        index = [name for name in X.schema.names if name in pandas["index_columns"]]
        columns, names = columns + [X[name] for name in index], names + index
        pandas["columns"] = [each for each in pandas["columns"] if each["field_name"] in index]
        metadata[b"pandas"] = json.dumps(pandas)
    return type(X).from_arrays(columns, names, metadata=metadata or None)
