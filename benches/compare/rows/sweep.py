"""Shapes and layouts that the other rows lack, one change at a time, against scikit-learn."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.mixture import GaussianMixture

from compare.data import clusters
from compare.em_iteration import iteration
from compare.estimators import LDA, LINEAR, LOGISTIC, PCA, QDA
from compare.row import agree, loss_no_higher, opt_in, timed


class Case(NamedTuple):
    n: int = 2**17
    d: int = 16
    k: int = 4
    order: str = "C"
    dtype: type = np.float64
    frame: bool = False

    def draw(self):
        X, labels, means = clusters(self.n, self.d, self.k, dtype=self.dtype, order=self.order)
        if self.frame:
            import pandas as pd

            X = pd.DataFrame(X).add_prefix("x")
        return X, labels, means


# Wider problems get fewer rows, so that each takes the peer a second or less.
COLUMNS = {1: 2**19, 3: 2**19, 7: 2**18, 33: 2**16, 129: 2**14, 512: 2**13}
COMPONENTS = {1: 2**18, 2: 2**17, 3: 2**17, 64: 2**15, 256: 2**14}
CASES = {
    "plain": Case(),
    "fortran": Case(order="F"),
    "pandas": Case(frame=True),
    "float32": Case(dtype=np.float32),
    **{f"d{d}": Case(n, d) for d, n in COLUMNS.items()},
    **{f"k{k}": Case(n, k=k) for k, n in COMPONENTS.items()},
    **{f"n1e{power}": Case(10**power, 4, 2) for power in (2, 3, 4, 5, 7)},
}


def em(case):
    X, _, means = case.draw()
    steps = 10 if case.n * case.d <= 2**16 else 2 if case.n * case.k * case.d <= 2**23 else 1
    yield iteration(X, means, steps)
    yield iteration(X, means, steps, name="scikit-learn", estimator=GaussianMixture)


def classify(job, case):
    return job(*case.draw()[:2])


def pca(case):
    # There must be a column for each component.
    case = case._replace(d=case.k) if case.k > Case().d else case
    return PCA.using(n_components=min(case.k, case.d)).fit(*case.draw()[:2])


def linear(case):
    X, labels, _ = case.draw()
    return LINEAR.fit(X, labels.astype(case.dtype))


# scikit-learn's quickest solvers on many rows.
FAST_LDA, FAST_QDA = LDA.using(solver="lsqr"), QDA.using(solver="eigen")
TASKS = {
    "em": em,
    "lda-fit": partial(classify, FAST_LDA.fit),
    "lda-proba": partial(classify, partial(FAST_LDA.predict, "predict_proba")),
    "qda-fit": partial(classify, FAST_QDA.fit),
    "qda-proba": partial(classify, partial(FAST_QDA.predict, "predict_proba")),
    "pca": pca,
    "linear": linear,
    "logistic": partial(classify, LOGISTIC.fit),
}


def row(task, name):
    case = CASES[name]
    # scikit-learn sums float32 rows in float32.
    check = agree(1e-3 if case.dtype is np.float32 else 1e-7)
    check = loss_no_higher if task == "logistic" else check
    title = f"{task.replace('-', ' ')}, {case.n:,} × {case.d}, k = {case.k} ({name})"
    return timed(f"sweep-{task}-{name}", title, partial(TASKS[task], case), 1, check=check)


def applies(task, name):
    if task == "linear":
        return not name.startswith("k")
    return name != ("k2" if task in ("em", "pca") else "k1")  # A classifier needs two classes.


ROWS = opt_in(row(task, name) for task in TASKS for name in CASES if applies(task, name))
