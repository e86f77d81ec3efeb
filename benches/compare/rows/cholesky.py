"""The Cholesky factor of one matrix."""

from functools import partial

import numpy as np
import scipy.linalg

from compare.matrices import SIZES, positive_definite
from compare.row import timed
from compare.timing import Side
from gramian import linalg


def against_scipy(n):
    a = positive_definite(n, n)
    yield Side("gramian", partial(linalg.cholesky, a))
    yield Side("SciPy", partial(scipy.linalg.cholesky, a), np.transpose)


def against_numpy():
    a = positive_definite(8, 8)
    yield Side("gramian", partial(linalg.cholesky, a))
    yield Side("NumPy", partial(np.linalg.cholesky, a))


ROWS = [
    timed("cholesky-n8", "`cholesky`, n = 8", against_numpy, 1.5),
    *(
        timed(f"cholesky-n{n}", f"`cholesky`, n = {n:,}", partial(against_scipy, n), 2.4)
        for n in SIZES
    ),
]
