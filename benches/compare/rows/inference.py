"""Least squares with robust or clustered standard errors, on 200,000 rows of 100 columns."""

from functools import partial

import numpy as np

import gramian as gr
from compare.row import timed
from compare.timing import Side

N, D, CLUSTERS = 200_000, 100, 2_000


def fit(cov_type):
    random = np.random.default_rng(0)
    X, labels = random.standard_normal((N, D)), random.integers(CLUSTERS, size=N)
    noise = random.standard_normal(CLUSTERS)[labels] + X[:, 0] * random.standard_normal(N)
    y = 1 + X @ random.standard_normal(D) + noise
    clusters = labels if cov_type == "cluster" else None
    yield Side(
        "gramian",
        lambda: gr.LinearRegression(cov_type=cov_type).fit(X, y, clusters=clusters),
        lambda model: (model.coef_, model.coef_stderr_),
    )

    from statsmodels.api import OLS

    design = np.column_stack([X, np.ones(N)])
    options = None if clusters is None else {"groups": clusters}

    def peer(method):
        result = OLS(y, design, hasconst=True).fit(method, cov_type, options)
        return result.params[:-1], result.bse[:-1]

    for method in "pinv", "qr":
        yield Side(f"statsmodels ({method})", partial(peer, method))


ROWS = [
    timed(
        "errors-hc1", "`LinearRegression` with HC1 errors, 200,000 × 100", partial(fit, "HC1"), 10
    ),
    timed(
        "errors-clustered",
        "`LinearRegression` with errors in 2,000 clusters, 200,000 × 100",
        partial(fit, "cluster"),
        10,
    ),
]
