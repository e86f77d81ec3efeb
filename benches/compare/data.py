"""Seeded inputs that several rows share."""

import numpy as np

CHUNK_ROWS = 2**13


def clusters(n, d, k, *, spread=2.0, dtype=np.float64, order="C"):
    """Draw rows, labels and k means, which are N(0, spread² / d) under N(0, 1) noise.

    At the default spread the clusters overlap, so no responsibility can be skipped.
    """
    random = np.random.default_rng(0)
    means = random.normal(scale=spread / np.sqrt(d), size=(k, d))
    labels = random.integers(k, size=n)
    X = np.empty((n, d), dtype, order)
    # In chunks, so that no large temporary raises the peak that the memory rows read.
    for start in range(0, n, CHUNK_ROWS):
        centres = means[labels[start : start + CHUNK_ROWS]]
        X[start : start + CHUNK_ROWS] = centres + random.standard_normal(centres.shape)
    return X, labels, means


def one_pass():
    """Draw the rows and labels of the one-pass table: a million rows, 32 columns, 8 classes."""
    return clusters(10**6, 32, 8)[:2]
