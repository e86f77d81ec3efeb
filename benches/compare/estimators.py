"""The sides of an estimator that scikit-learn also has: its fit, and its predictions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.special import log_softmax
from sklearn import decomposition, discriminant_analysis, linear_model

import gramian as gr
from compare.timing import Side

# Enough to warm up on, to check an answer on, and to fit a model that is only to predict.
FEW_ROWS = 2**14


def probabilities(model, X, y):
    return model.means_, model.predict_proba(X[:FEW_ROWS])


def variances(model, X, y):
    return model.explained_variance_


def coefficients(model, X=None, y=None):
    return np.append(model.coef_, model.intercept_)


def penalised_loss(model, X, y):
    slopes = model.coef_.astype(float)
    scores = np.asarray(X, float) @ slopes.T + model.intercept_
    if len(slopes) == 1:
        scores = np.c_[np.zeros(len(y)), scores]
    return (np.sum(slopes**2) / 2 - log_softmax(scores, 1)[np.arange(len(y)), y].sum()) / len(y)


@dataclass(frozen=True)
class Pair:
    """scikit-learn's class and ours of that name, with the same options."""

    peer: type
    # What to compare of two fits, from the model, X and y.
    answer: Callable
    options: dict = field(default_factory=dict)

    def using(self, **options):
        return Pair(self.peer, self.answer, self.options | options)

    def makers(self):
        yield "gramian", partial(getattr(gr, self.peer.__name__), **self.options)
        yield "scikit-learn", partial(self.peer, **self.options)

    def fit(self, X, y):
        def fit(make, *data):
            return make().fit(*data)

        for name, make in self.makers():
            warm_up = partial(fit, make, X[:FEW_ROWS], y[:FEW_ROWS])
            answer = partial(self.answer, X=X, y=y)
            yield Side(name, partial(fit, make, X, y), answer, warm_up=warm_up)

    def predict(self, method, X, y):
        for name, make in self.makers():
            call = getattr(make().fit(X[:FEW_ROWS], y[:FEW_ROWS]), method)
            yield Side(name, partial(call, X), warm_up=partial(call, X[:FEW_ROWS]))


LDA = Pair(discriminant_analysis.LinearDiscriminantAnalysis, probabilities)
QDA = Pair(discriminant_analysis.QuadraticDiscriminantAnalysis, probabilities)
PCA = Pair(decomposition.PCA, variances)
TRUNCATED_SVD = Pair(decomposition.TruncatedSVD, variances)
LINEAR = Pair(linear_model.LinearRegression, coefficients)
RIDGE = Pair(linear_model.Ridge, coefficients)
LOGISTIC = Pair(linear_model.LogisticRegression, penalised_loss)
