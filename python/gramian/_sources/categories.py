"""The levels of columns of labels: finding them, and going between labels and their numbers."""

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Real
from typing import Any, cast

import numpy as np

from gramian._base.checks import listing, name_columns, warn
from gramian._base.types import Array
from gramian._sources.base import Chunk, Source
from gramian._sources.columnar import rows_of
from gramian._sources.columns import exact_array
from gramian._sources.label_rows import LabelColumn, LabelRows, check_level_count, python_values
from gramian._sources.matrices import REAL_KINDS, is_missing

# For each column, the number of each level.
Codebook = list[dict[Any, int]]


def find_categories(source: Source, known: Sequence[Array] = ()) -> list[Array]:
    """Return each column's sorted levels: those ``known``, and those of the rows with weight."""
    found = source.reduce(_chunk_levels, partial(_merge_levels, source.column_names))
    for j, levels in enumerate(known):
        old = python_values(levels)
        # Levels that are all known stay in their order.
        found[j] = dict.fromkeys(old) | found[j] if found[j].keys() - old else None
    return [
        known[j] if levels is None else _as_levels(_sorted(levels))
        for j, levels in enumerate(found)
    ]


def check_categories(name: str, categories: Any, n_columns: int) -> list[Array]:
    """Return a copy of the levels that a user has listed."""

    def is_list(value: Any) -> bool:
        return np.iterable(value) and not isinstance(value, str | bytes | dict | set)

    if not (is_list(categories) and len(categories) == n_columns and all(map(is_list, categories))):
        raise ValueError(f"{name} must have a list of levels for each of {n_columns} column(s).")
    checked = []
    for j, given in enumerate(categories):
        levels = python_values(given) if isinstance(given, np.ndarray) else list(given)
        if not levels or any(map(is_missing, levels)) or len(set(levels)) < len(levels):
            raise ValueError(f"{name}[{j}] must list distinct levels, of which none is null.")
        checked.append(_as_levels(levels))
    return checked


def codebook_of(categories: Iterable[Array]) -> Codebook:
    each_column = (python_values(np.asarray(levels)) for levels in categories)
    return [{level: code for code, level in enumerate(levels)} for levels in each_column]


def with_codes(source: Source, codebook: Codebook, dtype: type) -> Source:
    """Return the rows as the numbers of their levels, with NaN for null and unknown labels."""
    return source.derive(partial(_encode, codebook, dtype, source.column_names))


def decode(categories: Sequence[Array], codes: Array) -> Array:
    """Return the labels (n, d) that have these numbers, as objects unless they are of one kind."""
    kinds = {levels.dtype.kind for levels in categories}
    is_alike = len(kinds) == 1 or kinds == {"i", "f"}
    labels = np.empty(codes.shape, np.result_type(*categories) if is_alike else object)
    for j, levels in enumerate(categories):
        labels[:, j] = levels.astype(labels.dtype).take(codes[:, j])
    return labels


def _present(column: LabelColumn, chunk: Chunk) -> list[Any]:
    """Return the labels of the rows with weight."""
    labels, codes = column
    if not len(codes) or (chunk.weight is not None and not chunk.weight.all()):
        weights = np.bincount(codes, chunk.weight, len(labels))
        labels = [labels[code] for code in np.flatnonzero(weights)]
    return [label for label in labels if label is not None]


def _chunk_levels(chunk: Chunk) -> list[Any]:
    return [dict.fromkeys(_present(each, chunk)) for each in cast(LabelRows, chunk.rows).columns]


def _merge_levels(names: tuple[str, ...] | None, first: list[Any], second: list[Any]) -> list[Any]:
    for j, (levels, more) in enumerate(zip(first, second, strict=True)):
        levels.update(more)
        check_level_count(len(levels), j, names)
    return first


def _sorted(levels: Iterable[Any]) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:  # Numbers come first, and then the others by their text.
        return sorted(levels, key=lambda x: (0, x) if isinstance(x, Real) else (1, str(x), repr(x)))


def _as_levels(levels: list[Any]) -> Array:
    """Return an array of numbers or of booleans, or else one of objects."""
    is_plain = np.number | np.bool_ | np.character
    levels = [level.item() if isinstance(level, is_plain) else level for level in levels]
    if levels and all(isinstance(level, int | float) for level in levels):
        numbers = exact_array(levels)
        if numbers.dtype.kind in REAL_KINDS:
            return numbers
    return np.fromiter(levels, object, len(levels))


def _encode(codebook: Codebook, dtype: type, names: tuple[str, ...] | None, chunk: Chunk) -> Chunk:
    columns, unseen = [], {}
    for j, (column, known) in enumerate(
        zip(cast(LabelRows, chunk.rows).columns, codebook, strict=True)
    ):
        numbers: Array = np.array([known.get(label, np.nan) for label in column.labels], dtype)
        columns.append(numbers.take(column.codes, mode="clip"))
        if new := [label for label in _present(column, chunk) if label not in known]:
            unseen[j] = new
    if unseen:
        first, *others = unseen
        more = f", and others in {name_columns(others, names)}" if others else ""
        warn(
            f"X has the {listing('level', map(repr, unseen[first]))} in "
            f"{name_columns([first], names)}{more}, which the model does not know. Such cells are "
            "treated as missing. Make them null, or fit to rows that have them."
        )
    return chunk._replace(rows=rows_of(columns))
