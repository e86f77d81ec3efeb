"""Default fits on shapes that are not tall and dense, and predictions for one row."""

from functools import partial

import numpy as np
import pandas as pd

from compare.held_out import fits, namesakes, scored
from compare.row import opt_in, timed, unchecked
from compare.rows.sparse import documents
from compare.timing import Side

HELD_OUT = 500


def dense(n, d, k=2, convert=np.asarray):
    """Draw rows with five factors, k classes and a noisy target. The last rows are to hold out."""
    random = np.random.default_rng(0)
    labels = np.arange(n + HELD_OUT) % k
    X = random.normal(size=(len(labels), 5)) @ random.normal(scale=0.3, size=(5, d))
    X += random.normal(size=X.shape) + random.normal(scale=3 / np.sqrt(d), size=(k, d))[labels]
    return convert(X), labels, 3 * X[:, :5].sum(axis=1) + random.normal(size=len(X))


def text(n, d):
    X, values = documents(n + HELD_OUT, d)
    return X, (values > np.median(values)).astype(int), values


def integers(X):
    return np.round(4 * X).astype(np.int64)


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


LDA, QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
REGRESSORS = ["LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV"]
OPTIONS = {
    "Lasso": {"alpha": 0.1},
    "PCA": {"n_components": 5},
    "TruncatedSVD": {"n_components": 5},
    "GaussianMixture": {"n_components": 2, "covariance_type": "diag"},
}
SPARSE = ["LinearRegression", "Ridge", "LogisticRegression", "PCA", "TruncatedSVD"]
# scikit-learn's QDA needs more rows in each class than columns.
WIDE = [*REGRESSORS, "LogisticRegression", LDA, "PCA", "TruncatedSVD", "GaussianMixture"]
# A title, how to draw the rows, and the estimators to fit.
SHAPES = {
    "tiny": ("30 × 5", partial(dense, 30, 5), [*WIDE, QDA]),
    "wide": ("100 × 1,000", partial(dense, 100, 1000), WIDE),
    "square": ("500 × 500", partial(dense, 500, 500), WIDE),
    "integers": ("2,000 × 50 integers", partial(dense, 2000, 50, 2, integers), [*WIDE, QDA]),
    "frame": ("a frame of 1,000 × 200", partial(dense, 1000, 200, 2, frame), [*WIDE, QDA]),
    "classes": (
        "5,000 × 30, 100 classes",
        partial(dense, 5000, 30, 100),
        ["LogisticRegression", LDA, QDA],
    ),
    "text-small": ("200 documents of 500 words", partial(text, 200, 500), SPARSE),
    "text-wide": ("500 documents of 30,000 words", partial(text, 500, 30_000), SPARSE),
    "text-tall": ("5,000 documents of 1,000 words", partial(text, 5000, 1000), SPARSE),
}


def prepare(estimator, draw):
    X, labels, values = draw()
    y = values if estimator in REGRESSORS else labels
    models = namesakes(estimator, **OPTIONS.get(estimator, {}))
    return models, X[:-HELD_OUT], X[-HELD_OUT:], y[:-HELD_OUT], y[-HELD_OUT:]


def fit(estimator, draw):
    return fits(*prepare(estimator, draw))


def one_row(estimator, convert):
    models, X, X_test, y, _ = prepare(estimator, partial(dense, 1000, 20, 2, convert))
    for library, model in models.items():
        method = "predict" if hasattr(model, "predict") else "transform"
        yield Side(library, partial(getattr(model.fit(X, y), method), X_test[:1]))


def call(estimator):
    return f"`{estimator}({', '.join(map(repr, OPTIONS.get(estimator, {}).values()))})`"


ROWS = opt_in(
    [
        *(
            scored(f"shapes-{shape}-{name}", f"{call(name)}, {title}", partial(fit, name, draw))
            for shape, (title, draw, estimators) in SHAPES.items()
            for name in estimators
        ),
        *(
            timed(
                f"shapes-one-row-{kind}-{name}",
                f"{call(name)}, predicting one row of 20 columns ({kind})",
                partial(one_row, name, convert),
                1,
                check=unchecked,
            )
            for kind, convert in {"array": np.asarray, "frame": frame}.items()
            for name in ("Ridge", "LogisticRegression", LDA, QDA, "PCA", "GaussianMixture")
        ),
    ]
)
