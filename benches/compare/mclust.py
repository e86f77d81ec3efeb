"""R's mclust as a peer. R times its own call, so its start-up and its reading do not count."""

import shutil
import subprocess
import time

import numpy as np

from compare.row import Outcome, UnavailableError, duration
from compare.timing import wait_for_idle_threads

SCRIPT = """
suppressMessages(library(mclust))
X <- as.matrix(read.table(file("stdin")))
set.seed(0)
seconds <- system.time(model <- {fit})[["elapsed"]]
cat(seconds, {answer})
"""


def run(table, fit, answer):
    """Return the seconds of an R expression of ``X``, and the words of another of ``model``."""
    if shutil.which("Rscript") is None:
        raise UnavailableError("needs R and mclust, such as Debian's r-cran-mclust")
    rows = "\n".join(" ".join(map(repr, row)) for row in np.asarray(table).tolist())
    command = ["Rscript", "-e", SCRIPT.format(fit=fit, answer=answer)]
    done = subprocess.run(command, input=rows, capture_output=True, text=True, check=False)
    if "no package called" in done.stderr:
        raise UnavailableError("needs R's package mclust")
    done.check_returncode()
    seconds, *words = done.stdout.split()
    return float(seconds), words


def race(ours, name, theirs, scores, options):
    """Time our call against one of ``run``. ``scores`` takes our result and R's words."""
    times, peers = [], []
    ours()
    for _ in range(options.runs):
        wait_for_idle_threads()
        start = time.perf_counter()
        model = ours()
        times.append(time.perf_counter() - start)
        if not options.ours_only and sum(peer[0] for peer in peers) < options.peer_seconds:
            peers.append(theirs())
    if not peers:
        return Outcome(duration(min(times)))
    seconds, words = min(peers)
    peer = f"{name}, {duration(seconds)}"
    return Outcome(duration(min(times)), peer, seconds / min(times), scores=scores(model, words))
