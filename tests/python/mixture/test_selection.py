import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

import gramian as gr


def test_icl_adds_twice_the_entropy(blobs, rng):
    X, weight = blobs()[0], rng.integers(3, size=300)
    model = gr.GaussianMixture(2, random_state=0).fit(X)
    entropy = weight @ stats.entropy(model.predict_proba(X), axis=1)
    assert model.icl(X, weight) == pytest.approx(model.bic(X, weight) + 2 * entropy)


@pytest.mark.parametrize("criterion", ["bic", "icl"])
def test_the_true_model_is_chosen(rng, criterion):
    sizes = np.repeat([0.5, 1, 2], 150)[:, None]
    X = rng.normal(size=(450, 3)) * sizes + 20 * sizes
    found = gr.select_mixture(X, range(1, 5), criterion=criterion, random_state=0)
    assert (found.best_.n_components, found.best_.covariance_type) == (3, "spherical")
    assert {len(column) for column in found.table_.values()} == {16}
    assert found.table_[criterion].min() == getattr(found.best_, criterion)(X)


@pytest.mark.parametrize("reg_covar", ["auto", 0])
def test_collapsed_fits_never_win(reg_covar):
    X = np.r_[np.zeros(9), np.random.default_rng(0).normal(9, 1, 9)][:, None]
    found = gr.select_mixture(X, [1, 2, 19], "full", reg_covar=reg_covar, random_state=0)
    assert found.best_.n_components == 1
    assert found.table_["collapsed"].tolist() == [False, True, True]
    with pytest.raises(ValueError, match="Every candidate collapsed"):
        gr.select_mixture(X, 2, ["full", "diag"], reg_covar=reg_covar)


def test_old_faithful(reference_data):
    X = np.loadtxt(reference_data / "faithful.csv", delimiter=",", skiprows=1)[:, 1:]
    best = gr.select_mixture(X, range(1, 6), random_state=0).best_
    assert (best.n_components, best.covariance_type) == (3, "tied")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "mdl"}, "criterion must be"),
        ({"n_components": []}, "at least one choice"),
        ({"n_components": [1, 0]}, "Each of n_components"),
        ({"covariance_types": ["round"]}, "Each of covariance_types"),
        ({"sample_weight": np.full(300, 1 / 300)}, "scale the weights up to counts"),
        ({"tol": -1}, "tol must be"),
        ({"estimator": gr.BinomialMixture(), "covariance_types": "all"}, "no covariance_types"),
    ],
)
def test_bad_options(blobs, options, message):
    with pytest.raises(ValueError, match=message):
        gr.select_mixture(blobs()[0], **options)


@pytest.mark.parametrize("options", [{"estimator": gr.PCA()}, {"covariance_type": "diag"}])
def test_what_is_no_option_is_refused(blobs, options):
    with pytest.raises(TypeError, match=next(iter(options))):
        gr.select_mixture(blobs()[0], **options)


def three_clusters(rng, n=600):
    return rng.normal(size=(n, 3)) + 7 * np.eye(3)[np.arange(n) % 3]


@pytest.mark.parametrize(("counts", "edge"), [([1, 2], "the most"), ([4, 5], "the fewest")])
def test_a_winner_at_the_edge_gives_a_warning(rng, counts, edge):
    with pytest.warns(UserWarning, match=f"{edge} that were tried"):
        gr.select_mixture(three_clusters(rng), counts, "tied", random_state=0)


def test_the_result_prints_in_order_of_merit(rng):
    found = gr.select_mixture(three_clusters(rng), range(1, 5), "all", random_state=0)
    heading, titles, *lines = (line.split() for line in repr(found).splitlines())
    assert (heading[-3:], titles[-2:]) == (["5", "of", "56"], ["BIC", "behind"])
    assert lines[0][:3] == ["EII", "3", "12"]
    assert [float(line[-2]) for line in lines] == np.sort(found.table_["bic"])[:5].round(2).tolist()


@pytest.mark.parametrize("options", [{}, {"init_params": "kmeans"}, {"n_init": 2, "tol": 1e-6}])
def test_students_are_searched_with_shared_starts_or_their_own(rng, options):
    X = rng.standard_t(4, size=(600, 3)) + 9 * np.eye(3)[np.arange(600) % 3]
    given = gr.StudentMixture(df=4, random_state=0)
    found = gr.select_mixture(X, range(2, 5), ["EEI", "full"], estimator=given, **options)
    best = found.best_
    assert (best.n_components, best.covariance_type, best.df_.tolist()) == (3, "EEI", [4] * 3)
    assert np.nanmin(found.table_["bic"]) == pytest.approx(best.bic(X))
    assert not hasattr(given, "weights_")


def test_a_family_without_covariances_takes_the_arguments_of_its_fit(rng):
    trials = rng.integers(20, 40, 300)
    X = rng.binomial(trials, np.array([0.2, 0.7])[np.arange(300) % 2])[:, None]
    found = gr.select_mixture(
        X, [1, 2, 3], estimator=gr.BinomialMixture, trials=trials, random_state=0
    )
    assert found.best_.n_components == 2
    assert found.table_["n_parameters"].tolist() == [1, 3, 5]
    for name in ("bic", "icl", "aic"):
        assert found.table_[name][1] == pytest.approx(getattr(found.best_, name)(X, trials=trials))
    assert "form" not in repr(found)


def test_candidates_share_their_passes_over_a_stream(rng):
    X, reads = three_clusters(rng, 6000), []

    def chunks():
        reads.append(None)
        return iter(np.split(X, 3))

    streamed = gr.select_mixture(chunks, [2, 3, 4], "all", random_state=0)
    held = gr.select_mixture(X, [2, 3, 4], "all", random_state=0)
    assert streamed.best_.bic(X) == pytest.approx(held.best_.bic(X))
    # Each alone would take a survey, a draw, two steps and a score.
    assert len(reads) < 3 * 42


def test_the_result_does_not_depend_on_the_threads(rng):
    X, tables = three_clusters(rng, 9000), []
    for threads in (1, 3):
        with threadpool_limits(threads, "gramian"):
            tables.append(gr.select_mixture(X, [2, 3, 4], random_state=0).table_["bic"].tolist())
    assert tables[0] == tables[1]


def test_an_error_in_a_shared_pass_reaches_the_caller(rng):
    X, reads = three_clusters(rng), iter(range(12))

    def chunks():
        if next(reads, None) is None:
            raise OSError("the disk is gone")
        return iter([X])

    with pytest.raises(OSError, match="disk is gone"):
        gr.select_mixture(chunks, random_state=0)


def test_labels_rule_out_the_sizes_that_are_too_small_for_them(rng):
    labels = np.where(np.arange(600) < 30, np.arange(600) % 3, -1)
    found = gr.select_mixture(three_clusters(rng), range(1, 5), "EII", labels=labels)
    assert (found.table_["n_components"].tolist(), found.best_.n_components) == ([3, 4], 3)


def test_a_winner_with_a_component_for_each_row_gives_a_warning(rng):
    with pytest.warns(UserWarning, match="for only 5 rows"):
        gr.select_mixture(rng.normal(size=(5, 2)).round(1), random_state=0)


def test_mixtures_that_cannot_be_searched_are_told_apart(rng):
    from sklearn.mixture import GaussianMixture

    for given, message in (GaussianMixture(), "from sklearn"), (gr.BayesianGaussianMixture, "BIC"):
        with pytest.raises(TypeError, match=message):
            gr.select_mixture(three_clusters(rng), estimator=given)


def test_a_leader_that_collapses_late_gives_way_to_one_that_was_far_behind(rng, monkeypatch):
    from gramian.mixture import _contest

    X, verdicts = rng.normal(size=(200, 1)) + 0.1 * rng.normal(size=(200, 2)), iter([[], [0]])

    def collapsed(family, state):
        return next(verdicts) if family.covariance_type == "full" else []

    monkeypatch.setattr(_contest, "collapsed", collapsed)
    found = gr.select_mixture(X, 1, ["full", "diag"])
    assert found.table_["collapsed"].tolist() == [True, False]
    assert found.best_.covariances_[0] == pytest.approx(X.var(axis=0))
