"""The columns that come beside ``X``: targets, weights, and named extras."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np

from gramian._base.checks import NoWeightError, warn
from gramian._base.types import Array
from gramian._sources.base import map_columns
from gramian._sources.embeddings import list_width
from gramian._sources.libraries import frame_columns, is_frame, is_instance, is_series
from gramian._sources.matrices import REAL_KINDS, Blank, Matrix, as_matrix, is_missing


class Extent(NamedTuple):
    """What a column must line up with: the shape of ``X``, and the names of its columns."""

    n_rows: int
    n_columns: int = 1
    column_names: tuple[str, ...] | None = None


class Extra(NamedTuple):
    """An argument with an entry for each row, which a source carries without knowing its meaning.

    ``check(name, values, extent)`` is given the user's values for all the rows in memory, or for
    one part of a large source. It returns something to slice by position, or a tuple of such.
    Its errors name the argument. It must be picklable, and accept ones: Dask tries it on those.
    """

    name: str
    check: Callable[[str, Any, Extent], Any]
    # To cast to a chunk at a time, so that the whole column is never copied.
    dtype: type | None = None
    # What a model should predict, so that a scan must not have it among the columns of X.
    is_outcome: bool = False
    # What a model can be made of alone, so that X may have no columns.
    stands_alone: bool = False

    def cut(self, checked: Any, span: slice) -> Any:
        """Return a chunk's share of what ``check`` returned."""
        if self.dtype is None:
            return map_columns(itemgetter(span), checked)
        return map_columns(lambda column: np.require(column[span], self.dtype, "A"), checked)


def as_design(X: Any, beside: Mapping[str, Any], kinds: tuple[Extra, ...]) -> Matrix:
    """Return ``X`` as a matrix. Beside an extra that stands alone, it may be None or (n, 0).

    Its cells are real numbers, unless an extra is named "X", whose check then reads it.
    """
    for reader in (kind for kind in kinds if kind.name == "X"):
        return cast(Matrix, reader.check("X", X, Extent(0)))
    for alone in (beside[kind.name] for kind in kinds if kind.stands_alone and kind.name in beside):
        shape = tuple(getattr(X, "shape", ()))
        if X is None or shape[1:] == (0,):
            # Without columns, a polars frame may not know its height.
            return Blank(shape[0] if shape and shape[0] else len(alone))
    return as_matrix(X)


def as_labels(name: str, y: Any, extent: Extent) -> Any:
    """Return a column of labels as something to slice by position.

    Text and categorical columns keep their own type, since making Python objects of them is slow.
    """
    if is_instance(y, "pandas", "Series", "Index"):
        y = y.to_numpy() if isinstance(y.dtype, np.dtype) else y.array
    if is_instance(y, "pyarrow", "Array", "ChunkedArray") and y.type == "string_view":
        y = y.cast("large_string")  # PyArrow cannot take from views.
    if isinstance(y, np.ndarray) or not (
        is_series(y) or is_instance(y, "pandas.api.extensions", "ExtensionArray")
    ):
        y = _as_vector(name, y)
    check_length(name, len(y), extent.n_rows)
    return y


def as_factors(name: str, groups: Any, extent: Extent) -> tuple[Any, ...]:
    """Return one or two columns of labels, each as ``as_labels`` does."""
    factors: Any
    if isinstance(groups, str):
        raise ValueError(
            f"{name}={groups!r} names a column, which only a scan can look up. Pass the column "
            "itself, or gr.scan(table) for X."
        )
    if is_frame(groups):
        factors = frame_columns(groups)
    elif is_instance(groups, "pyarrow", "Array", "ChunkedArray") or (
        len(getattr(groups, "shape", ())) == 1 and not isinstance(groups, np.ndarray)
    ):
        factors = [groups]
    else:
        array = as_array(groups)
        factors = [array] if array.ndim == 1 else array.T if array.ndim == 2 else []
    if len(factors) not in (1, 2):
        further = " Give any further factor as dummy columns of X." if name == "groups" else ""
        raise ValueError(
            f"{name} must have shape ({extent.n_rows},) or ({extent.n_rows}, 2), but has shape "
            f"{np.shape(groups)}.{further}"
        )
    return tuple(as_labels(name, factor, extent) for factor in factors)


def as_clusters(name: str, clusters: Any, extent: Extent) -> tuple[Any, ...]:
    # A panel's index would pass for one column of pairs, which puts each row in its own cluster.
    if is_instance(clusters, "pandas", "MultiIndex"):
        raise ValueError(
            f"{name} is a MultiIndex. Pass index.to_frame() to cluster by both of its levels, or "
            "index.get_level_values(level) for one."
        )
    return as_factors(name, clusters, extent)


def as_reals(name: str, values: Any, extent: Extent) -> Array:
    """Return real numbers (n,) or (n, t), with NaN for missing ones."""
    if is_series(values) and list_width(values):
        values = as_matrix(values, name).read(slice(0, len(values)))
    array, n = as_array(values), extent.n_rows
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(
            f"{name} must have shape (n,) or (n, targets), but has shape {array.shape}."
        )
    check_length(name, len(array), n)
    if array.dtype.kind in REAL_KINDS:
        return array
    return as_matrix(array.reshape(n, -1), name).read(slice(0, n)).reshape(array.shape)


CLASS_TARGET = Extra("y", as_labels)
REAL_TARGET = Extra("y", as_reals)


def as_weights(sample_weight: Any, n_rows: int, *, may_be_zero: bool = False) -> Array:
    """Return finite, non-negative weights of any real dtype, not all zero."""
    weight = as_array(sample_weight)
    if weight.ndim == 0:
        weight = np.broadcast_to(weight, n_rows)
    if weight.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weight.shape}, but X has {n_rows} rows. "
            "Give one weight for each row."
        )
    if weight.dtype.kind not in REAL_KINDS:
        weight = np.array([_as_weight(value, row) for row, value in enumerate(weight.tolist())])
    with np.errstate(over="ignore", invalid="ignore"):
        total = weight.sum(dtype=np.float64)
    if weight.min() < 0 or not np.isfinite(total):
        bad = np.flatnonzero((weight < 0) | ~np.isfinite(weight))
        if not len(bad):
            raise ValueError("The sum of sample_weight overflows. Scale the weights down.")
        raise ValueError(
            f"sample_weight is {weight[bad[0]]} at row {bad[0]}. "
            "Weights must be finite and non-negative."
        )
    if total == 0 and not may_be_zero:
        raise NoWeightError
    return weight


def check_length(name: str, length: int, n_rows: int | str) -> None:
    if length != n_rows:
        may_be_names = length == 2 and name in ("groups", "clusters")
        other = ", or a tuple to name two columns of a scan" if may_be_names else ""
        raise ValueError(
            f"{name} has {length} entries, but X has {n_rows} rows. Give one for each row{other}."
        )


def _as_weight(value: Any, row: int) -> float:
    if is_missing(value):
        return np.nan
    if isinstance(value, str | bytes | complex) or not hasattr(value, "__float__"):
        raise ValueError(f"sample_weight is {value!r} at row {row}, but must be a real number.")
    return float(value)


def as_array(values: Any) -> Array:
    """Convert without hiding a masked entry or a number among text, or rounding an integer."""
    if is_instance(values, "numpy.ma", "MaskedArray") and values.mask.any():
        return np.where(values.mask, np.array(None), values.data)
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    array = exact_array(values)
    if array.dtype.kind == "U":
        objects = np.array(values, dtype=object)
        if not all(issubclass(kind, str) for kind in set(map(type, objects.flat))):
            return objects
    return array


def exact_array(values: Sequence[Any]) -> Array:
    """Convert a list, keeping as objects the large integers that NumPy would make floats of."""
    array = np.asarray(values)
    if not may_be_rounded(array):
        return array
    objects = np.array(values, dtype=object)
    if not any(isinstance(value, Integral) for value in objects.flat):
        return array
    if all(isinstance(value, Integral) and int(value) >= 0 for value in objects.flat):
        return objects.astype(np.uint64)
    return objects


def may_be_rounded(array: Array) -> bool:
    """Whether this holds floats so large that each stands for several integers."""
    return array.dtype == np.float64 and bool((np.abs(array) >= 2**53).any())


def _as_vector(name: str, y: Any) -> Array:
    vector = as_array(y)
    if vector.ndim == 2 and vector.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        warn(
            f"A column-vector {name} was passed when a 1d array was expected. Pass {name}.ravel().",
            DataConversionWarning,
        )
        return vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array, one entry a row, but has shape {vector.shape}."
        )
    return vector
