from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gramian as gr
from gramian._sources import as_source

X = np.random.default_rng(0).integers(0, 9, (100, 3)).astype(float)
NAMES = ["a", "b", "c"]
FRAME = pd.DataFrame(X, columns=NAMES)
DOUBLE = {
    "list": X.tolist(),
    "fortran": np.asfortranarray(X),
    "int8": X.astype(np.int8),
    "uint64": X.astype(np.uint64),
    "float16": X.astype(np.float16),
    "longdouble": X.astype(np.longdouble),
    "big-endian": X.astype(">f8"),
    "strided": X.repeat(2, axis=1)[:, ::2],
    "every other row": X.repeat(2, axis=0)[::2],
    "reversed": X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": np.frombuffer(b"0" + X.tobytes(), offset=1).reshape(X.shape),
    "object": X.astype(object),
    "decimal": [[Decimal(cell) for cell in row] for row in X],
    "masked": np.ma.array(X, mask=False),
    "csr": sparse.csr_matrix(X),
    "csc": sparse.csc_array(X.astype(int)),
    "pandas": FRAME,
    "pandas mixed": FRAME.astype({"a": "int32", "b": "Int64", "c": "float64[pyarrow]"}),
    "pandas object": FRAME.astype({"a": object, "b": "category"}),
    "polars": pl.DataFrame(X, NAMES),
    "polars mixed": pl.DataFrame(X, NAMES).cast({"a": pl.Int8, "b": pl.Decimal(9, 2)}),
    "arrow": pa.concat_tables([pa.table(FRAME[:50]), pa.table(FRAME[50:])]),
    "arrow batch": pa.record_batch(FRAME.astype(int)),
}
SINGLE = {
    "float32": X.astype("f4"),
    "big-endian float32": X.astype(">f4"),
    "sparse float32": sparse.csr_array(X.astype("f4")),
    "pandas float32": FRAME.astype("f4"),
    "polars float32": pl.DataFrame(X.astype("f4")),
    "arrow float32": pa.table(FRAME.astype("f4")),
}


@pytest.fixture(params=["whole", "chunked"], autouse=True)
def _either_way(request, small_chunks):
    if request.param == "chunked":
        small_chunks()


@pytest.mark.parametrize("name", DOUBLE | SINGLE)
def test_every_container_gives_the_same_moments(name):
    found = gr.moments((DOUBLE | SINGLE)[name])
    assert found.mean.dtype == (np.float32 if name in SINGLE else np.float64)
    tolerance = 1e-5 if name in SINGLE else 1e-13
    assert_allclose(found.mean, X.mean(axis=0), atol=tolerance)
    assert_allclose(found.cov(), np.cov(X.T, ddof=0), atol=tolerance)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_booleans(convert):
    assert_allclose(gr.moments(convert(X > 4)).mean, (X > 4).mean(axis=0))


@pytest.mark.parametrize("name", ["fortran", "every other row", "float32", "pandas"])
def test_floats_are_read_in_place(name):
    data = (DOUBLE | SINGLE)[name]
    assert as_source(data).reduce(lambda chunk: np.shares_memory(chunk.rows, data), min)


def with_cell(value, dtype=object):
    changed = X.astype(dtype)
    changed[80, 1] = value
    return changed


NULLED = dict(zip(NAMES, with_cell(None).T.tolist(), strict=True))


@pytest.mark.parametrize(
    "data",
    [
        with_cell(np.nan, float),
        with_cell(None).tolist(),
        with_cell(pd.NA),
        np.ma.masked_equal(with_cell(99, int), 99),
        list(np.ma.masked_equal(with_cell(99, int), 99)),
        sparse.csr_array(with_cell(np.nan, float)),
        pd.DataFrame(NULLED, dtype="Int64"),
        pl.DataFrame(NULLED),
        pa.table(NULLED),
    ],
    ids=lambda data: type(data).__name__,
)
def test_missing_cells_are_named(data):
    with pytest.raises(ValueError, match=r"NaN .* at row 80, column 1"):
        gr.moments(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (with_cell(-np.inf, "f4"), "infinity at row 80, column 1"),
        (with_cell(1e200, float), "row 80, column 1, which is too large"),
        (X * [1, 1e-200, 1], "column 1, which is too small"),
        (with_cell(10**400), "too large for float64"),
        (with_cell("7"), "text '7' at row 80, column 1"),
        (with_cell("n/a").tolist(), "text 'n/a' at row 80, column 1"),
        (X.astype(str), "text .* at row 0, column 0"),
        (FRAME.assign(b="x"), r"text 'x' at row 0, column 1 \('b'\)"),
        (FRAME.assign(b=pd.Timestamp(0)), r"datetime.* in column 1 \('b'\)"),
        (pl.DataFrame({"a": [1], "b": ["x"]}), r"String in column 1 \('b'\)"),
        (pa.table({"a": [1], "b": ["x"]}), r"string in column 1 \('b'\)"),
        (X + 1j, "Complex"),
        (with_cell(1j), "Complex .* row 80, column 1"),
        (np.zeros((2, 2), "M8[s]"), "dtype datetime64"),
        (X[0], r"2D array .* shape \(3,\)"),
        (X[None], r"shape \(1, 100, 3\)"),
        (X[:0], "0 sample"),
        (FRAME[[]], "0 feature"),
        ([[1, 2], [3, 4], [5]], "row 0 has 2 cells and row 2 has 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_refused_by_cause_and_place(data, message):
    with pytest.raises(ValueError, match=message):
        gr.moments(data)


def test_wrong_types():
    with pytest.raises(TypeError, match="array or a data frame, not NoneType"):
        gr.moments(None)
    with pytest.raises(TypeError, match="dict at row 80, column 1"):
        gr.moments(with_cell({}))


LONG_FRAMES = {
    "pandas": lambda columns: pd.DataFrame(columns, copy=False),
    "pandas nullable": lambda columns: pd.DataFrame(columns).astype({"a": "Float64"}),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("frame_of", LONG_FRAMES.values(), ids=LONG_FRAMES)
def test_long_frames_whose_columns_lie_apart(rng, frame_of, streamed):
    y = rng.integers(2, size=30_000)
    rows = np.round(8 * rng.normal(size=(len(y), 3))) + 20 * y[:, None]
    columns = {"a": rows[:, 0].copy(), "b": rows[:, 1].astype(int), "c": rows[:, 2].copy()}
    source = (lambda: iter([frame_of(columns)])) if streamed else frame_of(columns)
    assert_allclose(gr.moments(source).cov(1), np.cov(rows.T), rtol=1e-12)
    start = {"means_init": [[0] * 3, [20] * 3], "random_state": 0}
    for make, method in [
        (gr.QuadraticDiscriminantAnalysis, "predict_proba"),
        (gr.LogisticRegression, "predict_proba"),
        (gr.LinearRegression, "predict"),
        (gr.PCA, "transform"),
        (lambda: gr.GaussianMixture(2, **start), "score_samples"),
    ]:
        found = getattr(make().fit(source, y), method)(source)
        assert_allclose(np.asarray(found), getattr(make().fit(rows, y), method)(rows), atol=1e-6)
