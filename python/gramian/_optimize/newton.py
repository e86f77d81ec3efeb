"""Newton's method for the logistic losses, which keeps a Hessian for as long as it serves."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from gramian import _gramian, linalg
from gramian._base.types import Array, Floats
from gramian._optimize.objective import Iterate, Objective, Outcome
from gramian._optimize.secants import dot
from gramian._sources import Chunk, as_source

_MOST_ITERATIONS = 200
_TOLERANCE = 1e-7
# Below this many products a Hessian costs less than the call that makes it.
_CHEAP_HESSIAN = 2**22
# A Hessian is kept while steps are this short, and shrink this fast.
_SHORT_STEP, _FAST_RATIO = 0.2, 0.15
# Steps that do not shrink though they gain less than this have no minimum ahead of them.
_FLAT, _MOST_STALLS = 1e-12, 3
_SEPARATED_LOSS = 1e-8
# The rows that a first fit samples for each coefficient, and at least (logistic-regression-fit).
_SAMPLED_EACH, _LEAST_SAMPLE = 200, 2**14
_MOST_SAMPLED_CELLS = 2**21


class FactoredHessian:
    """A factored Hessian, made definite along the directions that change no probability."""

    def __init__(self, hessian: Floats, k: int) -> None:
        width = len(hessian) // k
        scaled = hessian.copy()
        if k > 1:
            # Adding one vector to every class changes no probability. Give that null direction
            # the mean curvature of its column.
            typical = hessian.diagonal().reshape(k, width).mean(axis=0) / k
            columns = np.arange(width)
            scaled.reshape(k, width, k, width)[:, columns, :, columns] += typical[:, None, None]
        diagonal = scaled.diagonal()
        self._scales = np.where(diagonal > 1e-300, diagonal, np.inf) ** -0.5
        scaled *= self._scales
        scaled *= self._scales[:, None]
        self._k = k
        for damping in 0, 1e-14, 1e-11, 1e-8, 1e-4, len(scaled):
            scaled.flat[:: len(scaled) + 1] = 1 + damping
            try:
                self._factor = _gramian.cholesky(scaled, False, False)
                return
            except linalg.NotPositiveDefiniteError:
                continue
        raise ValueError("The Hessian is not finite. Rescale the columns or the weights.")

    def step(self, gradient: Floats) -> Floats:
        """Return Newton's step, ``-inv(H) @ gradient``."""
        half = _gramian.solve_triangular(
            self._factor, (gradient.ravel() * self._scales)[:, None], True, False
        )
        whole = _gramian.solve_triangular(self._factor.T, half, False, False)
        step: Floats = (whole[:, 0] * -self._scales).reshape(gradient.shape)
        return step - step.mean(axis=0) if self._k > 1 else step

    def whitener(self) -> Floats:
        """Return W (k w, k, w) such that ``WᵀW`` is the inverse, for scores that sum to zero."""
        rows = _gramian.solve_triangular(self._factor, np.diag(self._scales), True, False)
        blocks = np.ascontiguousarray(rows, np.float64).reshape(len(rows), self._k, -1)
        return blocks - blocks.mean(axis=1, keepdims=True) if self._k > 1 else blocks


def newton(objective: Objective, theta: Floats, tol: float | None, max_iter: int | None) -> Outcome:
    """Minimise until the relative error left in the coefficients is under ``tol``."""
    is_cold = max_iter != 0 and not theta[:, :-1].any()
    if is_cold and (sample := sample_of(objective, theta)) is not None:
        cold = sample.at(theta, True)
        found, _, status = _iterate(sample, cold, 1e-2, 20)
        if status == "converged" and (start := objective.at(found)).loss < cold.loss:
            # The first step is as good with the sample's Hessian as with that of all rows.
            start = start._replace(hessian=sample.at(found, True).hessian)
            return _iterate(objective, start, tol, max_iter)
    return _iterate(objective, objective.at(theta, True), tol, max_iter)


def _iterate(
    objective: Objective, point: Iterate, tol: float | None, max_iter: int | None
) -> Outcome:
    tol, n = _TOLERANCE if tol is None else max(tol, 1e-13), objective.source.count_rows()
    is_cheap = n * point.theta.size**2 < _CHEAP_HESSIAN
    losses: list[float] = []
    before, stalls = math.inf, 0
    for _ in range(_MOST_ITERATIONS if max_iter is None else max_iter):
        if point.separates and point.loss < _SEPARATED_LOSS:
            return Outcome(point.theta, losses, "separated")
        if point.hessian is not None:
            hessian = FactoredHessian(point.hessian, len(point.theta))
        step = hessian.step(point.gradient)
        gain = max(-dot(point.gradient, step), 0.0)
        # The Newton decrement, relative to the loss.
        length = math.sqrt(gain / max(point.loss, 1e-300))
        error = max(objective.relative_size(step, point.theta), length)
        ratio, before = error / before, error
        stalls = stalls + 1 if ratio > 0.5 and gain < _FLAT * max(point.loss, 0.01) else 0
        if error <= tol or (error <= 1000 * tol and len(losses) > 1 and ratio * error <= tol):
            return Outcome(point.theta + step, [*losses, point.loss - gain / 2], "converged")
        refresh = is_cheap or not losses or length > _SHORT_STEP or ratio > _FAST_RATIO
        trial = None if stalls >= _MOST_STALLS else objective.line_search(point, step, refresh)
        if trial is None:
            return Outcome(point.theta, losses, "converged" if error < 1e-6 else "unbounded")
        point = trial
        losses.append(point.loss)
    return Outcome(point.theta, losses, "separated" if point.separates else "unfinished")


def sample_of(objective: Objective, theta: Floats) -> Objective | None:
    """Return the objective on a sample of many rows, whose minimum is a few steps from theirs."""
    n, count = objective.source.count_rows(), max(_SAMPLED_EACH * theta.size, _LEAST_SAMPLE)
    if n < 4 * count:
        return None
    count = max(count, min(n // 24, _MOST_SAMPLED_CELLS // theta.shape[1]))
    rows, codes, weight = objective.source.reduce(partial(_draw, count / n), _join)
    # Uneven weights or rare classes can leave a sample with too little to say.
    class_weights = np.bincount(codes, weight, max(len(theta), 2))
    if not class_weights.all() or class_weights.min() < theta.shape[1] * weight.max():
        return None
    return replace(
        objective,
        source=as_source(rows, codes, weight),
        weight=float(weight.sum()),
        # Enough of a penalty that a column which separates only the sample stays small.
        ridge=objective.ridge + (objective.units > 0) / count,
    )


def _draw(share: float, chunk: Chunk) -> tuple[Array, ...]:
    n, random = len(chunk.rows), np.random.default_rng(chunk.first_row)
    picked = np.sort(random.integers(n, size=random.binomial(n, share)))
    if chunk.weight is None:
        return chunk.rows[picked], chunk.target[picked], np.ones(len(picked))
    picked = picked[chunk.weight[picked] > 0]
    return chunk.rows[picked], chunk.target[picked], chunk.weight[picked]


def _join(first: tuple[Array, ...], second: tuple[Array, ...]) -> tuple[Array, ...]:
    return tuple(map(np.concatenate, zip(first, second, strict=True)))
