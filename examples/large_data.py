"""Fit a folder of Parquet files on this machine, then the same folder on a Dask cluster.

Needs ``pip install "gramian[parquet,dask]"``.
"""

import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import gramian as gr

COLUMNS = ["length", "width", "depth", "mass"]
KINDS = ["ash", "beech", "cedar"]
MEANS = np.array([[0.0, 0, 0, 0], [3, 1, 0, 2], [1, 4, 2, 0]])


def write_folder(folder, files, rows):
    """Write files that are sorted by kind, so that the first ones say nothing of the last."""
    random = np.random.default_rng(0)
    for number in range(files):
        kind = number * len(KINDS) // files
        values = MEANS[kind] + random.normal(size=(rows, len(COLUMNS)))
        columns = dict(zip(COLUMNS, values.T, strict=True))
        table = pa.table(columns | {"kind": pa.repeat(KINDS[kind], rows)})
        pq.write_table(table, Path(folder) / f"part-{number:03}.parquet")


def fit(table):
    """Do the same to a path as to a Dask DataFrame. The mixture ignores the target."""
    rows = gr.scan(table, target="kind")
    mixture = gr.GaussianMixture(len(KINDS), random_state=0).fit(rows)
    return mixture, gr.QuadraticDiscriminantAnalysis().fit(rows)


def report(place, table):
    start = time.perf_counter()
    mixture, classifier = fit(table)
    print(f"\n{place}: both fits took {time.perf_counter() - start:.1f} s")
    print("the mixture's means:", mixture.means_[mixture.means_[:, 1].argsort()].round(3), sep="\n")
    print(f"accuracy: {classifier.score(gr.scan(table, target='kind')):.5f}")
    return classifier.predict_proba(gr.scan(table, COLUMNS))


def main():
    with tempfile.TemporaryDirectory() as folder:
        write_folder(folder, files=12, rows=250_000)

        chunks = report("Parquet folder", folder)
        print("doubtful rows:", sum(int((chunk.max(axis=1) < 0.9).sum()) for chunk in chunks))

        # For other machines, connect with Client("tcp://scheduler:8786") instead.
        cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
        with cluster, Client(cluster):
            lazy = report("Dask cluster", dd.read_parquet(folder).persist())
            print("doubtful rows:", (lazy.max(axis=1) < 0.9).sum().compute())


if __name__ == "__main__":
    main()
