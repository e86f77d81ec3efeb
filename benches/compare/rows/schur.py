"""Eliminating 100,000 blocks of 3×3 from a system with 64 other unknowns, and one solve."""

import numpy as np

from compare.matrices import general, positive_definite
from compare.row import timed
from compare.timing import Side
from gramian import linalg

P, BLOCKS, SIZE = 64, 100_000, 3
Q = BLOCKS * SIZE


def eliminate_in_numpy(A, B, D, b, h):
    inverse = np.linalg.inv(D)
    coupling = (inverse @ B.T.reshape(BLOCKS, SIZE, P)).reshape(Q, P)
    uncoupled = (inverse @ h.reshape(BLOCKS, SIZE, 1)).ravel()
    x = np.linalg.solve(A - B @ coupling, b - B @ uncoupled)
    return x, uncoupled - coupling @ x


def eliminate_and_solve():
    A, D = 2 * positive_definite(P, P), positive_definite(BLOCKS, SIZE, SIZE)
    B = general(P, Q, seed=1) / np.sqrt(Q)
    b, h = general(P, seed=2), general(Q, seed=3)
    yield Side("gramian", lambda: linalg.SchurComplement(A, B, None, D).solve(b, h))
    yield Side("NumPy", lambda: eliminate_in_numpy(A, B, D, b, h))


ROWS = [
    timed(
        "schur-block-diagonal",
        "`SchurComplement` and a solve, 64 unknowns and 100,000 blocks of 3 × 3",
        eliminate_and_solve,
        4,
    )
]
