"""Classifiers that model each class as a Gaussian."""

from gramian.discriminant_analysis._linear import LinearDiscriminantAnalysis
from gramian.discriminant_analysis._quadratic import QuadraticDiscriminantAnalysis

__all__ = ["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"]
