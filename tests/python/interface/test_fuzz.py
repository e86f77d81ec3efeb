"""Any shape, layout and magnitude gives a right answer, a warning or a clear refusal.

Plain input must give the answer. A Rust panic is a BaseException that nothing here catches.
GRAMIAN_FUZZ_EXAMPLES makes a longer run.
"""

import faulthandler
import os
import warnings
from functools import partial

import numpy as np
import pytest
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gramian as gr
from gramian import linalg

fuzz = settings(
    max_examples=int(os.environ.get("GRAMIAN_FUZZ_EXAMPLES", "45")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
MAGNITUDES = ["plain", "integers", "huge", "tiny", "subnormal", "rows", "columns", "mixed"]
STRUCTURES = ["full", "sparse", "repeated", "constant", "zero"]
PLAIN = ("plain", "full")
sizes = st.sampled_from([2, 3, 1, 0, 4, 5, 9, 17, 35])
stacks = st.sampled_from([(), (), (3,), (0,), (2, 9)])


class Maker:
    """Arrays of one dtype, magnitude, structure and layout."""

    def __init__(self, seed, dtype, magnitude, structure, layout):
        self.recipe = seed, dtype, magnitude, structure, layout
        self.rng, self.dtype, self.limits = np.random.default_rng(seed), dtype, np.finfo(dtype)
        self.magnitude, self.structure, self.layout = magnitude, structure, layout

    def __repr__(self):
        return f"Maker{self.recipe}"

    @property
    def plain(self):
        """Whether the entries are ordinary and independent, and so the matrices of full rank."""
        return (self.magnitude, self.structure) == PLAIN

    def attempt(self, function, *arguments, **options):
        return attempt(function, *arguments, must_answer=self.plain, **options)

    def array(self, *shape):
        a = self.rng.uniform(-1, 1, shape)
        if self.structure == "sparse":
            a *= self.rng.random(shape) < 0.5
        elif self.structure == "repeated":
            a[..., -1:] = a[..., :1]
        elif self.structure != "full":
            a[...] = self.structure == "constant"
        return self._lay_out(
            np.round(3 * a) if self.magnitude == "integers" else a * self._scale(shape)
        )

    def symmetric(self, *shape):
        a = self.array(*shape)
        return self._lay_out(np.tril(a) + np.tril(a, -1).mT)

    def positive(self, *shape):
        root = self.rng.uniform(-1, 1, shape) / np.sqrt(2 * shape[-1] + 1)
        ridge = np.eye(shape[-1]) * (self.structure != "repeated") / 2
        units = np.sqrt(self._scale((*shape[:-1], 1)) * np.ones((*shape[:-1], 1)))
        a = (root @ root.mT + ridge) * units * units.mT
        return self._lay_out(np.tril(a) + np.tril(a, -1).mT)

    def _scale(self, shape):
        limits = self.limits
        fixed = {"huge": limits.max, "tiny": limits.tiny, "subnormal": limits.tiny / 1024}
        varied = {"rows": (*shape[:-1], 1), "columns": shape[-1:], "mixed": shape}
        if self.magnitude in varied:
            return 2.0 ** self.rng.integers(
                limits.minexp - 9, limits.maxexp, varied[self.magnitude]
            )
        return float(fixed.get(self.magnitude, 1))

    def _lay_out(self, a):
        if self.layout != "strided":
            return a.astype(self.dtype, order=self.layout)
        spaced = np.full((*a.shape, 2), np.nan, self.dtype)[..., ::-1, 0]
        spaced[...] = a
        return spaced

    def assert_product(self, a, *factors, axis=(-2, -1)):
        """Compare in extended precision, allowing for the digits that subnormal numbers lack."""
        product = size = None
        for factor in factors:
            assert np.isfinite(factor).all()
            wide = factor.astype(np.longdouble)
            padded = np.abs(wide) + self.limits.tiny
            product, size = (wide, padded) if size is None else (product @ wide, size @ padded)
        bound = 1000 * self.limits.eps * (size.max(axis, initial=0) + self.limits.tiny)
        assert np.all(np.abs(product - a).max(axis, initial=0) <= bound)

    def assert_solves(self, a, x, b):
        if self.magnitude != "mixed":
            self.assert_product(b, a, x, axis=-2)
            return
        # No scaling suits such entries, so only LAPACK's normwise bound holds.
        a, tiny = a.astype(np.longdouble), self.limits.tiny
        size = np.abs(a).max(initial=tiny) * np.abs(x).max(axis=-2, initial=tiny)
        assert np.isfinite(x).all()
        assert np.all(np.abs(a @ x - b) <= 1000 * self.limits.eps * (size[..., None, :] + tiny))


def makers(magnitudes, structures):
    return st.builds(
        Maker,
        st.integers(0, 999),
        st.sampled_from(["float64", "float32"]),
        st.sampled_from(magnitudes),
        st.sampled_from(structures),
        st.sampled_from(["C", "F", "strided"]),
    )


plain_makers = makers(PLAIN[:1], PLAIN[1:])
any_makers = makers(MAGNITUDES, ["full", *STRUCTURES])
# Each test runs once on each, so that half of its examples are plain.
plain_and_any = pytest.mark.parametrize("kind", [plain_makers, any_makers], ids=["plain", "any"])
needs_long_double = pytest.mark.skipif(
    np.finfo(np.longdouble).maxexp <= 1024, reason="long double has no more range than float64"
)


@pytest.fixture(autouse=True)
def _end_a_hang():
    faulthandler.dump_traceback_later(300, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


def attempt(function, *arguments, must_answer, **options):
    """Return the result, or None after a refusal or a warning (NumPy's aside) that is allowed."""
    if must_answer:
        return function(*arguments, **options)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments, **options)
        except ValueError:
            return None
    return result if all("encountered in" in str(each.message) for each in caught) else None


@needs_long_double
@plain_and_any
@fuzz
@given(st.data(), stacks, sizes, sizes)
def test_solves(kind, data, stack, n, k):
    make = data.draw(kind)
    a, positive, b = make.array(*stack, n, n), make.positive(*stack, n, n), make.array(*stack, n, k)
    identity = np.eye(n)
    for matrix, right, solve in [
        (a, b, lambda: linalg.solve(a, b)),
        (a.mT, b, lambda: linalg.LU(a).solve(b, trans=True)),
        (np.triu(a), b, lambda: linalg.solve_triangular(a, b)),
        (positive, b, lambda: linalg.solve(positive, b, assume_a="pos")),
        (positive, b, lambda: linalg.Cholesky(positive).solve(b)),
        (positive, identity, lambda: linalg.Cholesky(positive).inv()),
        (a, identity, lambda: linalg.inv(a)),
    ]:
        if (x := make.attempt(solve)) is not None:
            make.assert_solves(matrix, x, right)


@needs_long_double
@plain_and_any
@fuzz
@given(st.data(), stacks, sizes, sizes)
def test_factors(kind, data, stack, m, n):
    make = data.draw(kind)
    a, square = make.array(*stack, m, n), make.array(*stack, n, n)
    positive, x = make.positive(*stack, n, n), np.sqrt(np.abs(make.array(*stack, n, m)))
    if factors := make.attempt(linalg.lu, a):
        make.assert_product(a, *factors)
    # Without pivoting, even a plain matrix may lose its digits, unless it is positive definite.
    for matrix, must_answer in (square, False), (positive, make.plain):
        if factors := attempt(linalg.ldu, matrix, must_answer=must_answer):
            make.assert_product(matrix, factors[0], factors[1][..., None] * np.eye(n), factors[2])
    if factor := make.attempt(linalg.Cholesky, positive):
        make.assert_product(positive, factor.L, factor.L.mT)
        assert np.all(factor.rcond() >= 0)
        for sign, change in [(1, factor.update), (-1, factor.downdate)]:
            if changed := make.attempt(change, x / 64):
                product = x.astype(np.longdouble) @ x.mT * sign / 64**2
                make.assert_product(positive + product, changed.L, changed.L.mT)
    for measure in (linalg.det, linalg.slogdet, lambda a: linalg.LU(a).rcond()):
        assert (value := make.attempt(measure, square)) is None or not np.isnan(value).any()


@needs_long_double
@plain_and_any
@fuzz
@given(st.data(), stacks, sizes, sizes, st.booleans())
def test_spectra(kind, data, stack, m, n, full):
    make = data.draw(kind)
    a, k = make.array(*stack, m, n), min(m, n)
    symmetric, positive = make.symmetric(*stack, n, n), make.positive(*stack, n, n)
    if parts := make.attempt(linalg.svd, a, full):
        U, S, Vh = parts
        make.assert_product(a, U[..., :k], S[..., None] * np.eye(k), Vh[..., :k, :])
        make.assert_product(np.eye(U.shape[-1]), U.mT, U)
        make.assert_product(np.eye(Vh.shape[-2]), Vh, Vh.mT)
    if parts := make.attempt(linalg.eigh, symmetric):
        values, vectors = parts
        make.assert_product(symmetric, vectors, values[..., None] * np.eye(n), vectors.mT)
    if (root := make.attempt(linalg.sqrtm, positive)) is not None:
        make.assert_product(positive, root, root)


@needs_long_double
@plain_and_any
@fuzz
@given(st.data(), stacks, sizes, sizes, sizes)
def test_least_squares(kind, data, stack, m, n, k):
    make = data.draw(kind)
    a, b = make.array(*stack, m, n), make.array(*stack, m, k)
    if (rank := make.attempt(linalg.matrix_rank, a)) is not None:
        assert np.array_equal(rank > 0, a.any(axis=(-2, -1)))
    if (inverse := make.attempt(linalg.pinv, a)) is not None:
        make.assert_product(a, a, inverse, a)
    if fit := make.attempt(linalg.lstsq, a, b):
        assert np.isfinite(fit[0]).all()
        assert not np.isnan(fit[1]).any()


@needs_long_double
@plain_and_any
@fuzz
@given(st.data(), sizes, sizes, st.integers(0, 3), st.integers(0, 2), st.booleans(), st.booleans())
def test_elimination(kind, data, p, g, width, k, symmetric, sparse):
    make = data.draw(kind)
    q, square = g * width, make.positive if symmetric else make.array
    A, B, D = square(p, p), make.array(p, q), square(g, width, width)
    C = B.T if symmetric else make.array(q, p)
    form = scipy.sparse.csr_array if sparse else np.asarray
    schur = make.attempt(linalg.SchurComplement, A, form(B), None if symmetric else form(C), D)
    if schur is None:
        return
    blocks = (np.eye(g)[:, None, :, None] * D[:, :, None, :]).reshape(q, q)
    whole, right = np.block([[A, B], [C, blocks]]), make.array(p + q, k)
    if parts := make.attempt(schur.solve, right[:p], right[p:]):
        make.assert_solves(whole, np.vstack(parts), right)
    for method in (schur.slogdet, schur.inv, schur.factors, lambda: schur.matrix):
        assert (value := make.attempt(method)) is None or not np.isnan(value).any()


MODELS = [
    *(
        gr.GaussianMixture(2, covariance_type=form)
        for form in ("full", "tied", "diag", "spherical")
    ),
    gr.LinearDiscriminantAnalysis(),
    gr.QuadraticDiscriminantAnalysis(),
    gr.MixtureDiscriminantAnalysis(max_components=2),
    gr.MixtureImputer(sample_posterior=True),
    gr.GaussianMixture(2, covariance_type="VVE"),
    gr.GaussianMixture(2, covariance_type="VEV"),
    gr.StudentMixture(2),
    gr.StudentMixture(2, covariance_type="EVI"),
    gr.PCA(),
    gr.PCA(0.9, whiten=True),
    gr.TruncatedSVD(1),
    gr.MatrixFactorization(),
    gr.LinearRegression(),
    gr.LinearRegression(cov_type="HC3", weight_type="precision"),
    gr.Ridge(),
    gr.LinearRegression(positive=True),
    gr.Lasso(0.01),
    gr.ElasticNetCV(alphas=5),
    gr.RidgeCV(),
    gr.LogisticRegression(l1_ratio=1),
    gr.LogisticRegression(),
    gr.BinomialMixture(2, n_trials=3),
    gr.PoissonMixture(2),
    gr.CategoricalMixture(2),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@plain_and_any
@settings(fuzz, max_examples=fuzz.max_examples // 3)
@given(
    st.data(),
    st.sampled_from([40, 40, 33, 7, 2, 1, 0]),
    st.sampled_from([3, 2, 1, 9, 0]),
    st.booleans(),
)
def test_estimators(model, kind, data, n, d, weighted):
    make, make_new = data.draw(kind), data.draw(kind)
    call = partial(attempt, must_answer=make.plain and make_new.plain and n >= 33 and d > 0)
    X, new, y = make.array(n, d), make_new.array(5, d), np.arange(n) % 2
    if isinstance(model, gr.BinomialMixture | gr.PoissonMixture):
        X, new = np.sign(X).clip(0) * 3, np.sign(new).clip(0)
    if isinstance(model, gr.CategoricalMixture):
        X, new = np.sign(X), np.sign(new)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    weights = np.abs(make_new.array(n)) if weighted else None
    if call(model.fit, X, y, sample_weight=weights) is None:
        return
    for name, value in vars(model).items():
        if name.endswith("_") and isinstance(value, np.ndarray | float) and "stderr" not in name:
            assert not np.isnan(value).any(), name
    for name in ("predict", "predict_proba", "transform", "score_samples"):
        for rows in (X, new) if hasattr(model, name) else ():
            if (answer := call(getattr(model, name), rows)) is not None:
                assert not np.isnan(answer).any(), name
                if name == "predict_proba":
                    np.testing.assert_allclose(answer.sum(axis=1), 1, rtol=1e-5)
