"""What the linear models share: coefficients that are published raw and applied about a centre."""

from typing import Any

import numpy as np

from gramian._base.checks import check_choice, check_floats, check_integer, check_number
from gramian._base.estimator import HasColumns
from gramian._base.storage.records import record
from gramian._base.storage.rules import NUMBER, array, either
from gramian._sources.estimator import SourceEstimator
from gramian._stats.affine import Affine
from gramian.linear_model._inference import Inference

# The rules for the coefficients of t scores, which users may set by hand, and for their errors.
_SLOPES = either(array("t d", lists=True), array("d", lists=True))
_INTERCEPTS = either(array("t", lists=True), array(""), NUMBER)
COEFFICIENTS = {"coef_": _SLOPES, "intercept_": _INTERCEPTS}
STANDARD_ERRORS = {"coef_stderr_": _SLOPES, "intercept_stderr_": _INTERCEPTS}
STANDARD_ERRORS |= {"inference?": record(Inference)}


class LinearModel(SourceEstimator):
    """An estimator with ``coef_`` and ``intercept_``."""

    fit_intercept: bool
    solver: str
    tol: float | None
    max_iter: int | None
    random_state: Any
    coef_: Any
    intercept_: Any
    coef_stderr_: Any
    _affine: Affine
    # Earlier releases stored none.
    _inference: Inference | None = None

    def _check_shared_options(self, solvers: tuple[str, ...]) -> None:
        check_choice("fit_intercept", self.fit_intercept, (False, True))
        check_choice("solver", self.solver, solvers)
        check_number("tol", self.tol, also=[None])
        if self.max_iter is not None:
            check_integer("max_iter", self.max_iter, least=0)

    def _forget(self, *private: str) -> None:
        """Drop the last fit's attributes, since not every fit sets them all."""
        private += ("_inference",)
        for name in [name for name in vars(self) if name.endswith("_") or name in private]:
            delattr(self, name)

    def _affine_for(self, source: HasColumns) -> Affine:
        self._require_fitted("coef_")
        affine = self._present_affine()
        self._check_columns(source, len(affine.centre))
        return affine

    def _present_affine(self) -> Affine:
        """Return the fitted scores, unless ``coef_`` or ``intercept_`` was since set by hand."""
        slopes, intercepts = np.atleast_2d(self.coef_), np.asarray(self.intercept_)
        fitted: Affine | None = getattr(self, "_affine", None)
        if (
            fitted is not None
            and slopes.dtype.kind == "f"
            and np.array_equal(slopes, fitted.slopes.astype(slopes.dtype, copy=False))
            and (intercepts == fitted.intercepts.astype(slopes.dtype, copy=False)).all()
        ):
            return fitted
        k, d = slopes.shape
        intercepts = np.full(k, intercepts) if intercepts.ndim == 0 else intercepts
        slopes = check_floats("coef_", slopes, (k, d))
        return Affine.about(np.zeros(d), slopes, check_floats("intercept_", intercepts, (k,)))

    def _adapt_counterpart(self, counterpart: Any) -> None:
        # What was set by hand may be a list, and comes without a count of the columns.
        for name in {"coef_", "intercept_", "classes_"} & vars(counterpart).keys():
            setattr(counterpart, name, np.asarray(getattr(counterpart, name))[()])
        counterpart.n_features_in_ = counterpart.coef_.shape[-1]

    def _require_stderr(self, remedy: str) -> None:
        self._require_fitted("coef_")
        if not hasattr(self, "coef_stderr_"):
            raise ValueError(f"This fit has no standard errors, and so no summary. {remedy}")
