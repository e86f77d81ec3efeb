"""Choosing among 14 forms and 1 to 9 components, against R's Mclust.

R times its own call, so its start-up and the reading of the rows do not count.
"""

import shutil
import subprocess
import time
from functools import partial

import numpy as np
from sklearn.datasets import load_iris, load_wine

import gramian as gr
from compare.row import Outcome, Row, UnavailableError, duration

SCRIPT = """
suppressMessages(library(mclust))
X <- as.matrix(read.table(file("stdin")))
set.seed(0)
seconds <- system.time(best <- Mclust(X, verbose = FALSE))[["elapsed"]]
cat(seconds, -best$bic, best$modelName, best$G)
"""


def blobs():
    random = np.random.default_rng(0)
    codes = random.integers(4, size=10_000)
    centres, deviations = 2 * random.normal(size=(4, 5)), random.uniform(0.5, 1.5, (4, 5))
    return centres[codes] + deviations[codes] * random.normal(size=(10_000, 5))


def mclust(X):
    if shutil.which("Rscript") is None:
        raise UnavailableError("needs R and mclust, such as Debian's r-cran-mclust")
    rows = "\n".join(" ".join(map(repr, row)) for row in X.tolist())
    run = subprocess.run(
        ["Rscript", "-e", SCRIPT], input=rows, capture_output=True, text=True, check=False
    )
    if "no package called" in run.stderr:
        raise UnavailableError("needs R's package mclust")
    run.check_returncode()
    seconds, bic, *winner = run.stdout.split()
    return float(seconds), float(bic), " ".join(winner)


def measure(load, options):
    X, times, peers = load(), [], []
    for _ in range(options.runs):
        start = time.perf_counter()
        best = gr.select_mixture(X, covariance_types="all", random_state=0).best_
        times.append(time.perf_counter() - start)
        if not options.ours_only and sum(peer[0] for peer in peers) < options.peer_seconds:
            peers.append(mclust(X))
    remarks = [f"gramian: {best.covariance_type} {best.n_components}, BIC {best.bic(X):,.2f}"]
    if not peers:
        return Outcome(duration(min(times)), remarks=remarks)
    seconds, bic, winner = min(peers)
    if best.bic(X) > bic + 0.01:
        raise ValueError(f"our BIC {best.bic(X):.2f} is above mclust's {bic:.2f}")
    remarks.append(f"Mclust: {winner}, BIC {bic:,.2f}")
    return Outcome(
        duration(min(times)), f"{duration(seconds)} Mclust", seconds / min(times), remarks
    )


ROWS = [
    Row("select-wine", partial(measure, lambda: load_wine().data), 2),
    Row("select-10000x5", partial(measure, blobs), 20),
    Row("select-iris", partial(measure, lambda: load_iris().data), 1),
]
