import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gramian as gr

X = [[0.0], [1.0], [4.0]]


@pytest.mark.parametrize(
    "convert",
    [list, pd.Series, pl.Series, pa.array, lambda w: np.array(w[::-1], ">f8")[::-1], np.ma.array],
)
def test_weights_in_any_container(convert):
    found = gr.moments(X, convert([3, 2, 1]))
    assert (found.mean.item(), found.cov().item()) == pytest.approx((1, 2))


def test_one_weight_for_all_rows():
    assert gr.moments(X, 2).weight == 6


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ([1, -2, 1], "-2 at row 1"),
        ([1, 1, np.inf], "inf at row 2"),
        ([1, None, 1], "nan at row 1"),
        (np.ma.masked_equal([1, 2, 1], 2), "nan at row 1"),
        ([1, "2", 1], "'2' at row 1"),
        ([1j, 1, 1], "1j at row 0"),
        ([1e308] * 3, "overflows"),
        ([0, 0, 0], "zero for every row"),
        ([1, 1], r"shape \(2,\), but X has 3 rows"),
    ],
)
def test_bad_weights(weight, message):
    with pytest.raises(ValueError, match=message):
        gr.moments(X, weight)


@pytest.mark.parametrize(
    ("y", "message"),
    [([0, 1], "y has 2 entries, but X has 3 rows"), (np.eye(3), "1d array"), (None, "requires y")],
)
def test_bad_targets(y, message):
    with pytest.raises(ValueError, match=message):
        gr.LinearDiscriminantAnalysis().fit(X, y)
