"""One EM iteration on counts, and on categories."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import gammaln, logsumexp

import gramian as gr
from compare.em_iteration import difference
from compare.row import UnavailableError, timed

N, D, K, LEVELS = 10**6, 16, 8, 4
STEPS = 6


def in_place(scores):
    """Turn log scores into posteriors without a copy. Return those, and the likelihood."""
    largest = scores.max(axis=1, keepdims=True)
    scores -= largest
    np.exp(scores, out=scores)
    totals = scores.sum(axis=1, keepdims=True)
    scores /= totals
    return scores, np.mean(largest + np.log(totals))


def by_logsumexp(scores):
    """Do the same as scikit-learn and StepMix do."""
    totals = logsumexp(scores, axis=1, keepdims=True)
    return np.exp(scores - totals), totals.mean()


def numpy_sides(features, weights, start, offsets=lambda means: 0):
    """Yield EM whose scores are linear in some features, and whose estimates are their means."""

    def fit(softmax, order, iterations):
        shares, means, scores = weights, start, np.empty((N, K), order=order)
        for _ in range(iterations):
            np.matmul(features, np.log(means).T, out=scores)
            scores += np.log(shares) + offsets(means)
            posterior, likelihood = softmax(scores)
            sizes = posterior.sum(axis=0)
            shares, means = sizes / N, posterior.T @ features / sizes[:, None]
        return iterations, shares, means, likelihood

    yield difference("NumPy", partial(fit, in_place, "C"), STEPS)
    for name, softmax, order in [("logsumexp", by_logsumexp, "C"), ("transposed", in_place, "F")]:
        yield replace(difference(f"NumPy, {name}", partial(fit, softmax, order), STEPS), aside=True)


def stepmix_side(indicators, weights, start):
    """Give StepMix its columns already encoded, which it would otherwise do at each step."""
    try:
        from stepmix.stepmix import StepMix
    except ModuleNotFoundError as error:
        raise UnavailableError("needs stepmix") from error

    class Started(StepMix):
        def _initialize_parameters(self, X, random_state):
            super()._initialize_parameters(X, random_state)
            self.weights_, self._mm.parameters["pis"] = weights, start

    coding = {"integer_codes": False, "max_n_outcomes": LEVELS, "total_outcomes": D * LEVELS}
    options = {"measurement": "categorical", "measurement_params": coding, "progress_bar": 0}

    def fit(iterations):
        model = Started(K, max_iter=iterations, abs_tol=0, rel_tol=0, **options).fit(indicators)
        return model.n_iter_, model.weights_, model._mm.parameters["pis"], model.lower_bound_

    return difference("StepMix", fit, STEPS)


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
    yield from numpy_sides(X, weights, start, lambda rates: -rates.sum(axis=1) - constant)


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
    yield stepmix_side(indicators, weights, start.reshape(K, -1))
    yield replace(next(numpy_sides(indicators, weights, start.reshape(K, -1))), aside=True)


ROWS = [
    timed("em-poisson", "EM iteration, 10⁶ × 16 counts, 8 components", poissons, 20),
    timed("em-categorical", "EM iteration, 10⁶ × 16 categories, 8 components", categoricals, 20),
]
