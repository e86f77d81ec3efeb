"""Peak resident memory of a fit beyond its input, each in a fresh process."""

import re
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import gramian as gr
from compare.data import clusters
from compare.row import Outcome, Row, UnavailableError

# getrusage will not do: its peak starts from the parent's.
STATUS = Path("/proc/self/status")
# So many rows that one float64 for each would pass the limit.
SHAPE = (2**23, 4)
LIMIT_MB = 64

ESTIMATORS = {
    "mixture": partial(gr.GaussianMixture, 4, tol=0, max_iter=2, random_state=0),
    "lda": gr.LinearDiscriminantAnalysis,
    "qda": gr.QuadraticDiscriminantAnalysis,
}
LAYOUTS = {"c-float64": ("C", np.float64), "f-float32": ("F", np.float32)}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", STATUS.read_text())[1]) * 1024 / 1e6


def growth_in_fit(estimator, layout):
    warnings.simplefilter("ignore", ConvergenceWarning)
    model = ESTIMATORS[estimator]()
    order, dtype = LAYOUTS[layout]
    X, y, _ = clusters(*SHAPE, 4, spread=20, dtype=dtype, order=order)
    before = megabytes("VmRSS")
    model.fit(X, y)
    return megabytes("VmHWM") - before, X.nbytes / 1e6


def in_fresh_process(function, *arguments):
    if not STATUS.exists():
        raise UnavailableError("needs Linux's /proc")
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def measure(estimator, layout, _options):
    growth, size = in_fresh_process(growth_in_fit, estimator, layout)
    return Outcome(f"{growth:.1f} MB", figure=growth, remarks=[f"beyond {size:.0f} MB of rows"])


ROWS = [
    Row(
        f"memory-{estimator}-{layout}",
        f"Memory of a fit: {estimator}, 2²³ × 4, {order} order, {dtype.__name__}",
        partial(measure, estimator, layout),
        LIMIT_MB,
        at_most=True,
        unit=" MB",
    )
    for estimator in ESTIMATORS
    for layout, (order, dtype) in LAYOUTS.items()
]
