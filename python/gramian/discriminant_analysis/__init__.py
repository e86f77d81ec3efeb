"""Classifiers that model each class as a Gaussian, or as a mixture of them."""

from gramian.discriminant_analysis._linear import LinearDiscriminantAnalysis
from gramian.discriminant_analysis._mixture import MixtureDiscriminantAnalysis
from gramian.discriminant_analysis._quadratic import QuadraticDiscriminantAnalysis

__all__ = [
    "LinearDiscriminantAnalysis",
    "MixtureDiscriminantAnalysis",
    "QuadraticDiscriminantAnalysis",
]
