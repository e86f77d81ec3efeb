import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

import gramian as gr

X, CODES = load_iris(return_X_y=True)
WORDS = np.array(["zed", "alpha", "mu"])[CODES].tolist()
TARGETS = {
    "list": WORDS,
    "objects": np.array(WORDS, dtype=object),
    "bytes": np.array(WORDS, dtype="S"),
    "numpy text": np.array(WORDS, dtype="T"),
    "negative": -CODES.astype(">i2"),
    "strided": CODES.repeat(2)[::2],
    "signed zeros": CODES * np.where((CODES == 0) & (np.arange(150) % 2), -1.0, 1.0),
    "booleans": CODES > 1,
    "object integers": CODES.astype(object),
    "pandas text": pd.Series(WORDS, index=np.arange(150)[::-1]),
    "pandas category": pd.Series(pd.Categorical(WORDS, ["unused", "zed", "mu", "alpha"])),
    "pandas nullable": pd.Series(CODES, dtype="Int64"),
    "polars text": pl.Series(WORDS),
    "polars enum": pl.Series(WORDS, dtype=pl.Enum(["zed", "mu", "alpha"])),
    "polars integers": pl.Series(CODES),
    "arrow text": pa.chunked_array([WORDS[:70], WORDS[70:]]),
    "arrow dictionary": pa.array(WORDS).dictionary_encode(),
}


@pytest.mark.parametrize("name", TARGETS)
def test_any_labels_even_if_a_class_comes_late(name, small_chunks):
    y = TARGETS[name]
    plain = np.array(y.to_pylist() if name.startswith("arrow") else list(y))
    small_chunks()
    model = gr.LinearDiscriminantAnalysis(shrinkage="auto").fit(X, y)
    assert model.classes_.tolist() == np.unique(plain).tolist()
    assert_allclose(model.means_, [X[plain == label].mean(axis=0) for label in np.unique(plain)])
    assert (model.predict(X) == plain).mean() > 0.9


def test_a_class_of_weight_zero_does_not_exist(small_chunks):
    small_chunks()
    model = gr.QuadraticDiscriminantAnalysis().fit(X, WORDS, sample_weight=CODES > 0)
    assert model.classes_.tolist() == ["alpha", "mu"]
    assert_allclose(model.priors_, 0.5)


@pytest.mark.parametrize("convert", [list, pd.Series, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize("labels", [WORDS, CODES.tolist()], ids=["text", "numbers"])
def test_missing_labels_are_named(convert, labels, small_chunks):
    small_chunks()
    with pytest.raises(ValueError, match=r"at row 149\. A label cannot be missing"):
        gr.LinearDiscriminantAnalysis().fit(X, convert([*labels[:-1], None]))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([*WORDS[:-1], np.nan], "nan at row 149"),
        (np.ma.masked_equal(CODES, 2), "row 100. A label cannot be missing"),
        (X[:, 0], "5.1 at row 0. Unknown label type: continuous"),
        ([*WORDS[:-1], 3], "3 at row 149. Unknown label type: it is mixed"),
        ([*WORDS[:37], *CODES[37:]], "y mixes"),
        (CODES + 1j, "Unknown label type"),
    ],
)
def test_bad_labels(y, message, small_chunks):
    small_chunks()
    with pytest.raises(ValueError, match=message):
        gr.LinearDiscriminantAnalysis().fit(X, y)


IDS = [2**60 + code for code in CODES.tolist()]
HASHES = [(5, 2**63 + 1, 2**63 + 2)[code] for code in CODES]
LARGE = {
    "hashes": (list, HASHES),
    "signed hashes": (list, [-1 if label == 5 else label for label in HASHES]),
    "objects": (lambda labels: np.array(labels, object), HASHES),
    "pandas": (lambda labels: pd.array([None, *labels[1:]], "Int64"), IDS),
    "polars": (lambda labels: pl.Series([None, *labels[1:]]), IDS),
    "polars decimals": (lambda labels: pl.Series(labels).cast(pl.Decimal(20, 0)), IDS),
    "arrow": (lambda labels: pa.array([None, *labels[1:]]), IDS),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_integers_are_not_rounded_into_one_label(name):
    convert, labels = LARGE[name]
    y, weight = convert(labels), np.arange(150) > 0
    means = np.array([X[weight & (code == CODES)].mean(axis=0) for code in range(3)])
    model = gr.LinearDiscriminantAnalysis().fit(X, y, weight)
    assert model.classes_.tolist() == sorted(set(labels))
    assert_allclose(model.means_, means)

    within = (X - means[CODES])[weight]
    panel = gr.LinearRegression().fit(X[:, 1:], X[:, 0], weight, groups=y)
    assert_allclose(panel.coef_, np.linalg.lstsq(within[:, 1:], within[:, 0])[0])


def test_large_groups_beside_floats():
    panel = gr.LinearRegression().fit(X[:, 1:], X[:, 0], groups=[(firm, 0.5) for firm in IDS])
    assert panel.group_levels_[0].tolist() == sorted(set(IDS))


def test_chunks_of_groups_that_no_one_type_holds(small_chunks):
    small_chunks()
    with pytest.raises(ValueError, match="groups mixes int64 with uint64"):
        gr.LinearRegression().fit(X[:, 1:], X[:, 0], groups=np.array(HASHES, object))


DAYS = np.datetime64("2020-01-01") + CODES


@pytest.mark.parametrize("fitted", ["D", "us", "ns"])
@pytest.mark.parametrize("scored", ["D", "us", "ns"])
def test_score_matches_dates_in_any_unit(fitted, scored):
    model = gr.LinearDiscriminantAnalysis().fit(X, DAYS.astype(f"M8[{fitted}]"))
    assert model.score(X, DAYS.astype(f"M8[{scored}]")) == 0.98


@pytest.mark.parametrize(
    ("fitted", "scored"),
    [
        (WORDS, CODES),
        (CODES, DAYS),
        (CODES, CODES.astype("S")),
        (DAYS.astype("M8[s]"), DAYS.tolist()),
    ],
)
def test_score_refuses_labels_that_can_match_no_class(fitted, scored):
    with pytest.raises(ValueError, match="Use one type"):
        gr.LinearDiscriminantAnalysis().fit(X, fitted).score(X, scored)
