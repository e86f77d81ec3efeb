"""What people keep in pickles. Run this to add pickles to the fixtures of a new format.

Pickles of a released format must never be rewritten: they stand for those that users hold.
"""

import pickle
import runpy
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
from sklearn.covariance import OAS

import gramian as gr

SAVED = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("saved_models.py"))))
X, WORDS, TARGETS = SAVED.X, SAVED.WORDS, SAVED.TARGETS
A = X.T @ X


def _edited_mixture():
    model = SAVED.gaussians().fit(X)
    model.means_ = model.means_ + 1
    model.note = "set by the user"
    return model


def _qda_with_axes():
    model = gr.QuadraticDiscriminantAnalysis().fit(X, WORDS)
    assert model.rotations_
    return model


def _solves(factors):
    return factors.solve(X[0])


# Beside the models that `gr.save` takes: a way to make each object, and to ask it something.
OTHERS = {
    "cholesky": (lambda: gr.linalg.Cholesky(A), _solves),
    "lu": (lambda: gr.linalg.LU(A), _solves),
    "schur": (
        lambda: gr.linalg.SchurComplement(A[:2, :2], A[:2, 2:], A[2:, :2], A[2:, 2:]),
        lambda schur: np.concatenate(schur.solve(X[0, :2], X[0, 2:])),
    ),
    "svd": (lambda: gr.linalg.svd(A), lambda result: result.S),
    "eigh": (lambda: gr.linalg.eigh(A), lambda result: result.eigenvalues),
    "slogdet": (lambda: gr.linalg.slogdet(A), lambda result: result.logabsdet),
    "selection": (
        lambda: gr.select_mixture(X, [1, 3, 6], "diag", random_state=0),
        lambda result: np.append(result.best_.score_samples(X[:5]), result.table_["bic"]),
    ),
    "scan": (lambda: gr.scan(X[:9]), lambda scan: gr.moments(scan).mean),
    "summary": (
        lambda: gr.LinearRegression().fit(X, TARGETS[:, 0]).summary(),
        lambda text: len(text.splitlines()),
    ),
    "mixture_edited": (
        _edited_mixture,
        lambda model: np.append(model.score_samples(X[:5]), len(model.note)),
    ),
    "qda_with_axes": (_qda_with_axes, lambda model: model.scalings_),
    "lda_delegating": (
        lambda: gr.LinearDiscriminantAnalysis(covariance_estimator=OAS()).fit(X, WORDS),
        lambda model: model.predict_proba(X[:5]),
    ),
}


def continued(name, model):
    """Return a model's answers after more rows, or nothing if it cannot take any."""
    inexact = ("unfitted", "lda_inexact", "linear_groups", "linear_clustered", "ridge_descent")
    if name in inexact or not hasattr(model, "partial_fit"):
        return {}
    rows = SAVED.CASES[name][1]
    targets = {"linear": TARGETS[:, 0], "ridge": TARGETS, "lda_wide": SAVED.CODES}
    targets |= {"lasso": TARGETS[:, 0], "elastic_net": TARGETS}
    target = (targets | {"ridge_many_targets": np.tile(TARGETS, 33)}).get(name, WORDS)
    model = deepcopy(model).partial_fit(rows[::-1][:60], target[: len(rows)][::-1][:60])
    return SAVED.answers(name, model)


def write_fixtures(folder):
    folder.mkdir()
    expected = {}
    for name, (make, _) in SAVED.CASES.items():
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(model := make()))
        expected |= {f"{name}.{key}": value for key, value in continued(name, model).items()}
    for name, (make, ask) in OTHERS.items():
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(thing := make()))
        expected[name] = ask(thing)
    joblib.dump(SAVED.CASES["mixture_full"][0](), folder / "mixture_full.joblib", compress=3)
    # The oldest protocols build objects in another way.
    for name in ("mixture_full", "ridge", "moments"):
        (folder / f"{name}.protocol0.pkl").write_bytes(pickle.dumps(SAVED.CASES[name][0](), 0))
    np.savez_compressed(folder / "expected.npz", **expected)


if __name__ == "__main__":
    write_fixtures(SAVED.CURRENT / "pickles")
