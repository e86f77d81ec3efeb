"""One EM iteration on counts, and on categories."""

from functools import partial

import numpy as np
from scipy.special import gammaln

import gramian as gr
from compare.em_iteration import difference
from compare.row import timed
from compare.timing import Side

N, D, K, LEVELS = 10**6, 16, 8, 4
STEPS = 10


def numpy_em(features, weights, table, estimate, offsets=lambda table: 0):
    """Make the side of EM whose scores are linear in features, with two products an iteration."""

    def fit(iterations):
        shares, parameters = weights, table
        for _ in range(iterations):
            scores = features @ np.log(parameters).T
            scores += np.log(shares) + offsets(parameters)
            largest = scores.max(axis=1, keepdims=True)
            scores -= largest
            np.exp(scores, out=scores)
            totals = scores.sum(axis=1, keepdims=True)
            scores /= totals
            likelihood = np.mean(largest + np.log(totals))
            sizes = scores.sum(axis=0)
            shares, parameters = sizes / len(scores), estimate(scores.T @ features, sizes)
        return iterations, shares, parameters, likelihood

    return fit


def poissons():
    rng = np.random.default_rng(0)
    rates, weights = rng.gamma(4, 1.5, (K, D)), np.full(K, 1 / K)
    X = rng.poisson(rates[rng.integers(K, size=N)]).astype(np.float64)
    start = rates * rng.uniform(0.7, 1.3, rates.shape)

    def ours(iterations):
        options = {"weights_init": weights, "rates_init": start, "max_iter": iterations}
        model = gr.PoissonMixture(K, tol=0, **options).fit(X)
        return model.n_iter_, model.weights_, model.rates_, model.lower_bound_

    yield difference("gramian", ours, STEPS)
    constant = gammaln(X + 1).sum() / N  # Once, as ours is.
    fit = numpy_em(
        X,
        weights,
        start,
        lambda counts, sizes: counts / sizes[:, None],
        lambda rates: -rates.sum(axis=1) - constant,
    )
    yield difference("NumPy", fit, STEPS)


def categoricals():
    rng = np.random.default_rng(0)
    probs, weights = rng.dirichlet(np.ones(LEVELS), (K, D)), np.full(K, 1 / K)
    bounds, classes = probs.cumsum(axis=2)[..., :-1], rng.integers(K, size=N)
    X = np.column_stack([(rng.random((N, 1)) > bounds[classes, j]).sum(axis=1) for j in range(D)])
    start = (probs + rng.dirichlet(np.ones(LEVELS), (K, D))) / 2

    def ours(iterations):
        options = {"weights_init": weights, "probs_init": list(start.swapaxes(0, 1))}
        model = gr.CategoricalMixture(K, tol=0, max_iter=iterations, **options).fit(X)
        return model.n_iter_, model.weights_, np.hstack(model.probs_), model.lower_bound_

    yield difference("gramian", ours, STEPS)
    indicators = np.eye(LEVELS)[X].reshape(N, -1)
    fit = numpy_em(
        indicators, weights, start.reshape(K, -1), lambda counts, sizes: counts / sizes[:, None]
    )
    yield difference("NumPy", fit, STEPS)


ROWS = [timed("em-poisson", poissons, 20), timed("em-categorical", categoricals, 20)]
