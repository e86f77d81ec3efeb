"""Sources beyond memory: what each costs over the same work in memory, and what a stream holds."""

import os
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import gramian as gr
from compare.data import clusters
from compare.em_iteration import iteration
from compare.row import TO_ROUNDING, Outcome, Row, UnavailableError, timed
from compare.rows.memory import STATUS, megabytes
from compare.timing import Side, race

LIMIT_MB = 400
STREAM_CHUNK = 50_000
STREAM_MEANS = np.random.default_rng(0).normal(scale=2, size=(4, 8))


def require(*packages):
    if missing := [package for package in packages if not find_spec(package)]:
        raise UnavailableError(f"needs {missing[0]}")


def fit_lda(X, y=None):
    return gr.LinearDiscriminantAnalysis().fit(X, y).coef_


def memmap_sides(folder):
    X, y, _ = clusters(2**21, 32, 8)
    np.save(folder / "X", X)
    np.save(folder / "y", y)
    mapped = [np.load(folder / name, mmap_mode="r") for name in ("X.npy", "y.npy")]
    yield Side("gramian", partial(fit_lda, *mapped))
    yield Side("in memory", partial(fit_lda, X, y))


def memmap_row(options):
    with tempfile.TemporaryDirectory() as folder:
        sides = partial(memmap_sides, Path(folder))
        return timed("", "", sides, 0, at_most=True).measure(options)


def write_parquet(folder, chunks):
    import pyarrow as pa
    import pyarrow.parquet as pq

    for number, (X, y) in enumerate(chunks):
        table = pa.table({f"x{j}": column for j, column in enumerate(X.T)} | {"y": y})
        pq.write_table(table, Path(folder) / f"{number:04}.parquet")


def decode(folder):
    import pyarrow.parquet as pq

    for path in sorted(Path(folder).iterdir()):
        with pq.ParquetFile(path) as file:
            for _ in file.iter_batches():
                pass


def parquet_row(job, options):
    """Time a pass against the slower of its halves, each of which has all the cores."""
    require("pyarrow")
    X, y, means = clusters(2**21, 16, 16)
    with tempfile.TemporaryDirectory() as folder:
        write_parquet(folder, zip(np.split(X, 4), np.split(y, 4), strict=True))
        table = gr.scan(folder, target="y")
        if job == "lda":
            sides = [Side("gramian", partial(fit_lda, table)), Side("", partial(fit_lda, X, y))]
        else:
            sides = [iteration(table, means, 3), iteration(X, means, 3)]
        ours, computing = race(sides, options.runs, np.inf)
        decoding = race([Side("", partial(decode, folder))], options.runs, np.inf)[0]
    halves = {"decoding": decoding.seconds, "computing": computing.seconds}
    slower = max(halves, key=halves.get)
    TO_ROUNDING(ours.answer, computing.answer)
    return Outcome(
        f"{ours.seconds * 1e3:.0f} ms",
        f"{slower} alone, {halves[slower] * 1e3:.0f} ms",
        ours.seconds / halves[slower],
        [
            f"{half} alone: {seconds * 1e3:.0f} ms"
            for half, seconds in halves.items()
            if half != slower
        ],
    )


def dask_row(options):
    require("dask", "distributed")
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    X, _, means = clusters(2**19, 64, 32)
    cores = gr.get_num_threads()
    cluster = LocalCluster(
        n_workers=cores, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        blocks = np.array_split(X, 4 * cores)
        futures = zip(client.scatter(blocks), blocks, strict=True)
        rows = da.concatenate([da.from_delayed(f, block.shape, X.dtype) for f, block in futures])
        wait(rows := rows.persist())
        sides = iteration(rows, means, 2), iteration(X, means, 2, name="in memory")
        return timed("", "", lambda: iter(sides), 0, at_most=True).measure(options)


def generate(n_rows):
    """Yield rows of four clusters. Each chunk is a slice of one pool, moved by a little noise.

    Drawing every number afresh would take several times as long as the fit.
    """
    random = np.random.default_rng(1)
    labels = random.integers(4, size=4 * STREAM_CHUNK)
    pool = STREAM_MEANS[labels] + random.standard_normal((len(labels), 8))
    for _ in range(n_rows // STREAM_CHUNK):
        span = slice(start := random.integers(3 * STREAM_CHUNK), start + STREAM_CHUNK)
        yield pool[span] + random.normal(scale=0.01), labels[span]


def fit_stream(estimator, n_rows, folder):
    """Return the peak memory, the wall and CPU seconds, and the passes of a fit in this process."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    passes = []

    def chunks():
        passes.append(None)
        return generate(n_rows)

    model = gr.QuadraticDiscriminantAnalysis()
    if estimator == "mixture":
        # A set amount of work: two EM iterations on all rows, from a fit to the first chunk.
        model = gr.GaussianMixture(4, reg_covar=1e-6, random_state=0).fit(next(generate(n_rows))[0])
        model.set_params(warm_start=True, tol=0, max_iter=2)
    start, cpu_start = time.perf_counter(), time.process_time()
    model.fit(gr.scan(folder, target="y") if folder else chunks)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    error = np.abs(STREAM_MEANS[:, None] - model.means_).max(axis=2).min(axis=1).max()
    if not error < 0.05:
        raise ValueError(f"a mean is off by {error:.3f}")
    return megabytes("VmHWM"), seconds, cpu, len(passes)


def stream_row(estimator, n_rows, _options, folder=None):
    if not STATUS.exists():
        raise UnavailableError("needs Linux's /proc")
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        peak, seconds, cpu, passes = process.submit(fit_stream, estimator, n_rows, folder).result()
    speed = f"{n_rows / seconds / 1e6:.1f} M rows/s"
    remarks = [f"{n_rows:,} rows in {seconds:.1f} s ({cpu:.1f} s of CPU): {speed}"]
    if passes > 1:
        remarks.append(f"{passes} passes, each at {passes * n_rows / seconds / 1e6:.1f} M rows/s")
    return Outcome(f"{peak:.0f} MB", figure=peak, remarks=remarks)


def parquet_memory_row(options):
    require("pyarrow")
    n_rows = 16 * 10**6
    with tempfile.TemporaryDirectory() as folder:
        parts = generate(n_rows)
        # Files of a million rows, in one row group.
        groups = (zip(*group, strict=True) for group in zip(*[parts] * 20, strict=True))
        write_parquet(folder, (map(np.concatenate, columns) for columns in groups))
        return stream_row("qda", n_rows, options, folder)


def billion_row(estimator, options):
    if not os.environ.get("GRAMIAN_BENCH_LONG"):
        raise UnavailableError("takes minutes: set GRAMIAN_BENCH_LONG=1")
    return stream_row(estimator, 10**9, options)


def memory_row(name, title, measure):
    return Row(name, title, measure, LIMIT_MB, at_most=True, unit=" MB")


STREAMED = {"qda": "QDA", "mixture": "Two EM iterations of 4 components"}
ROWS = [
    Row("beyond-memmap", "LDA on a cached memory map, 2²¹ × 32", memmap_row, 1.2, at_most=True),
    Row(
        "beyond-parquet-lda",
        "LDA on Parquet, 2²¹ × 16",
        partial(parquet_row, "lda"),
        1.3,
        at_most=True,
    ),
    Row(
        "beyond-parquet-em",
        "An EM iteration on Parquet, 2²¹ × 16, 16 components",
        partial(parquet_row, "em"),
        1.3,
        at_most=True,
    ),
    Row(
        "beyond-dask-em",
        "An EM iteration on local Dask, 2¹⁹ × 64, 32 components",
        dask_row,
        1.3,
        at_most=True,
    ),
    memory_row(
        "beyond-parquet-memory",
        "QDA on 16 million rows of 8 columns in Parquet",
        parquet_memory_row,
    ),
    *(
        memory_row(
            f"beyond-1e7-{e}",
            f"{job} on 10⁷ generated rows of 8 columns",
            partial(stream_row, e, 10**7),
        )
        for e, job in STREAMED.items()
    ),
    *(
        memory_row(
            f"beyond-1e9-{e}", f"{job} on 10⁹ generated rows of 8 columns", partial(billion_row, e)
        )
        for e, job in STREAMED.items()
    ),
]
