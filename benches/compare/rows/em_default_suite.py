"""How often the default fit is at least as likely as scikit-learn's, over many problems.

SUITE_PROBLEMS picks problems by parts of their names, and SUITE_SEEDS the seeds, as in
``make bench ROWS=suite SUITE_PROBLEMS='iris wide' SUITE_SEEDS='5 6 7'``.
"""

import os
import time

import numpy as np
from sklearn.mixture import GaussianMixture

import gramian as gr
from compare.mixture_problems import PROBLEMS
from compare.row import Outcome, Row, UnavailableError

# Of the mean log-likelihood: what two fits at one optimum may differ by.
TIE = 1e-6
# scikit-learn adds 1e-6 to every variance. With next to nothing more, a component rests on that.
FLOOR = 1.0001e-6


def least_variances(model):
    spread = model.covariances_
    return np.linalg.eigvalsh(spread) if model.covariance_type in ("full", "tied") else spread


def compare(problem, seed, seconds):
    """Return our gain in mean log-likelihood, or NaN if scikit-learn's fit collapsed."""
    X, k, form = problem
    models = []
    for side, estimator in enumerate((gr.GaussianMixture, GaussianMixture)):
        start = time.perf_counter()
        models.append(estimator(k, covariance_type=form, random_state=seed).fit(X))
        seconds[side] += time.perf_counter() - start
    ours, theirs = models
    if least_variances(theirs).min() < FLOOR:
        return np.nan
    # To collapse where scikit-learn does not is a loss, whatever the likelihood.
    return -np.inf if ours.collapsed_ else ours.score(X) - theirs.score(X)


def measure(options):
    if options.ours_only:
        raise UnavailableError("its figure is a comparison with scikit-learn")
    seeds = [int(seed) for seed in os.environ.get("SUITE_SEEDS", "0 1 2 3 4").split()]
    parts = os.environ.get("SUITE_PROBLEMS", "").split() or [""]
    names = [name for name in PROBLEMS if any(part in name for part in parts)]
    if not names or not seeds:
        raise ValueError(f"pick at least one seed, and one of {', '.join(PROBLEMS)}")
    seconds, gains, remarks = [0.0, 0.0], [], []
    for name in names:
        problem = PROBLEMS[name]()
        found = [compare(problem, seed, seconds) for seed in seeds]
        gains += [gain for gain in found if not np.isnan(gain)]
        cells = ("collapsed" if np.isnan(gain) else f"{gain:+.1e}" for gain in found)
        remarks.append(f"{name}: {' '.join(cells)}")
    no_lower = sum(gain >= -TIE for gain in gains)
    remarks.insert(
        0,
        f"no lower in {no_lower} of {len(gains)} runs, "
        f"and {len(names) * len(seeds) - len(gains)} more in which its fit collapsed; "
        f"{seconds[0]:.1f} s against scikit-learn's {seconds[1]:.1f} s; gains a row follow",
    )
    share = 100 * no_lower / max(len(gains), 1)
    return Outcome(f"{share:.1f}%", figure=share, remarks=remarks)


ROWS = [Row("em-default-suite", measure, 95, unit="%")]
