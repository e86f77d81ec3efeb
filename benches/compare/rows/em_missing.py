"""One EM iteration with a tenth of the cells missing, against the same rows complete."""

import numpy as np

from compare.data import clusters
from compare.em_iteration import iteration
from compare.row import agree, timed


def missing_cells():
    X, _, means = clusters(2**18, 16, 8)
    missing = np.random.default_rng(1).random(X.shape) < 0.1
    yield iteration(np.where(missing, np.nan, X), means, 3)
    yield iteration(X, means, 3, name="gramian, complete")


# The two fits see different cells, so they agree only to the sampling noise.
ROWS = [
    timed(
        "em-missing",
        "EM iteration, a tenth of the cells missing, 2¹⁸ × 16, 8 components",
        missing_cells,
        10,
        check=agree(0.05),
        at_most=True,
    )
]
