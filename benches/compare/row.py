"""A row of the table: what it measures, how its answers are checked, and its target."""

import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from types import ModuleType
from typing import Any

import numpy as np

from compare.scores import Measure, Score, side_by_side
from compare.timing import Record, Side, race

Check = Callable[[Any, Any], None]


class UnavailableError(Exception):
    """The row cannot run on this machine, and is reported as skipped."""


@dataclass(frozen=True)
class Options:
    runs: int
    peer_seconds: float
    ours_only: bool


@dataclass(frozen=True)
class Outcome:
    ours: str
    peer: str = ""
    # What the target applies to.
    figure: float | None = None
    remarks: Sequence[str] = ()
    scores: Sequence[Score] = ()


@dataclass(frozen=True)
class Row:
    name: str
    # What the manual calls it, in Markdown.
    title: str
    measure: Callable[[Options], Outcome]
    target: float
    # The target is a ceiling on a cost, not a floor under a speed-up.
    at_most: bool = False
    unit: str = "×"
    # It runs only for a pattern that starts with its group, the first word of its name.
    opt_in: bool = False

    def misses(self, figure: float | None) -> bool:
        if figure is None:
            return False
        return figure > self.target if self.at_most else figure < self.target


def agree(tolerance: float) -> Check:
    """Require an array, or each of a tuple, to match relative to its largest entry."""

    def check(ours: Any, theirs: Any) -> None:
        pairs = zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]
        for mine, other in pairs:
            if np.shape(mine) != np.shape(other):
                raise ValueError(f"shapes differ: {np.shape(mine)} and {np.shape(other)}")
            error = np.abs(mine - other).max() / np.abs(other).max()
            if not error <= tolerance:
                raise ValueError(f"answers differ by {error:.1e}, over {tolerance:.0e}")

    return check


def loss_no_higher(ours: float, theirs: float) -> None:
    if not ours <= theirs + 1e-12 * abs(theirs):
        raise ValueError(f"our loss {ours!r} is above the peer's {theirs!r}")


def unchecked(_ours: Any, _theirs: Any) -> None:
    """Accept any answers, for sides that solve different problems or whose scores are shown."""


TO_ROUNDING = agree(1e-8)


def timed(
    name: str,
    title: str,
    sides: Callable[[], Iterator[Side]],
    target: float,
    *,
    check: Check = TO_ROUNDING,
    at_most: bool = False,
    scores: Callable[[Any], dict[Measure, float]] = lambda answer: {},
) -> Row:
    """Make a row whose figure is the fastest peer's time over ours; the inverse if ``at_most``.

    ``sides`` is a generator that yields our side and then the peers, so that nothing is set up
    for a row or a peer that does not run. ``scores`` says how good an answer is.
    """

    def measure(options: Options) -> Outcome:
        chosen = list(islice(sides(), 1 if options.ours_only else None))
        ours, *others = records = race(chosen, options.runs, options.peer_seconds)
        if any(record.seconds <= 0 for record in records):
            raise ValueError("a longer run took less time than its baseline: the machine is busy")
        for other in others:
            check(ours.answer, other.answer)
        peers = [other for other in others if not other.side.aside]
        peer = min(peers, key=lambda record: record.seconds, default=None)
        remarks = [
            _describe(record, with_time=record not in (ours, peer))
            for record in records
            if record.side.remark or record not in (ours, peer)
        ]
        if peer is None:
            return Outcome(duration(ours.seconds), remarks=remarks)
        speed_up = peer.seconds / ours.seconds
        return Outcome(
            duration(ours.seconds),
            f"{peer.side.name}, {duration(peer.seconds)}",
            1 / speed_up if at_most else speed_up,
            remarks,
            side_by_side(scores(ours.answer), scores(peer.answer)),
        )

    return Row(name, title, measure, target, at_most)


def opt_in(rows: Iterable[Row]) -> list[Row]:
    """Mark a group of rows so many that they run only on request, and their peers only briefly."""

    def briefly(row: Row, options: Options) -> Outcome:
        return row.measure(replace(options, peer_seconds=options.peer_seconds / 5))

    return [replace(row, measure=partial(briefly, row), opt_in=True) for row in rows]


def onedal(module: str) -> ModuleType:
    """Import a module of scikit-learn-intelex, or skip the row."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UnavailableError("needs scikit-learn-intelex, which is for x86-64") from error


def _describe(record: Record, with_time: bool) -> str:
    side = record.side
    parts = [duration(record.seconds)] if with_time else []
    if side.remark:
        parts.append(side.remark(record.answer))
    return f"{side.name}: {', '.join(parts)}"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
