"""Whole programs under the patch, each in its own interpreter."""

import multiprocessing
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gramian as gr

SHOW_SELF = """
import atexit, pickle, sys

class Own: ...

print(__name__, __file__, sys.argv, sys.path[0], __spec__ and __spec__.name, sorted(globals()))
print("sklearn" in sys.modules)
atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own())))))
sys.exit(3)
"""


@pytest.fixture
def python(tmp_path):
    def run(*arguments, status=0, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        command = [sys.executable, *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=200, check=False
        )
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.mark.parametrize("target", [["sub/__main__.py"], ["-m", "sub"], ["sub"]], ids=" ".join)
def test_a_program_sees_what_python_would_show_it(target, python, tmp_path):
    (tmp_path / "sub").mkdir()
    arguments = *target, "-v", "--help", "a b"
    plain = python(*arguments, status=3, **{"sub/__main__": SHOW_SELF})
    assert python("-m", "gramian", *arguments, status=3).stdout == plain.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "name a script"), (["-x"], "unknown option -x"), (["absent.py"], "no file 'absent.py'")],
)
def test_a_bad_command_is_explained(arguments, message, python):
    assert message in python("-m", "gramian", *arguments, status=2).stderr


def test_every_form_of_import_is_patched_and_pickles_load_without_gramian(python, tmp_path):
    program = """
        from sklearn.linear_model._base import LinearRegression as Private
        import importlib, pickle, sklearn
        import sklearn.decomposition as aliased
        from sklearn.discriminant_analysis import *
        from sklearn.mixture import GaussianMixture

        X, y = [[0, 1], [1, 0], [2, 5], [3, 1], [9, 9], [8, 6]], [0, 0, 0, 1, 1, 1]
        by_name = importlib.import_module("sklearn.mixture").BayesianGaussianMixture
        classes = Private, aliased.PCA, LinearDiscriminantAnalysis, GaussianMixture, by_name
        models = [cls().fit(X, y) for cls in (*classes, sklearn.linear_model.Ridge)]
        with open("models.pkl", "wb") as file:
            pickle.dump(models, file)
    """
    lines = python("-m", "gramian", "-v", "program.py", program=program).stderr.splitlines()
    assert len(lines) == 6
    assert all("program.py:11 ran in" in line for line in lines)
    assert all("in gramian" in line or "scikit-learn 1.9" in line for line in lines)
    stored = (tmp_path / "models.pkl").read_bytes()
    assert b"gramian" not in stored
    assert_allclose(pickle.loads(stored)[1].mean_, [23 / 6, 22 / 6])


def test_workers_follow_the_patch(python):
    program = """
        import multiprocessing
        import gramian
        from joblib import Parallel, delayed

        def is_patched():
            from sklearn.decomposition import PCA
            return any(cls.__module__.startswith("gramian") for cls in PCA.__mro__)

        def is_on():
            from gramian._patch.status import STATUS
            return STATUS.is_on

        if __name__ == "__main__":
            print(*Parallel(2)([delayed(is_on)()]))
            gramian.patch_sklearn()
            multiprocessing.set_forkserver_preload(["early"])
            for method in multiprocessing.get_all_start_methods():
                with multiprocessing.get_context(method).Pool(1) as pool:
                    if method == "forkserver":
                        print(pool.apply(eval, ("hasattr(__import__('early').PCA, '_unpatched')",)))
                    else:
                        print(pool.apply(is_patched))
            print(*Parallel(2)([delayed(is_patched)()]))
            gramian.unpatch_sklearn()
            print(*Parallel(2)([delayed(is_on)()]))
    """
    done = python("program.py", program=program, early="from sklearn.decomposition import PCA")
    patched = ["True"] * (len(multiprocessing.get_all_start_methods()) + 1)
    assert done.stdout.split() == ["False", *patched, "False"]


def test_a_late_patch_names_what_it_does_not_reach(monkeypatch):
    from sklearn import decomposition

    client = type(sys)("a_client")
    client.Projection = decomposition.PCA
    monkeypatch.setitem(sys.modules, "a_client", client)
    monkeypatch.setattr("gramian._base.checks._LONGEST_LIST", 10_000)
    try:
        with pytest.warns(UserWarning, match=r"does not reach .*a_client\.Projection"):
            gr.patch_sklearn()
        assert client.Projection is not decomposition.PCA
        assert client.Projection(1).fit(np.eye(3)).n_components_ == 1
    finally:
        gr.unpatch_sklearn()
    assert client.Projection is decomposition.PCA


def test_a_fit_in_a_worker_is_not_placed_in_joblib(python):
    program = """
        from joblib import Parallel, delayed
        from sklearn.linear_model import Ridge

        Parallel(2)([delayed(Ridge().fit)([[0], [1]], [0, 1])])
    """
    done = python("-m", "gramian", "-v", "program.py", program=program)
    assert "gramian: Ridge.fit ran in gramian" in done.stderr
