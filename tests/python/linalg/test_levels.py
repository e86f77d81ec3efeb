"""The same answers from every instruction set and thread count."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import gramian as gr
from gramian import _gramian, linalg

OTHER_LEVELS = [level for level in _gramian.simd_levels() if level != _gramian.simd_level()]
AT_EVERY_LEVEL = [
    "test_factor_ratios.py::test_cholesky",
    "test_factor_ratios.py::test_lu",
    "test_svd_ratios.py::test_graded_hadamard",
]


@pytest.mark.parametrize("level", OTHER_LEVELS)
def test_every_instruction_set(run_python, level):
    tests = [str(Path(__file__).with_name(test)) for test in AT_EVERY_LEVEL]
    code = f"""
        import sys, pytest, gramian
        assert gramian._gramian.simd_level() == {level!r}
        sys.stdout = sys.stderr
        sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", *{tests!r}]))
    """
    run_python(
        code, GRAMIAN_SIMD=level, OPENBLAS_NUM_THREADS="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"
    )


def assert_same_bits(compute):
    before, results = gr.get_num_threads(), set()
    try:
        for count in (1, 2, 5):
            gr.set_num_threads(count)
            results.add(pickle.dumps(compute()))
    finally:
        gr.set_num_threads(before)
    assert len(results) == 1


@pytest.mark.parametrize("shape", [(400, 400), (5001, 5, 5), (21, 70, 70)])
def test_factors_have_the_same_bits_for_any_thread_count(lab, shape):
    a, positive, b = lab.general(*shape), lab.positive(*shape), lab.normal(*shape[:-1], 37)
    assert_same_bits(
        lambda: [
            linalg.cholesky(positive),
            linalg.Cholesky(positive).solve(b),
            linalg.Cholesky(positive).inv(),
            linalg.lu(a, p_indices=True),
            linalg.solve(a, b),
            linalg.inv(a),
            linalg.slogdet(a),
        ]
    )


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_elimination_has_the_same_bits_for_any_thread_count(lab, form):
    A, D = lab.positive(20, 20), lab.positive(10_000, 3, 3)
    B = form(lab.normal(20, 30_000) * (lab.normal(20, 30_000) > 0) / 3000)
    b, h = lab.normal(20), lab.normal(30_000)
    assert_same_bits(lambda: linalg.SchurComplement(A, B, None, D).solve(b, h))


@pytest.mark.parametrize("shape", [(200, 200), (20_000, 20), (2001, 5, 4)])
def test_the_svd_has_the_same_bits_for_any_thread_count(lab, shape):
    a = lab.normal(*shape)
    square = a[..., : shape[-1], :]
    assert_same_bits(
        lambda: [linalg.svd(a, False), linalg.pinv(a), linalg.eigh(square + square.mT)]
    )
