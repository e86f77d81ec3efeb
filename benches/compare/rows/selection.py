"""Choosing among 14 forms and 1 to 9 components, against R's Mclust."""

from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

import gramian as gr
from compare import mclust
from compare.mixture_problems import REAL
from compare.row import Row
from compare.scores import ADJUSTED_RAND, BIC, Score, side_by_side


def blobs():
    random = np.random.default_rng(0)
    codes = random.integers(4, size=10_000)
    centres, deviations = 2 * random.normal(size=(4, 5)), random.uniform(0.5, 1.5, (4, 5))
    return centres[codes] + deviations[codes] * random.normal(size=(10_000, 5)), codes


def measure(load, options):
    X, labels = load()

    def scores(found, words):
        best, (form, count, bic, *clusters) = found.best_, words
        ours = {BIC: best.bic(X), ADJUSTED_RAND: adjusted_rand_score(labels, best.predict(X))}
        theirs = {BIC: float(bic), ADJUSTED_RAND: adjusted_rand_score(labels, clusters)}
        winners = Score("winner", f"{best.covariance_type} {best.n_components}", f"{form} {count}")
        return [winners, *side_by_side(ours, theirs)]

    select = partial(gr.select_mixture, X, covariance_types="all", random_state=0)
    answer = "model$modelName, model$G, format(-model$bic, digits = 12), model$classification"
    peer = partial(mclust.run, X, "Mclust(X, verbose = FALSE)", answer)
    return mclust.race(select, "Mclust", peer, scores, options)


ROWS = [
    Row("select-wine", "wine, 178 × 13, 3 classes", partial(measure, REAL["wine"]), 2),
    *(
        Row(f"select-{name}", f"{name}, {shape} classes", partial(measure, REAL[name]), 1)
        for name, shape in {
            "iris": "150 × 4, 3",
            "crabs": "200 × 5, 4",
            "banknote": "200 × 6, 2",
            "thyroid": "215 × 5, 3",
            "diabetes": "145 × 3, 3",
        }.items()
    ),
    Row("select-10000x5", "10,000 × 5 of 4 blobs", partial(measure, blobs), 20),
]
