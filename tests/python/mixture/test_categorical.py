import datetime as dt

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.metrics import adjusted_rand_score

import gramian as gr

DAYS = [dt.datetime(2020, 1, 1), dt.datetime(2021, 1, 1)]
LEVELS = {
    "text": ["a", "b", "c"],
    "kind": ["x", "y"],
    "flag": [False, True],
    "number": [-1, 7, 2**60 + 1],
    "share": [0.25, 0.5],
    "day": DAYS,
}
_random = np.random.default_rng(0)
CLASSES = _random.integers(2, size=240)
CODES = np.column_stack(
    [_random.binomial(len(each) - 1, 0.1 + 0.8 * CLASSES) for each in LEVELS.values()]
)
CODES = np.where(_random.random(CODES.shape) < 0.1, np.nan, CODES)
COLUMNS = {
    name: [None if np.isnan(code) else levels[int(code)] for code in codes]
    for (name, levels), codes in zip(LEVELS.items(), CODES.T, strict=True)
}
_TYPES = ["string", "category", "boolean", "Int64", "float64", "datetime64[ns]"]
PANDAS = pd.DataFrame(
    {name: pd.Series(COLUMNS[name], dtype=kind) for name, kind in zip(LEVELS, _TYPES, strict=True)}
).set_axis(range(1000, 1240))
POLARS = pl.DataFrame(COLUMNS, schema_overrides={"kind": pl.Enum(["y", "x", "unused"])})
ARROW = pa.table(COLUMNS | {"kind": pa.array(COLUMNS["kind"]).dictionary_encode()})
OBJECTS = np.array(list(COLUMNS.values()), object).T


def parquet(folder):
    POLARS.write_parquet(folder / "rows.parquet", row_group_size=50)
    return gr.scan(folder / "rows.parquet")


HOLDERS = {
    "pandas": lambda _: PANDAS,
    "polars": lambda _: POLARS,
    "arrow": lambda _: ARROW,
    "objects": lambda _: OBJECTS,
    "lists": lambda _: OBJECTS.tolist(),
    "lazy": lambda _: POLARS.lazy(),
    "chunks": lambda _: lambda: iter([PANDAS[:1], POLARS[1:100], ARROW[100:]]),
    "parquet": parquet,
    "dask": lambda _: dd.from_pandas(PANDAS, npartitions=3),
}


@pytest.fixture(scope="module")
def on_codes():
    return gr.CategoricalMixture(2, random_state=0).fit(CODES)


@pytest.mark.filterwarnings("ignore:.*did not converge")
@pytest.mark.parametrize("k", [1, 3, 8, 11])
def test_scores_and_a_step_of_em_follow_the_formulas(rng, k):
    sizes, n = [2, 2, 2, 2, 40, 1, 4, 4, 5], 701
    weights, probs = rng.dirichlet([5] * k), [rng.dirichlet([1] * size, k) for size in sizes]
    codes, seen = rng.integers(sizes, size=(n, 9)), rng.random((n, 9)) < 0.8
    X, weight = np.where(seen, codes, np.nan), rng.integers(3, size=n)
    joint = np.log(weights) + sum(np.log(probs[j].T[codes[:, j]]) * seen[:, [j]] for j in range(9))
    totals, posterior = special.logsumexp(joint, axis=1), special.softmax(joint, axis=1)
    model = gr.CategoricalMixture.from_parameters(weights, probs)
    assert_allclose(model.score_samples(X), totals, atol=1e-12)
    assert_allclose(model.predict_proba(X), posterior, atol=1e-13)
    bic = (k - 1 + k * (sum(sizes) - 9)) * np.log(weight.sum()) - 2 * weight @ totals
    assert model.bic(X, weight) == pytest.approx(bic, rel=1e-13)
    likeliest = np.column_stack([(posterior @ table).argmax(axis=1) for table in probs])
    assert_array_equal(model.impute(X), np.where(seen, codes, likeliest))

    model.set_params(tol=0, max_iter=1).fit(X, sample_weight=weight)
    assert_allclose(model.weights_, np.average(posterior, 0, weight))
    for j, size in enumerate(sizes):
        counts = (posterior.T * weight * seen[:, j]) @ np.eye(size)[codes[:, j]]
        assert_allclose(model.probs_[j], counts / counts.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("holder", HOLDERS)
def test_labels_of_any_type_in_any_holder(holder, on_codes, tmp_path):
    X = HOLDERS[holder](tmp_path)
    model = gr.CategoricalMixture(2, random_state=0).fit(X)
    assert [levels.tolist() for levels in model.categories_] == list(LEVELS.values())
    assert_allclose(np.hstack(model.probs_), np.hstack(on_codes.probs_), atol=1e-6)
    assert_allclose(np.asarray(model.score_samples(X)), on_codes.score_samples(CODES), atol=1e-5)
    gr.save(model, tmp_path / "model.npz")
    assert gr.load(tmp_path / "model.npz").score(X) == model.score(X)


def test_rows_too_many_to_hold_are_read_at_each_pass(on_codes, monkeypatch, small_chunks):
    monkeypatch.setattr("gramian._sources.held.memory_limit", lambda: 0)
    small_chunks()
    for X in (POLARS, HOLDERS["chunks"](None)):
        model = gr.CategoricalMixture(2, init_params="kmeans", random_state=0).fit(X)
        assert model.lower_bound_ == pytest.approx(on_codes.lower_bound_)


@pytest.mark.parametrize("X", [PANDAS, POLARS, ARROW], ids=["pandas", "polars", "arrow"])
def test_impute_keeps_the_frame_and_its_types(X, on_codes):
    filled = gr.CategoricalMixture(2, random_state=0).fit(X).impute(X)
    assert type(filled) is type(X)
    if X is PANDAS:
        assert filled.dtypes.equals(X.dtypes)
        assert filled.index.equals(X.index)
    else:
        assert filled.schema == X.schema
    codes = on_codes.impute(CODES).astype(int).T
    for (name, levels), own in zip(LEVELS.items(), codes, strict=True):
        assert pa.table(filled)[name].to_pylist() == [levels[code] for code in own]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_impute_changes_a_type_that_cannot_hold_the_levels(frame):
    model = gr.CategoricalMixture().fit(frame({"a": ["1", "1", "2"]}))
    assert list(np.asarray(model.impute(frame({"a": [np.nan]}))["a"])) == ["1"]


def test_an_unseen_level_is_missing():
    rows = [["a", 1], ["b", 2], ["a", 2], ["c", 1]]
    for categories in ("auto", [["b", "c", "a"], [1, 2]]):
        model = gr.CategoricalMixture(categories=categories).fit(rows, sample_weight=[1, 1, 1, 0])
        with pytest.warns(UserWarning, match="level 'c' in column 0.*treated as missing"):
            assert_allclose(model.score_samples([["c", 2], [None, 2.0]]), np.log(2 / 3))
    assert_allclose(model.probs_[0], [[1 / 3, 0, 2 / 3]])


def test_partial_fit_and_warm_start_take_new_levels():
    first, later = [["b"], ["d"]] * 50, [["a"], ["c"], ["d"], ["d"]] * 25
    model = gr.CategoricalMixture().partial_fit(first).partial_fit(later)
    assert model.categories_[0].tolist() == list("abcd")
    # The later half of the rows counts for 1 - (1/2)³.
    assert_allclose(model.probs_[0], [[7 / 32, 1 / 16, 7 / 32, 1 / 2]])
    model = gr.CategoricalMixture(warm_start=True).fit(first).fit(later)
    assert_allclose(model.probs_[0], [[0.25, 0, 0.25, 0.5]])


def test_sample_follows_the_parameters():
    probs = [[[0.9, 0.1], [0.2, 0.8]], [[0, 0.5, 0.5], [1, 0, 0]]]
    model = gr.CategoricalMixture.from_parameters([0.3, 0.7], probs, [["y", "n"], [5, 1, "?"]])
    X, components = model.set_params(random_state=0).sample(5000)
    refit = gr.CategoricalMixture(2, categories=model.categories_).fit(X, labels=components)
    assert_allclose(np.hstack(refit.probs_), np.hstack(probs), atol=0.04)
    assert_allclose(refit.weights_, [0.3, 0.7], atol=0.03)


def test_fixed_probabilities_and_edited_attributes(on_codes, tmp_path):
    model = gr.CategoricalMixture(2, probs_init=on_codes.probs_, fixed=("probs",))
    model.set_params(categories=list(LEVELS.values())).fit(PANDAS, checkpoint=tmp_path / "fit.npz")
    assert_array_equal(np.hstack(model.probs_), np.hstack(on_codes.probs_))
    assert model.aic(PANDAS) == pytest.approx(2 - 480 * model.score(PANDAS))
    model.probs_[0][:] = [1, 0, 0]
    assert model.sample(20)[0][:, 0].tolist() == ["a"] * 20


def test_wide_rows_whose_columns_each_say_little(rng):
    classes = np.arange(200) % 3
    X = rng.random((200, 1500)) < rng.normal(0.5, 0.07, (3, 1500))[classes]
    found = gr.CategoricalMixture(3, random_state=0).fit(X).predict(X)
    assert adjusted_rand_score(classes, found) > 0.95


def test_identifiers_are_pointed_out():
    with pytest.warns(UserWarning, match="level of their own in column 1"):
        gr.CategoricalMixture().fit(np.arange(600).reshape(300, 2) % [4, 1000])
    with pytest.raises(ValueError, match="over 65,536 distinct labels in column 0"):
        gr.CategoricalMixture().fit(np.arange(70_000)[:, None])


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, [["a", None], ["b", None]], "only NaN in column 1"),
        ({}, [["a", "b"], ["b"]], "rows of equal length"),
        ({}, ["a", "b"], "must be a 2D array"),
        ({}, pd.DataFrame({"a": [[1], [2]]}), r"must be a label.*column 0 \('a'\)"),
        ({}, pl.DataFrame({"a": [[1], [2, 3]]}), "must be a label"),
        ({}, pa.table({"a": [[1], [2, 3]]}), "must be a label"),
        ({"categories": "sorted"}, [[1], [2]], "a list of levels for each of 1"),
        ({"categories": [[1, 1]]}, [[1], [2]], "distinct levels"),
        ({"probs_init": [[[1.0]]]}, [[1], [2]], r"probs_init\[0\] must have shape \(1, 2\)"),
        ({"probs_init": [[[0.5, 0.6]]]}, [[1], [2]], "sum to 1"),
    ],
)
def test_bad_input_leaves_the_model_unfitted(options, X, message):
    model = gr.CategoricalMixture(**options)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X)
    assert not hasattr(model, "categories_")


def test_bins_are_saved(rng, tmp_path):
    frame = pd.DataFrame({"x": pd.cut(rng.normal(size=60), 3), "n": pd.cut(range(60), [-1, 9, 60])})
    gr.save(model := gr.CategoricalMixture().fit(frame), tmp_path / "model.npz")
    assert gr.load(tmp_path / "model.npz").score(frame) == model.score(frame)
