import pickle

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy import sparse

from gramian import linalg
from gramian.linalg import SchurComplement


def system(lab, p, count, size, kind):
    """Return a whole matrix with ``count`` diagonal blocks after its first p rows, and those."""
    make = lab.general if kind == "general" else lab.positive
    q = count * size
    blocks = make(count, size, size, condition=3) * (-1 if kind == "indefinite" else 1)
    B, C = (lab.normal(p, q) * (lab.normal(p, q) > 0) / (9 * (p + q + 1) ** 0.5) for _ in "BC")
    D = scipy.linalg.block_diag(*blocks) if count else np.zeros((0, 0))
    whole = np.block([[make(p, p, condition=3), B], [(C if kind == "general" else B).T, D]])
    return whole.astype(lab.dtype), blocks


@pytest.mark.parametrize("kind", ["positive", "indefinite", "general"])
@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, sparse.coo_matrix, sparse.csr_array]
)
@pytest.mark.parametrize(
    ("p", "count", "size"),
    [
        (0, 2, 2),
        (3, 0, 2),
        (1, 1, 1),
        (5, 37, 1),
        (9, 35, 3),
        (70, 5, 17),
        (33, 1, 70),
        (6, 150, 2),
    ],
)
def test_against_the_whole_matrix(lab, kind, form, p, count, size):
    M, blocks = system(lab, p, count, size, kind)
    A, B, C, D = M[:p, :p], M[:p, p:], M[p:, :p], M[p:, p:]
    given = blocks[:, 0, 0] if size == 1 else blocks[0] if count == 1 else blocks
    schur = SchurComplement(A, form(B), form(C) if kind == "general" else None, given)
    assert_allclose(schur.matrix, A - B @ np.linalg.solve(D, C), atol=100 * lab.eps, strict=True)
    for k in 0, 1, 5:
        rhs = lab.normal(len(M), k)
        lab.assert_solves(M, np.vstack(schur.solve(rhs[:p], rhs[p:])), rhs)
    lab.assert_product(M, *schur.factors())
    lab.assert_inverse(M, schur.inv())
    assert_allclose(schur.slogdet(), np.linalg.slogdet(M), rtol=100 * lab.eps, atol=100 * lab.eps)


@pytest.mark.parametrize("kind", ["positive", "indefinite", "general"])
def test_from_matrix_picks_cholesky_and_pickles(lab, kind):
    M, _ = system(lab, 4, 1, 6, kind)
    schur = pickle.loads(pickle.dumps(SchurComplement.from_matrix(M, 4)))
    assert schur._core.is_positive_definite() == (kind == "positive")
    # The leading block of an inverse is the inverse of the complement.
    assert_allclose(np.linalg.inv(schur.matrix), np.linalg.inv(M)[:4, :4], atol=100 * lab.eps)


@pytest.mark.parametrize("block", [0, 1])
def test_no_c_does_not_mean_that_a_and_d_are_symmetric(lab, block):
    M, _ = system(lab, 3, 1, 3, "positive")
    M[3 * block, 3 * block + 1] += 0.2
    lab.assert_inverse(M, SchurComplement(M[:3, :3], M[:3, 3:], None, M[3:, 3:]).inv())


def test_duplicate_sparse_entries_add_up():
    B = sparse.csc_array(([1, 2, 4], [0, 0, 0], [0, 2, 3]), shape=(1, 2))
    schur = SchurComplement(np.float32([[30]]), B, None, [1, 1])
    assert_allclose(schur.matrix, np.array([[5.0]]), strict=True)
    assert_allclose(schur.factors()[0][0], [1, 3, 4])


def test_a_structured_system_is_never_made_dense(rng):
    p, q = 1000, 600_000
    B = sparse.csr_array((np.full(q, 0.01), (np.arange(q) % p, np.arange(q))))
    schur = SchurComplement(np.eye(p), B, None, np.broadcast_to(2 * np.eye(3), (q // 3, 3, 3)))
    x, y = rng.normal(size=p), rng.normal(size=q)
    ours = schur.solve(x + B @ y, B.T @ x + 2 * y)
    assert_allclose(np.concatenate(ours), np.concatenate([x, y]), atol=1e-12)
    for method in schur.inv, schur.factors:
        with pytest.raises(MemoryError, match="solve"):
            method()


def test_errors_say_what_is_singular():
    D = np.tile(np.eye(2), (30, 1, 1))
    D[17] = 1
    with pytest.raises(linalg.SingularMatrixError, match=r"17.*D|D.*17") as caught:
        SchurComplement([[1]], np.zeros((1, 60)), None, D)
    assert caught.value.index == (17,)
    schur = SchurComplement([[4]], [[2]], None, [1])
    assert schur.matrix == 0
    assert schur.slogdet() == (0, -np.inf)
    with pytest.raises(linalg.SingularMatrixError, match="complement"):
        schur.solve([1], [1])


@pytest.mark.parametrize(
    "blocks",
    [
        ([[0.1 * 0.1 / 0.3 + 0.7 * 0.7 / 0.9]], [[0.1, 0.7]], None, [0.3, 0.9]),
        ([[np.nextafter(2, 3)]], [[1, 1]], None, [1, 1]),
        ([[1]], [[0, 0, 0]], None, [[2, 3, 5], [7, 11, 13], [9, 14, 18]]),
    ],
)
def test_singular_to_working_precision_is_never_silent(blocks):
    with pytest.raises((linalg.SingularMatrixError, linalg.IllConditionedWarning)):
        SchurComplement(*blocks).solve([1], np.ones(len(blocks[3])))


@pytest.mark.parametrize("tiny", [1e-8, 1e-14, 1e-20])
def test_a_tiny_d_is_mended_or_reported(tiny):
    M = np.array([[1, 0.3, 0.7], [0.3, 2, 0.9], [0.7, 0.9, tiny]])
    try:
        ours = SchurComplement.from_matrix(M, 2).solve([1, 2], [3])
    except (linalg.SingularMatrixError, linalg.IllConditionedWarning):
        assert tiny < 1e-8
    else:
        assert_allclose(np.concatenate(ours), np.linalg.solve(M, [1, 2, 3]), rtol=1e-12)


@pytest.mark.parametrize("kind", ["positive", "general"])
def test_units_do_not_matter(lab, kind):
    M, _ = system(lab, 7, 1, 9, kind)
    units, x = (2.0 ** lab.rng.integers(-25, 25, 16)).astype(lab.dtype), lab.normal(16)
    rhs = units * (M @ x)
    ours = SchurComplement.from_matrix(M * units * units[:, None], 7).solve(rhs[:7], rhs[7:])
    assert_allclose(np.concatenate(ours) * units, x, atol=300 * lab.eps)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"A": np.ones((2, 3))}, "A must"),
        ({"B": np.ones((3, 2))}, r"B must have shape \(2, 3\)"),
        ({"C": sparse.eye_array(2)}, r"C must have shape \(3, 2\)"),
        ({"D": np.ones((1, 3, 2))}, "D must"),
        ({"D": sparse.eye_array(3)}, "diagonal blocks"),
        ({"B": sparse.csr_array(np.ones((2, 3)) * 1j)}, "B is complex"),
        ({"A": [[1, np.nan], [0, 1]]}, r"\bA\b.*0, 1"),
        ({"B": [[0, 0, np.inf], [0, 0, 0]]}, r"\bB\b.*0, 2"),
        ({"B": sparse.csr_array([[0, 0, np.nan], [0, 0, 0]])}, r"\bB\b.*0, 2"),
        ({"C": [[0, 0], [0, 0], [np.nan, 0]]}, r"\bC\b.*2, 0"),
        ({"D": [1, 1, np.nan]}, r"block 2: D"),
        ({"h": [1, np.nan, 1]}, r"\bh\b.*1"),
        ({"h": [1, 1]}, "h must"),
        ({"h": np.ones((3, 1))}, "two vectors"),
    ],
)
def test_bad_blocks_are_named(change, words):
    good = {"A": np.eye(2), "B": np.zeros((2, 3)), "C": None, "D": np.ones(3), "h": np.ones(3)}
    *blocks, h = (good | change).values()
    with pytest.raises((TypeError, ValueError), match=words):
        SchurComplement(*blocks).solve([1, 1], h)
