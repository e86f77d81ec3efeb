"""Seeded matrices for the linear algebra rows."""

import numpy as np

SIZES = (64, 256, 1024, 4096)
# A stack's shape, by the name of its matrices' size.
STACKS = {f"{n}x{n}": (count, n, n) for count, n in [(200_000, 3), (100_000, 8), (30_000, 16)]}


def general(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def positive_definite(*shape):
    root = general(*shape)
    return root @ root.mT / shape[-1] + np.eye(shape[-1])
