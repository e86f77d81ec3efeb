"""The EM loop, over any source and any family of components."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from gramian._base.storage import rules
from gramian._base.storage.records import record, stored
from gramian._em.family import AnyStatistics, Chart, Family, Iterate, Parameters, Steps
from gramian._em.quasi_newton import climb
from gramian._em.squarem import STRIDE_GROWTH, squarem_cycle

# Of the mean log-likelihood.
LEAST_GAIN = 1e-7
_CALM_CYCLES = 3
# Rounding in a floored covariance moves the likelihood by up to this, without raising the best.
_JITTER = 1e-5
# A plain step is the last if it gains less than rounding, or than this share of the coarse stop.
_ROUNDING, _NEGLIGIBLE_SHARE = 1e-14, 0.1
# The coarse stop looks only so many cycles ahead: what is slower than that is not worth the wait.
_COARSE_HORIZON = 3
# A fit that needs more cycles than this has a flat likelihood, where a quasi-Newton run is quicker.
_QUICK_CYCLES = 15


@stored(
    "em_state",
    parameters=rules.given("parameters"),
    statistics=rules.maybe(rules.given("statistics")),
    lower_bound=rules.NUMBER,
    lower_bounds=rules.sequence(rules.NUMBER),
    converged=rules.FLAG,
    path=rules.maybe(record(Iterate)),
    stride_limit=rules.POSITIVE,
    calm_cycles=rules.COUNT,
)
@dataclass
class State(Generic[Parameters]):
    """All that EM carries from one iteration to the next, as plain arrays and numbers."""

    parameters: Parameters
    # Of the last pass that counted.
    statistics: AnyStatistics = None
    lower_bound: float = -math.inf
    lower_bounds: list[float] = field(default_factory=list)
    converged: bool = False
    # The rest is for tol="auto". The path is the latest iterate. It is at `parameters`, unless a
    # floor or shrinkage has cost it some likelihood, which it must win back before they follow.
    path: Iterate[Parameters] | None = None
    stride_limit: float = STRIDE_GROWTH
    calm_cycles: int = 0


class Stop(NamedTuple):
    """When tol="auto" stops, by the gain a row that is estimated to be still to come."""

    # While polishing, it must stay under this for a few cycles.
    fine: float = LEAST_GAIN
    polish_cycles: float = math.inf
    # After that it is enough to be under this once.
    coarse: float = 0.0


Report = Callable[[State[Any]], None]


def iterate(
    steps: Steps[Parameters],
    state: State[Parameters],
    tol: float | str,
    max_iter: int,
    stop: Stop,
    report: Report | None = None,
) -> State[Parameters]:
    """Advance ``state``, in place, until it converges or has had ``max_iter`` iterations.

    With a number for ``tol`` an iteration is one step, and the last changes the objective by less.
    With "auto" it is a cycle of a few, and ``stop`` says which is the last.
    """
    while len(state.lower_bounds) < max_iter and not state.converged:
        if isinstance(tol, str):
            _cycle(steps, state, stop)
        else:
            _plain_step(steps, state, tol)
        state.lower_bounds.append(state.lower_bound)
        if report is not None:
            report(state)
    return state


def collapsed(family: Family[Parameters], state: State[Parameters]) -> list[int]:
    return [] if state.statistics is None else family.collapsed(state.statistics, state.parameters)


def _plain_step(steps: Steps[Parameters], state: State[Parameters], tol: float) -> None:
    current = steps.expect(state.parameters)
    state.converged = bool(abs(current.likelihood - state.lower_bound) < tol)
    state.parameters = steps.maximise(current)
    _, state.statistics, state.lower_bound = current


def _cycle(steps: Steps[Parameters], state: State[Parameters], stop: Stop) -> None:
    is_first, family = state.path is None, steps.family
    coarse = 0.0 if len(state.lower_bounds) < stop.polish_cycles else stop.coarse
    start = state.path or steps.expect(state.parameters)
    # Hard assignment moves in jumps, which have no trend to follow.
    chart: Chart[Parameters] | None = None if family.hard else family.chart
    ahead, ascends = start, family.ascends
    is_slow = len(state.lower_bounds) >= _QUICK_CYCLES
    if chart and is_slow and ascends and not collapsed(family, state):
        ahead = climb(steps, chart, start, max(stop.fine, coarse))
    # Where even the coarse stop nears a nat a row, rows are assigned outright, and no slow drift
    # follows a small step.
    negligible = max(min(max(_NEGLIGIBLE_SHARE, coarse), 1) * coarse, _ROUNDING)
    state.path, state.stride_limit, cycles_to_come = squarem_cycle(
        steps, chart, ahead, state.stride_limit, negligible
    )
    gain, climbed = (
        abs(state.path.likelihood - ahead.likelihood),
        ahead.likelihood - start.likelihood,
    )
    # A start may lie under the floor, and so be likelier than anything that is allowed.
    if is_first or state.path.likelihood >= state.lower_bound or not ascends:
        state.parameters, state.statistics, state.lower_bound = state.path
    remaining = climbed + gain * cycles_to_come
    is_jitter = state.path.likelihood < state.lower_bound and climbed + gain < _JITTER
    state.calm_cycles = state.calm_cycles + 1 if remaining < stop.fine or is_jitter else 0
    is_near = climbed + gain * min(cycles_to_come, _COARSE_HORIZON) < coarse
    state.converged = state.calm_cycles >= _CALM_CYCLES or remaining == 0 or is_near
