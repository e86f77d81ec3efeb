"""The Cholesky factor of a mapped file eight times the memory limit: its time and its memory."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from compare.matrices import general
from compare.row import Outcome, Row, timed
from compare.rows.memory import in_fresh_process, megabytes
from compare.timing import Side
from gramian import linalg

N = 8192
# The matrix has eight bytes an entry.
LIMIT = N * N


def matrix():
    noise = general(N, N)
    return noise + noise.T + 4 * np.sqrt(N) * np.eye(N)


def factor_file(folder):
    a = np.load(Path(folder, "a.npy"), mmap_mode="r")
    out = np.memmap(Path(folder, "L"), a.dtype, "w+", shape=a.shape)
    return linalg.cholesky(a, out=out, memory_limit=LIMIT)


def sides():
    a, folder = matrix(), TemporaryDirectory(ignore_cleanup_errors=True)
    np.save(Path(folder.name, "a.npy"), a)
    # The call holds the folder, which is removed along with it.
    yield Side("gramian", lambda: factor_file(folder.name), np.array)
    yield Side("in memory", partial(linalg.cholesky, a))


def growth_in_factor(folder):
    before = megabytes("VmRSS")
    factor_file(folder)
    return megabytes("VmHWM") - before


def memory(_options):
    with TemporaryDirectory() as folder:
        np.save(Path(folder, "a.npy"), matrix())
        growth = in_fresh_process(growth_in_factor, folder)
    return Outcome(
        f"{growth:.1f} MB", figure=growth, remarks=[f"for {8 * LIMIT / 1e6:.0f} MB of matrix"]
    )


LIMIT_MB = LIMIT // 10**6
ROWS = [
    timed(
        "out-of-core-time",
        f"`cholesky` of a file eight times its memory limit, n = {N:,}",
        sides,
        2,
        at_most=True,
    ),
    Row(
        "out-of-core-memory",
        "Memory of `cholesky` of that file",
        memory,
        LIMIT_MB,
        at_most=True,
        unit=" MB",
    ),
]
