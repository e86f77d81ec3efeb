"""Gaussian models and dense linear algebra, in Rust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# First, since it has a part in importing the rest.
from gramian._base import aliases as _aliases  # noqa: F401

# isort: split
from gramian import linalg
from gramian._base.config import get_num_threads, set_num_threads, show_config
from gramian._base.storage.state import _restore  # noqa: F401  Pickles name it.
from gramian._gaussian.normal import MultivariateNormal
from gramian._gramian import __version__
from gramian._sources.base import Scan  # noqa: F401  Pickles name it.
from gramian._sources.predictions import Predictions
from gramian._sources.scan import scan
from gramian._stats.moments import Moments, moments

if TYPE_CHECKING:
    from gramian import plot
    from gramian import scipy as scipy  # Not in __all__, where it would hide SciPy itself.
    from gramian._base.storage.files import load, save
    from gramian._patch import patch_sklearn, unpatch_sklearn
    from gramian.decomposition import PCA, MatrixFactorization, TruncatedSVD
    from gramian.discriminant_analysis import (
        LinearDiscriminantAnalysis,
        MixtureDiscriminantAnalysis,
        QuadraticDiscriminantAnalysis,
    )
    from gramian.impute import MixtureImputer
    from gramian.linear_model import (
        ElasticNet,
        ElasticNetCV,
        Lasso,
        LassoCV,
        LinearRegression,
        LogisticRegression,
        Ridge,
        RidgeCV,
        enet_path,
        lasso_path,
        polyfit,
    )
    from gramian.mixture import (
        BayesianGaussianMixture,
        BinomialMixture,
        CategoricalMixture,
        GaussianMixture,
        PoissonMixture,
        StudentMixture,
        select_mixture,
    )

__all__ = [
    "PCA",
    "BayesianGaussianMixture",
    "BinomialMixture",
    "CategoricalMixture",
    "ElasticNet",
    "ElasticNetCV",
    "GaussianMixture",
    "Lasso",
    "LassoCV",
    "LinearDiscriminantAnalysis",
    "LinearRegression",
    "LogisticRegression",
    "MatrixFactorization",
    "MixtureDiscriminantAnalysis",
    "MixtureImputer",
    "Moments",
    "MultivariateNormal",
    "PoissonMixture",
    "Predictions",
    "QuadraticDiscriminantAnalysis",
    "Ridge",
    "RidgeCV",
    "StudentMixture",
    "TruncatedSVD",
    "__version__",
    "enet_path",
    "get_num_threads",
    "lasso_path",
    "linalg",
    "load",
    "moments",
    "patch_sklearn",
    "plot",
    "polyfit",
    "save",
    "scan",
    "select_mixture",
    "set_num_threads",
    "show_config",
    "unpatch_sklearn",
]

# Estimators load on first use, because importing scikit-learn is slow.
_LAZY_MODULES = {
    "load": "_base.storage.files",
    "save": "_base.storage.files",
    "patch_sklearn": "_patch",
    "unpatch_sklearn": "_patch",
    "plot": "plot",
    "scipy": "scipy",
    "PCA": "decomposition",
    "MatrixFactorization": "decomposition",
    "TruncatedSVD": "decomposition",
    "LinearRegression": "linear_model",
    "LogisticRegression": "linear_model",
    "Ridge": "linear_model",
    "ElasticNet": "linear_model",
    "ElasticNetCV": "linear_model",
    "Lasso": "linear_model",
    "LassoCV": "linear_model",
    "RidgeCV": "linear_model",
    "enet_path": "linear_model",
    "lasso_path": "linear_model",
    "polyfit": "linear_model",
    "BayesianGaussianMixture": "mixture",
    "BinomialMixture": "mixture",
    "CategoricalMixture": "mixture",
    "GaussianMixture": "mixture",
    "PoissonMixture": "mixture",
    "StudentMixture": "mixture",
    "select_mixture": "mixture",
    "LinearDiscriminantAnalysis": "discriminant_analysis",
    "MixtureDiscriminantAnalysis": "discriminant_analysis",
    "QuadraticDiscriminantAnalysis": "discriminant_analysis",
    "MixtureImputer": "impute",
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
