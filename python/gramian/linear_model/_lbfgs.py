"""L-BFGS, for problems whose Hessian is too large to form."""

from collections import deque

from gramian._types import Floats
from gramian.linear_model._objective import Gauge, Objective, Result, dot

_MOST_ITERATIONS = 10_000
_TOLERANCE = 1e-8
_MEMORY = 12


def lbfgs(objective: Objective, theta: Floats, tol: float | None, max_iter: int | None) -> Result:
    gauge, point = Gauge(objective, _TOLERANCE if tol is None else tol), objective.at(theta)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    losses: list[float] = []
    for _ in range(_MOST_ITERATIONS if max_iter is None else max_iter):
        trial = objective.search(point, _direction(point.gradient, history))
        if trial is None:
            break
        losses.append(trial.loss)
        if status := gauge.judge(trial, point):
            return Result(trial.theta, losses, status)
        move, change = trial.theta - point.theta, trial.gradient - point.gradient
        if (bend := dot(move, change)) > 0:
            history.append((move, change, bend))
        point = trial
    return Result(point.theta, losses, "unfinished")


def _direction(gradient: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    """Apply the inverse Hessian that the last moves imply, by the two-loop recursion."""
    step, shares = -gradient, []
    for move, change, bend in reversed(history):
        shares.append(dot(move, step) / bend)
        step -= shares[-1] * change
    if history:
        _, change, bend = history[-1]
        step *= bend / dot(change, change)
    for (move, change, bend), share in zip(history, reversed(shares), strict=True):
        step += (share - dot(change, step) / bend) * move
    return step
