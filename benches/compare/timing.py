"""The method: a warm-up, then the best of several interleaved runs."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from threadpoolctl import threadpool_limits

# Idle BLAS and OpenMP threads spin for up to 0.2 s, and would slow the next library.
PAUSE_SECONDS = 0.025
MOST_PAUSES = 10
# A faster call is repeated in a loop until it takes this long.
SHORTEST_RUN_SECONDS = 0.02
# A peer this many times slower than the best peer cannot catch up, and runs no more.
HOPELESS = 2.0
# Once our side has taken this long, more runs would say little.
ENOUGH_SECONDS = 5.0


@dataclass(frozen=True, eq=False)
class Side:
    """One library's way to do a row's job."""

    name: str
    call: Callable[[], Any]
    # Turns the call's result into what the sides compare. Not timed.
    answer: Callable[[Any], Any] = lambda result: result
    # The time of one step is (call - baseline) / steps.
    baseline: Callable[[], Any] | None = None
    steps: int = 1
    # A cheaper stand-in for the call in the warm-up.
    warm_up: Callable[[], Any] | None = None
    # Says something about the answer, such as its accuracy.
    remark: Callable[[Any], str] | None = None
    # Shown for comparison, but never the peer of the ratio.
    aside: bool = False


@dataclass
class Record:
    """A side's best times so far, and its answer."""

    side: Side
    # A limit on the threads of every library.
    threads: int | None = None
    best_call: float = math.inf
    best_baseline: float = math.inf
    runs: int = 0
    spent: float = 0.0
    answer: Any = None

    @property
    def seconds(self) -> float:
        baseline = self.best_baseline if self.side.baseline else 0.0
        return (self.best_call - baseline) / self.side.steps

    def run(self) -> None:
        with threadpool_limits(self.threads) if self.threads else nullcontext():
            wait_for_idle_threads()
            start = time.perf_counter()
            if self.side.baseline:
                self.best_baseline = min(self.best_baseline, _time_call(self.side.baseline)[0])
            seconds, result = _time_call(self.side.call)
        self.best_call = min(self.best_call, seconds)
        self.spent += time.perf_counter() - start
        self.runs += 1
        if self.runs == 1:
            self.answer = self.side.answer(result)

    def has_time_for_another_run(self, budget: float) -> bool:
        return self.spent + self.spent / self.runs <= budget


def race(sides: Sequence[Side], runs: int, peer_seconds: float) -> list[Record]:
    """Time our side, the first, up to ``runs`` times, and the others as their time allows."""
    for side in sides:
        (side.warm_up or side.baseline or side.call)()
    ours = Record(sides[0])
    ours.run()
    others = [_first_run(side) for side in sides[1:]]
    for _ in range(runs - 1):
        if ours.spent < ENOUGH_SECONDS:
            ours.run()
        best = min((other.seconds for other in others if not other.side.aside), default=math.inf)
        for other in others:
            matters = other.side.aside or other.seconds <= HOPELESS * abs(best)
            if matters and other.has_time_for_another_run(peer_seconds):
                other.run()
    return [ours, *others]


def _first_run(peer: Side) -> Record:
    """Run a peer on all cores and on one, and keep the faster way.

    NumPy, SciPy and scikit-learn each have a pool of threads, and on few cores the pools can slow
    a small fit tenfold.
    """
    records = Record(peer), Record(peer, threads=1)
    for record in records:
        record.run()
    return min(records, key=attrgetter("best_call"))


def wait_for_idle_threads() -> None:
    for _ in range(MOST_PAUSES):
        before = time.process_time()
        time.sleep(PAUSE_SECONDS)
        if time.process_time() - before < PAUSE_SECONDS / 20:
            return


def _time_call(call: Callable[[], Any]) -> tuple[float, Any]:
    repeats = 1
    while True:
        start = time.perf_counter()
        for _ in range(repeats):
            result = call()
        elapsed = time.perf_counter() - start
        if elapsed >= SHORTEST_RUN_SECONDS:
            return elapsed / repeats, result
        repeats *= 4
