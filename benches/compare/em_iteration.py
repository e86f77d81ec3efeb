"""One EM iteration: the difference between two values of max_iter, from the same start."""

from functools import partial

import numpy as np

import gramian as gr
from compare.row import onedal
from compare.timing import Side


def iteration(X, means, steps, form="full", *, name="gramian", estimator=None):
    """Make the side of an estimator with scikit-learn's interface, by default ours."""
    k, d = means.shape
    precisions = {"full": np.tile(np.eye(d), (k, 1, 1)), "tied": np.eye(d), "diag": np.ones((k, d))}
    mixture = partial(
        estimator or gr.GaussianMixture,
        k,
        covariance_type=form,
        tol=0,
        reg_covar=0,
        weights_init=np.full(k, 1 / k),
        means_init=means,
        precisions_init=precisions[form],
    )

    def fit(iterations):
        model = mixture(max_iter=iterations).fit(X)
        return model.n_iter_, model.weights_, model.means_, model.covariances_

    return difference(name, fit, steps)


def iteration_from_centres(X, means, steps, estimator):
    """Make the side of one of our mixtures that finds the rest of its start from the means."""

    def fit(iterations):
        model = estimator(len(means), tol=0, means_init=means, max_iter=iterations).fit(X)
        return model.n_iter_, model.weights_, model.means_

    return difference("gramian", fit, steps)


def onedal_iteration(X, means, steps):
    em_gmm = onedal("daal4py").em_gmm
    k, d = means.shape

    def fit(iterations):
        algorithm = em_gmm(k, maxIterations=iterations, accuracyThreshold=0.0)
        model = algorithm.compute(X, np.full((1, k), 1 / k), means, [np.eye(d) for _ in range(k)])
        return model.nIterations.item(), model.weights[0], model.means, np.array(model.covariances)

    return difference("oneDAL", fit, steps)


def variational_iteration(X, k, steps, name, estimator):
    """Make the side of a Bayesian mixture. It takes no given start, so its answer is its score."""
    mixture = partial(
        estimator, n_components=k, tol=0, init_params="random_from_data", random_state=0
    )

    def fit(iterations):
        model = mixture(max_iter=iterations).fit(X)
        return model.n_iter_, model

    return difference(name, fit, steps, lambda model: model.score(X))


def difference(name, fit, steps, answer=lambda *parameters: parameters):
    def parameters(result):
        if result[0] != 1 + steps:
            raise ValueError(f"{name} ran {result[0]} iterations of {1 + steps}")
        return answer(*result[1:])

    return Side(name, partial(fit, 1 + steps), parameters, baseline=partial(fit, 1), steps=steps)
