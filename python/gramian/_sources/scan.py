"""Tables, and which of their columns play which part."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramian._base.checks import listing, warn
from gramian._base.types import DataLike
from gramian._sources.base import Scan
from gramian._sources.embeddings import count_cells, is_list_type
from gramian._sources.files import find_misnumbered, open_parquet
from gramian._sources.libraries import data_columns, is_arrow_stream, is_frame, is_instance
from gramian._sources.parquet import read_dataset
from gramian._sources.parts import Part
from gramian._sources.queries import is_query, query_columns, read_query, unwrap_frame
from gramian._sources.readers import read_chunks, read_slices
from gramian._sources.stored import is_stored, part_rows
from gramian._sources.stream import Reader

_ROLES = {"y": "target", "sample_weight": "weight"}
_HEAD_ROWS = 64
_WIDE, _MOST_GROWTH = 512, 4
# What pandas and Dask call an index without a name, when they write it as a column.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class ColumnRoles(NamedTuple):
    """The columns of X, and those of each argument beside it: one name, or a list."""

    features: list[Any]
    beside: dict[str, Any]

    @property
    def needed(self) -> list[Any]:
        return list(dict.fromkeys([*self.features, *_flatten(self.beside.values())]))

    def split(self, frame: Any, name: str) -> Part:
        beside = {role: _pick(frame, names) for role, names in self.beside.items()}
        X = _pick(frame, self.features) if self.features else np.empty((len(frame), 0))
        return Part(X, beside, name)


def scan(
    table: DataLike,
    columns: Iterable[str] | None = None,
    target: str | Iterable[str] | None = None,
    weight: str | None = None,
) -> Scan:
    """Describe a table, to be given to any fit or prediction in place of ``X``.

    Parameters
    ----------
    table : path, PyArrow dataset, polars LazyFrame, DuckDB relation or Dask DataFrame
        A path is a Parquet file, a folder, a glob or a URL, or a list of those. A data frame in
        memory, an Arrow stream, a chunk function of data frames, or an array (which has no names
        to pick by) will do too.
    columns : list of str, optional
        The columns of ``X``, by default all but the target and the weight. A column of lists of
        one length, such as embeddings, counts as that many.
    target : str, optional
        The column to use as ``y``, or a list of them for a regression with several.
    weight : str, optional
        The column to use as ``sample_weight``.

    Returns
    -------
    scan : object
        It holds no rows: each call that is given it reads the table anew.

    Examples
    --------
    >>> import gramian as gr
    >>> import polars as pl
    >>> table = pl.LazyFrame({"x": [0.0, 2.0, 4.0], "count": [1, 1, 2]})
    >>> gr.moments(gr.scan(table, weight="count")).mean
    array([2.5])
    """
    if isinstance(columns, str):
        columns = [columns]
    if np.iterable(target) and not isinstance(target, str):
        target = list(target)
    described = Scan(table, None if columns is None else tuple(columns), target, weight)
    if _is_array(table):
        if not (columns is None and target is None and weight is None):
            raise ValueError("An array has no column names. Pass y and sample_weight to fit.")
    elif not is_chunks(table):
        select(described, _open(table), {}, with_target=True)  # To fail early.
    return described


def is_table(X: Any) -> bool:
    """Whether this can only be read through a scan, so that it stands for one."""
    return (
        is_query(X)
        or is_instance(X, "pyarrow.dataset", "Dataset")
        or is_instance(X, "dask.dataframe", "DataFrame")
    )


def take_names(beside: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the arguments that name columns: text, or a tuple of texts."""
    return {
        role: list(beside.pop(role)) if isinstance(value, tuple) else beside.pop(role)
        for role, value in list(beside.items())
        if isinstance(value, str)
        or (isinstance(value, tuple) and len(value) == 2 and set(map(type, value)) == {str})
    }


def select(scan: Scan, table: Any, named: dict[str, Any], *, with_target: bool) -> ColumnRoles:
    """Decide on the columns. ``named`` are those that the call itself names."""
    if "sample_weight" in named and scan.weight is not None:
        raise ValueError("X brings its own weights, so sample_weight must be None.")
    own = {"y": scan.target, "sample_weight": scan.weight}
    own = {role: names for role, names in own.items() if names is not None}
    used = {role: names for role, names in own.items() if with_target or role != "y"} | named
    taken = set(_flatten([*own.values(), *named.values()]))
    present, data = _names(table)
    features = [n for n in data if n not in taken] if scan.columns is None else [*scan.columns]
    known = set(present)
    for role, names in {"columns": features, **used}.items():
        if absent := [name for name in _flatten([names]) if name not in known]:
            raise ValueError(
                f"{_ROLES.get(role, role)} names {absent[0]!r}, which is not in the table. "
                f"It has {listing('column', map(repr, present))}."
            )
    if not features and "groups" not in named:
        raise ValueError("The scan leaves no column for X. Name at least one in columns.")
    if len(set(features)) < len(features):
        twice = next(name for name in features if features.count(name) > 1)
        raise ValueError(f"The column {twice!r} comes twice. Give each column once.")
    if leaked := [name for name in _flatten([used.get("y", [])]) if name in features]:
        raise ValueError(f"The target {leaked[0]!r} is in columns too. Leave it out of them.")
    return ColumnRoles(features, used)


def read_scan(scan: Scan, beside: dict[str, Any], *, with_target: bool) -> Reader:
    """Read any table that is not Dask's, and take the arguments that name columns."""
    named = take_names(beside)
    if _is_array(scan.table):
        if named:
            raise ValueError(f"{min(named)} names a column, but an array has no column names.")
        return read_slices(scan.table)
    if is_chunks(scan.table):
        frames = read_chunks(scan.table, with_target=False)
    else:
        table = _open(scan.table)
        needed = select(scan, table, named, with_target=with_target).needed
        if isinstance(scan.table, str | os.PathLike):
            _warn_of_order(table.files, beside)
        frames = _read_frames(scan, table, needed)

    def parts() -> Iterator[Part]:
        for frame, others, name in frames.parts():
            if others or not is_frame(frame):
                raise TypeError(f"scan needs chunks that are data frames, unlike {name}.")
            try:
                roles = select(scan, frame, named, with_target=with_target)
            except ValueError as error:
                raise ValueError(f"In {name}: {error}") from None
            yield roles.split(frame, name)

    return frames._replace(parts=parts)


def _warn_of_order(files: list[str], beside: dict[str, Any]) -> None:
    arrays = [role for role, values in beside.items() if not np.isscalar(values)]
    if arrays and (pair := find_misnumbered(files)):
        warn(
            f"{arrays[0]} is matched to the rows by position, and {pair[0]!r} is read before "
            f"{pair[1]!r}, as pandas and polars do but Dask does not. Give scan a list of the "
            "files in the order that you mean."
        )


def _read_frames(scan: Scan, table: Any, needed: list[Any]) -> Reader:
    if is_frame(table := unwrap_frame(table)):
        return read_slices(table)
    if is_query(table):
        types, read = query_columns(table), partial(read_query, table, needed)
    else:
        types = dict(zip(table.schema.names, table.schema.types, strict=True))
        read = partial(
            read_dataset,
            table,
            needed,
            is_declared=table is scan.table,
            every_column=scan.columns is None,
        )
    cells = len(needed)
    if any(is_list_type(types[name]) for name in needed):
        heads = (part.X for part in read(_HEAD_ROWS).parts() if part.count_rows())
        cells = next(map(count_cells, heads), cells)
    # Each column of a part costs several calls, so the parts of a wide table are made larger.
    return read(part_rows(cells // min(1 + len(needed) // _WIDE, _MOST_GROWTH)))


def _open(table: Any) -> Any:
    if is_table(table) or is_frame(table):
        return table
    paths = table if isinstance(table, list | tuple) else [table]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError(
            "scan takes a Parquet file, folder or glob, a PyArrow dataset, a polars LazyFrame, a "
            f"DuckDB relation, an Arrow stream or a Dask DataFrame, not {type(table).__name__}."
        )
    return open_parquet(list(map(os.fspath, paths)))


def _is_array(table: Any) -> bool:
    is_array = is_stored(table) or hasattr(table, "__array_interface__")
    return is_array and len(getattr(table, "shape", ())) == 2


def is_chunks(table: Any) -> bool:
    is_stream = is_arrow_stream(table) and not is_table(table)
    return callable(table) or isinstance(table, Iterator) or is_stream


def _names(table: Any) -> tuple[list[Any], list[Any]]:
    """Return all the columns, and those that are not a stored index."""
    if is_query(table):
        names = data = list(query_columns(table))
    elif any(is_instance(table, m, "DataFrame") for m in ("pandas", "polars", "dask.dataframe")):
        names = data = list(table.columns)
    else:
        names, data = table.schema.names, data_columns(table.schema)
    return names, [name for name in data if not _UNNAMED_INDEX.fullmatch(str(name))]


def _pick(frame: Any, names: Any) -> Any:
    if isinstance(names, list) and is_instance(frame, "pyarrow", "Table", "RecordBatch"):
        # Without pandas' metadata, an index that was asked for is a column like any other.
        return frame.select(names).replace_schema_metadata()
    return frame[names]


def _flatten(groups: Any) -> list[Any]:
    return [n for names in groups for n in (names if isinstance(names, list) else [names])]
