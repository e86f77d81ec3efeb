"""Labels to integer codes, a chunk at a time and without sorting the rows.

There are three kinds: the classes in ``y``, which are few and compared as Python values; the known
components in a mixture's ``labels``; and the levels of a regression's ``groups``, which may be
millions and so stay in sorted arrays.
"""

import datetime as dt
import operator
from collections.abc import Callable
from functools import partial
from numbers import Integral, Number, Real
from typing import Any, NoReturn

import numpy as np

from gramian._base.types import Array, Codes
from gramian._sources.base import Chunk, Source
from gramian._sources.columns import (
    Extra,
    as_clusters,
    as_factors,
    as_labels,
    exact_array,
    may_be_rounded,
)
from gramian._sources.matrices import REAL_KINDS, is_missing
from gramian._sources.passes import changed

LABELS = Extra("labels", as_labels, is_outcome=True)
GROUPS = Extra("groups", as_factors, stands_alone=True)
CLUSTERS = Extra("clusters", as_clusters)


def encode_labels(chunk: Chunk) -> tuple[Array, Codes]:
    """Return the distinct labels, in no set order, and each row's index among them.

    A label found only on rows of weight zero is left out, and those rows get -1.
    """
    labels, codes = _encode(chunk, chunk.target)
    if labels.dtype.kind in "iuUS":
        return labels, codes

    values = labels.tolist()
    _check_classes(values, codes, chunk)
    if labels.dtype.kind == "O" and values and not isinstance(values[0], str):
        labels = exact_array(values)
    # Equal labels can differ in their bytes: 0.0 and -0.0, or two copies of one string.
    last_seen = {value: code for code, value in enumerate(values)}
    if len(last_seen) < len(values):
        codes = _recode(codes, positions(values, list(last_seen)))
        labels = labels[list(last_seen.values())]
    return labels, codes


def class_codes(chunk: Chunk, classes: Array, *, is_new_data: bool = False) -> Codes:
    """Return each row's index among ``classes``, by default those of an earlier pass.

    A row of weight zero may get -1.
    """
    labels, codes = encode_labels(chunk)
    given, known = _comparable(labels, classes)
    try:
        return _recode(codes, positions(given, known))
    except KeyError as error:
        if not is_new_data:
            raise changed(f"y has a new label, {error.args[0]!r}") from None
        raise ValueError(
            f"y contains {error.args[0]}, which is not one of the model's classes."
        ) from None


def merge_class_labels(first: Array, second: Array) -> Array:
    """Return the sorted classes of both."""
    ours, theirs = first.tolist(), second.tolist()
    try:
        exact = sorted({*ours, *theirs})
    except TypeError:
        raise ValueError(
            f"Unknown label type: y mixes {ours[0]!r} with {theirs[0]!r}. {_use_one_type(ours[0])}"
        ) from None
    # NumPy joins int64 and uint64 as float64, which rounds large labels.
    labels = np.union1d(first, second)
    return labels if labels.tolist() == exact else np.array(exact, dtype=object)


def positions(labels: list[Any], classes: list[Any]) -> list[int]:
    """Return the place of each label among ``classes``."""
    places = {label: place for place, label in enumerate(classes)}
    return [places[label] for label in labels]


def accuracy(source: Source, classes: Array, predict: Callable[[Chunk], Array]) -> float:
    """Return the weighted share of rows whose label is the class that ``predict`` numbers."""
    right, total = source.reduce(partial(_count_right, classes, predict), operator.add)
    return float(right / total)


def _count_right(classes: Array, predict: Callable[[Chunk], Array], chunk: Chunk) -> Array:
    labels, codes = encode_labels(chunk)
    given, known = _comparable(labels, classes)
    if given and _value_kind(given[0]) != _value_kind(known[0]):
        raise ValueError(
            f"y has labels such as {given[0]!r}, but the model's classes are such as "
            f"{known[0]!r}. {_use_one_type(known[0])}"
        )
    unseen = list(set(given).difference(known))
    is_right = _recode(codes, positions(given, known + unseen)) == predict(chunk)
    if chunk.weight is None:
        return np.array([np.count_nonzero(is_right), len(codes)])
    return np.array([chunk.weight[is_right].sum(), chunk.weight.sum()])


def _comparable(labels: Array, classes: Array) -> tuple[list[Any], list[Any]]:
    """Return Python values. Times get one unit first, since their unit decides their type."""
    if labels.dtype.kind == classes.dtype.kind and labels.dtype.kind in "mM":
        unit = np.result_type(labels, classes)
        labels, classes = labels.astype(unit), classes.astype(unit)
    return labels.tolist(), classes.tolist()


def _value_kind(label: Any) -> Any:
    """Return something that differs between labels that can never be equal."""
    if isinstance(label, dt.datetime):
        return dt.datetime, label.tzinfo is None
    return next((kind for kind in (str, bytes, Number, dt.date) if isinstance(label, kind)), None)


def _use_one_type(label: Any) -> str:
    if not isinstance(label, dt.datetime):
        return "Use one type."
    return (
        "Use one type: all with a time zone, or none. Times from Arrow and polars are read in UTC "
        "without one, as pandas gives them after .dt.tz_convert(None)."
    )


def _check_classes(values: list[Any], codes: Codes, chunk: Chunk) -> None:
    def refuse(code: int, fault: str) -> NoReturn:
        rows = codes == code
        row = chunk.first_row + np.argmax(
            rows if chunk.weight is None else rows & (chunk.weight > 0)
        )
        raise ValueError(f"y contains {values[code]!r} at row {row}. {fault}")

    if set(map(type, values)) == {str}:
        return
    for code, value in enumerate(values):
        if is_missing(value):
            refuse(code, "A label cannot be missing (NaN or null): drop that row.")
        if isinstance(value, Real) and not (
            isinstance(value, Integral) or float(value).is_integer()
        ):
            refuse(code, "Unknown label type: continuous. Classes are whole numbers or text.")
        if isinstance(value, complex | list | tuple | dict | set):
            refuse(code, "Unknown label type. Classes are whole numbers or text.")
        is_text_or_time = any(isinstance(v, str | dt.date) for v in (value, values[0]))
        if is_text_or_time and _value_kind(value) != _value_kind(values[0]):
            refuse(
                code, f"Unknown label type: it is mixed with {values[0]!r}. {_use_one_type(value)}"
            )


def read_labels(n_components: int, chunk: Chunk) -> Codes:
    """Return a chunk's ``LABELS`` as component numbers, with -1 for unknown."""
    labels = np.asarray(chunk.extras["labels"])
    if chunk.weight is not None and labels.dtype.kind in "ifO":
        labels = np.where(chunk.weight > 0, labels, -1)
    if labels.dtype.kind in "iub" and labels.min() >= -1 and labels.max() < n_components:
        return np.require(labels, np.int32, ["C", "A"])
    allowed = range(-1, n_components)
    if labels.dtype.kind in REAL_KINDS:
        valid = np.isin(labels, allowed)
    else:
        valid = np.array([isinstance(x, int | float) and x in allowed for x in labels.tolist()])
    if chunk.weight is not None:
        valid |= chunk.weight == 0
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"labels has {labels[row : row + 1].tolist()[0]!r} at row {chunk.first_row + row}. A "
            f"label is a component's number, from 0 to {n_components - 1}, or -1 if it is unknown."
        )
    return labels.astype(np.int32)


def with_labels(source: Source, codes: Callable[[Chunk], Codes]) -> Source:
    """Return the rows with each chunk's ``codes`` as its ``extras["labels"]``, as EM takes them."""
    return source.derive(partial(_add_labels, codes))


def _add_labels(codes: Callable[[Chunk], Codes], chunk: Chunk) -> Chunk:
    return chunk._replace(extras={**chunk.extras, "labels": codes(chunk)})


def chunk_levels(chunk: Chunk, factor: int) -> Array:
    """Return the sorted labels of the rows of positive weight."""
    return _distinct(encode_groups(chunk, factor)[0])


def merge_levels(first: Array, second: Array) -> Array:
    """Return the sorted levels of both."""
    if not (len(first) and len(second)):
        return first if len(first) else second
    return _distinct(join_levels(first, second))


def join_levels(first: Array, second: Array, name: str = "groups") -> Array:
    """Put two chunks' labels end to end, if one type holds them all."""
    if _dtype_kind(first) != _dtype_kind(second):
        raise ValueError(
            f"{name} mixes {first[0].item()!r} with {second[0].item()!r}. Use one type."
        )
    joined = np.concatenate([first, second])
    if first.dtype != second.dtype and may_be_rounded(joined):
        raise ValueError(
            f"{name} mixes {first.dtype} with {second.dtype}, which cannot hold each other's large "
            "labels exactly. Use one type."
        )
    return joined


def level_codes(chunk: Chunk, factor: int, levels: Array) -> Codes:
    """Return each row's index among an earlier pass's ``levels``. Zero weight may give -1."""
    labels, codes = encode_groups(chunk, factor)
    places = find_levels(labels, levels)
    if (places < 0).any():
        raise changed(f"groups has a new label, {labels[places < 0].tolist()[0]!r}")
    return _recode(codes, places)


def find_levels(labels: Array, levels: Array) -> Codes:
    """Return each label's index among the sorted ``levels``, or -1."""
    places = np.full(len(labels), -1, np.int32)
    if _dtype_kind(labels) == _dtype_kind(levels):
        # Searching in order is several times quicker.
        order = labels.argsort()
        places[order] = levels.searchsorted(labels[order]).clip(max=len(levels) - 1)
        places[levels[places] != labels] = -1
    return places


def encode_groups(chunk: Chunk, factor: int, name: str = "groups") -> tuple[Array, Codes]:
    """Return labels in a plain array, perhaps with repeats, and each row's index among them."""
    labels, codes = _encode(chunk, chunk.extras[name][factor])

    def refuse(code: Any, fault: str) -> NoReturn:
        row = chunk.first_row + np.argmax(codes == code)
        raise ValueError(f"{name} contains {labels[code]} at row {row}, column {factor}. {fault}")

    values = labels.tolist() if labels.dtype.kind == "O" else None
    if values is not None and set(map(type, values)) == {str}:
        return labels.astype(str), codes
    missing = labels != labels if values is None else np.array(list(map(is_missing, values)))
    if missing.any():
        refuse(missing.argmax(), f"A {name[:-1]} cannot be missing: drop that row, or label it.")
    if not values:
        return labels, codes
    numeric = np.array([isinstance(value, Real | np.bool_) for value in values])
    if numeric.any() and not numeric.all():
        refuse((numeric != numeric[0]).argmax(), f"It is mixed with {values[0]!r}: use one type.")
    plain = exact_array(values if numeric[0] else list(map(str, values)))
    return plain.astype(str) if plain.dtype.kind == "O" else plain, codes


def _distinct(labels: Array) -> Array:
    # np.unique hashes before it sorts, which takes ten times as long.
    ordered = np.sort(labels)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def _dtype_kind(labels: Array) -> str:
    return "number" if labels.dtype.kind in REAL_KINDS else labels.dtype.kind


def _encode(chunk: Chunk, column: Any) -> tuple[Array, Codes]:
    """Factorize, leaving out a label found only on rows of weight zero. Those rows get -1."""
    (labels, codes), weight = chunk.factorize(column), chunk.weight
    if weight is not None and not weight.all():
        present = np.bincount(codes, weight, len(labels)) > 0
        if not present.all():
            return labels[present], _recode(codes, np.where(present, present.cumsum() - 1, -1))
    return labels, codes


def _recode(codes: Codes, places: list[int] | Array) -> Codes:
    """Return ``places[codes]``, keeping -1."""
    return np.append(places, -1).astype(np.int32).take(codes)
