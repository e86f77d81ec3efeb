"""Every model on small data sets, at the peer's own settings."""

from functools import partial

import numpy as np
from scipy.stats import multivariate_normal
from sklearn import datasets
from sklearn.mixture import GaussianMixture

import gramian as gr
from compare.estimators import LDA, LINEAR, LOGISTIC, PCA, QDA, RIDGE, TRUNCATED_SVD, Pair
from compare.row import agree, loss_no_higher, opt_in, timed
from compare.timing import Side

CLASSES = ("iris", "breast_cancer", "digits")
FORMS = ("full", "tied", "diag", "spherical")
MIXTURE = Pair(
    GaussianMixture,
    lambda model, X, y: model.score(X),
    {"tol": 1e-3, "reg_covar": 1e-2, "init_params": "kmeans", "random_state": 0},
)
# The two random streams differ, and with them the starts and the optima.
TO_THE_START = agree(0.1)
CLOSELY = agree(1e-5)


def load(data):
    return getattr(datasets, f"load_{data}")(return_X_y=True)


def fit(pair, data):
    return pair.fit(*load(data))


def predict(pair, method, data):
    return pair.predict(method, *load(data))


def mixture_fit(form, data):
    X, y = load(data)
    return MIXTURE.using(n_components=int(y.max()) + 1, covariance_type=form).fit(X, y)


def mixture_predict(form, data):
    X, y = load(data)
    peer = GaussianMixture(y.max() + 1, covariance_type=form, **MIXTURE.options).fit(X)
    ours = gr.GaussianMixture.from_parameters(peer.weights_, peer.means_, peer.covariances_, form)
    yield Side("gramian", partial(ours.predict, X))
    yield Side("scikit-learn", partial(peer.predict, X))


def polyfit(degree, data):
    X, y = load(data)
    yield Side("gramian", partial(gr.polyfit, X[:, 2], y, degree))
    yield Side("NumPy", partial(np.polyfit, X[:, 2], y, degree), np.flip)


def logpdf(rows, data):
    X, _ = load(data)
    mean, covariance = X.mean(axis=0), np.cov(X.T) + np.eye(X.shape[1])
    yield Side("gramian", partial(gr.MultivariateNormal(mean, covariance).logpdf, X[rows]))
    yield Side("SciPy", partial(multivariate_normal(mean, covariance).logpdf, X[rows]))


def jobs():
    """Yield each job's name, its sides as a function of the data set, its data sets and check."""
    for form in FORMS:
        yield f"mixture-{form}-fit", partial(mixture_fit, form), CLASSES, TO_THE_START
        yield f"mixture-{form}-predict", partial(mixture_predict, form), CLASSES, CLOSELY
    for name, pair, method, sets in [
        ("lda", LDA, "predict", CLASSES),
        ("qda", QDA.using(reg_param=0.01), "predict", CLASSES),
        ("pca", PCA.using(n_components=2), "transform", CLASSES),
        ("truncated-svd", TRUNCATED_SVD.using(n_components=2, n_iter=7), "transform", CLASSES),
        ("linear", LINEAR, "predict", ("iris", "diabetes", "digits")),
        ("ridge", RIDGE, "predict", ("iris", "diabetes", "digits")),
    ]:
        check = agree(1e-2) if name == "truncated-svd" else CLOSELY  # Its peer is randomized.
        yield f"{name}-fit", partial(fit, pair), sets, check
        yield f"{name}-{method}", partial(predict, pair, method), sets, check
    yield "logistic-fit", partial(fit, LOGISTIC), CLASSES, loss_no_higher
    newton = LOGISTIC.using(solver="newton-cholesky", tol=1e-8)
    yield "logistic-newton-fit", partial(fit, newton), CLASSES, CLOSELY
    yield "logistic-predict", partial(predict, newton, "predict"), CLASSES, CLOSELY
    for degree in 1, 5:
        yield f"polyfit-degree{degree}", partial(polyfit, degree), ("iris", "diabetes"), CLOSELY
    yield "logpdf", partial(logpdf, slice(None)), CLASSES, CLOSELY
    yield "logpdf-one-row", partial(logpdf, 0), CLASSES, CLOSELY


ROWS = opt_in(
    timed(
        f"small-{name}-{data.removeprefix('breast_')}",
        f"{name.replace('-', ' ')}, {data.replace('_', ' ')}",
        partial(sides, data),
        1,
        check=check,
    )
    for name, sides, sets, check in jobs()
    for data in sets
)
