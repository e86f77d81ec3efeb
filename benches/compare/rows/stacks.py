"""Factors and solves of stacks of small matrices."""

from functools import partial

import numpy as np

from compare.matrices import STACKS, general, positive_definite, stack_title
from compare.row import agree, timed
from compare.timing import Side
from gramian import linalg

# Among so many random matrices, the worst has a condition number of millions.
TO_THE_CONDITION = agree(1e-6)


def cholesky(shape):
    a = positive_definite(*shape)
    yield Side("gramian", partial(linalg.cholesky, a))
    yield Side("NumPy", partial(np.linalg.cholesky, a))


def solve(shape):
    a, b = general(*shape), general(*shape[:2], 1, seed=1)
    yield Side("gramian", partial(linalg.solve, a, b))
    yield Side("NumPy", partial(np.linalg.solve, a, b))


ROWS = [
    timed(
        f"stack-cholesky-{size}", f"`cholesky`, {stack_title(shape)}", partial(cholesky, shape), 5
    )
    for size, shape in STACKS.items()
] + [
    timed(
        f"stack-solve-{size}",
        f"`solve`, {stack_title(shape)}",
        partial(solve, shape),
        6,
        check=TO_THE_CONDITION,
    )
    for size, shape in STACKS.items()
]
