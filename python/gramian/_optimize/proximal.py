"""Proximal Newton, for the logistic losses with an L1 penalty (Lee, Sun and Saunders, 2014).

Each step minimises the loss's quadratic model plus the penalty, by coordinate descent, on a working
set of columns. A few columns have their Hessian formed in a pass. More, or sparse ones, are held.
"""

import operator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from gramian import _gramian
from gramian._base.types import Array, Floats
from gramian._optimize.lasso import Descent, HeldColumns, Quadratic, solve_paths
from gramian._optimize.newton import sample_of
from gramian._optimize.objective import ROUNDING, Iterate, Objective, Outcome, max_norm
from gramian._optimize.secants import dot
from gramian._sources import Chunk
from gramian._sources.subsets import select_columns
from gramian._stats.sparse import SparseSize

_MOST_ITERATIONS = 200
# The share of its penalty by which a coefficient's optimality condition may fail, and on a sample.
_TOLERANCE, _ROUGH = 1e-9, 1.0
# The rounding of a gradient on scaled columns, and the most that it may be taken for.
_NOISE, _MOST_NOISE = 1e-16, 1e-11
_LEAST_JOINING = 128
# A Hessian is formed up to this many coefficients, if this share of their columns is stored.
_MOST_FOR_HESSIAN, _DENSE_SHARE = 1024, 0.2
# Descent on the columns of a softmax is slower, so with enough rows its Hessian pays up to here.
_MOST_FOR_SOFTMAX = 4096
# A Hessian is kept while it shrinks the violations this fast, as it does near the minimum.
_FAST_RATIO = 0.05
# Keeps a curvature positive where every probability has rounded to 0 or 1.
_LEAST_PROBABILITY, _DAMPING = 1e-10, 1e-14
# A quadratic falls by half of what its slope promises. A loss that falls by less needs damping.
_FORETOLD = 0.45
_ARMIJO, _MOST_HALVINGS = 1e-4, 60


def proximal_newton(
    objective: Objective,
    l1: Floats,
    is_sparse: bool,
    theta: Floats,
    tol: float | None,
    max_iter: int | None,
) -> Outcome:
    """Minimise ``objective + sum(l1 * abs(theta))``, with a factor (d + 1,) for each column."""
    solver, is_cold = _Solver(objective, l1, is_sparse), max_iter != 0 and not theta[:, :-1].any()
    is_small = theta.size <= _MOST_FOR_HESSIAN and not is_sparse
    point = None
    if is_cold and is_small and (sample := sample_of(objective, theta)) is not None:
        cold = sample.at(theta)
        point = objective.at(_Solver(sample, l1, False).minimise(cold, _ROUGH, 20).theta)
        point = point if solver.total(point) < cold.loss else None
    tol = _TOLERANCE if tol is None else tol
    most = _MOST_ITERATIONS if max_iter is None else max_iter
    return solver.minimise(point or objective.at(theta), tol, most)


class _Solver:
    """The objective, and the working set with what is known of its curvature."""

    def __init__(self, objective: Objective, l1: Floats, is_sparse: bool) -> None:
        self._objective, self._l1, self._is_sparse = objective, l1, is_sparse
        # The working set ends with the intercept.
        self._columns: Array = np.array([len(l1) - 1])
        # The damping of a step, over the largest violation. It follows how well the model fits.
        self._caution = 1.0
        self._model: _FormedHessian | _HeldHessian | None = None

    def total(self, point: Iterate) -> float:
        return point.loss + dot(self._l1, np.abs(point.theta))

    def minimise(self, point: Iterate, tol: float, most: int) -> Outcome:
        losses: list[float] = []
        before = np.inf
        # The intercept's condition is held to the strictness of the strictest other.
        penalties = self._l1[self._l1 > 0]
        scales = np.where(self._l1 > 0, self._l1, penalties.min() if len(penalties) else 1.0)
        scales, noise = np.minimum(scales, 1), _NOISE
        while True:
            violations = self._violations(point)
            floor = noise * (1 + max_norm(point.theta))
            worst = max_norm((violations - floor).clip(min=0) / scales)
            if worst <= tol:
                return Outcome(point.theta, losses or [self.total(point)], "converged")
            if len(losses) == most:
                return Outcome(point.theta, losses, "unfinished")
            if worst > before / 2 and max_norm(violations) < _MOST_NOISE:
                noise *= 4
            self._choose_columns(point, violations)
            assert self._model is not None
            hessian = self._model.at(
                point.theta.take(self._columns, 1), worst > _FAST_RATIO * before
            )
            # A rough step serves far from the minimum, and a finer one gives superlinear steps.
            largest = max_norm(violations * (violations > tol * scales + floor))
            slack = np.maximum(largest * min(0.1, worst**0.5), scales * tol / 4)
            damping = largest * self._caution * self._model.is_damped
            trial = self._line_search(point, self._step(point, hessian, slack, damping))
            if trial is None:
                status: Any = "converged" if max_norm(violations) < _MOST_NOISE else "unfinished"
                return Outcome(point.theta, losses, status)
            point, before = trial, worst
            losses.append(self.total(point))

    def _violations(self, point: Iterate) -> Floats:
        """Return each coefficient's distance from zero to the subdifferential."""
        theta, gradient = point.theta, point.gradient
        at_zero = (np.abs(gradient) - self._l1).clip(min=0)
        return np.where(theta == 0, at_zero, np.abs(gradient + self._l1 * np.sign(theta)))

    def _choose_columns(self, point: Iterate, violations: Floats) -> None:
        """Keep the working set unless a column outside it should join."""
        is_used, missed = point.theta[:, :-1].any(axis=0), violations.max(axis=0)
        missed[self._columns] = 0
        if self._model is not None and not missed.any():
            return
        excess = np.where(is_used, np.inf, (np.abs(point.gradient) - self._l1).max(axis=0)[:-1])
        excess[self._objective.units[:-1] == 0] = -np.inf
        used = int(np.count_nonzero(is_used))
        # Some that are near their penalty come too, since they may be next.
        count = max(int(np.count_nonzero(excess > -self._l1[:-1] / 2)), 1)
        count = min(count, used + max(used, _LEAST_JOINING))
        chosen = np.sort(np.argpartition(-excess, count - 1)[:count])
        if 2 * count > len(excess) and point.theta.size <= _MOST_FOR_HESSIAN:
            chosen = np.arange(len(excess))  # Which spares picking them out.
        self._columns = np.append(chosen, len(excess))
        objective, size = (
            _restricted(self._objective, self._columns),
            len(point.theta) * (count + 1),
        )
        is_formed = size <= _MOST_FOR_HESSIAN or (
            len(point.theta) > 1 and size <= min(_MOST_FOR_SOFTMAX, objective.source.count_rows())
        )
        if is_formed and self._is_sparse:
            n, d, stored, _ = SparseSize.of(objective.source)
            is_formed = stored >= _DENSE_SHARE * n * d
        self._model = (_FormedHessian if is_formed else _HeldHessian)(objective)

    def _step(self, point: Iterate, hessian: Any, slack: Floats, damping: float) -> Floats:
        assert self._model is not None
        columns, k, shifts = self._columns, len(point.theta), self._model.shifts
        start, ridge = point.theta[:, columns], self._objective.ridge[columns] + damping
        slopes = ridge * start - point.gradient[:, columns] - point.gradient[:, -1:] * shifts
        # What the intercept's condition is left short of comes back in each uncentred column's.
        slack = slack[columns]
        slack[-1] = slack.min() / (2 + 2 * np.abs(shifts).max()) if np.any(shifts) else slack[-1]
        l1, l2, slack = ((each + 0 * start).ravel() for each in (self._l1[columns], ridge, slack))
        problem = Quadratic(hessian, slopes.ravel(), 0.0, start.ravel())
        (path,) = solve_paths(
            [problem], [1], Descent(l1, l2, slack, max_iter=30, is_about_start=True)
        )
        move = path.coefficients(start.size, 0).reshape(start.shape) - start
        move[:, -1] += (move * shifts).sum(axis=1)
        if k > 1:  # Adding a number to every class's intercept changes nothing.
            move[:, -1] -= move[:, -1].mean()
        step = np.zeros_like(point.theta)
        step[:, columns] = move
        return step

    def _line_search(self, start: Iterate, step: Floats) -> Iterate | None:
        """Backtrack until Armijo's condition holds, or rounding hides the change."""
        growth = dot(self._l1, np.abs(start.theta + step) - np.abs(start.theta))
        gain, total = -dot(start.gradient, step) - growth, self.total(start)
        for halvings in range(_MOST_HALVINGS if step.any() else 0):
            share = 0.5**halvings
            point = self._objective.at(start.theta + share * step)
            fall = total - self.total(point)
            if fall >= _ARMIJO * share * gain - ROUNDING * total:
                is_foretold = not halvings and fall >= _FORETOLD * gain - ROUNDING * total
                self._caution *= 0.5 if is_foretold else 4
                return point
        return None


class _FormedHessian:
    """The loss's Hessian on the working set, from a pass."""

    shifts, is_damped = 0.0, False

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._hessian: Floats | None = None

    def at(self, theta: Floats, is_due: bool) -> Any:
        if is_due or self._hessian is None:
            self._hessian = self._objective.at(theta, hessian=True).hessian
            assert self._hessian is not None
            varies = np.tile(self._objective.units > 0, len(theta))
            self._hessian.flat[:: theta.size + 1] += _DAMPING * varies
        return self._hessian


class _HeldHessian:
    """The working set's scaled columns and one for the intercept, with each row's curvature."""

    # Rare columns are often dependent, and their rows too few for a quadratic model to hold far.
    is_damped = True

    def __init__(self, objective: Objective) -> None:
        centre, units = objective.centre, objective.units
        parts = objective.source.reduce(partial(_transposed, centre), operator.add)
        tables, weights = zip(*parts, strict=True)
        self._shares = np.concatenate(weights) / objective.weight
        ones = np.ones((1, len(self._shares)))
        if any(map(sparse.issparse, tables)):
            table = sparse.hstack(tables, "csr") if len(tables) > 1 else tables[0]
            table = sparse.vstack([table, sparse.csr_array(ones)], "csr")
            table.data *= units.repeat(np.diff(table.indptr))
            # These columns are not centred, so their intercept is another.
            self.shifts = np.append(centre, 0) * units
        else:
            table, self.shifts = np.block([[*tables], [ones]]), np.zeros(len(units))
            table *= units[:, None]
        self._held = HeldColumns(table)

    def at(self, theta: Floats, is_due: bool) -> Any:
        slopes = theta.copy()
        slopes[:, -1] -= (theta * self.shifts).sum(axis=1)
        used = np.flatnonzero(slopes.any(axis=0))
        scores, k = self._held.scores(slopes[:, used], used), len(theta)
        scores = np.vstack([scores, np.zeros_like(scores)]) if k == 1 else scores
        chances = _gramian.softmax(
            np.array(scores.T, order="C"), np.zeros(len(scores)), "probability"
        )
        chances = np.add(chances.T, _LEAST_PROBABILITY, order="C")
        chances /= 1 + len(chances) * _LEAST_PROBABILITY
        if k == 1:
            return self._held.hessian(chances[:1] * chances[1] * self._shares)
        return self._held.hessian(chances * self._shares, chances)


def _restricted(objective: Objective, columns: Array) -> Objective:
    """Return the loss alone, on these columns, of which the last is the intercept's."""
    source = select_columns(objective.source, columns[:-1])
    centre, units = objective.centre[columns[:-1]], objective.units[columns]
    return replace(objective, source=source, centre=centre, units=units, ridge=0 * units)


def _transposed(centre: Floats, chunk: Chunk) -> list[tuple[Any, Floats]]:
    weight = np.ones(chunk.rows.shape[0]) if chunk.weight is None else chunk.weight.copy()
    return [(HeldColumns.of(chunk, centre).table, weight)]
