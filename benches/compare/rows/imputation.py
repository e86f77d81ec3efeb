"""MixtureImputer, on standardised columns of which a fifth of the cells are removed."""

from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.preprocessing import scale

import gramian as gr
from compare.row import loss_no_higher, timed
from compare.timing import Side


def impute(name):
    X = getattr(datasets, f"load_{name}")().data
    X = scale(X[:, X.std(axis=0) > 0])
    holes = np.random.default_rng(0).random(X.shape) < 0.2
    holed = np.where(holes, np.nan, X)

    def side(title, imputer, **options):
        return Side(
            title,
            partial(imputer.fit_transform, holed),
            lambda filled: np.sqrt(np.square(filled - X)[holes].mean()),
            remark="error {:.3f}".format,
            **options,
        )

    yield side("gramian", gr.MixtureImputer())
    yield side("IterativeImputer", IterativeImputer(random_state=0))
    yield side("KNNImputer", KNNImputer(), aside=True)
    yield side("gramian, auto", gr.MixtureImputer("auto", random_state=0), aside=True)


def within_a_tenth(ours, theirs):
    loss_no_higher(ours, 1.1 * theirs)


ROWS = [
    timed(f"impute-{name.replace('_', '-')}", partial(impute, name), 5, check=within_a_tenth)
    for name in ("wine", "breast_cancer", "digits")
]
