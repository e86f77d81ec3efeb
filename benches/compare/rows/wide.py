"""Dense data with many columns or many targets, fitted with default arguments."""

import warnings
from functools import partial

import numpy as np

from compare import mixture_problems
from compare.estimators import LDA, LINEAR, LOGISTIC, PCA, RIDGE, Pair
from compare.row import agree, loss_no_higher, timed


def regression(pair, n, d, t=None, dtype=np.float64):
    random = np.random.default_rng(0)
    X = random.standard_normal((n, d)) if dtype == np.float64 else random.integers(3, size=(n, d))
    y = X[:, :10] @ random.standard_normal((10, t or 1)) + random.standard_normal((n, t or 1))
    return pair.fit(X.astype(dtype), y if t else y[:, 0])


def classes(n, d):
    random = np.random.default_rng(0)
    y = np.arange(n) % 4
    return random.standard_normal((n, d)) + random.normal(scale=0.2, size=(4, d))[y], y


def discriminant():
    X, y = classes(1_200, 3_000)
    # scikit-learn drops the directions that we floor, with this warning, so the models differ.
    warnings.filterwarnings("ignore", "The covariance of the pooled classes is singular")
    errors = Pair(LDA.peer, lambda model, **_: 1 - model.score(X[200:], y[200:]))
    return errors.fit(X[:200], y[:200])


def all_components():
    return PCA.fit(*classes(500, 10_000))


def embeddings(pair):
    return pair.fit(*mixture_problems.embeddings())


ROWS = [
    timed("wide-ridge", "`Ridge`, 1,000 × 10,000", partial(regression, RIDGE, 1_000, 10_000), 1.5),
    timed(
        "wide-ridge-integers",
        "`Ridge`, 1,000 × 10,000 of int8",
        partial(regression, RIDGE, 1_000, 10_000, dtype=np.int8),
        1.5,
    ),
    timed(
        "wide-linear",
        "`LinearRegression`, 1,000 × 10,000",
        partial(regression, LINEAR, 1_000, 10_000),
        1.5,
    ),
    timed(
        "wide-ridge-targets",
        "`Ridge`, 300 × 20 with 4,000 targets",
        partial(regression, RIDGE, 300, 20, 4_000),
        1,
    ),
    timed("wide-lda", "LDA, 200 × 3,000", discriminant, 1.5, check=loss_no_higher),
    timed("wide-pca-all", "`PCA()`, 500 × 10,000", all_components, 1.5),
    timed(
        "wide-embeddings-pca",
        "`PCA(50)`, all 4,000 embeddings",
        partial(embeddings, PCA.using(n_components=50)),
        1.5,
        check=agree(1e-3),
    ),
    timed(
        "wide-embeddings-logistic",
        "`LogisticRegression`, all 4,000 embeddings",
        partial(embeddings, LOGISTIC),
        1,
        check=loss_no_higher,
    ),
]
