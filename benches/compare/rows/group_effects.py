"""Absorbing 100,000 groups from ten million rows of four columns, with standard errors."""

import logging

import numpy as np

import gramian as gr
from compare.row import timed
from compare.timing import Side

N, GROUPS, NAMES = 10**7, 10**5, ["a", "b", "c", "d"]


def fit():
    random = np.random.default_rng(0)
    groups = random.integers(GROUPS, size=N)
    effects = random.standard_normal(GROUPS)[groups]
    X = random.standard_normal((N, len(NAMES))) + effects[:, None]
    y = X @ np.arange(1.0, 5) + effects + random.standard_normal(N)
    yield Side(
        "gramian",
        lambda: gr.LinearRegression().fit(X, y, groups=groups),
        lambda model: (model.coef_, model.coef_stderr_),
    )

    import pandas as pd
    import pyfixest

    # Importing it turns on every library's log.
    logging.getLogger().setLevel(logging.WARNING)

    frame = pd.DataFrame(X, columns=NAMES).assign(y=y, group=groups)

    def peer(data):
        formula = f"y ~ {' + '.join(NAMES)} | group"
        return pyfixest.feols(formula, data, "iid", copy_data=False, store_data=False, lean=True)

    yield Side(
        "pyfixest",
        lambda: peer(frame),
        lambda model: (model.coef().to_numpy(), model.se().to_numpy()),
        warm_up=lambda: peer(frame[frame.group < 100].reset_index(drop=True)),
    )


ROWS = [timed("group-effects-fit", "`LinearRegression`, 10⁷ × 4, absorbing 10⁵ groups", fit, 1)]
