"""The thin SVD, with each library's accuracy beside its time."""

from functools import partial

import numpy as np
from scipy.linalg import lapack

from compare.matrices import STACKS, general, stack_title
from compare.row import agree, timed
from compare.timing import Side
from gramian import linalg

GRADING = 1e-20
GRADED_STACK = 1000
# dgejsv's modes, by the scalings under which they keep small singular values. The first is its
# plain one, and as accurate on these rows' matrices. The second sorts the rows, which is slow.
COLUMN_SCALING, ROW_AND_COLUMN_SCALING = 0, 2


def dgejsv(a, mode=COLUMN_SCALING):
    values, U, V, work, _, info = lapack.dgejsv(a, joba=mode)
    if info:
        raise np.linalg.LinAlgError(f"dgejsv returned {info}")
    return U, values * (work[0] / work[1]), V.T


def graded_error(svd, shape):
    """Return the relative error in the smallest singular value of a matrix with graded columns.

    That value is the reciprocal of the pseudo-inverse's norm, which any SVD gets right, and the
    pseudo-inverse comes from the well-conditioned matrix before its columns are scaled.
    """
    *stack, m, n = shape
    plain = general(*(min(count, GRADED_STACK) for count in stack), m, n)
    plain = plain / np.sqrt(m) + 5 * np.eye(m, n)
    scales = np.random.default_rng(1).permutation(np.geomspace(1, GRADING, n))
    inverse_norm = np.linalg.matrix_norm(np.linalg.pinv(plain) / scales[:, None], ord=2)
    return np.abs(svd(plain * scales)[1][..., -1] * inverse_norm - 1).max()


def side(name, svd, a, aside=False):
    def values_and_product(factors):
        U, values, Vh = factors
        return values, (U * values[..., None, :]) @ Vh

    def accuracy(answer):
        residual = np.linalg.norm(answer[1] - a) / np.linalg.norm(a)
        error = graded_error(svd, a.shape)
        return f"residual {residual:.0e}, error {error:.0e} in a graded matrix's smallest value"

    return Side(name, partial(svd, a), values_and_product, remark=accuracy, aside=aside)


def sides(shape):
    a = general(*shape)
    single = a.ndim == 2
    yield side("gramian", partial(linalg.svd, full_matrices=False), a)
    if single:
        yield side("SciPy dgejsv", dgejsv, a)
    yield side("NumPy", partial(np.linalg.svd, full_matrices=False), a, aside=single)


def row(name, title, shape, target):
    return timed(name, title, partial(sides, shape), target, check=agree(1e-11))


ROWS = [
    row("svd-256x256", "Thin `svd`, n = 256", (256, 256), 6),
    row("svd-1000x1000", "Thin `svd`, n = 1,000", (1000, 1000), 6),
    row("svd-100000x64", "Thin `svd`, 100,000 × 64", (100_000, 64), 3),
    *(
        row(f"stack-svd-{size}", f"`svd`, {stack_title(shape)}", shape, 20)
        for size, shape in STACKS.items()
    ),
]
