"""Giving filled rows back in the kind of frame that they came in."""

import json
import sys
from typing import Any

import numpy as np

from gramian._base.types import Array
from gramian._sources.libraries import data_columns, is_frame, is_instance
from gramian._sources.matrices import as_matrix


def imputed_like(X: Any, result: Any, return_std: bool = False) -> Any:
    """Return what ``impute`` does, from filled rows (n, d), or those and deviations (n, 2, d)."""
    if return_std:
        return imputed_like(X, result[..., 0, :]), imputed_like(X, result[..., 1, :])
    return _frame_like(X, result) if is_frame(X) and isinstance(result, np.ndarray) else result


def _frame_like(X: Any, cells: Array) -> Any:
    is_arrow = is_instance(X, "pyarrow", "Table", "RecordBatch")
    names = data_columns(X.schema) if is_arrow else X.columns
    if len(names) != cells.shape[1]:  # Each number in a column of lists has a column of its own.
        names = as_matrix(X).column_names
    if is_instance(X, "pandas", "DataFrame"):
        return sys.modules["pandas"].DataFrame(cells, X.index, names, copy=False)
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
