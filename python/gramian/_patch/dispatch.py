"""Run one call of a stand-in in gramian, or else in scikit-learn."""

import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from gramian._base.checks import WARNING_LISTENER, warn
from gramian._base.counterparts import COUNTERPARTS
from gramian._base.storage.state import find_class
from gramian._patch.stand_ins import STAND_INS
from gramian._patch.status import STATUS
from gramian._patch.translation import RefusalError, translation_for

# Public methods that scikit-learn's `fit` may call, so that an override would be missed.
_CALLED_BY_FIT = frozenset({"fit_predict", "fit_transform", "path"})
_FLOATS = [np.float64, np.float32]
# Where a mixture's `predict_proba` breaks even, as timed with 2 to 300 columns.
_LEAST_ROWS, _LEAST_ROWS_A_COLUMN = 500, 10
# The model whose call has gone to scikit-learn, where one of its methods may call another.
_FALLEN_BACK: ContextVar[Any] = ContextVar("fallen_back", default=None)


def dispatch(
    original: Any,
    model: Any,
    method: str,
    theirs: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """Return the result of ``model.method(...)``, where ``theirs`` is scikit-learn's method."""
    if _FALLEN_BACK.get() is model:
        return theirs(*arguments, **options)
    unconverged: list[str] = []
    listening = WARNING_LISTENER.set(partial(_judge_warning, unconverged))
    try:
        _check_model(original, model)
        given = _named_arguments(original, method, arguments, options)
        run = _fit if method.startswith("fit") else _predict
        result, refusal = run(original, model, method, **given), None
    except RefusalError as error:
        refusal = str(error)
    except Exception as error:  # If the call itself is at fault, scikit-learn raises its own.
        refusal = f"{type(error).__name__}: {error}"
    finally:
        WARNING_LISTENER.reset(listening)
    STATUS.report(model, method, refusal)
    if refusal is None:
        for message in unconverged:
            warn(message, ConvergenceWarning)
        return result
    falling_back = _FALLEN_BACK.set(model)
    try:
        return theirs(*arguments, **options)
    finally:
        _FALLEN_BACK.reset(falling_back)


def _judge_warning(
    unconverged: list[str], message: str, category: type[Warning], benign: bool
) -> None:
    """Refuse data on which the libraries part ways. Keep only warnings that both would give."""
    if not benign:
        raise RefusalError(f"gramian would warn: {message}")
    if issubclass(category, ConvergenceWarning):
        unconverged.append(message)


def _check_model(original: type, model: Any) -> None:
    private = _private_methods(original)
    overridden = vars(model).keys() & (private | _CALLED_BY_FIT)
    for cls in type(model).__mro__:
        if cls not in original.__mro__:
            steps = private if cls is STAND_INS[original] else private | _CALLED_BY_FIT
            overridden |= vars(cls).keys() & steps
    if overridden:
        raise RefusalError(f"it overrides {', '.join(sorted(overridden))}")
    if getattr(model, "_skl_callbacks", None):
        raise RefusalError("it has callbacks")
    if get_config()["array_api_dispatch"]:
        raise RefusalError("array_api_dispatch is on")


@cache
def _private_methods(original: type) -> frozenset[str]:
    """Name the steps of scikit-learn's algorithm, and not those that all its estimators have."""
    home = f"sklearn.{COUNTERPARTS[original.__name__].module}"
    bases = [cls for cls in original.__mro__ if cls.__module__.startswith(home)]
    names = {name for cls in bases for name in vars(cls) if name[0] == "_" != name[1:2]}
    return frozenset(name for name in names if inspect.isroutine(getattr(original, name)))


@cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function)


def _named_arguments(
    original: type, method: str, arguments: tuple[Any, ...], options: dict[str, Any]
) -> dict[str, Any]:
    signature = _signature(getattr(original, method))
    _, *given = signature.bind(None, *arguments, **options).arguments.items()
    named = {}
    for name, value in given:
        parameter = signature.parameters[name]
        for key, each in (
            value.items() if parameter.kind is parameter.VAR_KEYWORD else [(name, value)]
        ):
            if key in ("X", "y", "sample_weight"):
                named[key] = each
            elif each is not parameter.default:
                raise RefusalError(f"gramian does not take the argument {key}")
    return named


def _options(original: type, ours: type, model: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the model's options that gramian has, and scikit-learn's defaults."""
    defaults = {name: each.default for name, each in _signature(original).parameters.items()}
    options = {}
    for name, default in defaults.items():
        if isinstance(value := getattr(model, name), Iterator):
            raise RefusalError(f"{name} is an iterator, which a refused fit would have used up")
        if name in _signature(ours).parameters:
            options[name] = value
        elif value != default:
            raise RefusalError(f"gramian has no option {name}")
    return options, defaults


def _fit(
    original: type, model: Any, method: str, X: Any, y: Any = None, sample_weight: Any = None
) -> Any:
    cls, translation = find_class(original.__name__), translation_for(original.__name__)
    if not get_config()["skip_parameter_validation"]:
        model._validate_params()
    options, defaults = _options(original, cls, model)
    ours = cls(**translation.options(options, defaults, X))
    X, y = _validated(model, ours, X, y)
    if options.get("warm_start"):
        vars(ours).update(_fitted_attributes(original, model))
    ours.fit(X, y, sample_weight=sample_weight)
    if method == "fit_transform":
        result = ours.set_output(transform="default").transform(X)
    else:
        result = ours.predict(X) if method == "fit_predict" else model
    for name, value in translation.attributes(ours, model, X).items():
        setattr(model, name, value)
    return result


def _validated(model: Any, ours: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """Read the input by scikit-learn's rules, which also records the columns on the model."""
    tags = get_tags(model)
    rules = {"dtype": _FLOATS, "accept_sparse": tags.input_tags.sparse and ["csr", "csc", "coo"]}
    # A pass is saved where gramian's own would find the NaN.
    rules["ensure_all_finite"] = get_tags(ours).input_tags.allow_nan
    if not tags.target_tags.required:
        return validate_data(model, X, **rules), None
    rules |= {"multi_output": tags.target_tags.multi_output, "y_numeric": is_regressor(model)}
    X, y = validate_data(model, X, y, **rules)
    return X, y


def _predict(original: type, model: Any, method: str, X: Any) -> Any:
    """Predict by a mixture of the present attributes, which the program may have set by hand."""
    if len(X) < max(_LEAST_ROWS, _LEAST_ROWS_A_COLUMN * np.shape(model.means_)[1]):
        raise RefusalError("so few rows would not repay factoring the covariances")
    ours = find_class(original.__name__)(covariance_type=model.covariance_type)
    vars(ours).update(_fitted_attributes(original, model))
    X = validate_data(model, X, reset=False)
    X = X.astype(np.result_type(X, model.means_, model.precisions_cholesky_), copy=False)
    return getattr(ours, method)(X)


def _fitted_attributes(original: type, model: Any) -> dict[str, Any]:
    names = COUNTERPARTS[original.__name__].attributes.split()
    return {name: getattr(model, name) for name in names if hasattr(model, name)}
