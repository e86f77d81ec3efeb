"""The lasso, cross-validated penalties, and L1 logistic regression, with default arguments."""

from functools import cache, partial

import numpy as np
from scipy import sparse
from sklearn import linear_model

import gramian as gr
from compare.estimators import FEW_ROWS
from compare.row import agree, loss_no_higher, timed
from compare.timing import Side

ALPHA = 0.05


@cache
def table(n=200_000, d=100, stored_each=None):
    """Draw columns, of which 20 explain the target. Dense neighbours are correlated by 0.5."""
    random = np.random.default_rng(0)
    if stored_each:
        # As in text, a column's share of the entries falls as one over its rank.
        cells = np.arange(n).repeat(stored_each), d ** random.random(n * stored_each) - 1
        X = sparse.csr_matrix((random.random(n * stored_each), np.array(cells, np.int32)), (n, d))
    else:
        X = random.standard_normal((n, d))
        for j in range(1, d):
            X[:, j] = 0.5 * X[:, j - 1] + 0.75**0.5 * X[:, j]
    slopes = np.zeros(d)
    slopes[:100:5] = random.standard_normal(20)
    scores = X @ slopes
    return X, scores + scores.std() * random.standard_normal(n)


def lasso_loss(model, X, y):
    return np.square(y - model.predict(X)).mean() / 2 + model.alpha * np.abs(model.coef_).sum()


def choice(model, X, y):
    return np.array(model.alpha_), model.coef_


def logistic_loss(model, X, y):
    margins = np.where(y, 1, -1) * model.decision_function(X)
    return (np.logaddexp(0, -margins).sum() + np.abs(model.coef_).sum() / model.C) / len(y)


def side(name, make, answer, X, y, **options):
    def fit(X, y):
        return make().fit(X, y)

    warm_up = partial(fit, X[:FEW_ROWS], y[:FEW_ROWS])
    return Side(name, partial(fit, X, y), partial(answer, X=X, y=y), warm_up=warm_up, **options)


def regression(estimator, answer, shape=(), **options):
    for name, library in ("gramian", gr), ("scikit-learn", linear_model):
        yield side(name, partial(getattr(library, estimator), **options), answer, *table(*shape))


def logistic(shape=(), solvers=("liblinear", "saga")):
    X, values = table(*shape)
    y = values > np.median(values)
    make = partial(side, answer=logistic_loss, X=X, y=y, remark=lambda loss: f"loss {loss:.12f}")
    yield make("gramian", partial(gr.LogisticRegression, l1_ratio=1))
    for solver in solvers:
        peer = partial(linear_model.LogisticRegression, l1_ratio=1, solver=solver, random_state=0)
        yield make(f"scikit-learn {solver}", peer)


WIDE, SPARSE = (500, 10_000), (20_000, 50_000, 50)
lasso = partial(regression, "Lasso", lasso_loss)
ROWS = [
    timed(
        "penalties-lasso",
        f"`Lasso({ALPHA})`, 200,000 × 100",
        partial(lasso, alpha=ALPHA),
        5,
        check=loss_no_higher,
    ),
    # scikit-learn stops at a duality gap of 1e-4.
    timed(
        "penalties-lasso-cv",
        "`LassoCV`, 200,000 × 100",
        partial(regression, "LassoCV", choice),
        10,
        check=agree(1e-2),
    ),
    timed(
        "penalties-ridge-cv", "`RidgeCV`, 200,000 × 100", partial(regression, "RidgeCV", choice), 3
    ),
    timed(
        "penalties-logistic-l1",
        "L1 `LogisticRegression`, 200,000 × 100",
        logistic,
        5,
        check=loss_no_higher,
    ),
    timed(
        "penalties-lasso-wide",
        "`Lasso(0.3)`, 500 × 10,000",
        partial(lasso, WIDE, alpha=0.3),
        1,
        check=loss_no_higher,
    ),
    timed(
        "penalties-lasso-sparse",
        "`Lasso(3e-4)`, sparse 20,000 × 50,000",
        partial(lasso, SPARSE, alpha=3e-4),
        1,
        check=loss_no_higher,
    ),
    timed(
        "penalties-logistic-l1-sparse",
        "L1 `LogisticRegression`, sparse 20,000 × 50,000",
        partial(logistic, SPARSE, ["liblinear"]),
        1,
        check=loss_no_higher,
    ),
]
