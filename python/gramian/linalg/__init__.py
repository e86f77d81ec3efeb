"""Dense linear algebra on one matrix or a stack ``(..., m, n)``, in float32 or float64.

Calls that NumPy or SciPy also has take the same arguments. Inputs are always checked and never
modified, so SciPy's ``check_finite`` and ``overwrite_*`` are accepted and change nothing.
"""

from numpy.linalg import LinAlgError

from gramian._gramian import IllConditionedWarning, NotPositiveDefiniteError, SingularMatrixError
from gramian.linalg._cholesky import Cholesky, cholesky
from gramian.linalg._least_squares import lstsq, matrix_rank, pinv
from gramian.linalg._lu import LU, ldl, ldu, lu
from gramian.linalg._schur import SchurComplement
from gramian.linalg._solve import det, inv, slogdet, solve, solve_triangular
from gramian.linalg._svd import low_rank, svd, svdvals
from gramian.linalg._symmetric import eigh, eigvalsh, sqrtm

__all__ = [
    "LU",
    "Cholesky",
    "IllConditionedWarning",
    "LinAlgError",
    "NotPositiveDefiniteError",
    "SchurComplement",
    "SingularMatrixError",
    "cholesky",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "ldl",
    "ldu",
    "low_rank",
    "lstsq",
    "lu",
    "matrix_rank",
    "pinv",
    "slogdet",
    "solve",
    "solve_triangular",
    "sqrtm",
    "svd",
    "svdvals",
]
