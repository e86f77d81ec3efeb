"""A default fit by each library, scored on rows that it did not see."""

import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import decomposition, discriminant_analysis, linear_model, mixture
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import adjusted_rand_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

import gramian as gr
from compare.row import timed, unchecked
from compare.scores import ACCURACY, ADJUSTED_RAND, HELD_OUT_LIKELIHOOD, RMSE, VARIANCE_KEPT
from compare.timing import Side

PEER_MODULES = decomposition, discriminant_analysis, linear_model, mixture
# A large problem warms up on its first rows.
LARGE_CELLS, WARM_UP_ROWS = 10**6, 200


def split(X, y):
    """Hold out a fifth. Return the rows to fit, those held out, and the targets of each."""
    return train_test_split(X, y, test_size=0.2, random_state=0)


def namesakes(name, **options):
    """Make our estimator and scikit-learn's of that name, seeded where they take a seed."""
    home = next(module for module in PEER_MODULES if hasattr(module, name))
    models = {"gramian": getattr(gr, name), "scikit-learn": getattr(home, name)}
    models = {library: make(**options) for library, make in models.items()}
    for model in models.values():
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
    return models


def score(model, X, y):
    if is_classifier(model):
        return {ACCURACY: model.score(X, y)}
    if is_regressor(model):
        return {RMSE: root_mean_squared_error(y, model.predict(X))}
    if hasattr(model, "components_"):
        X = X.toarray() if sparse.issparse(X) else np.asarray(X, float)
        return {VARIANCE_KEPT: (X @ model.components_.T).var(axis=0).sum() / X.var(axis=0).sum()}
    rand = adjusted_rand_score(y, model.predict(X))
    return {ADJUSTED_RAND: rand, HELD_OUT_LIKELIHOOD: model.score(X)}


def fits(models, X, X_test, y, y_test, score=score):
    # Each library has its own remarks on collinear or constant columns.
    warnings.simplefilter("ignore")

    def fit(model, X=X, y=y):
        return type(model)(**model.get_params(deep=False)).fit(X, y)

    def answer(model):
        return score(model, X_test, y_test)

    few = slice(WARM_UP_ROWS if np.prod(X.shape) > LARGE_CELLS else None)
    for library, model in models.items():
        yield Side(
            library, partial(fit, model), answer, warm_up=partial(fit, model, X[few], y[few])
        )


def scored(name, title, sides):
    """Make a row whose sides answer with their scores, which are shown and not checked."""
    return timed(name, title, sides, 1, check=unchecked, scores=dict)
