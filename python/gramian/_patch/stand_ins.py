"""The classes that take the place of scikit-learn's, and what keeps both kinds picklable."""

import copyreg
from abc import ABCMeta
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, ClassVar

from gramian._base.counterparts import COUNTERPARTS
from gramian._patch.status import STATUS

_FITS = ("fit", "fit_predict", "fit_transform")
# Other predictions are one product, on which there is little to gain.
_PREDICTIONS = {"mixture": ("predict", "predict_proba", "score_samples")}
# By scikit-learn's class. They outlive the patch, since programs hold on to them.
STAND_INS: dict[type, Any] = {}


class StandIn:
    """Marks a scikit-learn estimator that gramian fits while the patch is on."""

    _unpatched: ClassVar[type]

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        # A LogisticRegressionCV is still a LogisticRegression, as is one made before the patch.
        return vars(cls).get("_unpatched") in other.__mro__ or NotImplemented


def stand_in_for(original: type) -> Any:
    if original not in STAND_INS:
        name = original.__name__
        methods = (*_FITS, *_PREDICTIONS.get(COUNTERPARTS[name].module, ()))
        body = {each: _method(original, each) for each in methods if hasattr(original, each)}
        identity = {"_unpatched": original, "__doc__": original.__doc__, "__module__": __name__}
        STAND_INS[original] = ABCMeta(name, (StandIn, original), body | identity)
    return STAND_INS[original]


def _method(original: type, name: str) -> Callable[..., Any]:
    @wraps(getattr(original, name))
    def method(self: Any, *arguments: Any, **options: Any) -> Any:
        theirs = getattr(super(STAND_INS[original], self), name)
        if not STATUS.is_on:
            return theirs(*arguments, **options)
        from gramian._patch.dispatch import dispatch  # It imports more of scikit-learn.

        return dispatch(original, self, name, theirs, arguments, options)

    return method


def take_name(original: type) -> None:
    """Give the stand-in the module of the original, which pickles and many tools go by."""
    stand_in = STAND_INS[original]
    stand_in.__module__, original.__qualname__ = (
        original.__module__,
        f"{original.__name__}._unpatched",
    )
    _pickle_as(stand_in, displaced=original)


def return_name(original: type) -> None:
    stand_in = STAND_INS[original]
    stand_in.__module__, original.__qualname__ = __name__, original.__name__
    _pickle_as(original, displaced=stand_in)


def _pickle_as(named: type, displaced: type) -> None:
    """Pickle instances of both classes under scikit-learn's name, so that they load anywhere."""

    def reduce(model: Any) -> Any:
        twin: Any = object.__new__(named)  # Only the named class adds scikit-learn's version.
        vars(twin).update(vars(model))
        return copyreg._reconstructor, (named, object, None), twin.__getstate__()  # type: ignore[attr-defined]

    copyreg.dispatch_table.pop(named, None)
    copyreg.pickle(displaced, reduce)


def __getattr__(name: str) -> Any:
    """Find a stand-in that was pickled as a class after the patch was taken off."""
    if name not in COUNTERPARTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = getattr(import_module(f"sklearn.{COUNTERPARTS[name].module}"), name)
    return found if issubclass(found, StandIn) else stand_in_for(found)
