import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.utils import estimator_checks

import gramian as gr
from gramian.impute import MixtureImputer

NAN = np.nan


@pytest.fixture
def holed(blobs, rng):
    X, _ = blobs()
    return np.where(rng.random(X.shape) < 0.15, NAN, X)


@estimator_checks.parametrize_with_checks([MixtureImputer()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
        "check_global_set_output_transform_polars",
    ],
)
def test_names_and_containers(check):
    getattr(estimator_checks, check)("MixtureImputer", MixtureImputer())


def test_one_component_is_the_regression_on_the_complete_rows(rng):
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)) + 5
    X[150:, 2] = NAN
    design = np.c_[np.ones(200), X[:, :2]]
    slopes = np.linalg.lstsq(design[:150], X[:150, 2])[0]
    filled = MixtureImputer().fit_transform(X)
    assert_allclose(filled[150:, 2], design[150:] @ slopes, atol=1e-3)
    assert_array_equal(filled[~np.isnan(X)], X[~np.isnan(X)])


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_draws_follow_the_conditional_distribution(blobs, kind):
    X, _ = blobs(d=3, distance=1)
    imputer = MixtureImputer(2, sample_posterior=True, covariance_type=kind, random_state=0).fit(X)
    drawn = imputer.transform(np.tile([NAN, X[0, 1], NAN], (20_000, 1)))
    assert (drawn[:, 1] == X[0, 1]).all()
    weights, means = imputer.mixture_.weights_, imputer.mixture_.means_
    spread = imputer.mixture_.covariances_
    spread = [spread] * 2 if kind == "tied" else spread
    # The law of the sum of the holes, which depends on their covariance too.
    parts, both = [], np.array([1, 0, 1])
    for weight, mean, S in zip(weights, means, spread, strict=True):
        C = S if S.ndim == 2 else S * np.eye(3)
        slope = both @ C[1] / C[1, 1]
        centre = both @ mean + slope * (X[0, 1] - mean[1])
        law = stats.norm(centre, np.sqrt(both @ C @ both - slope**2 * C[1, 1]))
        parts.append((weight * stats.norm.pdf(X[0, 1], mean[1], C[1, 1] ** 0.5), law))
    total = sum(share for share, _ in parts)
    result = stats.kstest(drawn @ both, lambda x: sum(w * law.cdf(x) for w, law in parts) / total)
    assert result.pvalue > 0.001


def test_each_call_draws_anew_but_a_seed_and_a_lazy_result_repeat(holed):
    first, second = (MixtureImputer(sample_posterior=True, random_state=0) for _ in range(2))
    drawn = first.fit_transform(holed)
    assert (first.transform(holed) != drawn)[np.isnan(holed)].all()
    lazy = second.fit(holed).transform(lambda: np.array_split(holed, 7))
    assert_allclose(np.asarray(lazy), drawn)
    assert_allclose(np.asarray(lazy), drawn)


def test_partitions_of_unknown_length_do_not_share_their_draws(holed):
    imputer = MixtureImputer(sample_posterior=True, random_state=0).fit(pd.DataFrame(holed))
    blank = dd.from_pandas(pd.DataFrame(np.full((12, holed.shape[1]), NAN)), npartitions=3)
    assert len(np.unique(np.asarray(imputer.transform(blank))[:, 0])) == 12


@pytest.mark.filterwarnings("ignore:Skipping features", "ignore:X has nothing observed")
@pytest.mark.parametrize("mark", [NAN, 0, -999])
@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("columns", [list("abcd"), ["b"]])
def test_empty_columns_and_indicators_are_as_in_scikit_learn(rng, columns, keep, mark):
    train, test = (pd.DataFrame(rng.normal(size=(30, 4)), columns=list("abcd")) for _ in range(2))
    train["b"] = train.loc[3:9, "d"] = test.loc[2:4] = mark
    train, test = train[columns], test[columns].set_axis(range(100, 130))
    options = {"add_indicator": True, "keep_empty_features": keep, "missing_values": mark}
    # With independent columns, the conditional mean is the column's.
    ours, theirs = MixtureImputer(covariance_type="diag", **options), SimpleImputer(**options)
    found, wanted = (m.set_output(transform="pandas").fit(train) for m in (ours, theirs))
    pd.testing.assert_frame_equal(found.transform(test), wanted.transform(test), atol=1e-4)
    assert_array_equal(ours.indicator_.features_, theirs.indicator_.features_)


def test_a_dropped_column_is_named_and_so_is_a_bad_cell_after_it(holed):
    holed[:, 1] = NAN
    with pytest.warns(UserWarning, match="nothing observed in column 1,"):
        imputer = MixtureImputer().fit(holed)
    holed[5, 3] = np.inf
    for call in imputer.transform, imputer.fit:
        with pytest.raises(ValueError, match="infinity at row 5, column 3"):
            call(holed)


def test_bounds_clip_only_what_was_missing(holed):
    free = MixtureImputer().fit_transform(holed)
    most = np.nanmedian(holed, axis=0)
    clipped = MixtureImputer(max_value=most).fit_transform(holed)
    assert_array_equal(clipped, np.where(np.isnan(holed), np.minimum(free, most), holed))


def test_a_search_and_bic_both_find_that_a_bend_needs_two_components(rng):
    x = rng.uniform(-3, 3, 400)
    y = np.abs(x) + rng.normal(0, 0.3, 400)
    X = np.c_[x, np.where(rng.random(400) < 0.4, NAN, y)]
    pipeline = make_pipeline(MixtureImputer(random_state=0), gr.LinearRegression())
    search = GridSearchCV(pipeline, {"mixtureimputer__n_components": [1, 2]}, cv=2).fit(X, y)
    assert search.best_params_ == {"mixtureimputer__n_components": 2}
    imputer = MixtureImputer("auto", max_components=3, random_state=0).fit(X)
    assert_allclose(imputer.transform([[-2, NAN], [1, NAN]])[:, 1], [2, 1], atol=0.15)


def test_no_complete_row_still_gives_a_quick_sound_fit_that_can_be_saved(rng, tmp_path):
    X = scale(load_breast_cancer().data[:300])
    holes = rng.random(X.shape) < 0.4
    holed = np.where(holes, NAN, X)
    gr.save(imputer := MixtureImputer().fit(holed), tmp_path / "imputer")
    assert imputer.n_iter_ < 30
    ours, theirs = gr.load(tmp_path / "imputer").transform(holed), KNNImputer().fit_transform(holed)
    assert np.square(ours - X).sum() < 0.7 * np.square(theirs - X).sum()


def test_a_fit_that_stops_early_says_so(holed):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        MixtureImputer(tol=0, max_iter=1).fit(holed)


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": "many"},
        {"n_components": 10**6},
        {"covariance_type": "round"},
        {"missing_values": "?"},
        {"min_value": [0, 1]},
        {"max_value": 0, "min_value": 1},
        {"sample_posterior": "yes"},
        {"max_components": 0},
    ],
)
def test_bad_options_are_named_and_leave_no_fit(holed, options):
    imputer = MixtureImputer(**options)
    with pytest.raises(ValueError, match=next(iter(options))):
        imputer.fit(holed)
    assert not hasattr(imputer, "mixture_")


def test_a_constant_column_is_drawn_as_its_constant(holed):
    X = np.column_stack([holed.round(1), np.where(np.arange(len(holed)) % 3, 0.007, NAN)])
    drawn = MixtureImputer(sample_posterior=True, random_state=0).fit_transform(X)
    assert_allclose(drawn[:, -1], 0.007)
    assert np.isfinite(drawn).all()
