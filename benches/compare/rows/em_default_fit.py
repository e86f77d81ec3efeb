"""A whole default fit to the pixels of a photograph: the mean time of three seeds."""

import numpy as np
from sklearn.datasets import load_sample_image
from sklearn.mixture import GaussianMixture

import gramian as gr
from compare.row import loss_no_higher, timed
from compare.scores import LOG_LIKELIHOOD
from compare.timing import Side

SEEDS = range(3)


def default_fit():
    X = load_sample_image("china.jpg").reshape(-1, 3).astype(np.float64)

    def side(name, estimator):
        return Side(
            name,
            lambda: [estimator(8, random_state=seed).fit(X) for seed in SEEDS],
            lambda models: -np.median([model.score(X) for model in models]),
            steps=len(SEEDS),
            warm_up=lambda: estimator(8, random_state=0).fit(X[::50]),
        )

    yield side("gramian", gr.GaussianMixture)
    yield side("scikit-learn", GaussianMixture)


ROWS = [
    timed(
        "em-default-fit",
        "`GaussianMixture(8)`, pixels of china.jpg, 273,280 × 3",
        default_fit,
        30,
        check=loss_no_higher,
        scores=lambda loss: {LOG_LIKELIHOOD: -loss},
    )
]
