"""The source for Dask arrays and data frames. Functions go to the rows; statistics return."""

import math
import pickle
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from gramian._optional import import_optional
from gramian._sources import dask_tasks as tasks
from gramian._sources.base import Chunk, Result, Source
from gramian._sources.columns import as_array
from gramian._sources.matrices import check_shape, is_instance
from gramian._sources.parts import Census, Layout, Part
from gramian._sources.readers import as_sliceable, check_lengths, is_stored, join_beside, length
from gramian._sources.scan import Selection
from gramian._types import Array

# How many results one task merges. Fixed, so that the bits do not depend on the cluster.
_FAN_IN = 8


def is_dask(values: Any) -> bool:
    return is_instance(values, "dask.array", "Array") or _is_dask_frame(values)


def _is_dask_frame(values: Any) -> bool:
    return is_instance(values, "dask.dataframe", "DataFrame", "Series")


class DaskSource(Source):
    """Each pass is one graph on the active scheduler: a task a partition, then a tree of merges."""

    def __init__(self, X: Any, selection: Selection | None, beside: dict[str, Any]) -> None:
        self._arrays = _import_dask("dask.array")
        if selection is None:
            check_shape(X.shape)
        self._X = X = _whole_rows(X) if selection is None else X[selection.needed]
        beside = {k: v if is_dask(v) else as_sliceable(k, v) for k, v in beside.items()}
        constants = {k: v for k, v in beside.items() if not is_dask(v) and length(v) is None}
        aligned = {k: self._align(k, v) for k, v in beside.items() if k not in constants}
        # Frames come first, since they travel with X.
        self._beside = dict(sorted(aligned.items(), key=lambda pair: not _is_dask_frame(pair[1])))

        self._example = _example(X, selection, self._beside, constants)
        layout = Layout.of(self._example)
        self.n_columns, self.column_names, self.dtype, present = layout
        self.has_target = "y" in present
        self._partitions = tasks.Partitions(layout, selection, tuple(self._beside), constants)
        self._census: Census | None = None

    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        leaf = _delayed(tasks.gather, self._partitions, function, merge)
        branch = _delayed(tasks.combine, merge)
        level = [leaf(*arguments) for arguments in self._arguments(self._lengths)]
        while len(level) > 1:
            level = [branch(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        result: Result = self._finish(level[0])
        return result

    def fold(self, function: Callable[[Result, Chunk], Result], state: Result) -> Result:
        step = _delayed(tasks.carry, self._partitions, function)
        outcome = tasks.before_any_rows(state)
        for arguments in self._arguments(self._lengths):
            outcome = step(outcome, *arguments)
        result: Result = self._finish(outcome)
        return result

    def map_chunks(self, function: Callable[[Chunk], Array]) -> Any:
        # No rows at all show the result's dtype and width, and cannot be refused.
        (one_row,) = self._partitions.layout.chunks(self._example, 0)
        fields: list[Any] = list(one_row)
        no_rows = Chunk._make(f[:0] if hasattr(f, "__len__") else f for f in fields)
        empty = function(no_rows._replace(weight=None))
        task = _delayed(tasks.predict, self._partitions, function, empty)
        lengths = _known_lengths(self._X)
        blocks = [
            self._arrays.from_delayed(
                task(*arguments),
                (lengths[i] if lengths else math.nan, *empty.shape[1:]),
                meta=empty,
            )
            for i, arguments in enumerate(self._arguments(lengths))
        ]
        return self._arrays.concatenate(blocks)

    def count_samples(self) -> float:
        if "sample_weight" not in self._partitions.layout.beside:
            return self.count_rows()
        if self._census is None:
            self.reduce(_nothing, _nothing)
        assert self._census is not None
        return self._census.count_samples()

    def count_rows(self) -> int:
        return sum(self._lengths)

    @cached_property
    def _lengths(self) -> tuple[int, ...]:
        """Counted if Dask does not know them: a row's number decides whether a start draws it."""
        return _known_lengths(self._X) or _count_lengths(self._X)

    @cached_property
    def _blocks(self) -> list[tuple[Any, ...]]:
        collections = [self._X, *self._beside.values()]
        if _is_dask_frame(self._X) and (n := sum(map(_is_dask_frame, collections))) > 1:
            collections[:n] = [_side_by_side(collections[:n])]
        return list(zip(*map(_delayed_blocks, collections), strict=True))

    def _arguments(self, lengths: tuple[int, ...] | None) -> Iterator[tuple[Any, ...]]:
        starts = [0, *accumulate(lengths)] if lengths else None
        for number, blocks in enumerate(self._blocks):
            yield number, starts and starts[number], *blocks

    def _finish(self, last_task: Any) -> Any:
        census, results = pickle.loads(last_task.compute())
        census.require_same(self._census or census._replace(rows=self.count_rows()))
        census.require_weight()
        self._census = census
        return results[0]

    def _align(self, name: str, values: Any) -> Any:
        """Cut an argument where X is cut."""
        if not is_dask(values):
            _check_sorted_alike(name, values, self._X)
            values = values if is_stored(values) else as_array(values)
            check_lengths({name: values.shape[0]}, self.count_rows())
            cuts = (self._lengths, *values.shape[1:])
            array = self._arrays.from_array(values, cuts, name=False)
            # Sent to the workers once, not with every pass.
            return array.persist() if isinstance(values, np.ndarray) else array
        values = _whole_rows(values)
        ours, theirs = _known_lengths(self._X), _known_lengths(values)
        if values.npartitions == self._X.npartitions and (not (ours and theirs) or ours == theirs):
            return values
        if not is_instance(values, "dask.array", "Array"):
            values = values.to_dask_array(lengths=True)
        elif theirs is None:
            values = values.copy().compute_chunk_sizes()
        check_lengths({name: values.shape[0]}, self.count_rows())
        return values.rechunk({0: self._lengths})


def _example(
    X: Any, selection: Selection | None, beside: dict[str, Any], constants: dict[str, Any]
) -> Part:
    """Make up a row with the source's columns and types, without computing any of it."""

    def ones(values: Any) -> Array:
        return np.ones((1, *values.shape[1:]))

    if selection is None:
        part = Part(ones(X).astype(X.dtype), {}, "the Dask array")
    else:
        pandas = _import_dask("pandas")
        frame = pandas.DataFrame({name: [1] for name in X.columns})
        part = selection.split(frame, "the Dask DataFrame")
        for name in selection.features:
            dtype = X.dtypes[name]
            part.X[name] = part.X[name].astype(dtype if dtype.kind in "biufcmM" else object)
    return join_beside(part, {name: ones(values) for name, values in beside.items()} | constants)


def _side_by_side(frames: list[Any]) -> Any:
    """Make one collection, whose partitions are tuples of these frames' partitions.

    Apart, each would get its own copy of any shuffle or join, with the rows in another order.
    """
    return _import_dask("dask.dataframe").map_partitions(
        tasks.bundle, *frames, meta=(None, object), enforce_metadata=False
    )


def _check_sorted_alike(name: str, values: Any, X: Any) -> None:
    is_pandas = is_instance(values, "pandas", "Series", "DataFrame")
    is_sorted = _is_dask_frame(X) and X.known_divisions
    if is_pandas and is_sorted and not values.index.is_monotonic_increasing:
        raise ValueError(
            f"Dask holds X sorted by its index, but {name} is in another order. Make {name} a "
            f"column of the Dask DataFrame, or pass {name}.to_numpy() if its rows do match X's."
        )


def _whole_rows(values: Any) -> Any:
    is_cut = is_instance(values, "dask.array", "Array") and values.numblocks[1:] > (1,)
    return values.rechunk({1: -1}) if is_cut else values


def _known_lengths(values: Any) -> tuple[int, ...] | None:
    if not is_instance(values, "dask.array", "Array") or math.isnan(values.shape[0]):
        return None
    return tuple(map(int, values.chunks[0]))


def _count_lengths(X: Any) -> tuple[int, ...]:
    if is_instance(X, "dask.array", "Array"):
        return tuple(map(int, X.copy().compute_chunk_sizes().chunks[0]))
    dask = _import_dask()
    column = X[X.columns[0]]
    return tuple(dask.compute(*map(dask.delayed(len), _delayed_blocks(column))))


def _delayed_blocks(values: Any) -> list[Any]:
    if is_instance(values, "dask.array", "Array"):
        return list(values.to_delayed().ravel())
    # Tuning would join small Parquet files, differently for X and for y.
    with _import_dask().config.set({"optimization.tune.active": False}):
        return list(values.to_delayed())


def _delayed(function: Callable[..., Any], *arguments: Any) -> Any:
    return _import_dask().delayed(tasks.Task(function, *arguments), pure=False, traverse=False)


def _import_dask(module: str = "dask") -> Any:
    return import_optional(module, "dask", "Working on Dask collections")


def _nothing(*_: Any) -> None:
    return None
