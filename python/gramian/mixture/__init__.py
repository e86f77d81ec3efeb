"""Mixture models, fitted by EM."""

from gramian.mixture._gaussian_mixture import GaussianMixture

__all__ = ["GaussianMixture"]
