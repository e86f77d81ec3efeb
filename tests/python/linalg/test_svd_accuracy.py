"""Relative accuracy of every singular value and eigenvalue, against mpmath."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gramian import linalg

# Decades from the largest scale to the smallest.
GRADINGS = [2, 5, 12, 250]


def well_conditioned(rng, m, n):
    k = min(m, n)
    left, right = (np.linalg.qr(rng.normal(size=(size, k)))[0] for size in (m, n))
    return left * rng.uniform(1, 3, k) @ right.T


def exact(routine, a, decades):
    with mpmath.workdps(decades + 30):
        return np.sort([float(value) for value in routine(mpmath.matrix(a.tolist()))])


def singular_values(a):
    return mpmath.svd_r(a, compute_uv=False)


@pytest.mark.parametrize("decades", GRADINGS)
@pytest.mark.parametrize("side", ["rows", "columns"])
@pytest.mark.parametrize("shape", [(3, 3), (8, 8), (16, 16), (9, 4), (26, 17), (150, 4)])
def test_graded_matrices(rng, shape, side, decades):
    m, n = shape
    count = m if side == "rows" else n
    scales = rng.permutation(np.logspace(0, -decades, count))
    a = well_conditioned(rng, m, n) * (scales[:, None] if side == "rows" else scales)
    expected = exact(singular_values, a, decades)[::-1]
    # Other matrices in the neighbouring lanes converge at other times.
    stack = np.concatenate([rng.normal(size=(5, m, n)), [a, a[::-1, ::-1]]])
    for given in a, a.T, stack, stack.mT:
        for values in linalg.svdvals(given), linalg.svd(given, False).S:
            assert_allclose((values[5:] if given.ndim == 3 else values) / expected, 1, rtol=1e-13)


@pytest.mark.parametrize("decades", GRADINGS)
@pytest.mark.parametrize("shape", [(150, 150), (5000, 40)])
def test_large_graded_matrices_keep_their_determinant_and_smallest_value(rng, shape, decades):
    plain = well_conditioned(rng, *shape)
    scales = rng.permutation(np.logspace(0, -decades, shape[1]))
    # The smallest value is the reciprocal of the pseudoinverse's largest, which any SVD gets right.
    smallest = 1 / np.linalg.norm(np.linalg.pinv(plain) / scales[:, None], 2)
    volume = np.log(np.linalg.svdvals(plain)).sum()
    for a in plain * scales, (plain * scales).T:
        for values in linalg.svdvals(a), linalg.svd(a, False).S:
            assert_allclose(values[-1], smallest, rtol=1e-13)
            assert_allclose(
                np.log(values / np.sort(scales)[::-1]).sum(), volume, atol=2e-12, rtol=0
            )


@pytest.mark.parametrize("decades", GRADINGS)
@pytest.mark.parametrize("n", [3, 12, 24])
def test_badly_scaled_positive_definite_matrices(rng, n, decades):
    root = well_conditioned(rng, n, n) * rng.permutation(np.logspace(0, -decades / 2, n))
    a = root.T @ root
    expected = exact(lambda a: mpmath.eigsy(a, eigvals_only=True), a, decades)
    for given in a, np.stack([a] * 5):
        for values in linalg.eigvalsh(given), linalg.eigh(given).eigenvalues:
            assert_allclose(values / expected, 1, rtol=1e-13)
    root, units = linalg.sqrtm(a), np.sqrt(a.diagonal())
    assert_allclose((root @ root - a) / units / units[:, None], 0, atol=1e-12)


@pytest.mark.parametrize("decades", GRADINGS)
@pytest.mark.parametrize("shape", [(4, 4), (30, 5), (60, 60), (2000, 20)])
def test_least_squares_does_not_depend_on_units(rng, shape, decades):
    plain, b = well_conditioned(rng, *shape), rng.normal(size=shape[0])
    units = rng.permutation(np.logspace(decades / 2, -decades / 2, shape[1]))
    x, _, rank, _ = linalg.lstsq(plain * units, b)
    assert rank == linalg.matrix_rank(plain * units) == shape[1]
    assert_allclose(x * units, np.linalg.lstsq(plain, b)[0], atol=1e-12)
    assert_allclose(units[:, None] * linalg.pinv(plain * units), np.linalg.pinv(plain), atol=1e-12)


@pytest.mark.parametrize("unit", [1e-12, 1e-6, 1e6, 1e12])
def test_dependent_columns_get_the_least_norm_in_the_original_units(rng, unit):
    u, v = rng.normal(size=(2, 20))
    x, _, rank, _ = linalg.lstsq(np.column_stack([u, 2 * u, unit * v]), 5 * u + v)
    assert rank == 2
    assert_allclose(x, [1, 2, 1 / unit], rtol=1e-9)


@pytest.mark.parametrize("condition", [1e2, 1e3, 1e4, 3e4, 1e5, 1e7, 1e10])
@pytest.mark.parametrize("shape", [(6, 6), (40, 5), (40, 20)])
def test_least_squares_loses_no_more_than_the_condition_allows(rng, shape, condition):
    """The normal equations, which the better conditioned take, must not square it."""
    left, right = (np.linalg.qr(rng.normal(size=(size, shape[1])))[0] for size in shape)
    a = left * np.geomspace(1, 1 / condition, shape[1]) @ right.T
    b = a @ rng.normal(size=shape[1])
    with mpmath.workdps(60):
        A, B = mpmath.matrix(a.tolist()), mpmath.matrix(b.tolist())
        expected = np.array([float(entry) for entry in mpmath.lu_solve(A.T * A, A.T * B)])
    assert_allclose(linalg.lstsq(a, b)[0], expected, rtol=0, atol=3e-15 * condition)
