"""Mixture models, fitted by EM."""

from gramian.mixture._bayesian_mixture import BayesianGaussianMixture
from gramian.mixture._binomial_mixture import BinomialMixture
from gramian.mixture._categorical_mixture import CategoricalMixture
from gramian.mixture._gaussian_mixture import GaussianMixture
from gramian.mixture._poisson_mixture import PoissonMixture
from gramian.mixture._selection import Selection, select_mixture
from gramian.mixture._student_mixture import StudentMixture

__all__ = [
    "BayesianGaussianMixture",
    "BinomialMixture",
    "CategoricalMixture",
    "GaussianMixture",
    "PoissonMixture",
    "Selection",
    "StudentMixture",
    "select_mixture",
]
