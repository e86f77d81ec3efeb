"""Gaussian models and dense linear algebra, in Rust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gramian._config import get_num_threads, set_num_threads, show_config
from gramian._gramian import __version__
from gramian._moments import Moments, moments

if TYPE_CHECKING:
    from gramian.discriminant_analysis import (
        LinearDiscriminantAnalysis,
        QuadraticDiscriminantAnalysis,
    )
    from gramian.mixture import GaussianMixture

__all__ = [
    "GaussianMixture",
    "LinearDiscriminantAnalysis",
    "Moments",
    "QuadraticDiscriminantAnalysis",
    "__version__",
    "get_num_threads",
    "moments",
    "set_num_threads",
    "show_config",
]

# Estimators load on first use, because importing scikit-learn is slow.
_LAZY_MODULES = {
    "GaussianMixture": "mixture",
    "LinearDiscriminantAnalysis": "discriminant_analysis",
    "QuadraticDiscriminantAnalysis": "discriminant_analysis",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES.values():
        return import_module(f"gramian.{name}")
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'gramian' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"gramian.{_LAZY_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
