"""Seeded matrices for the linear algebra rows."""

import numpy as np

SIZES = (64, 256, 1024, 4096)
# A stack's shape, by the name of its matrices' size.
STACKS = {f"{n}x{n}": (count, n, n) for count, n in [(200_000, 3), (100_000, 8), (30_000, 16)]}


def stack_title(shape):
    return "{:,} of {} × {}".format(*shape)


def general(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def positive_definite(*shape):
    root = general(*shape)
    return root @ root.mT / shape[-1] + np.eye(shape[-1])


def orthogonal(n, seed):
    return np.linalg.qr(general(n, n, seed=seed)).Q


def with_values(values):
    """Return a square matrix with these singular values, and random vectors."""
    return (orthogonal(len(values), 1) * values) @ orthogonal(len(values), 2)


def conditioned(n, decades):
    return with_values(np.logspace(0, -decades, n))


def of_rank(n, rank):
    return general(n, rank) @ general(rank, n, seed=1)


def rbf_kernel(n):
    points = general(n, 2)
    return np.exp(-np.square(points[:, None] - points).sum(axis=2) / 2)


def scales(n, decades):
    return np.random.default_rng(3).permutation(np.logspace(0, -decades, n))


def graded(n, decades):
    """Return a matrix that is well conditioned but for the scales of its columns."""
    return conditioned(n, 1) * scales(n, decades)


def covariance(n, decades):
    """Return the covariance of 2n rows, whose deviations span so many decades."""
    rows = general(2 * n, n) * scales(n, decades)
    return rows.T @ rows / len(rows)


def symmetric(n):
    return general(n, n) + general(n, n).T
