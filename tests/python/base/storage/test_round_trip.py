import datetime as dt
import os
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn import clone, config_context
from sklearn.covariance import OAS
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import gramian as gr


def test_a_loaded_model_gives_the_same_bits(saved, case, reloaded):
    model = saved.CASES[case][0]()
    loaded = reloaded(model)
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    for key, wanted in saved.answers(case, model).items():
        assert_array_equal(saved.answers(case, loaded)[key], wanted, strict=True)


@pytest.mark.parametrize(
    "name",
    [
        *("mixture_full", "mixture_tied", "mixture_spherical", "binomial", "binomial_opening"),
        *("lda", "qda", "pca", "pca_wide", "truncated_svd", "linear", "ridge"),
    ],
)
def test_partial_fit_goes_on(saved, name, reloaded):
    make, rows = saved.CASES[name]
    y = {"linear": saved.TARGETS[:, 0], "ridge": saved.TARGETS}.get(name, saved.WORDS)
    model = make()
    before, loaded = saved.answers(name, model), reloaded(model)
    for each in (model, loaded):
        each.partial_fit(rows[:3], y[:3])
    assert_equal(saved.answers(name, loaded), after := saved.answers(name, model))
    assert any(not np.array_equal(after[key], before[key]) for key in after)


def test_unfitted_estimators_stay_unfitted(reloaded):
    for name in gr.__all__:
        if hasattr(cls := getattr(gr, name), "get_params"):
            np.testing.assert_equal(vars(reloaded(cls())), vars(cls()))


def test_a_model_that_a_new_class_left_short_of_rows(saved, reloaded):
    model = saved.CASES["qda"][0]().partial_fit(saved.X[:1], ["new"])
    loaded = reloaded(model)
    with pytest.raises(NotFittedError, match="needs more rows"):
        loaded.predict(saved.X)
    for each in (model, loaded):
        each.partial_fit(saved.X[1:9], ["new"] * 8)
    assert_array_equal(loaded.predict_proba(saved.X), model.predict_proba(saved.X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["a", "", "ü\n"]),
        np.array(["a", "b\0", "c"], object),
        np.array([b"a", b"b", b"c"]),
        np.array([True, False, True]),
        np.array([2**64 - 1, 0, 1], np.uint64),
        np.array([2**70, 0, 1], object),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "M8[ns]"),
        np.array([dt.date(2020, 1, day) for day in (1, 2, 3)]),
        np.array([dt.timedelta(day) for day in (1, 2, 3)]),
        np.array([Decimal(1), Decimal(2), Decimal(3)]),
        pd.date_range("2020", periods=3, tz="Europe/Paris").to_numpy(),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_labels_come_back(saved, labels, reloaded):
    model = gr.LinearDiscriminantAnalysis().fit(saved.X, labels[saved.CODES])
    assert_array_equal(reloaded(model).predict(saved.X), model.predict(saved.X), strict=True)


@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
@pytest.mark.parametrize("cls", [np.random.RandomState, np.random.Generator])
def test_a_random_stream_goes_on_from_its_place(cls, bits, reloaded):
    random = cls(getattr(np.random, bits)(1))
    random.standard_normal(3)
    loaded = reloaded(gr.PCA(random_state=random)).random_state
    assert type(loaded) is cls
    assert_array_equal(loaded.standard_normal(5), random.standard_normal(5))


def test_parameters_keep_their_types(saved, reloaded):
    model = gr.GaussianMixture(
        np.int64(2), tol=np.float32(0.1), weights_init=(0.5, 0.5), means_init=saved.FRAME[:2]
    )
    loaded = reloaded(model)
    for name in ("n_components", "tol", "weights_init"):
        assert repr(getattr(loaded, name)) == repr(getattr(model, name))
    assert_array_equal(loaded.means_init, saved.X[:2], strict=True)


def test_attributes_set_by_hand_still_rule(saved, reloaded):
    edited, built, line = saved.gaussians().fit(saved.X), saved.gaussians("diag"), gr.Ridge()
    edited.weights_ = [0.9, 0.1]
    built.weights_, built.means_, built.covariances_ = [0.5, 0.5], saved.X[:2], np.ones((2, 3))
    line.coef_, line.intercept_ = np.array([1.0, 2, 3]), 4
    for model in (edited, built, line):
        assert_array_equal(reloaded(model).predict(saved.X), model.predict(saved.X))


def test_a_step_of_a_pipeline_keeps_its_output(saved, reloaded):
    pipeline = make_pipeline(gr.PCA(2), gr.LinearDiscriminantAnalysis())
    pipeline.set_output(transform="pandas").fit(saved.FRAME, saved.WORDS)
    assert list(reloaded(pipeline[0]).transform(saved.FRAME)) == ["pca0", "pca1"]
    assert reloaded(pipeline[1]).feature_names_in_.tolist() == ["pca0", "pca1"]


def test_a_clone_keeps_its_output_beside_requests_for_routing(saved, reloaded):
    with config_context(enable_metadata_routing=True):
        model = gr.PCA(2).set_output(transform="polars").set_fit_request(sample_weight=True)
    assert reloaded(clone(model).fit(saved.X)).transform(saved.X).columns == ["pca0", "pca1"]


def test_what_cannot_be_stored_is_named_and_nothing_is_written(saved, path):
    noted, cut = gr.PCA().fit(saved.X), gr.PCA().fit(saved.X)
    noted.note, cut.mean_ = "mine", cut.mean_[:2]
    for model, error, message in [
        (gr.LinearDiscriminantAnalysis(covariance_estimator=OAS()), TypeError, "estimator, .* OAS"),
        (type("PCA", (gr.PCA,), {})(), TypeError, "subclass"),
        (make_pipeline(gr.PCA()), TypeError, "Pipeline"),
        (noted, ValueError, "note does not belong"),
        (cut, ValueError, r"mean_ has shape \(2,\)"),
    ]:
        with pytest.raises(error, match=message):
            gr.save(model, path)
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize("error", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(saved, path, monkeypatch, error):
    def fail(*_, **__):
        raise error

    path.write_bytes(b"old")
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(type(error)):
        gr.save(gr.moments(saved.X), path)
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_again_keeps_a_link_and_the_permissions(path):
    path.touch(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    gr.save(gr.PCA(3), link)
    assert gr.load(path).n_components == 3
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_protected_file_is_not_replaced(path, monkeypatch):
    path.write_bytes(b"old")
    # Modes do not bind root, who may be running this.
    monkeypatch.setattr(os, "access", lambda place, _mode: place != path.resolve())
    with pytest.raises(PermissionError, match=path.name):
        gr.save(gr.PCA(), path)
    assert path.read_bytes() == b"old"


def test_a_tilde_is_the_home_folder(path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(path.parent))
    gr.save(gr.PCA(3), f"~/{path.name}")
    assert gr.load(path).n_components == 3


def test_bad_paths_are_named(path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        gr.save(gr.PCA(), path / "inner.npz")
    with pytest.raises(ValueError, match="not a regular file"):
        gr.save(gr.PCA(), path.parent)
    with pytest.raises(TypeError, match="path must be a str or a Path"):
        gr.load(3)
