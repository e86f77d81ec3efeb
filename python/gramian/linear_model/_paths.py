"""The coefficients of the lasso and the elastic net, over a range of penalties."""

from __future__ import annotations

from numbers import Integral
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.checks import check_floats, check_integer, check_number
from gramian._base.types import DataLike, Floats, Seed
from gramian._optimize.lasso import solve_paths
from gramian._sources import Source, as_source
from gramian.linear_model._equations import AllRows, Equations, HeldRows, plain_moments, suits_rows
from gramian.linear_model._penalised import (
    check_descent,
    elastic_net,
    warn_of_rounding,
    warn_unless_converged,
)
from gramian.linear_model._summary import RegressionSummary, gather

# The grid of a target that no column explains, as in scikit-learn.
_LEAST_ALPHA = float(np.finfo(np.float64).resolution)


def enet_path(
    X: DataLike,
    y: ArrayLike | None = None,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: int | ArrayLike | None = 100,
    precompute: bool | str | ArrayLike = "auto",
    Xy: ArrayLike | None = None,  # noqa: N803
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    fit_intercept: bool = False,
    sample_weight: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    selection: str = "cyclic",
    random_state: Seed = None,
) -> tuple[Any, ...]:
    """Fit ``ElasticNet`` at many penalties, from one pass over tall data.

    Parameters
    ----------
    X : array-like of shape (n, d)
    y : array-like of shape (n,)
    l1_ratio, positive, tol, max_iter
        As in ``ElasticNet``.
    eps, alphas
        As in ``ElasticNetCV``.
    n_alphas : int, optional
        scikit-learn's older way to give the number of penalties.
    coef_init : array-like of shape (d,), optional
        Where the first fit starts.
    return_n_iter : bool, default=False
    fit_intercept : bool, default=False
        Whether to centre. Like scikit-learn's function, this by default does not.
    sample_weight : array-like of shape (n,), optional
        How many times each row counts.
    precompute, Xy, copy_X, verbose, check_input, selection, random_state
        scikit-learn's options, which change nothing here.

    Returns
    -------
    alphas : ndarray of shape (a,)
        In falling order.
    coefs : ndarray of shape (d, a)
    dual_gaps : ndarray of shape (a,)
    n_iters : list of int
        Only with ``return_n_iter``.

    Examples
    --------
    >>> from gramian import enet_path
    >>> enet_path([[-1], [1]], [-4, 4], alphas=[8, 2])[1]
    array([[0. , 1.5]])
    """
    options = SimpleNamespace(**locals())
    check_descent(options)
    check_number("l1_ratio", l1_ratio, most=1)
    if n_alphas is not None and (alphas is None or isinstance(alphas, Integral)):
        alphas = check_integer("n_alphas", n_alphas, least=1)
    alphas = check_grid(100 if alphas is None else alphas, eps, [l1_ratio])
    source = as_source(X, y, sample_weight, real_target=True)
    if not source.has_target:
        raise ValueError("A path requires y to be passed, but the target y is None.")
    d, intercept = source.n_columns, bool(fit_intercept)
    if suits_rows(source):
        equations = HeldRows.of(AllRows.of(source), intercept).equations()
    else:
        equations = Equations.of(gather_plainly(source).compact(d), d, intercept)
    require_one_target(equations, "A path", "Follow each target's path by itself.")
    grid = alpha_grid(alphas, eps, equations, l1_ratio, positive)
    start = None if coef_init is None else check_floats("coef_init", coef_init, (d,))
    (path,) = solve_paths([equations.quadratic(0, start)], grid, elastic_net(options, l1_ratio))
    warn_unless_converged([path])
    warn_of_rounding(equations, path.coefficients(d, -1)[None], grid[-1], source.column_names)
    found = grid, path.coefficients(d).T.astype(source.dtype, copy=False), path.gaps
    return (*found, path.iterations) if return_n_iter else found


def lasso_path(X: DataLike, y: ArrayLike | None = None, **options: Any) -> tuple[Any, ...]:
    """Fit ``Lasso`` at many penalties, from one pass over tall data.

    Parameters
    ----------
    X : array-like of shape (n, d)
    y : array-like of shape (n,)
    **options
        Those of ``enet_path``, but for ``l1_ratio``.

    Returns
    -------
    alphas, coefs, dual_gaps : ndarray
        As ``enet_path`` does.

    Examples
    --------
    >>> from gramian import lasso_path
    >>> lasso_path([[-1], [1]], [-4, 4], alphas=3, eps=0.25)[:2]
    (array([4., 2., 1.]), array([[0., 2., 3.]]))
    """
    return enet_path(X, y, l1_ratio=1.0, **options)


def gather_plainly(source: Source) -> RegressionSummary:
    return gather(source, moments=plain_moments)


def require_one_target(equations: Equations, subject: str, remedy: str) -> None:
    if (count := len(equations.cross)) > 1:
        raise ValueError(
            f"{subject} takes one target, but y has {count} columns, and multi-task penalties are "
            f"not supported. {remedy}"
        )


def check_grid(alphas: Any, eps: float, l1_ratios: list[float]) -> int | Floats:
    """Return the number of penalties, or the penalties in falling order."""
    check_number("eps", eps)
    if not eps:
        raise ValueError("eps must be positive, not 0.")
    if not isinstance(alphas, Integral):
        return np.sort(check_alphas(alphas))[::-1].copy()
    if 0 in l1_ratios:
        raise ValueError("With l1_ratio=0 no penalty makes all coefficients zero. List the alphas.")
    return check_integer("alphas", alphas, least=1)


def check_alphas(alphas: Any) -> Floats:
    if np.ndim(alphas) != 1 or not len(alphas):
        raise ValueError(f"alphas must list at least one penalty, not be {alphas!r}.")
    for index, alpha in enumerate(np.asarray(alphas, object).tolist()):
        check_number(f"alphas[{index}]", alpha)
    return np.array(alphas, np.float64)


def alpha_grid(
    alphas: int | Floats, eps: float, equations: Equations, l1_ratio: float, positive: bool
) -> Floats:
    """Go down in equal ratios from the least penalty at which every coefficient is zero."""
    if not isinstance(alphas, int):
        return alphas
    largest = (equations.cross if positive else np.abs(equations.cross)).max() / l1_ratio
    if largest <= 0:
        return np.full(alphas, _LEAST_ALPHA)
    return np.geomspace(largest, largest * eps, alphas)
