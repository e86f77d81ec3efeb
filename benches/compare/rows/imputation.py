"""MixtureImputer, on standardised columns of which a fifth of the cells are removed."""

from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.base import clone
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.preprocessing import scale

import gramian as gr
from compare.row import timed, unchecked
from compare.scores import RMSE
from compare.timing import Side


def impute(name):
    X = getattr(datasets, f"load_{name}")().data
    X = scale(X[:, X.std(axis=0) > 0])
    holes = np.random.default_rng(0).random(X.shape) < 0.2
    holed = np.where(holes, np.nan, X)

    def side(title, imputer, aside=False):
        return Side(
            title,
            partial(imputer.fit_transform, holed),
            lambda filled: np.sqrt(np.square(filled - X)[holes].mean()),
            # An imputer has little to warm up but its imports and threads.
            warm_up=partial(clone(imputer).fit_transform, holed[:100, :4]),
            remark="RMSE {:.3f}".format if aside else None,
            aside=aside,
        )

    yield side("gramian", gr.MixtureImputer())
    yield side("IterativeImputer", IterativeImputer(random_state=0))
    yield side("KNNImputer", KNNImputer(), aside=True)
    yield side('gramian with "auto"', gr.MixtureImputer("auto", random_state=0), aside=True)


DATA = {
    "iris": "iris, 150 × 4",
    "wine": "wine, 178 × 13",
    "breast_cancer": "breast cancer, 569 × 30",
    "digits": "digits, 1,797 × 61",
}
ROWS = [
    timed(
        f"impute-{name.replace('_', '-')}",
        f"`MixtureImputer()`, {title}",
        partial(impute, name),
        5,
        check=unchecked,
        scores=RMSE.of,
    )
    for name, title in DATA.items()
]
