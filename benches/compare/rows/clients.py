"""Other people's packages, with the patch and without. `make bench-clients` installs them."""

import importlib
import warnings
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import load_sample_image

import gramian as gr
from compare.row import UnavailableError, agree, opt_in, timed
from compare.scores import LOG_LIKELIHOOD
from compare.timing import Side

N = 100_000


@contextmanager
def patched():
    with warnings.catch_warnings(action="ignore"):  # The other rows have imported their peers.
        gr.patch_sklearn()
    try:
        yield
    finally:
        gr.unpatch_sklearn()


def sides(module, fit, score):
    """Import a client under the patch. With the patch off, its classes run scikit-learn's code."""
    try:
        with patched():
            client = importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UnavailableError("needs the packages of make bench-clients") from error

    def call(context, rows):
        with context():
            return fit(client, rows)

    for name, context in (("patched", patched), ("unpatched", nullcontext)):
        yield Side(
            name,
            partial(call, context, N),
            score,
            warm_up=partial(call, context, 1000),
        )


def rdt():
    rng = np.random.default_rng(0)
    amounts = np.where(rng.random(N) < 0.7, rng.lognormal(3, 0.5, N), rng.normal(120, 15, N))
    table = pd.DataFrame({"amount": amounts})

    def fit(client, rows):
        normalizer = client.ClusterBasedNormalizer()
        normalizer.fit(table[:rows], "amount")
        return normalizer._bgm_transformer

    return sides("rdt.transformers", fit, lambda model: model.score(amounts[:, None]))


def pyod_gmm():
    X = load_sample_image("china.jpg").reshape(-1, 3)[::2][:N].astype(np.float64)

    def fit(client, rows):
        return client.GMM(8, random_state=0).fit(X[:rows])

    return sides("pyod.models.gmm", fit, lambda model: -model.decision_scores_.mean())


ROWS = opt_in(
    [
        timed(
            "clients-rdt-normalizer",
            "RDT's `ClusterBasedNormalizer.fit`, a column of 100,000 rows",
            rdt,
            10,
            check=agree(0.02),
            scores=LOG_LIKELIHOOD.of,
        ),
        timed(
            "clients-pyod-gmm",
            "pyod's `GMM(8).fit`, 100,000 pixels of a photograph",
            pyod_gmm,
            5,
            check=agree(0.02),
            scores=LOG_LIKELIHOOD.of,
        ),
    ]
)
