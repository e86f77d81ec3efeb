"""Text and one-hot columns, with default arguments on both sides."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import decomposition, linear_model
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import OneHotEncoder

import gramian as gr
from compare.mixture_problems import reference_file
from compare.row import agree, loss_no_higher, timed
from compare.timing import Side


def documents(n=20_000, d=30_000, words=80):
    """Return TF-IDF rows of Zipf-distributed words, and a noisy linear score of each."""
    random = np.random.default_rng(0)
    chances = 1 / np.arange(1, d + 1)
    columns = random.permutation(d)[random.choice(d, n * words, p=chances / chances.sum())]
    places = np.arange(n, dtype=np.int32).repeat(words), columns.astype(np.int32)
    X = TfidfTransformer().fit_transform(sparse.csr_array((np.ones(n * words), places), (n, d)))
    return X, X @ random.standard_normal(d) + 0.3 * random.standard_normal(n)


def labelled_documents():
    X, scores = documents()
    return X, scores > np.median(scores)


def lecturers():
    ratings = pd.read_csv(reference_file("InstEval.csv"))
    return OneHotEncoder().fit_transform(ratings[["d"]]), ratings.y.to_numpy(float)


def ridge_loss(X, y, model):
    return np.square(y - X @ model.coef_ - model.intercept_).sum() + np.square(model.coef_).sum()


def logistic_loss(X, y, model):
    margins = (2 * y - 1) * (X @ model.coef_[0] + model.intercept_)
    return np.logaddexp(0, -margins).sum() + np.square(model.coef_).sum() / 2


def uncaptured(X, _, model):
    return np.square(X.data).sum() - np.square(X @ model.components_.T).sum()


def variances(_X, _y, model):
    return model.explained_variance_


def sides(name, module, options, make, answer):
    X, y = make()
    for library, home in ("gramian", gr), ("scikit-learn", module):
        estimator = partial(getattr(home, name), **options)
        yield Side(library, lambda new=estimator: new().fit(X, y), partial(answer, X, y))


def row(name, title, target, *job, check=loss_no_higher):
    return timed(f"sparse-{name}", title, partial(sides, *job), target, check=check)


def components(count):
    return decomposition, {"n_components": count, "random_state": 0}, documents


ROWS = [
    row(
        "truncated-svd",
        "`TruncatedSVD(100)` of documents",
        3,
        "TruncatedSVD",
        *components(100),
        uncaptured,
    ),
    row("pca", "`PCA(20)` of documents", 2, "PCA", *components(20), variances, check=agree(1e-10)),
    row(
        "logistic",
        "`LogisticRegression` of documents",
        1.5,
        "LogisticRegression",
        linear_model,
        {},
        labelled_documents,
        logistic_loss,
    ),
    row("ridge", "`Ridge` of documents", 1, "Ridge", linear_model, {}, documents, ridge_loss),
    row(
        "ridge-one-hot",
        "`Ridge`, 73,421 ratings on 1,128 one-hot lecturers",
        1,
        "Ridge",
        linear_model,
        {},
        lecturers,
        ridge_loss,
    ),
]
