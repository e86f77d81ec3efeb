"""Least squares."""

import numpy as np
from sklearn.linear_model import LinearRegression

import gramian as gr
from compare.data import one_pass
from compare.estimators import coefficients
from compare.row import onedal, timed
from compare.timing import Side


def fit():
    X, _ = one_pass()
    random = np.random.default_rng(1)
    y = 1 + X @ random.standard_normal(X.shape[1]) + random.standard_normal(len(X))
    yield Side("gramian", lambda: gr.LinearRegression().fit(X, y), coefficients)
    intel = onedal("sklearnex.linear_model")
    yield Side("oneDAL", lambda: intel.LinearRegression().fit(X, y), coefficients)
    yield Side("scikit-learn", lambda: LinearRegression().fit(X, y), coefficients, aside=True)


ROWS = [timed("linear-regression-fit", "`LinearRegression`, 10⁶ × 32", fit, 1.5)]
