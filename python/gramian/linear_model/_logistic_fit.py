"""The steps of a logistic fit: survey the classes, pick a solver, and judge where it stopped."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gramian._base.checks import check_number, listing, name_columns, warn
from gramian._base.memory import check_cells_fit, check_classes_fit
from gramian._base.types import Array, Floats, Form
from gramian._optimize.coordinates import Coordinates, choose_coordinates
from gramian._optimize.descent import DESCENTS, LEAST_RCOND, MOST_ROTATED_COLUMNS, descend
from gramian._optimize.lbfgs import lbfgs
from gramian._optimize.newton import FactoredHessian, newton
from gramian._optimize.objective import Loss, Objective, Outcome, warn_unfinished
from gramian._optimize.proximal import proximal_newton
from gramian._sources import Chunk, Source
from gramian._sources.labels import class_codes
from gramian._stats.affine import Affine
from gramian._stats.classes import gather_classes
from gramian._stats.groups import pool_statistics, source_moments
from gramian._stats.sparse import centre_far_columns
from gramian._stats.summary import NARROW
from gramian.linear_model._inference import Inference
from gramian.linear_model._logistic_errors import logistic_errors
from gramian.linear_model._weighting import count_weighted_rows

# The coefficients up to which Hessians are formed unasked.
MOST_FOR_NEWTON = 1024
# The iterations after which Newton's method takes over from the other solvers.
_HAND_OVER_AFTER = 1000
# L-BFGS is tried first if Newton's method would cost as much as this many of its steps.
_FEWEST_STEPS = 30
_NEWTON_RCOND = 1e-8
PROXIMAL = "proximal-newton"


class LogisticFit(NamedTuple):
    """A fitted model. ``errors`` (k, d + 1) has the intercepts' standard errors last."""

    classes: Array
    affine: Affine
    losses: Floats
    solver: str
    weight: float
    errors: Floats | None
    inference: Inference | None


def fit_logistic(
    source: Source, options: Any, penalty: float, l1: float, warm: Affine | None
) -> LogisticFit:
    """Fit with these L2 and L1 penalties, from ``warm`` if that has the right shape."""
    d, intercept, solver = source.n_columns, bool(options.fit_intercept), options.solver
    solver = PROXIMAL if l1 else solver
    rotatable = MOST_ROTATED_COLUMNS if solver in ("lbfgs", *DESCENTS) else MOST_FOR_NEWTON
    form: Form = "tied" if d <= rotatable or solver == "newton-cholesky" else "diag"
    form = "diag" if l1 else form  # An L1 penalty does not survive a rotation.
    if penalty and solver != "newton-cholesky" and source.is_resident and source.count_rows() < d:
        form = "diag"  # The columns' axes would cost more than the fit, which the penalty steadies.
    # Hessians are dense. Only standard errors, or few columns, are worth them.
    is_robust = options.cov_type != "classical"
    is_exact = d <= NARROW or (not (penalty or l1) and d <= rotatable) or is_robust
    is_sparse = source.is_sparse and not is_exact and solver not in ("newton-cholesky", *DESCENTS)
    if is_sparse:
        source, form, solver = source.keep_sparse(), "diag", PROXIMAL if l1 else "lbfgs"
    elif d > NARROW:
        source = source.converted_once()
    classes, _, moments = gather_classes(source.derive(_blank) if is_sparse else source, form)
    if len(classes) < 2:
        raise ValueError(
            f"y has only 1 class of positive weight, {classes.tolist()[0]!r}. "
            "Give rows of at least two classes."
        )
    remedy = "Merge rare classes, or use a regression if y is a quantity."
    check_classes_fit(len(classes), f"y has {len(classes):,} classes", remedy, d)
    k = len(classes) if len(classes) > 2 else 1
    size = k * (d + 1)
    patience = _HAND_OVER_AFTER
    if solver == "newton-cholesky":
        check_cells_fit(size**2, f"The Hessians of {size} coefficients", 'Use solver="lbfgs".')
    elif solver not in ("lbfgs", PROXIMAL, *DESCENTS):
        may_try = penalty and source.is_resident and options.max_iter is None
        patience = _steps_for_newtons_cost(source.count_rows(), d, k) if may_try else 0
        is_newton = size <= MOST_FOR_NEWTON and patience < _FEWEST_STEPS
        solver = "newton-cholesky" if is_newton else "lbfgs"

    if is_robust:
        _check_robust(options.cov_type, k, size <= MOST_FOR_NEWTON or solver == "newton-cholesky")

    factors = _class_factors(options.class_weight, classes, moments.weight)
    totals = moments.weight if factors is None else moments.weight * factors
    weight = float(totals.sum())
    coordinates = choose_coordinates(
        source.derive(partial(_encode, classes, factors)),
        source_moments(form, source) if is_sparse else pool_statistics(form, moments),
        intercept and options.solver != "liblinear",
        (penalty + l1) * moments.weight.sum() / weight,
        _NEWTON_RCOND if solver == "newton-cholesky" else LEAST_RCOND,
    )
    if is_sparse:
        rows, centre = centre_far_columns(*coordinates[:3])
        coordinates = coordinates._replace(source=rows, centre=centre)
    loss: Loss = "logistic" if k == 1 else "softmax"
    objective = Objective.over(coordinates, loss, intercept, penalty, weight)

    theta = _start(
        objective, coordinates, totals, warm if warm and warm.slopes.shape == (k, d) else None
    )
    if l1:
        shares = _l1_shares(objective, options, k)
        result = proximal_newton(
            objective, l1 * shares, is_sparse, theta, options.tol, options.max_iter
        )
    else:
        result, solver = _minimise(objective, theta, solver, options, patience)
    is_newton = solver == "newton-cholesky"

    errors, inference, verdict = None, None, result
    if not (penalty or l1) and (is_newton or size <= MOST_FOR_NEWTON):
        if not is_newton and result.status != "separated":
            # Gradients alone cannot tell a far minimum from none.
            verdict = newton(objective, result.theta, None, None)
        has_weights = factors is not None or "sample_weight" in source.beside
        count = count_weighted_rows(objective.source, has_weights)
        errors, inference = (
            np.full((k, d + 1), np.inf),
            Inference.of(options, count, weight, intercept),
        )
        if verdict.status not in ("separated", "unbounded"):
            inference, errors = logistic_errors(objective, coordinates, verdict.theta, inference)
            verdict = result
    _report(verdict, solver, objective, coordinates)
    affine = coordinates.to_affine(result.theta * objective.units)
    if l1 and k > 1:  # A common shift is free, and scikit-learn's intercepts sum to 0.
        affine = Affine.about(*affine[:2], affine.at_centre - affine.intercepts.mean())
    return LogisticFit(classes, affine, np.array(result.losses), solver, weight, errors, inference)


def _steps_for_newtons_cost(n: int, d: int, k: int) -> int:
    """Count the steps of L-BFGS that take as long as a whole fit by Newton's method.

    The constants are nanoseconds, from fits of 100 to 20,000 rows of 50 to 1,000 columns.
    """
    return int((k * (d + 1)) ** 2 * (180 + 0.07 * n) / (2e5 + n * d * (0.5 + 0.1 * k)))


def _check_robust(cov_type: str, n_scores: int, has_hessian: bool) -> None:
    if n_scores > 1 and cov_type in ("HC2", "HC3"):
        raise ValueError(
            f'cov_type="{cov_type}" needs one leverage for each row, and so two classes, but y has '
            f'{n_scores}. Use "HC1".'
        )
    if not has_hessian:
        raise ValueError(
            f'cov_type="{cov_type}" needs solver="newton-cholesky" past {MOST_FOR_NEWTON:,} '
            "coefficients."
        )


def _l1_shares(objective: Objective, options: Any, n_scores: int) -> Floats:
    """Return what a unit of L1 penalty on ``coef_`` is on the scaled coefficients."""
    shares = objective.units / objective.weight
    if options.solver != "liblinear":
        shares[-1] = 0
    elif n_scores > 1:
        raise ValueError(
            f'solver="liblinear" takes two classes, but y has {n_scores}. Use solver="auto".'
        )
    elif options.fit_intercept:  # It is the coefficient of a constant column of this value.
        shares[-1] /= options.intercept_scaling
    return shares


def _minimise(
    objective: Objective, theta: Floats, solver: str, options: Any, patience: int
) -> tuple[Outcome, str]:
    """Return where the fit stopped, and which solver took it there."""
    if solver == "newton-cholesky":
        return newton(objective, theta, options.tol, options.max_iter), solver
    # Near separation the loss is so flat in some directions that gradients alone make no way.
    may_hand_over = options.max_iter is None and theta.size <= MOST_FOR_NEWTON
    max_iter = patience if may_hand_over else options.max_iter
    if solver == "lbfgs":
        result = lbfgs(objective, theta, options.tol, max_iter)
    else:
        result = descend(objective, theta, options, max_iter)
    if not may_hand_over or result.status in ("converged", "separated"):
        return result, solver
    rest = newton(objective, result.theta, options.tol, None)
    return rest._replace(losses=result.losses + rest.losses), "newton-cholesky"


def _class_factors(class_weight: Any, classes: Array, totals: Floats) -> Floats | None:
    if class_weight is None:
        return None
    if not isinstance(class_weight, Mapping):
        balanced: Floats = totals.mean() / totals
        return balanced
    labels = classes.tolist()
    unnamed = [label for label in labels if label not in class_weight]
    if unnamed and len(labels) - len(unnamed) < len(class_weight):
        strays = [key for key in class_weight if key not in labels]
        raise ValueError(
            f"class_weight names {listing('class', map(repr, strays))}, which y lacks, and not "
            f"{listing('class', map(repr, unnamed))}. Use the labels in y as its keys."
        )
    for label in labels:
        check_number(f"class_weight[{label!r}]", class_weight.get(label, 1))
        if class_weight.get(label) == 0:
            raise ValueError(f"class_weight[{label!r}] is 0. Drop that class's rows instead.")
    return np.array([class_weight.get(label, 1) for label in labels], np.float64)


def _blank(chunk: Chunk) -> Chunk:
    """Stand one column of zeros in for the rows, where only the classes' weights are wanted."""
    return chunk._replace(rows=np.zeros((len(chunk.rows), 1)))


def _encode(classes: Array, factors: Floats | None, chunk: Chunk) -> Chunk:
    codes, weight = class_codes(chunk, classes), chunk.weight
    if factors is not None:
        weight = factors[codes] if weight is None else factors[codes] * weight
    return chunk._replace(target=codes, weight=weight)


def _start(
    objective: Objective, coordinates: Coordinates, totals: Floats, warm: Affine | None
) -> Floats:
    units, logs = objective.units, np.log(totals)
    levels = logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()
    theta = np.zeros((len(levels), len(units)))
    theta[:, -1] = levels * units[-1]
    if warm is None:
        return theta
    earlier = coordinates.from_affine(warm) / np.where(units > 0, units, np.inf)
    if len(earlier) > 1:
        earlier -= earlier.mean(axis=0)
    return earlier if objective.at(earlier).loss < objective.at(theta).loss else theta


def _report(result: Outcome, solver: str, objective: Objective, coordinates: Coordinates) -> None:
    if result.status == "unfinished":
        warn_unfinished(solver, len(result.losses))
    elif result.status != "converged":
        fault = "Complete separation: the columns tell every row's class"
        if result.status == "unbounded":
            suspects = _separating_columns(objective, coordinates, result.theta)
            fault = f"Quasi-complete separation: the class of some rows follows from {suspects}"
            if objective.ridge.any():
                fault = f"The penalty is too weak to stop a separation of the classes by {suspects}"
        warn(
            f"{fault}, so the loss falls for ever as the coefficients grow, and their sizes mean "
            "nothing. Use a smaller, finite C.",
            ConvergenceWarning,
        )


def _separating_columns(objective: Objective, coordinates: Coordinates, theta: Floats) -> str:
    """Name the columns along which Newton's method would go on."""
    if theta.size > MOST_FOR_NEWTON:
        return "the columns"
    point = objective.at(theta, hessian=True)
    assert point.hessian is not None
    step = FactoredHessian(point.hessian, len(theta)).step(point.gradient)
    mean_squares = coordinates.mean_squares
    if coordinates.axes is not None:
        mean_squares = (np.square(coordinates.axes) * mean_squares[:, None]).sum(axis=0)
    moves = np.abs(coordinates.to_affine(step * objective.units).slopes).max(axis=0) * np.sqrt(
        mean_squares
    )
    return name_columns(np.flatnonzero(moves >= moves.max() / 100), coordinates.source.column_names)
