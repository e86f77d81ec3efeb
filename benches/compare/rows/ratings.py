"""A sweep of alternating least squares at rank 32, over 10^7 ratings of 10^5 × 10^4."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

import gramian as gr
from compare.row import timed
from compare.timing import Side

SHAPE, PER_ROW, RANK, ALPHA, SWEEPS = (100_000, 10_000), 100, 32, 30.0, 4
# The cells in one of the stacks. Smaller ones were slower.
STACK_CELLS = 2**16


def make_ratings():
    """Make ratings of rank 8 with noise, and some more cells that no fit sees."""
    random, (n, d) = np.random.default_rng(0), SHAPE
    U, V = random.standard_normal((n, 8)) / 3, random.standard_normal((d, 8))
    step = d // PER_ROW
    columns = np.arange(0, d, step) + random.integers(step, size=(n, PER_ROW))
    values = 3 + random.normal(0, 0.5, columns.shape)
    for left, right in zip(U.T, V.T, strict=True):
        values += left[:, None] * right[columns]
    starts = np.arange(n + 1, dtype=np.int32) * PER_ROW
    X = csr_array((values.ravel(), columns.ravel().astype(np.int32), starts), SHAPE)
    i, j = random.integers(n, size=100_000), random.integers(d, size=100_000)
    return X, (i, j, 3 + (U[i] * V[j]).sum(axis=1))


def stacked_solves(X, other, mean):
    """Fit each row's factors and effect, from stacks of rows that are padded to one length."""
    design = np.pad(np.column_stack([other[:, :-1], np.ones(len(other))]), ((0, 1), (0, 0)))
    offsets, counts = np.append(mean + other[:, -1], 0), np.diff(X.indptr)
    order, solved = counts.argsort(), np.empty((X.shape[0], RANK + 1))
    for rows in np.array_split(order, X.nnz // STACK_CELLS):
        steps = np.arange(counts[rows].max())
        places = np.minimum(X.indptr[rows, None] + steps, X.nnz - 1)
        columns = np.where(steps < counts[rows, None], X.indices[places], len(other))
        A, y = design.take(columns, axis=0), X.data[places] - offsets[columns]
        normal = A.mT @ A + ALPHA * np.eye(RANK + 1)
        solved[rows] = np.linalg.solve(normal, A.mT @ y[:, :, None])[:, :, 0]
    return solved


def sweep():
    X, (i, j, truth) = make_ratings()

    def fit(sweeps):
        return gr.MatrixFactorization(
            RANK, alpha=ALPHA, max_iter=sweeps, tol=0, random_state=0
        ).fit(X)

    ours = partial(fit, 1 + SWEEPS)
    yield Side("gramian", ours, baseline=partial(fit, 1), steps=SWEEPS, warm_up=partial(fit, 1))

    # NumPy makes one more sweep from our columns, which should leave a like model.
    model, by_columns = ours(), X.tocsc().T
    factors = model.components_.T * np.sqrt(model.singular_values_)
    start = np.column_stack([factors, model.column_effects_])

    def numpy_sweep():
        rows = stacked_solves(X, start, model.mean_)
        return rows, stacked_solves(by_columns, rows, model.mean_)

    def values(result):
        left, right = result[0][i], result[1][j]
        return model.mean_ + left[:, -1] + right[:, -1] + (left * right)[:, :-1].sum(axis=1)

    yield Side("NumPy", numpy_sweep, lambda result: (values(result), truth, (i, j)))


def predicts_as_well(model, theirs):
    values, truth, cells = theirs
    ours, peer = (np.std(guess - truth) for guess in (model.predict(*cells), values))
    if not ours < 1.05 * peer:
        raise ValueError(f"our error on unseen cells is {ours:.3f}, and NumPy's {peer:.3f}")


ROWS = [
    timed(
        "ratings-sweep",
        "A sweep of `MatrixFactorization(32)`, 10⁷ ratings",
        sweep,
        10,
        check=predicts_as_well,
    )
]
