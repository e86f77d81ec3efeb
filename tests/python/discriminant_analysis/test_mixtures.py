import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp
from sklearn import discriminant_analysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import estimator_checks

import gramian as gr
from gramian._gaussian.covariances import MCLUST_MODELS
from gramian.discriminant_analysis import MixtureDiscriminantAnalysis as MDA  # noqa: N817
from gramian.mixture._member import _Member

CENTRES = 8.0 * np.array([[0, 0], [1, 1], [2, 0], [0, 1], [1, 0], [2, 1]])
OWNERS = np.array(list("aaabbc"))


@pytest.fixture
def board(rng):
    """Classes of three, two and one clusters."""
    cluster = rng.permutation(np.arange(600) % 6)
    return CENTRES[cluster] + rng.normal(size=(600, 2)), OWNERS[cluster]


@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks([MDA(max_components=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_one_component_is_qda(board):
    expected = discriminant_analysis.QuadraticDiscriminantAnalysis(priors=[0.2, 0.3, 0.5])
    found = MDA(1, priors=[0.2, 0.3, 0.5]).fit(*board).predict_proba(board[0])
    # Some releases of scikit-learn divide by n - 1.
    assert_allclose(found, expected.fit(*board).predict_proba(board[0]), atol=0.005)


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_predictions_follow_bayes_rule_on_the_observed_cells(board, kind):
    X, y = board
    model = MDA({"b": 2, "a": 3, "c": 1}, covariance_type=kind, random_state=0).fit(X, y)
    for rows, seen in (X, [0, 1]), (X * [np.nan, 1], [1]):
        joint = []
        for prior, each in zip([3 / 6, 2 / 6, 1 / 6], model.mixtures_, strict=True):
            spreads = np.broadcast_to(each.covariances_, (each.n_components, 2, 2))
            logs = [
                stats.multivariate_normal(mean[seen], S[np.ix_(seen, seen)]).logpdf(X[:, seen])
                for mean, S in zip(each.means_, spreads, strict=True)
            ]
            joint.append(np.log(prior) + logsumexp(logs, axis=0, b=each.weights_[:, None]))
        joint, total = np.transpose(joint), logsumexp(joint, axis=0)
        assert_allclose(model.decision_function(rows), joint)
        assert_allclose(model.score_samples(rows), total)
        assert_allclose(model.predict_log_proba(rows), joint - total[:, None], atol=1e-12)
        assert_array_equal(model.predict(rows), model.classes_[joint.argmax(axis=1)])


@pytest.mark.parametrize("weight", [None, 1e-4])
def test_bic_finds_the_clusters_and_stops_two_sizes_later(board, monkeypatch, weight):
    tried, run = [], _Member._run
    monkeypatch.setattr(
        _Member, "_run", lambda self, *a, **k: (tried.append(self.n_components), run(self, *a, **k))
    )
    model = MDA(random_state=0).fit(*board, sample_weight=weight)
    assert model.n_components_.tolist() == [3, 2, 1]
    assert tried == [1, 2, 3, 4, 5, 1, 2, 3, 4, 1, 2, 3]
    assert model.score(*board) > 0.99


@pytest.mark.parametrize("room", [0, 3500])
def test_classes_that_cannot_be_held_are_read_in_passes(board, monkeypatch, room):
    X, y = (column[board[1].argsort()] for column in board)
    expected = MDA([3, "auto", 1], random_state=0).fit(X, y).predict_log_proba(X)
    monkeypatch.setattr("gramian._sources.subsets.HELD_BYTES", room)
    model = MDA([3, "auto", 1], random_state=0).fit(lambda: np.array_split(X, 4), y)
    assert_allclose(model.predict_log_proba(X), expected, atol=1e-3)


@pytest.mark.parametrize("kind", ["full", "diag"])
@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_tiny_class_claims_its_surroundings_in_any_units(board, rng, size, kind):
    X = np.vstack([board[0], [30, 20] + 0.01 * rng.normal(size=(size, 2))])
    y, near = np.append(board[1], ["z"] * size), rng.normal([30, 20], size=(50, 2))
    found = []
    for units in [1, 1], [1e-9, 1e6]:
        model = MDA(1, covariance_type=kind).fit(X * units, y)
        assert (model.predict(near * units) == "z").all()
        found.append(model.predict_log_proba(near * units))
    assert_allclose(*found, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("kind", [model.name for model in MCLUST_MODELS])
def test_every_form_takes_holes_and_a_class_of_one_row(board, rng, kind):
    X = np.vstack([np.where(rng.random((600, 2)) < 0.02, np.nan, board[0]), [30, 20]])
    model = MDA([3, 2, 1, "auto"], covariance_type=kind, random_state=0)
    model.fit(X, np.append(board[1], "z"))
    assert model.predict([*CENTRES, [31, 19]]).tolist() == [*OWNERS, "z"]


def test_a_class_that_has_no_covariance_is_named(board):
    board[0][board[1] == "b", 0] = 1
    with pytest.raises(ValueError, match=r"Class 'b' cannot be fitted.*singular at column 0"):
        MDA(reg_covar=0, max_components=1).fit(*board)


def test_a_constant_column_counts_for_nothing_whatever_it_holds_later(board):
    X, y = board
    model, expected = MDA(1).fit(np.c_[X, np.full(600, 7.0)], y), MDA(1).fit(X, y)
    assert_allclose(model.predict_proba(np.c_[X, np.full(600, 1e9)]), expected.predict_proba(X))


def test_a_column_that_one_class_never_has_gets_the_overall_distribution(board):
    X, y = board
    X[y == "c", 1] = np.nan
    with pytest.warns(UserWarning, match="only NaN in column 1 for class 'c'"):
        last = MDA(1).fit(X, y).mixtures_[-1]
    assert last.means_[0, 1] == pytest.approx(np.nanmean(X[:, 1]))
    assert last.covariances_[0, 1, 1] == pytest.approx(np.nanvar(X[:, 1]))


def test_a_prior_of_zero_rules_a_class_out(board):
    assert "b" not in MDA(1, priors=[0.5, 0, 0.5]).fit(*board).predict(board[0])


def test_samples_come_from_their_classes_clusters(board):
    X, y = MDA([3, 2, 1], random_state=0).fit(*board).sample(3000, random_state=0)
    nearest = np.square(X[:, None] - CENTRES).sum(axis=2).argmin(axis=1)
    assert np.mean(OWNERS[nearest] == y) > 0.99
    assert_allclose(np.bincount(nearest[:1500]), 250, rtol=0.25)


def test_the_mixtures_are_whole_ones_with_the_names(board):
    frame = pd.DataFrame(board[0], columns=["u", "v"])
    first = MDA(1).fit(frame, board[1]).mixtures_[0]
    assert type(first) is gr.GaussianMixture
    assert_allclose(first.marginal(["v"]).means_, [[frame["v"][board[1] == "a"].mean()]])


def test_a_bad_cell_is_named_by_its_place_in_all_the_rows(board):
    model, X = MDA(1).fit(*board), np.zeros((400_000, 2))
    X[-1, 1] = board[0][77, 1] = np.inf
    with pytest.raises(ValueError, match="row 399999, column 1"):
        model.predict(X)
    with pytest.raises(ValueError, match="row 77, column 1"):
        model.fit(*board)


def test_a_fit_that_stops_early_names_the_class(board):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 iterations for classes 'a'"):
        MDA(2, tol=0, max_iter=1).fit(*board)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": [1, 2]}, "2 entries, but y has 3 classes"),
        ({"n_components": {"a": 1, "b": 1}}, "label 'c'"),
        ({"n_components": 101}, "Class 'c' has too few rows"),
        ({"n_components": 1.5}, "n_components must be an integer"),
        ({"priors": [0.5, 0.5]}, "priors must have shape"),
        ({"covariance_type": "round"}, "covariance_type"),
    ],
)
def test_bad_options_are_named(board, options, message):
    with pytest.raises(ValueError, match=message):
        MDA(**options).fit(*board)
