"""Tables: Parquet, PyArrow datasets and polars LazyFrames."""

import os
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose

import gramian as gr

LDA = gr.LinearDiscriminantAnalysis


@pytest.fixture
def frame(blobs):
    X, y = blobs(d=2)
    return pd.DataFrame({"a": X[:, 0], "kind": np.array(["u", "v", "w"])[y], "b": X[:, 1]})


@pytest.fixture
def folder(frame, tmp_path):
    for number in range(3):
        frame[100 * number :][:100].to_parquet(tmp_path / f"{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    return tmp_path


def test_every_way_to_name_a_table(frame, folder, tmp_path_factory):
    others = tmp_path_factory.mktemp("others")
    # A shuffled frame's index is written as a column, and a folder's name can hold the target.
    frame.sample(frac=1, random_state=0).to_parquet(others / "one.parquet")
    frame.to_parquet(others / "hive", partition_cols=["kind"])
    expected = LDA().fit(frame[["a", "b"]], frame["kind"])
    for table in [
        folder,
        f"{folder}/*",
        sorted(folder.glob("*.parquet")),
        others / "one.parquet",
        others / "hive",
        ds.dataset(folder),
        pl.scan_parquet(folder / "*.parquet"),
        frame.astype({"kind": "category"}),
        pl.from_pandas(frame),
        lambda: [frame[:7], frame[7:]],
    ]:
        model = LDA().fit(gr.scan(table, target="kind"))
        assert model.feature_names_in_.tolist() == ["a", "b"]
        assert_allclose(model.coef_, expected.coef_)


def test_filters_and_the_order_of_columns_hold(frame, folder):
    expected = frame.loc[frame["a"] > 0, ["b", "a"]].mean()
    filtered = ds.dataset(folder).filter(ds.field("a") > 0)
    assert_allclose(gr.moments(gr.scan(filtered, ["b", "a"])).mean, expected)
    lazy = pl.scan_parquet(folder / "*.parquet").filter(pl.col("a") > 0).select("b", "a")
    assert_allclose(gr.moments(lazy).mean, expected)


def test_nulls_are_missing_cells(tmp_path):
    pl.DataFrame({"a": [1, 2, None], "b": [0.5, 1, 2]}).write_parquet(tmp_path / "x.parquet")
    with pytest.raises(ValueError, match=r"NaN.*row 2, column 0 \('a'\)"):
        gr.moments(gr.scan(tmp_path))


def test_bad_arguments_fail_at_once(folder, tmp_path_factory):
    with pytest.raises(ValueError, match=r"target names 'Kind'.*columns 'a', 'kind', 'b'"):
        gr.scan(folder, target="Kind")
    with pytest.raises(ValueError, match="columns names 'c'"):
        gr.scan(folder, ["a", "c"])
    with pytest.raises(ValueError, match="'a' comes twice"):
        gr.scan(folder, ["a", "a"])
    with pytest.raises(ValueError, match="no column for X"):
        gr.scan(folder, [])
    with pytest.raises(ValueError, match=r"0.parquet.*column 1 \('kind'\), not real"):
        gr.moments(gr.scan(folder))
    with pytest.raises(FileNotFoundError, match="nowhere"):
        gr.scan(folder / "nowhere*")
    with pytest.raises(ValueError, match="holds no files"):
        gr.scan(tmp_path_factory.mktemp("empty"))
    with pytest.raises(TypeError, match="not int"):
        gr.scan(3)
    with pytest.raises(ValueError, match="no column names"):
        gr.scan(np.eye(2), target="y")
    with pytest.raises(TypeError, match=r"gr\.scan"):
        gr.moments(folder)
    (folder / "rows.csv").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match=r"rows\.csv.*scan_csv"):
        gr.scan(folder / "rows.csv")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame, path: frame.drop(columns="b").to_parquet(path), "lacks the column 'b'"),
        (lambda frame, path: frame.assign(c=1).to_parquet(path), "has a column 'c'"),
        (lambda frame, path: frame.assign(b="x").to_parquet(path), "not real numbers"),
        (lambda frame, path: path.write_bytes(path.read_bytes()[:-20]), "Mend it"),
        (lambda frame, path: path.write_bytes(bytes(200) + path.read_bytes()[200:]), "Mend it"),
    ],
)
def test_a_bad_file_is_named(frame, folder, spoil, message):
    spoil(frame, folder / "1.parquet")
    with pytest.raises(ValueError, match=rf"1\.parquet.*{message}"):
        LDA().fit(gr.scan(folder, target="kind"))


@pytest.mark.parametrize("change", [lambda path: os.utime(path, (0, 0)), os.remove])
def test_a_file_that_changes_between_passes_is_named(frame, folder, change):
    predictions = gr.PCA().fit(frame[["a", "b"]]).transform(gr.scan(folder, ["a", "b"]))
    assert np.shape(predictions) == (300, 2)
    change(folder / "2.parquet")
    with pytest.raises(ValueError, match=r"2\.parquet' changed or was removed"):
        list(predictions)


def test_a_lazy_frame_that_fails_is_a_value_error():
    lazy = pl.LazyFrame({"a": ["1", "x"]}).cast(pl.Float64)
    with pytest.raises(ValueError, match="Cannot read the LazyFrame"):
        gr.moments(lazy)


def test_a_missing_package_names_its_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.dataset", None)
    with pytest.raises(ImportError, match=r'pip install "gramian\[parquet\]"'):
        gr.scan(folder)


def test_importing_gramian_imports_no_optional_package(run_python):
    optional = {"dask", "distributed", "h5py", "pandas", "polars", "pyarrow", "zarr"}
    code = f"""
        import sys, gramian
        gramian.moments(lambda: [[[1]]])
        print({optional} & set(sys.modules))
    """
    assert run_python(code) == "set()"
