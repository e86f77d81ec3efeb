"""The estimators that scikit-learn also has. A line here gives one ``to_sklearn`` and the patch."""

from contextlib import suppress
from copy import deepcopy
from importlib import import_module
from typing import Any, NamedTuple

from gramian._base.storage.state import public_name


class Counterpart(NamedTuple):
    """The public module of scikit-learn's class, and the attributes that its ``fit`` sets."""

    module: str
    attributes: str


_MIXTURE = "weights_ means_ covariances_ precisions_ precisions_cholesky_"
_MIXTURE += " converged_ n_iter_ lower_bound_ lower_bounds_"
_POSTERIOR = "weight_concentration_ mean_precision_ degrees_of_freedom_ mean_prior_"
_POSTERIOR += " weight_concentration_prior_ mean_precision_prior_ degrees_of_freedom_prior_"
_POSTERIOR += " covariance_prior_"
_AXES = "components_ explained_variance_ explained_variance_ratio_ singular_values_"
_CLASSES = "classes_ priors_ means_ covariance_ scalings_"
_LINEAR = "coef_ intercept_"
_LASSO = f"{_LINEAR} dual_gap_ n_iter_"
_FISHER = "xbar_ explained_variance_ratio_ _max_components _n_features_out"

COUNTERPARTS = {
    "GaussianMixture": Counterpart("mixture", _MIXTURE),
    "BayesianGaussianMixture": Counterpart("mixture", f"{_MIXTURE} {_POSTERIOR}"),
    "PCA": Counterpart("decomposition", f"{_AXES} mean_ n_components_ n_samples_ noise_variance_"),
    "TruncatedSVD": Counterpart("decomposition", _AXES),
    "LinearDiscriminantAnalysis": Counterpart(
        "discriminant_analysis", f"{_CLASSES} {_LINEAR} {_FISHER}"
    ),
    "QuadraticDiscriminantAnalysis": Counterpart("discriminant_analysis", f"{_CLASSES} rotations_"),
    "LinearRegression": Counterpart("linear_model", f"{_LINEAR} rank_ singular_"),
    "Ridge": Counterpart("linear_model", f"{_LINEAR} n_iter_ solver_"),
    "RidgeCV": Counterpart("linear_model", f"{_LINEAR} alpha_ best_score_ cv_results_"),
    "Lasso": Counterpart("linear_model", _LASSO),
    "ElasticNet": Counterpart("linear_model", _LASSO),
    "LassoCV": Counterpart("linear_model", f"{_LASSO} alpha_ alphas_ mse_path_"),
    "ElasticNetCV": Counterpart("linear_model", f"{_LASSO} alpha_ l1_ratio_ alphas_ mse_path_"),
    "LogisticRegression": Counterpart("linear_model", f"{_LINEAR} classes_ n_iter_"),
}


def counterpart_name(model: Any) -> str:
    """Return the key of a model, or of the gramian class that it extends, in ``COUNTERPARTS``."""
    name = next(filter(None, map(public_name, type(model).__mro__)), type(model).__name__)
    if name not in COUNTERPARTS:
        raise TypeError(f"scikit-learn has no {name}. To keep the model, use gramian.save.")
    return name


def shared_attributes(model: Any, without: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return those of scikit-learn's fitted attributes that the model has."""
    found = {}
    for name in COUNTERPARTS[counterpart_name(model)].attributes.split():
        if name not in without:
            with suppress(AttributeError):  # Unlike getattr, this never starts a deferred fit.
                found[name] = object.__getattribute__(model, name)
    return found


def copy_to_sklearn(model: Any) -> Any:
    """Return scikit-learn's estimator with the fitted attributes, and the options that it takes."""
    name = counterpart_name(model)
    cls = getattr(import_module(f"sklearn.{COUNTERPARTS[name].module}"), name)
    options = {key: getattr(model, key) for key in cls().get_params() if hasattr(model, key)}
    state = {key: value for key, value in options.items() if _accepts(cls, key, value)}
    kept = ("n_features_in_", "feature_names_in_", "_sklearn_output_config")
    state |= {key: vars(model)[key] for key in kept if key in vars(model)}
    copy = cls()
    vars(copy).update(_copied(state | shared_attributes(model)))
    return copy


def _accepts(cls: Any, option: str, value: Any) -> bool:
    try:
        cls(**{option: value})._validate_params()
    except (TypeError, ValueError):
        return False
    return True


def _copied(state: dict[str, Any]) -> dict[str, Any]:
    for name, value in state.items():
        with suppress(TypeError):  # A generator of folds, for one, cannot be copied.
            state[name] = deepcopy(value)
    return state
