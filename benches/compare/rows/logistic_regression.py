"""Binary logistic regression with default arguments, to a loss no higher than the peer's."""

from contextlib import suppress
from functools import partial

from sklearn.linear_model import LogisticRegression

import gramian as gr
from compare.data import one_pass
from compare.estimators import penalised_loss
from compare.row import UnavailableError, loss_no_higher, onedal, timed
from compare.timing import Side


def fit():
    X, labels = one_pass()
    y = labels % 2

    def side(name, estimator, aside=False):
        return Side(
            name,
            lambda: estimator().fit(X, y),
            partial(penalised_loss, X=X, y=y),
            remark=lambda loss: f"loss {loss:.12f}",
            aside=aside,
        )

    yield side("gramian", gr.LogisticRegression)
    yield side("scikit-learn", LogisticRegression)
    with suppress(UnavailableError):
        yield side("oneDAL", onedal("sklearnex.linear_model").LogisticRegression, aside=True)


ROWS = [
    timed(
        "logistic-regression-fit",
        "`LogisticRegression`, 10⁶ × 32, 2 classes",
        fit,
        5,
        check=loss_no_higher,
    )
]
