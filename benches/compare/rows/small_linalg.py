"""Every call of gramian.linalg that has a peer, on one small matrix."""

from functools import partial

import numpy as np
import scipy.linalg

from compare.matrices import general, positive_definite
from compare.row import opt_in, timed
from compare.timing import Side
from gramian import linalg


def unchanged(result):
    return result


def magnitudes(factors):
    return tuple(map(np.abs, factors))


def square(n):
    return (general(n, n),)


def definite(n):
    return (positive_definite(n, n),)


def system(n):
    return general(n, n), general(n, seed=1)


def definite_system(n):
    return positive_definite(n, n), general(n, seed=1)


def tall_system(n):
    return general(2 * n, n), general(2 * n, seed=1)


def same_name(name, library, operands, answer=unchanged, **options):
    calls = (partial(getattr(module, name), **options) for module in (linalg, library))
    return *calls, operands, answer


def numpy_low_rank(a):
    U, S, Vh = np.linalg.svd(a, full_matrices=False)
    return U[:, :2], S[:2], Vh[:2]


def numpy_schur(a):
    return a[:2, :2] - a[:2, 2:] @ np.linalg.solve(a[2:, 2:], a[2:, :2])


def scipy_ldl(a):
    L, D, _ = scipy.linalg.ldl(a)
    return L, D.diagonal()


# Our call, the peer's, their operands for a size, and what to compare of a result.
CALLS = {
    **{
        name: same_name(name, np.linalg, square)
        for name in ("inv", "det", "slogdet", "pinv", "matrix_rank", "svdvals", "cond")
    },
    "cholesky": same_name("cholesky", np.linalg, definite),
    "solve": same_name("solve", np.linalg, system),
    "svd": same_name("svd", np.linalg, square, magnitudes),
    "eigh": same_name("eigh", np.linalg, definite, magnitudes),
    "eigvalsh": same_name("eigvalsh", np.linalg, definite),
    "lstsq": same_name("lstsq", np.linalg, tall_system),
    "lu": same_name("lu", scipy.linalg, square),
    "sqrtm": same_name("sqrtm", scipy.linalg, definite),
    "solve_triangular": same_name("solve_triangular", scipy.linalg, definite_system),
    "solve-pos": same_name("solve", scipy.linalg, definite_system, assume_a="pos"),
    "low_rank": (partial(linalg.low_rank, rank=2), numpy_low_rank, square, magnitudes),
    # These matrices need no pivoting, so SciPy does none.
    "ldl": (linalg.ldl, scipy_ldl, definite, unchanged),
    "ldu": (linalg.ldu, scipy.linalg.lu, definite, lambda parts: parts[parts[1].ndim - 1]),
    "Cholesky-solve": (
        lambda a, b: linalg.Cholesky(a).solve(b),
        lambda a, b: scipy.linalg.cho_solve(scipy.linalg.cho_factor(a), b),
        definite_system,
        unchanged,
    ),
    "LU-solve": (
        lambda a, b: linalg.LU(a).solve(b),
        lambda a, b: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b),
        system,
        unchanged,
    ),
    "SchurComplement": (
        lambda a: linalg.SchurComplement.from_matrix(a, 2).matrix,
        numpy_schur,
        definite,
        unchanged,
    ),
}


def sides(name, n):
    ours, peer, operands, answer = CALLS[name]
    yield Side("gramian", partial(ours, *operands(n)), answer)
    yield Side("NumPy or SciPy", partial(peer, *operands(n)), answer)


ROWS = opt_in(
    timed(f"small-linalg-{name}-n{n}", f"`{name}`, n = {n}", partial(sides, name, n), 1)
    for name in CALLS
    for n in (3, 8, 32, 64)
)
