"""LAPACK's test method for the SVD and eigh."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

from gramian import linalg

SIZES = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129]
OBLONG = [(3, 0), (9, 1), (5, 3), (17, 16), (33, 8), (70, 33), (300, 5), (260, 65)]
SQUARES = {
    "single": [(n, n) for n in SIZES],
    "stacks": [(count, n, n) for n in (1, 2, 3, 8, 16, 17) for count in (0, 1, 3, 7, 8, 9, 17)],
}
SHAPES = SQUARES | {
    "oblong": OBLONG + [(n, m) for m, n in OBLONG],
    "oblong stacks": [(9, *shape) for m, n in OBLONG[:5] for shape in [(m, n), (n, m)]],
}


def assert_signs_fixed(rows):
    assert np.all(rows.max(axis=-1, initial=0) >= -rows.min(axis=-1, initial=0) * (1 - 1e-6))


def assert_decomposes(lab, a, full=False):
    U, S, Vh = linalg.svd(a, full)
    (m, n), k = a.shape[-2:], S.shape[-1]
    assert (U.shape[-1], Vh.shape[-2]) == ((m, n) if full else (k, k))
    lab.assert_product(a, U[..., :k] * S[..., None, :], Vh[..., :k, :], bound=50)
    lab.assert_orthonormal(U)
    lab.assert_orthonormal(Vh.mT)
    assert_signs_fixed(Vh)
    assert np.all(S >= 0)
    assert np.all(np.diff(S) <= 0)
    assert np.all(np.abs(linalg.svdvals(a) - S) <= 50 * lab.eps * S[..., :1])


def assert_diagonalises(lab, a):
    values, vectors = linalg.eigh(a)
    lab.assert_product(a, vectors * values[..., None, :], vectors.mT, bound=50)
    lab.assert_orthonormal(vectors)
    assert_signs_fixed(vectors.mT)
    assert np.all(np.diff(values) >= 0)
    tolerance = 50 * a.shape[-1] * lab.eps * lab.norm(a)[..., None]
    assert np.all(np.abs(linalg.eigvalsh(a) - values) <= tolerance)


def degenerate(lab, shape):
    """Yield matrices with zero or repeated singular values."""
    *stack, m, n = shape
    yield np.zeros(shape, lab.dtype)
    yield np.ones(shape, lab.dtype)
    yield np.broadcast_to(np.eye(m, n, dtype=lab.dtype), shape)
    yield lab.general(*shape, condition=1)
    yield lab.normal(*stack, m, min(m, n) // 2) @ lab.normal(*stack, min(m, n) // 2, n)
    yield lab.normal(*shape) * (lab.normal(*stack, 1, n) > 0) * (lab.normal(*stack, m, 1) > 0)
    yield np.triu(lab.normal(*shape), 1)


@pytest.mark.parametrize("shapes", SHAPES.values(), ids=SHAPES)
def test_svd(lab, shapes):
    for i, shape in enumerate(shapes):
        matrices = [lab.general(*shape, **kind) for kind in lab.kinds()]
        for j, a in enumerate([*matrices, *degenerate(lab, shape)]):
            if max(shape) < 40 or (i + j) % 3 == 0:
                assert_decomposes(lab, list(lab.layouts(a))[j % 3], full=(i + j) % 2)


@pytest.mark.parametrize("shape", [(191, 193), (257, 256), (20_000, 17), (40, 5000)])
def test_large_svd(lab, shape):
    for condition in 10, 1e5, 1e15:
        assert_decomposes(lab, lab.general(*shape, condition=condition))


@pytest.mark.parametrize("shapes", SQUARES.values(), ids=SQUARES)
def test_eigh(lab, shapes):
    for i, shape in enumerate(shapes):
        vectors = lab.orthonormal(*shape)
        # Eigenvalues of equal size and opposite sign share a singular value.
        opposed = ((vectors * (-1) ** np.arange(shape[-1])) @ vectors.mT).astype(lab.dtype)
        matrices = [
            make(*shape, **kind) for kind in lab.kinds() for make in (lab.general, lab.positive)
        ]
        for j, a in enumerate([*matrices, -matrices[1], opposed, *degenerate(lab, shape)]):
            if max(shape) < 40 or (i + j) % 3 == 0:
                assert_diagonalises(lab, list(lab.layouts(a + a.mT))[j % 3])


@pytest.mark.parametrize("shape", [(3, 3), (9, 3, 3), (40, 20)])
def test_the_ends_of_the_range(lab, shape):
    a, limits = lab.rng.integers(-3, 4, shape).astype(lab.dtype), np.finfo(lab.dtype)
    for scale in limits.max / 64, limits.tiny, limits.tiny / 64:
        expected = np.linalg.svdvals(a.astype(float))
        assert_allclose(linalg.svd(a * scale).S / scale, expected, atol=300 * lab.eps)


@pytest.mark.parametrize("n", [4, 16, 32])
def test_graded_hadamard(lab, n):
    values = 2.0 ** (-4 * np.arange(n))
    a = scipy.linalg.hadamard(n) / np.sqrt(n) * values
    stack = np.array(
        [a, a[:, ::-1], *(lab.rng.permutation(a, axis=1) for _ in range(7))], lab.dtype
    )
    for given in stack, stack.mT, *stack, *stack.mT:
        for ours in linalg.svdvals(given), linalg.svd(given).S:
            assert_allclose(ours / values, 1, rtol=45 * lab.eps)


@pytest.mark.parametrize("shapes", SHAPES.values(), ids=SHAPES)
def test_least_squares_of_any_rank(lab, shapes):
    for *stack, m, n in shapes:
        for rank in {min(m, n), min(m, n) // 2}:
            left, right = (lab.rng.integers(-9, 10, (*stack, size, rank)) for size in (m, n))
            exact = (left + 150 * np.eye(m, rank)) @ (right + 150 * np.eye(n, rank)).mT
            a, b = exact.astype(lab.dtype), lab.normal(*stack, m, 2)
            inverse = np.linalg.pinv(exact, 1e-10)
            close = {"atol": 3000 * lab.eps * np.abs(inverse).max(initial=0)}
            assert np.all(linalg.matrix_rank(a) == rank)
            for rcond in None, 1e-4:
                x, _, ranks, _ = linalg.lstsq(a, b, rcond)
                assert np.all(ranks == rank)
                assert_allclose(x, inverse @ b, **close)
                assert_allclose(linalg.pinv(a, rcond), inverse, **close)


@pytest.mark.parametrize("n", [4, 8, 13, 16, 32])
@pytest.mark.parametrize("gap", [1e-15, 1e-12, 1e-9, 1e-6, 1e-3])
def test_stacks_with_clusters_beside_plain_matrices(lab, n, gap):
    values = lab.rng.uniform(0.1, 1, (19, n))
    values[::2, 1 : n // 2 + 1] = values[::2, :1] * (1 + gap * np.arange(1, n // 2 + 1))
    values[::3, -1] = gap
    a = (lab.orthonormal(19, n, n) * values[:, None] @ lab.orthonormal(19, n, n)).astype(lab.dtype)
    assert_decomposes(lab, a)
    assert_allclose(linalg.svdvals(a), np.sort(values)[:, ::-1], atol=50 * lab.eps)
