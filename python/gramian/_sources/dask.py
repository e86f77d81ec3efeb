"""The source for Dask arrays and data frames. Functions go to the rows; statistics return."""

import math
import pickle
from collections.abc import Callable, Iterator
from copy import copy
from itertools import accumulate
from typing import Any

import numpy as np

from gramian import _gramian
from gramian._base.caching import cached_property
from gramian._base.types import Array
from gramian._sources import dask_tasks as tasks
from gramian._sources.base import Chunk, Result, Source
from gramian._sources.columns import Extra, as_array, check_length
from gramian._sources.dask_blocks import (
    as_counted_array,
    check_sorted_alike,
    count_lengths,
    delayed_blocks,
    disk_shuffles,
    import_dask,
    is_dask,
    is_dask_frame,
    known_lengths,
    side_by_side,
    warn_of_shuffle,
    whole_rows,
)
from gramian._sources.embeddings import is_list_type
from gramian._sources.libraries import is_sparse
from gramian._sources.matrices import check_shape
from gramian._sources.parts import Part, Schema
from gramian._sources.passes import PassLog, require_same_count
from gramian._sources.readers import as_sliceable, join_beside, length
from gramian._sources.scan import ColumnRoles
from gramian._sources.stored import is_stored

# How many results one task merges. Fixed, so that the bits do not depend on the cluster.
_FAN_IN = 8


class DaskSource(Source):
    """Each pass is one graph on the active scheduler: a task a partition, then a tree of merges."""

    def __init__(
        self, X: Any, roles: ColumnRoles | None, beside: dict[str, Any], kinds: tuple[Extra, ...]
    ) -> None:
        self._arrays = import_dask("dask.array")
        if roles is None:
            check_shape(X.shape)
        self._X = X = whole_rows(X) if roles is None else X[roles.needed]
        beside = {k: as_sliceable(k, v) for k, v in beside.items()}
        constants = {k: v for k, v in beside.items() if not is_dask(v) and length(v) is None}
        aligned = {k: self._align(k, v) for k, v in beside.items() if k not in constants}
        # Frames come first, since they travel with X.
        self._aligned = dict(sorted(aligned.items(), key=lambda pair: not is_dask_frame(pair[1])))

        self._example = _example(X, roles, self._aligned, constants)
        schema = Schema.of(self._example, kinds)
        self.n_columns, self.column_names, self.dtype, self.beside = schema[:4]
        self._partitions = tasks.Partitions(schema, roles, tuple(self._aligned), constants)
        self._log = PassLog(by_position=not all(is_dask(beside[name]) for name in aligned))

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self._X._meta)

    def keep_sparse(self) -> Source:
        if not self.is_sparse or self._partitions.schema.keeps_sparse:
            return self
        kept, schema = copy(self), self._partitions.schema._replace(keeps_sparse=True)
        kept._partitions = self._partitions._replace(schema=schema)
        kept._log = PassLog(by_position=self._log.by_position)  # The checksums differ.
        return kept

    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        stop = _gramian.StopFlag()
        leaf = _delayed(tasks.gather, self._partitions, function, merge, stop=stop)
        branch = _delayed(tasks.combine, merge)
        level = [leaf(*arguments) for arguments in self._arguments(self._lengths)]
        while len(level) > 1:
            level = [branch(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        result: Result = self._finish(level[0], stop)
        return result

    def fold(self, function: Callable[[Result, Chunk], Result], state: Result) -> Result:
        stop = _gramian.StopFlag()
        step = _delayed(tasks.carry, self._partitions, function, stop=stop)
        outcome = tasks.before_any_rows(state)
        for arguments in self._arguments(self._lengths):
            outcome = step(outcome, *arguments)
        result: Result = self._finish(outcome, stop)
        return result

    def map_chunks(self, function: Callable[[Chunk], Array]) -> Any:
        # No rows at all show the result's dtype and width, and cannot be refused.
        (one_row,) = self._partitions.schema.chunks(self._example, 0)
        empty = function(one_row.map(lambda column: column[:0])._replace(weight=None))
        if disk_shuffles(self._blocks[0][0]):
            warn_of_shuffle("the predictions")
        task = _delayed(tasks.predict, self._partitions, function, empty)
        lengths = vars(self).get("_lengths") or known_lengths(self._X)
        blocks = [
            self._arrays.from_delayed(
                task(*arguments),
                (lengths[i] if lengths else math.nan, *empty.shape[1:]),
                meta=empty,
            )
            for i, arguments in enumerate(self._arguments(lengths))
        ]
        return self._arrays.concatenate(blocks)

    def numbered(self) -> Source:
        self.count_rows()
        return self

    def count_samples(self) -> float:
        if "sample_weight" not in self.beside:
            return self.count_rows()
        if self._log.last is None:
            self.reduce(_nothing, _nothing)
        assert self._log.last is not None
        return self._log.last.count_samples()

    def count_rows(self) -> int:
        return sum(self._lengths)

    @cached_property
    def _lengths(self) -> tuple[int, ...]:
        """Counted if Dask does not know them: a row's number decides whether a start draws it."""
        return known_lengths(self._X) or count_lengths(self._X)

    @cached_property
    def _blocks(self) -> list[tuple[Any, ...]]:
        collections = [self._X, *self._aligned.values()]
        if is_dask_frame(self._X) and (n := sum(map(is_dask_frame, collections))) > 1:
            collections[:n] = [side_by_side(collections[:n])]
        blocks = list(zip(*map(delayed_blocks, collections), strict=True))
        if len(blocks[0]) > 1 and len(set(map(disk_shuffles, blocks[0]))) > 1:
            warn_of_shuffle(" or ".join(self._aligned))
        return blocks

    def _arguments(self, lengths: tuple[int, ...] | None) -> Iterator[tuple[Any, ...]]:
        starts = [0, *accumulate(lengths)] if lengths else None
        for number, blocks in enumerate(self._blocks):
            yield number, starts and starts[number], *blocks

    def _finish(self, last_task: Any, stop: _gramian.StopFlag) -> Any:
        try:
            totals, results = pickle.loads(last_task.compute())
        finally:
            stop.set()  # After Ctrl-C or an error, the next call would queue behind the others.
        require_same_count(self.count_rows(), totals.rows)
        self._log.record(totals)
        return results[0]

    def _align(self, name: str, values: Any) -> Any:
        """Cut an argument where X is cut."""
        if not is_dask(values):
            check_sorted_alike(name, values, self._X)
            values = values if is_stored(values) else as_array(values)
            check_length(name, values.shape[0], self.count_rows())
            cuts = (self._lengths, *values.shape[1:])
            array = self._arrays.from_array(values, cuts, name=False)
            # Sent to the workers once, not with every pass.
            return array.persist() if isinstance(values, np.ndarray) else array
        values = whole_rows(values)
        ours, theirs = known_lengths(self._X), known_lengths(values)
        if values.npartitions == self._X.npartitions and (not (ours and theirs) or ours == theirs):
            return values
        values = as_counted_array(values)
        check_length(name, values.shape[0], self.count_rows())
        return values.rechunk({0: self._lengths})


def _example(
    X: Any, roles: ColumnRoles | None, beside: dict[str, Any], constants: dict[str, Any]
) -> Part:
    """Make up a row with the source's columns and types, if possible without computing any."""

    def ones(values: Any) -> Array:
        return np.ones((1, *values.shape[1:]))

    if roles is None:
        part = Part(ones(X).astype(X.dtype), {}, "the Dask array")
    else:
        pandas = import_dask("pandas")
        frame = pandas.DataFrame({name: [1] for name in X.columns})
        part = roles.split(frame, "the Dask DataFrame")
        for name in roles.features:
            dtype = X.dtypes[name]
            part.X[name] = part.X[name].astype(dtype if dtype.kind in "biufcmM" else object)
        # Only the rows show how long the lists in a column are.
        if any(
            dtype == np.dtype(object) or is_list_type(dtype) for dtype in X.dtypes[roles.features]
        ):
            heads = (block.head(1).compute() for block in delayed_blocks(X[roles.features]))
            part = part._replace(X=next(filter(len, heads), part.X))
    return join_beside(part, {name: ones(values) for name, values in beside.items()} | constants)


def _delayed(
    function: Callable[..., Any], *arguments: Any, stop: _gramian.StopFlag | None = None
) -> Any:
    task = tasks.Task(function, *arguments, stop=stop)
    return import_dask().delayed(task, pure=False, traverse=False)


def _nothing(*_: Any) -> None:
    return None
