"""How an EM iteration's time follows the rows and the threads."""

import os
from dataclasses import replace
from functools import partial

import numpy as np

import gramian as gr
from compare.data import clusters
from compare.em_iteration import iteration
from compare.row import UnavailableError, agree, timed


def ten_times_the_rows():
    X, _, means = clusters(2**17, 16, 16)
    # Repeated rows have the same answer, which gives this row its check.
    yield iteration(np.tile(X, (10, 1)), means, 4)
    yield iteration(X, means, 4, name="gramian, a tenth")


def with_threads(count, call):
    before = gr.get_num_threads()
    gr.set_num_threads(count)
    try:
        return call()
    finally:
        gr.set_num_threads(before)


def two_threads():
    if (os.cpu_count() or 1) < 2:
        raise UnavailableError("needs two cores")
    X, _, means = clusters(2**19, 16, 16)
    for count, name in (2, "gramian"), (1, "gramian, one thread"):
        side = iteration(X, means, 4, name=name)
        yield replace(
            side,
            call=partial(with_threads, count, side.call),
            baseline=partial(with_threads, count, side.baseline),
        )


ROWS = [
    timed(
        "scaling-ten-times-the-rows",
        "EM iteration on ten times 2¹⁷ × 16",
        ten_times_the_rows,
        11,
        at_most=True,
    ),
    timed(
        "scaling-two-threads",
        "EM iteration on two threads, 2¹⁹ × 16",
        two_threads,
        1.8,
        check=agree(0),
    ),
]
