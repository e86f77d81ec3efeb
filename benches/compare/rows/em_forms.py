"""One EM iteration of each of mclust's forms, and of Student's t, against our "full" form."""

from functools import partial

import numpy as np

import gramian as gr
from compare.data import clusters
from compare.em_iteration import iteration, iteration_from_centres
from compare.row import timed

FORMS = "EII VII EEI VEI EVI VVI EEE VEE EVE VVE EEV VEV EVV VVV"


def sides(estimator, form):
    X, _, means = clusters(2**20, 16, 16)
    yield iteration_from_centres(X, means, 8, partial(estimator, covariance_type=form))
    yield iteration(X, means, 8, name='gramian, "full"')


def same_clusters(ours, full):
    """Require the means in the same places, though the models differ."""
    if not np.abs(ours[1] - full[1]).max() < 0.1 * np.abs(full[1]).max():
        raise ValueError("the means differ")


def row(name, title, estimator, form):
    return timed(
        name, title, partial(sides, estimator, form), 1.5, check=same_clusters, at_most=True
    )


ROWS = [
    row(f"form-{form}", f"EM iteration, form {form}", gr.GaussianMixture, form)
    for form in FORMS.split()
]
ROWS += [row("form-student", "EM iteration, `StudentMixture`", gr.StudentMixture, "full")]
