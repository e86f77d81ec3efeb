import numpy as np
import pytest
from threadpoolctl import ThreadpoolController


@pytest.fixture(scope="module", autouse=True)
def _one_reference_thread():
    """On small matrices, the spinning threads of NumPy's BLAS cost more than the tests."""
    with ThreadpoolController().select(internal_api=["openblas", "mkl"]).limit(limits=1):
        yield


class Lab:
    """Test matrices of one dtype, and the residual ratios by which LAPACK judges its routines."""

    def __init__(self, dtype, rng):
        self.dtype, self.rng = np.dtype(dtype), rng
        limits = np.finfo(dtype)
        self.eps = float(limits.eps)
        # LAPACK's scales: just inside underflow and overflow.
        self.small = float(limits.tiny) / self.eps / 4
        self.large = 1 / self.small

    def normal(self, *shape):
        return self.rng.normal(size=shape).astype(self.dtype)

    def orthonormal(self, *shape):
        return np.linalg.qr(self.rng.normal(size=shape))[0]

    def general(self, *shape, condition=10.0, scale=1.0):
        *stack, m, n = shape
        k = min(m, n)
        left = self.orthonormal(*stack, m, k) * np.geomspace(1, 1 / condition, k)
        return (left @ self.orthonormal(*stack, n, k).mT * scale).astype(self.dtype)

    def positive(self, *shape, condition=10.0, scale=1.0):
        root = self.orthonormal(*shape) * np.geomspace(1, condition**-0.5, shape[-1])
        a = root @ root.mT
        return ((a + a.mT) / 2 * scale).astype(self.dtype)

    def kinds(self):
        """Yield the conditions and scales of LAPACK's matrix types."""
        for condition in (2, (0.1 / self.eps) ** 0.5, 0.1 / self.eps):
            yield {"condition": condition}
        for scale in (self.small, self.large):
            yield {"condition": 2, "scale": scale}

    @staticmethod
    def layouts(a):
        """Yield the same entries in C order, Fortran order, and with odd and negative strides."""
        yield np.ascontiguousarray(a)
        yield np.ascontiguousarray(a.mT).mT
        spaced = np.full((*a.shape[:-2], 2 * a.shape[-2], 3 * a.shape[-1]), np.nan, a.dtype)
        spaced[..., ::-2, ::3] = a
        yield spaced[..., ::-2, ::3]

    @staticmethod
    def norm(a):
        return np.abs(a, dtype=float).sum(axis=-2).max(axis=-1, initial=0)

    def assert_product(self, a, *factors, bound=30):
        assert all(factor.dtype == self.dtype for factor in factors)
        product = factors[0].astype(float)
        for factor in factors[1:]:
            product = product @ factor
        assert product.shape == a.shape
        assert np.all(self.norm(product - a) <= bound * max(a.shape[-2:]) * self.eps * self.norm(a))

    def assert_solves(self, a, x, b):
        assert x.dtype == self.dtype
        residual = np.abs(a.astype(float) @ x - b).sum(axis=-2)
        size = self.norm(a)[..., None] * np.abs(x, dtype=float).sum(axis=-2)
        assert np.all(residual <= 30 * self.eps * size)

    def assert_inverse(self, a, inverse):
        assert inverse.dtype == self.dtype
        n = a.shape[-1]
        residual = self.norm(a.astype(float) @ inverse - np.eye(n))
        assert np.all(residual <= 30 * n * self.eps * (self.norm(a) * self.norm(inverse)))

    def assert_orthonormal(self, columns):
        identity = np.eye(columns.shape[-1])
        error = self.norm(columns.mT.astype(float) @ columns - identity)
        assert np.all(error <= 50 * columns.shape[-2] * self.eps)


@pytest.fixture(params=["float64", "float32"])
def lab(request, rng):
    return Lab(request.param, rng)
