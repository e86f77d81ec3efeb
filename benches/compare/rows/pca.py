"""PCA of tall data, and a few components of a large wide matrix."""

import numpy as np
from sklearn.decomposition import PCA

import gramian as gr
from compare.data import one_pass
from compare.row import loss_no_higher, timed
from compare.timing import Side


def axes(model):
    return model.explained_variance_, model.components_


def fit():
    X, _ = one_pass()
    yield Side("gramian", lambda: gr.PCA(8).fit(X), axes)
    yield Side("scikit-learn", lambda: PCA(8).fit(X), axes)


def fit_wide():
    random = np.random.default_rng(0)
    # A slowly falling spectrum over noise, on which a range finder has work to do.
    signal = random.standard_normal((5_000, 200)) / np.arange(1, 201)
    X = signal @ random.standard_normal((200, 10_000))
    X += random.standard_normal(X.shape)

    def share_left_out(model):
        return 1 - model.transform(X).var(axis=0).sum() / X.var(axis=0).sum()

    yield Side("gramian", lambda: gr.PCA(50, random_state=0).fit(X), share_left_out)
    yield Side("scikit-learn", lambda: PCA(50, random_state=0).fit(X), share_left_out)


ROWS = [
    timed("pca-fit", "`PCA(8)`, 10⁶ × 32", fit, 5),
    timed("pca-wide-fit", "`PCA(50)`, 5,000 × 10,000", fit_wide, 1, check=loss_no_higher),
]
