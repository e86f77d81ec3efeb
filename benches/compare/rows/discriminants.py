"""LDA and QDA. A fit's peer is whichever of scikit-learn's solvers is fastest."""

from functools import partial

from sklearn import discriminant_analysis

import gramian as gr
from compare.data import one_pass
from compare.row import agree, timed
from compare.timing import Side

LDA = "LinearDiscriminantAnalysis"
QDA = "QuadraticDiscriminantAnalysis"
# scikit-learn's solvers differ among themselves in the covariance's divisor.
TO_THE_DIVISOR = agree(1e-4)


def fit(estimator, solvers):
    X, y = one_pass()

    def side(name, make):
        return Side(
            name,
            lambda: make().fit(X, y),
            lambda model: (model.means_, model.predict_proba(X[:1000])),
        )

    yield side("gramian", getattr(gr, estimator))
    for solver in solvers:
        peer = partial(getattr(discriminant_analysis, estimator), solver=solver)
        yield side(f"scikit-learn {solver}", peer)


def predict_proba():
    X, y = one_pass()
    for name, library in ("gramian", gr), ("scikit-learn", discriminant_analysis):
        yield Side(name, partial(getattr(library, QDA)().fit(X, y).predict_proba, X))


ROWS = [
    timed(
        "lda-fit",
        "LDA fit, 10⁶ × 32, 8 classes",
        partial(fit, LDA, ["lsqr", "eigen", "svd"]),
        20,
        check=TO_THE_DIVISOR,
    ),
    timed(
        "qda-fit",
        "QDA fit, 10⁶ × 32, 8 classes",
        partial(fit, QDA, ["eigen", "svd"]),
        12,
        check=TO_THE_DIVISOR,
    ),
    timed(
        "qda-predict-proba",
        "QDA `predict_proba`, 10⁶ × 32, 8 classes",
        predict_proba,
        25,
        check=TO_THE_DIVISOR,
    ),
]
