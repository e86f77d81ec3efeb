"""The LU factors of one matrix, and one small solve."""

from functools import partial

import numpy as np
import scipy.linalg

from compare.matrices import SIZES, general
from compare.row import timed
from compare.timing import Side
from gramian import linalg


def factor(n):
    a = general(n, n)
    yield Side("gramian", partial(linalg.LU, a), lambda lu: np.tril(lu.L, -1) + lu.U)
    yield Side("SciPy", partial(scipy.linalg.lu_factor, a), lambda packed: packed[0])


def solve():
    a, b = general(8, 8), general(8, seed=1)
    yield Side("gramian", partial(linalg.solve, a, b))
    yield Side("NumPy", partial(np.linalg.solve, a, b))


ROWS = [
    timed("solve-n8", "`solve`, n = 8", solve, 1.5),
    *(timed(f"lu-n{n}", f"`LU`, n = {n:,}", partial(factor, n), 1.5) for n in SIZES),
]
