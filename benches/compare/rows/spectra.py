"""Decompositions of the matrices that people have: kernels, low rank, ill-conditioned, graded."""

import re
from functools import partial

import numpy as np
import scipy.io
import scipy.linalg

import gramian.scipy.linalg
from compare import matrices
from compare.mixture_problems import reference_file
from compare.row import agree, opt_in, timed
from compare.rows.svd import ROW_AND_COLUMN_SCALING, dgejsv
from compare.timing import Side
from gramian import linalg

N = 1000


def product(factors):
    U, values, Vh = factors
    return values, (U * values[..., None, :]) @ Vh


def eigenproduct(pairs):
    values, vectors = pairs
    return values, (vectors * values) @ vectors.T


def reproduced(a, inverse):
    """Project a onto itself, which pseudoinverses with different cutoffs do alike."""
    return a @ inverse @ a


def near_rank(ours, theirs):
    # Values that fall steadily cross the two libraries' cutoffs a few places apart.
    if abs(ours - theirs) > 0.05 * theirs:
        raise ValueError(f"the ranks are {ours} and {theirs}")


def against_numpy(job, make, answer=lambda a, result: result):
    a = make()
    for name, module in ("gramian", linalg), ("NumPy", np.linalg):
        yield Side(name, partial(getattr(module, job), a), partial(answer, a))


def least_squares(make):
    a = make()
    b = a @ matrices.general(len(a), seed=5)
    for name, module in ("gramian", linalg), ("NumPy", np.linalg):
        yield Side(name, partial(module.lstsq, a, b), lambda found: (a @ found[0], found[3]))


def graded(job, decades):
    a = matrices.graded(N, decades)
    exact = dgejsv(a, ROW_AND_COLUMN_SCALING)[1]

    def values(result):
        return result[1] if job == "svd" else result

    def error(found):
        return f"the worst value is off by {np.abs(found / exact - 1).max():.0e} of itself"

    def checked(result):
        np.testing.assert_allclose(values(result), exact, rtol=1e-12)
        return values(result)

    yield Side("gramian", partial(getattr(linalg, job), a), checked, remark=error)
    yield Side("NumPy", partial(getattr(np.linalg, job), a), values, remark=error)


def leading_eigenpairs(n):
    a = matrices.rbf_kernel(n)
    for name, module in ("gramian", gramian.scipy.linalg), ("SciPy", scipy.linalg):
        yield Side(name, partial(module.eigh, a, subset_by_index=(n - 10, n - 1)), eigenproduct)


def pivoted_qr():
    a = matrices.general(800, 800)
    for name, module in ("gramian", gramian.scipy.linalg), ("SciPy", scipy.linalg):
        yield Side(name, partial(module.qr, a, pivoting=True), lambda found: np.abs(found[1]))


def low_rank():
    a = matrices.rbf_kernel(N)
    yield Side("gramian", partial(linalg.low_rank, a, rank=10), lambda found: found[1])
    yield Side("NumPy", partial(np.linalg.svd, a), lambda found: found[1][:10])


def bus():
    return scipy.io.mmread(reference_file("1138bus.mtx")).toarray()


def tied_stack(count, values):
    left, right = (np.linalg.qr(matrices.general(count, 8, 8, seed=seed)).Q for seed in (1, 2))
    return left * values @ right


JOBS = {
    "svd": (lambda a, found: product(found), agree(1e-11)),
    "svdvals": (lambda a, found: found, agree(1e-12)),
    "pinv": (reproduced, agree(1e-2)),
    "matrix_rank": (lambda a, found: found, near_rank),
    "eigh": (lambda a, found: eigenproduct(found), agree(1e-11)),
    "qr": (lambda a, found: (found[0] @ found[1], np.abs(found[1])), agree(1e-11)),
}


def in_words(name):
    """Turn a name such as condition1e10 into words."""
    words = {"rbf": "an RBF kernel", "graded": "columns graded over ", "n": "condition 1e10, n = "}
    word = re.match("[a-z]+", name)[0]
    return words.get(word, f"{word} ") + name.removeprefix(word)


def row(name, matrix, job, make, target):
    title = f"`{job}`, {matrix}"
    if job == "lstsq":
        return timed(name, title, partial(least_squares, make), target)
    answer, check = JOBS[job]
    return timed(name, title, partial(against_numpy, job, make, answer), target, check=check)


HARD = {
    "rbf": partial(matrices.rbf_kernel, N),
    "rank50": partial(matrices.of_rank, N, 50),
    "condition1e10": partial(matrices.conditioned, N, 10),
}
# One property at a time, across every threshold at which the method changes.
SWEEP = {
    **{f"condition1e{p}": partial(matrices.conditioned, N, p) for p in (1, 3, 5, 8, 12, 16, 20)},
    **{f"rank{rank}": partial(matrices.of_rank, N, rank) for rank in (1, 10, 250, 500, 999)},
    **{f"graded1e{p}": partial(matrices.graded, N, p) for p in (1, 2, 4, 8, 30, 90, 150)},
    **{f"n{n}": partial(matrices.conditioned, n, 10) for n in (16, 23, 24, 64, 128, 256, 512)},
}
TIED = {"repeated": [3, 3, 3, 2, 2, 1, 1, 1], "rank3": [3, 2, 1, 0, 0, 0, 0, 0]}

ROWS = [
    *(
        row(f"spectrum-{job}-{name}", in_words(name), job, make, 1)
        for job in ("svd", "svdvals", "pinv", "matrix_rank")
        for name, make in HARD.items()
    ),
    row("spectrum-lstsq-condition1e10", "condition 1e10", "lstsq", HARD["condition1e10"], 0.8),
    *(
        timed(
            f"spectrum-{job}-graded",
            f"`{job}`, columns graded over 1e15",
            partial(graded, job, 15),
            0.6,
        )
        for job in ("svd", "svdvals")
    ),
    row(
        "spectrum-eigh-covariance",
        "a covariance whose deviations span 100 times",
        "eigh",
        partial(matrices.covariance, N, 2),
        0.8,
    ),
    row("spectrum-eigh-1138bus", "the power network 1138bus", "eigh", bus, 0.8),
    row("spectrum-eigh-2000", "n = 2,000", "eigh", partial(matrices.symmetric, 2000), 1.2),
    timed(
        "spectrum-eigh-top10",
        "The top 10 eigenpairs of an RBF kernel",
        partial(leading_eigenpairs, N),
        1,
    ),
    timed(
        "spectrum-eigh-top10-n150",
        "The top 10 eigenpairs, n = 150",
        partial(leading_eigenpairs, 150),
        1,
    ),
    timed("qr-pivoted", "Pivoted `qr`, n = 800", pivoted_qr, 1),
    timed(
        "spectrum-low_rank-10",
        "`low_rank(rank=10)` of an RBF kernel, against a whole SVD",
        low_rank,
        5,
    ),
    row("qr-1000x1000", "n = 1,000", "qr", partial(matrices.general, N, N), 1.5),
    row("qr-100000x64", "100,000 × 64", "qr", partial(matrices.general, 100_000, 64), 5),
    *(
        row(
            f"stack-svd-8x8-{name}",
            f"100,000 of 8 × 8 with the values {values}",
            "svd",
            partial(tied_stack, 100_000, values),
            15,
        )
        for name, values in TIED.items()
    ),
    *opt_in(
        row(f"cliffs-{job}-{name}", in_words(name), job, make, 0.6)
        for job in ("svd", "svdvals")
        for name, make in SWEEP.items()
    ),
    *opt_in(
        row(
            f"cliffs-eigh-deviations1e{p}",
            f"a covariance whose deviations span {p} decades",
            "eigh",
            partial(matrices.covariance, N, p),
            0.6,
        )
        for p in (0, 1, 1.5, 3, 3.9, 4.1, 6, 12, 40)
    ),
]
