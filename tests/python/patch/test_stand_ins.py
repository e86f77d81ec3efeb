"""Patched estimators behave as scikit-learn's, which are the reference throughout."""

import copy
import inspect
import pickle
import warnings
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition, discriminant_analysis, linear_model, mixture
from sklearn.base import clone, is_regressor
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import gramian as gr
from gramian._base.counterparts import COUNTERPARTS

pytestmark = pytest.mark.usefixtures("recent_scikit_learn")
# What a solver's path decides, or the arbitrary signs of LDA's directions.
OF_THE_SOLVER = {"n_iter_", "solver_", "_fit_svd_solver", "scalings_", "rotations_", "dual_gap_"}


def find(name):
    return getattr(import_module(f"sklearn.{COUNTERPARTS[name].module}"), name)


def unpatched(model):
    return type(model)._unpatched(**copy.deepcopy(model.get_params(deep=False)))


def places(lines):
    return [line.partition(" ran in ")[2].partition(":")[0] for line in lines]


def assert_same_state(ours, theirs, tolerance=1e-6):
    assert vars(ours).keys() == vars(theirs).keys()
    for name, expected in vars(theirs).items():
        if name.endswith("_"):
            found = getattr(ours, name)
            assert np.shape(found) == np.shape(expected), name
            if name not in OF_THE_SOLVER and np.asarray(expected).dtype.kind in "fi":
                assert_allclose(found, expected, rtol=tolerance, atol=tolerance, err_msg=name)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in COUNTERPARTS),
        ("PCA", {"n_components": 0.9, "whiten": True}),
        ("LinearDiscriminantAnalysis", {"solver": "lsqr", "shrinkage": "auto"}),
        ("QuadraticDiscriminantAnalysis", {"solver": "eigen", "reg_param": 0.5}),
        ("Ridge", {"solver": "lsqr"}),
        ("LinearRegression", {"positive": True}),
        ("RidgeCV", {"store_cv_results": True}),
        ("RidgeCV", {"cv": 3, "scoring": "neg_mean_absolute_error"}),
        ("ElasticNetCV", {"l1_ratio": [0.5, 1], "alphas": 5, "cv": 3}),
        ("LogisticRegression", {"solver": "saga", "l1_ratio": 0.5, "C": 0.02, "max_iter": 10_000}),
    ],
)
def test_gramian_fits_and_leaves_the_state_of_scikit_learn(name, options, patched, blobs):
    X, y = blobs()
    X, ours = pd.DataFrame(X + 3, columns=list("abcd")), find(name)(**options)
    y = y + 5 * X["a"] if is_regressor(ours) else y
    if COUNTERPARTS[name].module == "linear_model" and "tol" in ours.get_params():
        ours.set_params(tol=1e-10)
    if name == "LogisticRegression" and not options:
        ours.set_params(solver="newton-cholesky")
    theirs = unpatched(ours)
    assert inspect.signature(type(ours)) == inspect.signature(type(theirs))
    assert repr(ours) == repr(theirs)
    ours.fit(X, y)
    assert places(patched()) == ["gramian"]
    assert_same_state(ours, theirs.fit(X, y), 1e-5)


def test_a_mixture_keeps_the_ridge_and_the_stop_of_scikit_learn(patched, blobs, given_start):
    X = np.round(blobs()[0])  # Our own default would floor the variances at the grid.
    ours = mixture.GaussianMixture(**given_start(X, reg_covar=1e-6))
    theirs = unpatched(ours)
    assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
    assert ours.n_iter_ == theirs.n_iter_
    assert_same_state(ours, theirs)
    assert ours.bic(X) == pytest.approx(theirs.bic(X))


@pytest.mark.parametrize("name", ["GaussianMixture", "BayesianGaussianMixture"])
def test_predictions_follow_attributes_set_by_hand(name, kind, patched, blobs):
    X, _ = blobs(600, distance=9)
    ours = find(name)(n_components=3, covariance_type=kind, tol=1.0, random_state=0).fit(X)
    ours.weights_, ours.means_ = np.array([1.0, 2.0, 3.0]), ours.means_ + 1
    ours.precisions_cholesky_ *= 0.5
    ours.covariances_ *= 7  # scikit-learn does not read these.
    for method in ("predict", "predict_proba", "score_samples"):
        expected = getattr(type(ours)._unpatched, method)(ours, X)
        assert_allclose(getattr(ours, method)(X), expected, atol=1e-10)
    assert places(patched()) == ["gramian"] * 4


def test_warm_starts_go_on_from_either_library(patched, blobs, given_start):
    X, _ = blobs()
    ours = mixture.GaussianMixture(**given_start(X, max_iter=2, warm_start=True))
    theirs = unpatched(ours)
    for fit in (ours.fit, lambda X: type(theirs).fit(ours, X), ours.fit):
        with pytest.warns(ConvergenceWarning):
            fit(X)
        with pytest.warns(ConvergenceWarning):
            theirs.fit(X)
        assert_same_state(ours, theirs)


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("LogisticRegression", {"solver": "liblinear", "random_state": 0}, "liblinear"),
        ("LogisticRegression", {"max_iter": 50}, "max_iter"),
        ("LogisticRegression", {"class_weight": {0: 0, 1: 1}}, "class_weight"),
        ("Lasso", {"alpha": 0.01, "max_iter": 500}, "max_iter"),
        ("LinearDiscriminantAnalysis", {"priors": [0.1, 0.9]}, "priors"),
        ("LinearDiscriminantAnalysis", {"solver": "eigen"}, "eigen"),
        ("PCA", {"svd_solver": "arpack", "random_state": 0}, "n_components=None"),
    ],
)
def test_a_refused_option_gives_the_bits_of_scikit_learn(name, options, reason, patched, blobs):
    X, y = blobs(k=2)
    ours = find(name)(**options).fit(X, y)
    [line] = patched()
    assert f"{name}.fit at {__file__}:" in line
    assert reason in line.partition("ran in scikit-learn: ")[2]
    assert_same_state(ours, unpatched(ours).fit(X, y), 0)


def test_data_that_we_would_warn_of_goes_to_scikit_learn(patched, blobs):
    X, y = blobs()
    discriminant_analysis.LinearDiscriminantAnalysis().fit(np.c_[X, X[:, 0] + X[:, 1]], y)
    discriminant_analysis.LinearDiscriminantAnalysis().fit(np.c_[X, np.ones(len(X))], y)
    mixture.BayesianGaussianMixture().fit(X * 1e-4)
    assert places(patched()) == ["scikit-learn", "gramian", "gramian"]
    with pytest.warns(UserWarning, match="constant"):  # Our own classes are as ever.
        gr.LinearDiscriminantAnalysis().fit(np.c_[X, np.ones(len(X))], y)


@pytest.mark.parametrize("name", COUNTERPARTS)
def test_errors_are_those_of_scikit_learn(name, patched, blobs):
    X, y = blobs()
    model = find(name)()
    method = "transform" if hasattr(model, "transform") else "predict"
    with pytest.raises(NotFittedError):
        getattr(model, method)(np.zeros((600, 4)))
    for rows in (np.where(X > 2, np.nan, X), X[:, 0], X[:0], "rows.csv"):
        with pytest.raises((ValueError, TypeError)) as expected:
            unpatched(model).fit(rows, y)
        with pytest.raises(expected.type) as found:
            model.fit(rows, y)
        assert str(found.value) == str(expected.value)
        assert type(found.value.__context__) is type(expected.value.__context__)
    with pytest.raises((TypeError, ValueError), match=r"argument|keyword"):
        model.fit(X, y, groups=y)


def test_a_subclass_falls_back_only_if_it_changes_a_step(patched, blobs):
    class Plain(mixture.GaussianMixture):
        def __init__(self, k=2):
            super().__init__(k, random_state=0)
            self.k = k

        def fit(self, X, y=None):
            self.count_ = super().fit(X)._n_parameters()
            return self

    class EqualWeights(Plain):
        def _m_step(self, *arguments, **options):
            super()._m_step(*arguments, **options)
            self.weights_[:] = 0.5

    X, _ = blobs()
    assert clone(Plain()).fit(X).count_ == 1 + 2 * 4 + 2 * 10
    assert_array_equal(EqualWeights().fit(X).weights_, 0.5)
    first, second = patched()
    assert "Plain.fit" in first
    assert "ran in gramian" in first
    assert second.endswith("ran in scikit-learn: it overrides _m_step")
    assert not isinstance(mixture.GaussianMixture(), Plain)


def test_classes_keep_their_relations(patched):
    cls = linear_model.LogisticRegression
    assert issubclass(cls, cls._unpatched)
    assert isinstance(cls._unpatched(), cls)
    assert isinstance(linear_model.LogisticRegressionCV(), cls)
    assert isinstance(linear_model.Lasso(), linear_model.ElasticNet)
    assert not isinstance(linear_model.ElasticNet(), linear_model.Lasso)
    assert cls.__module__ == "sklearn.linear_model._logistic"
    assert type(clone(cls(C=2))) is cls


def test_both_kinds_pickle_and_copy_on_either_side_of_the_patch(patched, blobs):
    X, _ = blobs()
    stand_in = decomposition.PCA
    models = stand_in(2).fit(X), stand_in._unpatched(2).fit(X)
    for _ in range(2):
        for model in models:
            stored = pickle.dumps(model)
            assert b"gramian" not in stored
            for twin in (pickle.loads(stored), copy.copy(model), copy.deepcopy(model)):
                assert type(twin) is decomposition.PCA
                assert_array_equal(twin.transform(X), model.transform(X))
            assert pickle.loads(pickle.dumps(type(model))) is type(model)
        gr.unpatch_sklearn()
    assert decomposition.PCA is stand_in._unpatched
    assert repr(decomposition.PCA) == "<class 'sklearn.decomposition._pca.PCA'>"
    assert_same_state(stand_in(2).fit(X), models[1], 0)


def test_weights_are_routed_and_output_is_framed(patched, blobs, rng):
    X, y = blobs()
    X, weights = pd.DataFrame(X, index=np.arange(300) * 2), rng.uniform(0, 5, 300)
    with sklearn.config_context(enable_metadata_routing=True, transform_output="pandas"):
        steps = decomposition.PCA(2), linear_model.Ridge().set_fit_request(sample_weight=True)
        ours = make_pipeline(*steps).fit(X, y, sample_weight=weights)
        assert places(patched()) == ["gramian"] * 2
        scores = decomposition.PCA(2).fit_transform(X)
        pd.testing.assert_frame_equal(scores, unpatched(steps[0]).fit_transform(X))
    assert_allclose(ours[-1].coef_, unpatched(steps[1]).fit(scores, y, weights).coef_)


def test_estimators_that_hold_ours_go_on_working(patched, blobs, rng):
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    X, y = blobs()
    line = X @ [1, 2, 3, 4] + 50 * (np.arange(300) < 30)
    robust = linear_model.RANSACRegressor(random_state=0).fit(X, line)
    assert_allclose(robust.estimator_.coef_, [1, 2, 3, 4])
    assert places(patched()) == ["gramian"]
    whole = np.c_[X, X.sum(axis=1)]
    holed = np.where(np.eye(300, 5, dtype=bool), np.nan, whole)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        filled = IterativeImputer(linear_model.Ridge(1e-6), max_iter=3).fit_transform(holed)
    assert_allclose(filled[0], whole[0], atol=0.1)
    search = GridSearchCV(linear_model.LogisticRegression(), {"solver": ["lbfgs", "auto"]}, cv=2)
    with pytest.warns(Warning, match="fits failed|non-finite"):  # "auto" is only ours.
        assert search.fit(X, y).best_params_ == {"solver": "lbfgs"}


def test_folds_that_can_be_read_once_are_left_whole(patched, blobs):
    X, y = blobs()
    folds = KFold(3).split(X)
    assert linear_model.LassoCV(cv=folds).fit(X, y).mse_path_.shape == (100, 3)
    assert "cv is an iterator" in patched()[0]


def test_methods_that_gramian_lacks_work_after_its_fit(patched, blobs):
    X, y = blobs()
    model = linear_model.LogisticRegression().fit(sparse.csr_array(X), y)
    assert places(patched()) == ["gramian"]
    assert_array_equal(model.predict(X), model.sparsify().predict(X))


def test_exact_fits_leave_the_global_random_stream_alone(patched, blobs):
    X, y = blobs()
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    for name in COUNTERPARTS:
        if "Mixture" not in name and name != "TruncatedSVD":
            find(name)().fit(X, y)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_to_sklearn_gives_the_class_that_the_program_sees(patched, blobs):
    X, _ = blobs()
    assert type(gr.PCA(2).fit(X).to_sklearn()) is decomposition.PCA
    assert patched() == []


def test_a_lasso_with_another_l1_ratio_goes_to_scikit_learn(patched, blobs):
    X, y = blobs()
    lasso = find("Lasso")(0.1)
    lasso.l1_ratio = 0.5
    assert_allclose(lasso.fit(X, y).coef_, unpatched(find("ElasticNet")(0.1)).fit(X, y).coef_)
    assert places(patched()) == ["scikit-learn"]
