"""Saving a fit after every iteration, and going on from there."""

import hashlib
import operator
import time
from collections.abc import Callable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from gramian._base.storage.archive import UnreadableError, as_path, reading, write_archive
from gramian._base.storage.files import CHECKPOINT
from gramian._base.storage.records import from_plain, record, to_plain
from gramian._base.storage.rules import TEXT, either, satisfies, sequence
from gramian._base.storage.state import SavedState, default_parameters
from gramian._base.storage.values import decode_fields, encode_fields
from gramian._base.types import Array
from gramian._em.family import SingularComponentError
from gramian._em.loop import Report, State
from gramian._sources import Chunk, Source
from gramian._sources.passes import as_hashable, scramble

# These do not change the iterates. What warm_start changes is recorded as the start.
_FREE_OPTIONS = ("verbose", "verbose_interval", "max_iter", "warm_start")
_BLOCK_CELLS = 2**15
# A save writes every run again. So that many do not take quadratic time, it may wait an iteration
# for each so many runs, but no longer than so many times the last save took.
_RUNS_PER_WAIT = 4
_WAIT_PER_SAVE = 4
_REMEDY = "Delete it to start afresh, or give another path."
_GENERATOR = satisfies(lambda rng: isinstance(rng, np.random.Generator), "a generator")
_SAVED = SavedState({"runs": sequence(either(record(State), TEXT)), "rng": _GENERATOR})


class Checkpoint:
    """The runs of a fit so far. Until it is opened, it saves nothing."""

    def __init__(self) -> None:
        self._path: Path | None = None
        # Text stands for a start that failed.
        self._runs: list[State[Any] | str] = []
        self._begun, self._unsaved, self._due = 0, 0, 0.0

    def open(
        self, path: Any, model: Any, source: Source, rng: np.random.Generator, start: Any
    ) -> None:
        """Take up the file at ``path``, if there is one, and put ``rng`` where that fit had it."""
        path = as_path(path, "checkpoint")
        self._rng, self._identity = rng, _identify(model, source, start)
        if path.is_file() and path.stat().st_size:
            self._restore(path, model, source.n_columns)
        # With no iterations allowed, starts are chosen otherwise, and must not be kept.
        self._path = path if model.max_iter else None
        self.save()

    def begin(self, make: Callable[[], State[Any]]) -> State[Any]:
        """Return the next run as it was saved, or else make it."""
        if self._begun == len(self._runs):
            try:
                self._runs.append(make())
            except SingularComponentError as error:
                self._runs.append(str(error))
            self._save_if_due()
        run, self._begun = self._runs[self._begun], self._begun + 1
        if isinstance(run, str):
            raise SingularComponentError(run)
        return run

    def saving(self, report: Report | None) -> Report | None:
        """Add a save to what follows each iteration."""

        def save_and_report(state: State[Any]) -> None:
            self._save_if_due()
            if report is not None:
                report(state)

        return report if self._path is None else save_and_report

    def _save_if_due(self) -> None:
        self._unsaved += 1
        if self._unsaved >= len(self._runs) // _RUNS_PER_WAIT or time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        if self._path is not None:
            began = time.monotonic()
            arrays: dict[str, Array] = {}
            state = encode_fields({"runs": to_plain(self._runs), "rng": self._rng}, "", arrays)
            content = {"kind": CHECKPOINT, "identity": self._identity, "state": state}
            write_archive(self._path, content, arrays)
            ended = time.monotonic()
            self._unsaved, self._due = 0, ended + _WAIT_PER_SAVE * (ended - began)

    def _restore(self, path: Path, model: Any, n_columns: int) -> None:
        with reading(path, path.stat().st_size) as (header, arrays):
            if header["kind"] != CHECKPOINT:
                raise UnreadableError("is a saved model, not a checkpoint. Give another path.")
            # An option that is newer than the file had its default.
            defaults = default_parameters(model.__class__)
            identity = {name: _describe(defaults[name]) for name in defaults} | header["identity"]
            for name, ours in self._identity.items():
                if (theirs := identity[name]) != ours:
                    raise UnreadableError(
                        f"is the checkpoint of another fit: its {name} was {theirs}, and this "
                        f"one's is {ours}. {_REMEDY}"
                    )
            state = _SAVED.migrate(decode_fields(header["state"], arrays), header["version"])
            known = model.get_params() | {"k": model.n_components, "d": n_columns}
            _SAVED.check(state, **known | model._records)
            state = from_plain(state)
            lengths = [len(run.lower_bounds) for run in state["runs"] if not isinstance(run, str)]
            if (done := max(lengths, default=0)) > model.max_iter:
                raise UnreadableError(
                    f"is {done} iterations into a fit, past max_iter={model.max_iter}. {_REMEDY}"
                )
            self._rng.bit_generator.state = state["rng"].bit_generator.state
            self._runs = state["runs"]


def _identify(model: Any, source: Source, start: Any) -> dict[str, str]:
    """Describe all that decides the iterates."""
    arrays = [part for part in start or () if not isinstance(part, str)]
    options = model.get_params() | model._family_options()
    total = source.reduce(_checksum, operator.add) % 2**64
    return {
        "model": type(model).__name__,
        **{name: _describe(options[name]) for name in options if name not in _FREE_OPTIONS},
        "warm start": _describe(np.concatenate(arrays, axis=None) if arrays else None),
        "data": f"{source.n_columns} columns of {source.dtype} with the checksum {total:016x}",
    }


def _describe(value: Any) -> str:
    if value is None or isinstance(value, str):
        return str(value)
    if isinstance(value, tuple) and all(isinstance(name, str) for name in value):
        return str(sorted(value))
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        return repr(float(value)).removesuffix(".0")
    # A generator has moved on by the time that the call is repeated.
    if isinstance(value, np.random.Generator):
        return f"a Generator on {type(value.bit_generator).__name__}"
    if isinstance(value, np.random.RandomState) or value is np.random:
        return "a RandomState"
    return f"an array with the checksum {hashlib.sha256(_as_bytes(value)).hexdigest()[:16]}"


def _as_bytes(value: Any) -> bytes:
    try:
        return np.asarray(value, "<f8").tobytes()
    except (TypeError, ValueError):  # Labels, or tables of several shapes.
        is_list = np.iterable(value) and not isinstance(value, str | bytes)
        return b",".join(map(_as_bytes, value)) if is_list else str(value).encode()


def _checksum(chunk: Chunk) -> int:
    """Sum a hash of each cell and its place, so that it does not matter how the rows are cut."""
    table = as_hashable(chunk.rows)
    n, d = table.shape
    weight = np.ones(n) if chunk.weight is None else chunk.weight
    parts = [table, weight, *({"labels": np.full(n, -1)} | dict(chunk.extras)).values()]
    total, step = 0, max(_BLOCK_CELLS // d, 1)
    for first in range(0, n, step):
        rows = first + np.flatnonzero(weight[first : first + step])
        values = np.column_stack([part[rows] for part in parts])
        cells = np.where(np.isnan(values), np.nan, values).view(np.uint64)  # NaN's bits vary.
        width = cells.shape[1]
        places = ((chunk.first_row + rows)[:, None] * width + np.arange(width)).astype(np.uint64)
        total += int(scramble(cells ^ scramble(places)).sum())
    return total
