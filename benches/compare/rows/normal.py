"""The density of one Gaussian."""

from functools import partial

import numpy as np
from scipy.stats import multivariate_normal

import gramian as gr
from compare.data import one_pass
from compare.row import timed
from compare.timing import Side


def logpdf():
    X, _ = one_pass()
    mean, covariance = X[:1000].mean(axis=0), np.cov(X[:1000].T)
    yield Side("gramian", partial(gr.MultivariateNormal(mean, covariance).logpdf, X))
    yield Side("SciPy", partial(multivariate_normal(mean, covariance).logpdf, X))


ROWS = [timed("normal-logpdf", "`MultivariateNormal.logpdf`, 10⁶ × 32", logpdf, 10)]
