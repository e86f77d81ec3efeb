"""Least squares, with or without a ridge, in which no coefficient may be negative."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gramian._base.rounding import Doubts, judge_columns
from gramian._base.types import Floats, Statistics
from gramian._optimize.lasso import MOST_ITERATIONS, Descent, solve_paths
from gramian._stats.affine import Affine
from gramian._stats.doubled import Doubled
from gramian._stats.summary import WideRows
from gramian.linear_model import _direct
from gramian.linear_model._equations import AllRows, Equations, HeldRows
from gramian.linear_model._penalised import warn_unless_converged
from gramian.linear_model._summary import RegressionData

# An L1 penalty that no slope can pass, for the columns that hold only rounding.
_BARRED = 1e300


def positive_from_summary(
    data: RegressionData, options: _direct.SolveOptions, estimator: Any, columns: Any
) -> tuple[Affine, int]:
    """Return the fit and its iterations."""
    equations = Equations.of(data, columns.n_columns, options.intercept)
    if isinstance(data, WideRows):
        squares = _mean_squares(data.columns, options.intercept)
    else:
        squares = equations.hessian.diagonal()
    slopes, iterations = _descend(equations, squares, options.penalties, estimator, columns)
    if isinstance(data, Doubled):
        for target, own in enumerate(slopes):
            _refine(own, data, target, options)
    return equations.affine(slopes), iterations


def positive_from_rows(
    rows: AllRows, penalties_of: Callable[[int], Floats], estimator: Any, columns: Any
) -> tuple[Affine, int]:
    """Do the same without a (d, d) matrix."""
    intercept = bool(estimator.fit_intercept)
    equations, squares = (
        HeldRows.of(rows, intercept).equations(),
        _mean_squares(rows.moments, intercept),
    )
    penalties = penalties_of(len(equations.cross))
    slopes, iterations = _descend(equations, squares, penalties, estimator, columns)
    return equations.affine(slopes), iterations


def _mean_squares(moments: Statistics, intercept: bool) -> Floats:
    offsets = moments.mean[0] * (not intercept)
    return np.asarray(moments.scatter[0] / moments.weight[0] + np.square(offsets))


def _descend(
    equations: Equations, squares: Floats, penalties: Floats, estimator: Any, columns: Any
) -> tuple[Floats, int]:
    (t, d), most = equations.cross.shape, estimator.max_iter or MOST_ITERATIONS
    slopes, iterations = np.empty((t, d)), 1
    for penalty in np.unique(penalties).tolist():
        l1, targets = np.zeros(d), np.flatnonzero(penalties == penalty).tolist()
        if not penalty:
            centre = equations.centre.sum(axis=0)[:d]
            rounding, suspects = judge_columns(centre, squares[:d], columns.dtype)
            Doubts(suspects).report(columns.column_names)
            l1[rounding] = _BARRED
        descent = Descent(l1, penalty / equations.weight, positive=True, max_iter=most)
        paths = solve_paths([equations.quadratic(target) for target in targets], [1.0], descent)
        warn_unless_converged(paths)
        slopes[targets] = [path.coefficients(d, 0) for path in paths]
        iterations = max(iterations, *(path.iterations[0] for path in paths))
    return slopes, iterations


def _refine(slopes: Floats, data: Doubled, target: int, options: _direct.SolveOptions) -> None:
    """Solve again on the chosen columns in doubled precision, and keep that if it is feasible."""
    if not len(chosen := np.flatnonzero(slopes)):
        return
    used = np.append(chosen, len(slopes) + target)
    mean, scatter = data.mean.take(used, 1), data.scatter.take(used, 1).take(used, 2)
    own = options._replace(penalties=options.penalties[target : target + 1])
    (refined,) = _direct.solve(Doubled(data.weight, mean, scatter), own).affine.slopes
    if refined.min() >= 0:
        slopes[chosen] = refined
