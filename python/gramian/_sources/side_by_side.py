"""Several computations at once: on threads of their own, or on the same passes over the rows."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

from gramian import _gramian
from gramian._sources.base import Chunk, Result, Source, _Derived, run_on_chunk


def on_threads(tasks: Sequence[Callable[[], Result]], threads: int) -> list[Result]:
    """Return the results of tasks that spend their time in the core, without the GIL."""
    if min(threads, len(tasks)) == 1:
        return [task() for task in tasks]
    with _pool(threads) as pool:
        futures = [pool.submit(copy_context().run, task) for task in tasks]
        return [future.result() for future in futures]


def on_shared_passes(tasks: Sequence[Callable[[Source], Result]], source: Source) -> list[Result]:
    """Return the results of tasks that call ``reduce``. One read of the rows serves all of them.

    Each task has a thread, only so that it can wait for the others. The caller makes the passes.
    """
    if source.is_resident or len(tasks) == 1:
        return [task(source) for task in tasks]
    readers = [_Reader(source) for _ in tasks]
    with _pool(len(tasks)) as pool:
        try:
            futures = [
                pool.submit(copy_context().run, reader.run, task)
                for reader, task in zip(readers, tasks, strict=True)
            ]
            waiting = readers
            while asked := {reader: wish for reader in waiting if (wish := reader.requests.get())}:
                waiting, (functions, merges) = list(asked), zip(*asked.values(), strict=True)
                gather = partial(_gather_each, functions, source.column_names)
                results = source.reduce(gather, partial(_merge_each, merges))
                for reader, result in zip(waiting, results, strict=True):
                    reader.results.put(result)
        finally:
            for reader in readers:
                reader.results.put(KeyboardInterrupt())
        return [future.result() for future in futures]


@contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Give threads whose work ends at its next call of the core, after an error or Ctrl-C."""
    stop = _gramian.StopFlag()
    pool = ThreadPoolExecutor(threads, "gramian", stop.watch)
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


class _Reader(_Derived):
    """A source that hands each pass to another thread."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, Chunk._make)
        self._counts = source.count_samples(), source.count_rows()
        self.requests, self.results = SimpleQueue[Any](), SimpleQueue[Any]()

    def run(self, task: Callable[[Source], Result]) -> Result:
        try:
            return task(self)
        finally:
            self.requests.put(None)

    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        self.requests.put((function, merge))
        result: Result = self.results.get()
        if isinstance(result, BaseException):
            raise result
        return result

    def count_samples(self) -> float:
        return self._counts[0]

    def count_rows(self) -> int:
        return self._counts[1]


# One task's error, such as that of a wild step, is its own to handle.


def _gather_each(functions: Sequence[Any], names: tuple[str, ...] | None, chunk: Chunk) -> Any:
    return [_or_error(run_on_chunk, function, chunk, names) for function in functions]


def _merge_each(merges: Sequence[Any], first: Sequence[Any], second: Sequence[Any]) -> Any:
    return list(map(_or_error, merges, first, second))


def _or_error(function: Callable[..., Any], *arguments: Any) -> Any:
    if errors := [argument for argument in arguments if isinstance(argument, ValueError)]:
        return errors[0]
    try:
        return function(*arguments)
    except ValueError as error:
        return ValueError(*error.args)
