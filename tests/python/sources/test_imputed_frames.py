"""`impute` gives a frame back for a frame."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gr

NAN = np.nan
CELLS = np.array([[1, 0, NAN], [0, NAN, 1], [1, 1, 0], [0, 0, 1], [1, 1, 1], [0, 1, 0], [1, 0, 0]])
FRAME = pd.DataFrame(CELLS, pd.Index(list("gfedcba"), name="id"), ["x", "y", "z"])
FITS = {
    "gaussian": lambda X: gr.GaussianMixture(covariance_type="diag").fit(X),
    "binomial": lambda X: gr.BinomialMixture().fit(X),
    "normal": lambda X: gr.MultivariateNormal(np.zeros(X.shape[1]), np.eye(X.shape[1]) + 1),
    "factorization": lambda X: gr.MatrixFactorization(1, alpha=1, random_state=0).fit(X),
}
KINDS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "table": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
}


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", FITS)
def test_a_frame_gives_a_frame_of_the_same_numbers(name, kind, width):
    X, cells = KINDS[kind](FRAME.iloc[:, -width:]), CELLS[:, -width:]
    options = {} if name == "factorization" else {"return_std": True}
    found, expected = FITS[name](X).impute(X, **options), FITS[name](cells).impute(cells, **options)
    for ours, array in zip(found, expected, strict=True) if options else [(found, expected)]:
        assert isinstance(ours, type(X))
        assert list(getattr(ours, "column_names", ours.columns)) == ["x", "y", "z"][-width:]
        assert_allclose(np.asarray(ours), array, atol=1e-12)


def test_labels_of_any_type_and_the_index_are_kept():
    X = FRAME.set_axis([7, 3, 5], axis=1).astype(np.float32)
    filled = FITS["gaussian"](X).impute(X)
    pd.testing.assert_frame_equal(filled.where(X.notna()), X)


def test_an_index_survives_in_arrow():
    X = pa.Table.from_pandas(FRAME.astype("Int64"))
    filled = FITS["gaussian"](X).impute(X).to_pandas()
    pd.testing.assert_frame_equal(filled, FRAME.fillna(FRAME.mean()), atol=1e-4)


def test_a_column_of_lists_is_spread_out():
    X = pl.DataFrame({"x": CELLS[:, 0], "e": CELLS[:, 1:]})
    filled = FITS["gaussian"](X).impute(X)
    assert filled.columns == ["x", "e[0]", "e[1]"]
    assert_array_equal(filled[2:], CELLS[2:])


def test_code_written_for_the_array_still_indexes_a_pandas_result():
    filled, array = FITS["gaussian"](FRAME).impute(FRAME), FITS["gaussian"](CELLS).impute(CELLS)
    for key in [np.s_[:, 1], (0, 2), 1, [0, 3], np.isnan(CELLS), np.isnan(CELLS).nonzero(), ...]:
        assert_array_equal(filled[key], array[key], strict=True)
    assert (filled.dtype, filled.ravel().tolist()) == (array.dtype, array.ravel().tolist())
    assert filled["y"].index.equals(FRAME.index)
    filled[np.isnan(CELLS)] = [7, 8]
    assert (filled.loc["g", "z"], filled.loc["f", "y"]) == (7, 8)
    for plain in (filled + 0, filled.head(), pickle.loads(pickle.dumps(filled))):
        assert type(plain) is pd.DataFrame
