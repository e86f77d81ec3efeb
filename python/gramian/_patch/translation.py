"""Where an option or a fitted attribute means one thing in scikit-learn and another in gramian.

Options pass through with scikit-learn's defaults, not ours, so that the model is the one that the
program was written for. An estimator needs an entry here only if that is not enough.
"""

from typing import Any

import numpy as np
import sklearn

from gramian._base.counterparts import shared_attributes
from gramian._sources.libraries import is_sparse

Named = dict[str, Any]
_RELEASE = tuple(int(part) for part in sklearn.__version__.split(".")[:2])

_EARLY = "max_iter may stop the fit early, at a point that depends on the solver"
# Past this many columns, and with fewer rows for each, L-BFGS beat Newton's method in timings.
_NARROW, _TALL = 200, 10


class RefusalError(BaseException):
    """The call belongs to scikit-learn, for this reason.

    It is no ``Exception``, which a search inside a fit would take for one failed candidate.
    """


def _refuse_if(condition: Any, reason: str) -> None:
    if condition:
        raise RefusalError(reason)


class Translation:
    """Passes options and attributes through as they are."""

    def options(self, given: Named, defaults: Named, X: Any) -> Named:
        """Return gramian's options for scikit-learn's, or refuse them."""
        return given

    def attributes(self, ours: Any, model: Any, X: Any) -> Named:
        """Return what scikit-learn's ``fit`` would set on ``model``, or refuse our fit."""
        return shared_attributes(ours)


class _Decomposition(Translation):
    def options(self, given: Named, defaults: Named, X: Any) -> Named:
        solver, count = given.get("svd_solver") or given["algorithm"], given["n_components"]
        if solver in ("arpack", "randomized") or is_sparse(X):
            # There scikit-learn has another default count, and refuses some that we take.
            most = min(np.shape(X)) - (solver != "randomized")
            is_plain = isinstance(count, int | np.integer) and 1 <= count <= most
            _refuse_if(not is_plain, f"n_components={count!r} is special to this solver")
        return given


class _PCA(_Decomposition):
    def attributes(self, ours: Any, model: Any, X: Any) -> Named:
        solver = "full" if model.svd_solver == "auto" else model.svd_solver
        return shared_attributes(ours) | {"_fit_svd_solver": solver}


class _Discriminant(Translation):
    def options(self, given: Named, defaults: Named, X: Any) -> Named:
        _refuse_if(_RELEASE < (1, 9), "before scikit-learn 1.9, scatters had other divisors")
        is_shrunk = given["shrinkage"] is not None or given["covariance_estimator"] is not None
        _refuse_if(given["solver"] == "svd" and is_shrunk, 'solver="svd" takes no shrinkage')
        return given


class _LDA(_Discriminant):
    def options(self, given: Named, defaults: Named, X: Any) -> Named:
        _refuse_if(given["priors"] is not None, "scikit-learn pools and centres by the priors")
        _refuse_if(given["solver"] == "eigen", 'solver="eigen" defines transform differently')
        return super().options(given, defaults, X)

    def attributes(self, ours: Any, model: Any, X: Any) -> Named:
        if model.solver == "svd":
            shares = ours.explained_variance_ratio_
            _refuse_if(shares[-1] <= model.tol**2 * shares[0], "the classes' means are collinear")
            return shared_attributes(ours)
        found = shared_attributes(ours, without=("xbar_", "scalings_", "explained_variance_ratio_"))
        if len(ours.classes_) > 2:  # Our scores are about the data's mean, and these about zero.
            means, dtype = ours._gaussians.means, ours.coef_.dtype
            whitened = ours._whiten(means)
            intercepts = np.log(ours.priors_) - np.square(whitened).sum(axis=1) / 2
            found["coef_"] = ours._to_slopes(whitened).astype(dtype)
            found["intercept_"] = intercepts.astype(dtype)
        return found


class _QDA(_Discriminant):
    def options(self, given: Named, defaults: Named, X: Any) -> Named:
        ignored = {"reg_param": 0.0} if given["solver"] == "eigen" else {}
        return super().options(given, defaults, X) | ignored

    def attributes(self, ours: Any, model: Any, X: Any) -> Named:
        found = shared_attributes(ours)
        _refuse_if(np.min(found["scalings_"]) <= model.tol, "a class has a variance under tol")
        return found


class _LinearRegression(Translation):
    def options(self, given: Named, defaults: Named, X: Any) -> Named:
        return given | {"tol": None} if is_sparse(X) else given  # There it only stops a solver.

    def attributes(self, ours: Any, model: Any, X: Any) -> Named:
        is_dense_svd = not (is_sparse(X) or model.positive)
        return shared_attributes(ours, without=() if is_dense_svd else ("rank_", "singular_"))


class _Ridge(Translation):
    def options(self, given: Named, defaults: Named, X: Any) -> Named:
        solver = given["solver"]
        _refuse_if(
            given["max_iter"] is not None and solver not in ("auto", "cholesky", "svd"), _EARLY
        )
        is_apt = solver == "auto" or (solver == "lbfgs") == bool(given["positive"])
        _refuse_if(not is_apt, f"solver={solver!r} does not go with positive={given['positive']}")
        return given | {"tol": None, "max_iter": None}

    def attributes(self, ours: Any, model: Any, X: Any) -> Named:
        found = shared_attributes(ours) | {"n_iter_": None}
        if model.solver != "auto":
            found["solver_"] = model.solver
        if model.solver in ("lsqr", "sag", "saga"):
            found["n_iter_"] = np.full(len(np.atleast_2d(ours.coef_)), ours.n_iter_, np.int32)
        return found


class _Penalised(Translation):
    def options(self, given: Named, defaults: Named, X: Any) -> Named:
        is_routed = "cv" in given and sklearn.get_config()["enable_metadata_routing"]
        _refuse_if(is_routed, "metadata is routed to its splitter or scorer")
        if "gcv_mode" in given:
            _refuse_if(given["gcv_mode"] == "svd" and is_sparse(X), 'gcv_mode="svd" is for dense X')
            return given
        _refuse_if(given["max_iter"] < defaults["max_iter"], _EARLY)
        _refuse_if(np.ndim(given["precompute"]), "precompute is a matrix")
        _refuse_if(given.get("alpha") == 0, "scikit-learn warns of alpha=0")
        return given | {"tol": None}

    def attributes(self, ours: Any, model: Any, X: Any) -> Named:
        used, asked = (getattr(each, "l1_ratio", 1) for each in (ours, model))
        _refuse_if(not np.array_equal(used, asked), "its l1_ratio was set by hand")
        return shared_attributes(ours)


class _LogisticRegression(Translation):
    def options(self, given: Named, defaults: Named, X: Any) -> Named:
        solver, penalty = given["solver"], given["penalty"]
        _refuse_if(given["max_iter"] < defaults["max_iter"], _EARLY)
        has_l1 = penalty in ("l1", "elasticnet") or given["l1_ratio"]
        if solver == "liblinear":  # It penalises the intercept, so it names a model.
            _refuse_if(not has_l1, 'solver="liblinear" penalises the intercept')
            return given | {"tol": None, "max_iter": None}
        _refuse_if(has_l1 and solver != "saga", f"solver={solver!r} takes no L1 penalty")
        n, d = np.shape(X)
        if solver != "newton-cholesky" and not has_l1 and d > max(_NARROW, n / _TALL):
            return given | {"solver": "lbfgs", "max_iter": None}
        # Any tolerance of scikit-learn's is met at the optimum, which is what our defaults reach.
        return given | {"solver": "auto", "tol": None, "max_iter": None}


_TRANSLATIONS = {
    "PCA": _PCA(),
    "TruncatedSVD": _Decomposition(),
    "LinearDiscriminantAnalysis": _LDA(),
    "QuadraticDiscriminantAnalysis": _QDA(),
    "LinearRegression": _LinearRegression(),
    "Ridge": _Ridge(),
    "LogisticRegression": _LogisticRegression(),
} | dict.fromkeys(("RidgeCV", "Lasso", "ElasticNet", "LassoCV", "ElasticNetCV"), _Penalised())


def translation_for(name: str) -> Translation:
    return _TRANSLATIONS.get(name) or Translation()
