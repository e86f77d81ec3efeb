"""What the lasso and the cross-validated regressions share."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from gramian import _gramian
from gramian._base.checks import check_choice, check_integer, check_number, name_columns, warn
from gramian._base.storage.records import record
from gramian._base.types import Array, DataLike, Floats
from gramian._optimize.lasso import MOST_ITERATIONS, Descent, Path
from gramian._sources import as_source
from gramian._stats.affine import Affine
from gramian.linear_model._base import COEFFICIENTS, LinearModel
from gramian.linear_model._effects import predict_chunk, r_squared
from gramian.linear_model._equations import Equations

# The share of the L1 penalty by which the optimality conditions of a default fit may fail.
_SLACK = 1e-11
# A penalty under this share of a slope's terms is lost in rounding, as is an eigenvalue of the
# correlations under the second.
_RESOLVED, _DEPENDENT = 1e-13, 1e-14
FITTED = {"affine": record(Affine), **COEFFICIENTS}


class PenalisedRegressor(RegressorMixin, LinearModel):
    """A regression with neither group effects nor standard errors."""

    def predict(self, X: DataLike) -> Array:
        """Return ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        y : ndarray of shape (n,) or (n, t)
        """
        source = as_source(X).keep_sparse()
        values = source.predict(self._affine_for(source).apply)
        return values[:, 0] if np.ndim(self.coef_) == 1 else values

    def score(
        self, X: DataLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the R² of the predictions, averaged over the targets.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,) or (n, t)
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        score : float
        """
        source = self._source_with_target(X, y, sample_weight).keep_sparse()
        return r_squared(source, partial(predict_chunk, self._affine_for(source), None))

    def _store(self, affine: Affine, is_flat: bool, dtype: np.dtype[Any]) -> None:
        self._forget()
        self._affine, slopes = affine, affine.slopes.astype(dtype)
        # As in scikit-learn, even if y is a column.
        self.coef_ = slopes[0] if len(slopes) == 1 else slopes
        intercepts = affine.intercepts.astype(dtype)[0 if is_flat else slice(None)]
        self.intercept_ = intercepts if self.fit_intercept else 0.0


def check_descent(options: Any) -> None:
    """Check the arguments that the estimators with coordinate descent share."""
    for name in ("fit_intercept", "copy_X", "positive"):
        check_choice(name, getattr(options, name), (False, True))
    if np.ndim(options.precompute) != 2:
        check_choice("precompute", options.precompute, (False, True, "auto"))
    check_choice("selection", options.selection, ("cyclic", "random"))
    check_number("tol", options.tol, also=[None])
    if options.max_iter is not None:
        check_integer("max_iter", options.max_iter, least=1)


def elastic_net(options: Any, l1_ratio: float, slack: float = _SLACK) -> Descent:
    """Return the penalty for each unit of alpha, and the stop that an estimator asks for."""
    most = int(options.max_iter or MOST_ITERATIONS)
    positive, gap = bool(options.positive), float(options.tol or 0)
    return Descent(l1_ratio, 1 - l1_ratio, slack * l1_ratio, positive, gap, most)


def warn_unless_converged(paths: Iterable[Path]) -> None:
    if unfinished := [path for path in paths if not path.is_converged]:
        warn(
            f"Coordinate descent did not converge in {max(unfinished[0].iterations)} iterations: "
            f"the duality gap is {max(path.gaps.max() for path in unfinished):.3g}. "
            "Raise max_iter, tol or the penalty.",
            ConvergenceWarning,
        )


def warn_of_rounding(
    equations: Equations, slopes: Floats, alpha: float, names: tuple[str, ...] | None
) -> None:
    """Say if the products of the columns were too coarse to find these slopes (t, d) from."""
    if equations.swamped:
        warn(
            f"The mean is over a million deviations in {name_columns(equations.swamped, names)}. "
            "Without an intercept, rounding then hides the variation from coordinate descent, and "
            "the fit may be far from the optimum. Use fit_intercept=True, or subtract the offsets.",
            ConvergenceWarning,
        )
    elif (column := _unresolved_column(equations, slopes, alpha)) is not None:
        warn(
            f"The earlier columns give {name_columns([column], names)} to seven digits, and the "
            "penalty is too weak to choose among them, so the fit may be far from the optimum. "
            "Centre a column before taking its powers, drop copies, or raise the penalty.",
            ConvergenceWarning,
        )


def _unresolved_column(equations: Equations, slopes: Floats, alpha: float) -> int | None:
    """Find a dependent column among those whose penalty is lost in rounding."""
    if not isinstance(gram := equations.hessian, np.ndarray):
        return None
    lengths = np.sqrt(gram.diagonal().clip(min=0))
    size = (np.sqrt(equations.squares) + (np.abs(slopes) * lengths).sum(axis=1)).max()
    weak = np.flatnonzero(alpha < _RESOLVED * size * lengths)
    if len(weak) < 2:
        return None
    correlations = gram[np.ix_(weak, weak)] / lengths[weak] / lengths[weak, None]
    np.fill_diagonal(correlations, 1 - _DEPENDENT)
    try:
        _gramian.cholesky(correlations, False, False)
    except _gramian.NotPositiveDefiniteError as error:
        return int(weak[error.pivot])
    return None
