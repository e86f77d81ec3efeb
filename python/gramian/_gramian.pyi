"""The compiled core: stateless functions from arrays to arrays.

Every function releases the GIL, answers Ctrl-C and leaves its arguments unchanged.

``rows`` is an aligned, native ``(n, d)`` float32 or float64 array with non-negative strides, one
of them the item size, or an object whose ``arrays`` are a tuple of such a matrix's contiguous
columns. ``weight`` is contiguous, finite and non-negative; a row of weight zero is never looked
at. Every other array is C-contiguous and of the annotated dtype.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Rows: TypeAlias = NDArray[np.floating[Any]]
_Floats: TypeAlias = NDArray[np.float64]
_Codes: TypeAlias = NDArray[np.int32]
_Indices: TypeAlias = NDArray[np.int64]

# The shape of k covariances or scatters: (k, d, d), (1, d, d) or (k, d).
_Form: TypeAlias = Literal["full", "tied", "diag"]
# Of k groups: weight (k,), mean (k, d), what rounding took from the mean (k, d), centred scatter.
# An empty group is all zeros.
_Statistics: TypeAlias = tuple[_Floats, _Floats, _Floats, _Floats]
# Of k Gaussians: form, log weights (k,), means (k, d), and factors in that form. A factor is the
# upper triangular U whose U @ U.T is the precision, or 1 / deviation for "diag".
_Gaussians: TypeAlias = tuple[_Form, _Floats, _Floats, _Floats]
# What to make of k log scores a row: themselves (n, k), their softmax (n, k), its logarithm (n, k),
# their log-sum-exp (n,), all in the dtype of the rows, or the int64 index of the largest (n,).
_Output: TypeAlias = Literal["score", "probability", "log_probability", "log_total", "label"]

__version__: str

class NotPositiveDefiniteError(np.linalg.LinAlgError):
    pivot: int
    index: tuple[int, ...]

class SingularMatrixError(np.linalg.LinAlgError):
    pivot: int
    index: tuple[int, ...]

class IllConditionedWarning(RuntimeWarning): ...

class CellError(ValueError):
    """A cell is NaN or infinite, or too large or too small to square."""

    row: int
    column: int
    value: float

# Settings

def set_num_threads(count: int) -> None: ...
def get_num_threads() -> int: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def build_profile() -> str: ...

# Streams

@final
class StopFlag:
    """Passes Ctrl-C on to another thread, since Python gives signals to the main one alone."""

    def __new__(cls) -> StopFlag: ...
    def watch(self) -> None:
        """Make this thread's calls to the core raise ``KeyboardInterrupt`` once the flag is set."""

    def set(self) -> None: ...

def checksums(tables: tuple[_Rows, ...], first_row: int) -> tuple[int, int]:
    """Sum a hash of each row of tables that lie side by side: alone, and mixed with its number.

    Modulo 2**64, the sums over all chunks do not depend on how the rows are cut or laid out.
    """

# Moments

def factorize(keys: NDArray[np.uint8]) -> tuple[_Indices, _Codes]:
    """Give the distinct rows of ``(n, itemsize)`` bytes codes, in order of appearance.

    Returns where each code first appears, and the codes.
    """

def group_moments(
    rows: _Rows, weight: _Floats | None, codes: _Codes | None, groups: int, form: _Form
) -> _Statistics:
    """Gather the moments of each group. No codes means one group; code -1 skips the row."""

def merge_statistics(form: _Form, first: _Statistics, second: _Statistics) -> _Statistics: ...
def pool_statistics(form: _Form, statistics: _Statistics) -> _Statistics:
    """Merge all groups into one."""

def fourth_moments(
    rows: _Rows, weight: _Floats | None, codes: _Codes | None, means: _Floats, scales: _Floats
) -> _Floats:
    """Sum ``weight * norm((row - means[g]) * scales[g]) ** 4`` in each group, for Ledoit-Wolf."""

# Gaussians

def gaussian_pass(
    rows: _Rows,
    weight: _Floats | None,
    gaussians: _Gaussians,
    form: _Form,
    *,
    hard: bool = False,
    labels: _Codes | None = None,
    missing: bool = False,
    double: bool = False,
    floor: _Floats | None = None,
) -> tuple[_Statistics, float]:
    """Do the E and M steps: statistics in any ``form``, and the weighted sum of log-likelihoods.

    A variance under its column's ``floor`` may be inexact.
    With ``hard`` a row goes wholly to its likeliest component, whose joint density is then its
    likelihood. A label other than -1 does the same for the component that it names.
    With ``missing``, here and below, NaN is
    integrated out at no cost to complete rows. ``double`` works float32 rows in float64, whose
    arithmetic otherwise leaves noise of about 1e-6 in the mean likelihood.
    """

def gaussian_estimate(
    form: _Form, statistics: _Statistics, *, spherical: bool = False, ridge: float = 0.0
) -> tuple[_Floats, _Floats, _Floats]:
    """Return weights, means and covariances with ``ridge`` added to their diagonals.

    ``spherical`` averages each "diag" covariance over its columns. An empty group gets weight, mean
    and covariance zero, before the ridge.
    """

def gaussian_factor(
    form: _Form,
    covariances: _Floats,
    variance_floor: _Floats | None = None,
    correlation_floor: float = 0.0,
) -> tuple[_Floats, _Floats, _Indices]:
    """Return the floored covariances, their factors, and how many directions each had raised.

    Variances are raised to ``variance_floor`` (d,), then the correlation matrix's eigenvalues to
    ``correlation_floor``. A covariance above both is unchanged. One that is still singular to
    working precision raises NotPositiveDefiniteError, whose pivot is the column.
    """

def student_pass(
    rows: _Rows,
    weight: _Floats | None,
    gaussians: _Gaussians,
    df: _Floats,
    form: _Form,
    *,
    hard: bool = False,
    labels: _Codes | None = None,
    floor: _Floats | None = None,
) -> tuple[_Statistics, _Floats, float]:
    """Do what ``gaussian_pass`` does for Student's t, whose rows also count by their precision.

    The second result, (k, 3), has each component's plain weight, and the first and minus the second
    derivative of its log-likelihood in ``1 / df``.
    """

def constrain_covariances(
    name: str, weights: _Floats, covariances: _Floats, previous: _Floats | None
) -> _Floats:
    """Return the likeliest covariances of one of mclust's forms, no worse than the ``previous``."""

def raise_to_grid(form: _Form, covariances: _Floats, rounding: _Floats) -> tuple[_Floats, _Indices]:
    """Return the likeliest covariances above ``diag(rounding)``, and the directions each raised."""

def gaussian_precisions(form: _Form, factors: _Floats) -> _Floats: ...
def gaussian_from_precisions(form: _Form, precisions: _Floats) -> tuple[_Floats, _Floats]:
    """Return the covariances and factors, or raise NotPositiveDefiniteError."""

def gaussian_predict(
    rows: _Rows,
    gaussians: _Gaussians,
    output: _Output,
    *,
    missing: bool = False,
    normalised: bool = True,
    df: _Floats | None = None,
) -> NDArray[Any]:
    """Score each row by ``log weight + log density`` under each Gaussian.

    Unless ``normalised``, the score is just minus half the squared Mahalanobis distance.
    With ``df`` (k,), here and below, each is a Student's t.
    """

def gaussian_score(
    rows: _Rows,
    weight: _Floats | None,
    gaussians: _Gaussians,
    *,
    missing: bool = False,
    df: _Floats | None = None,
) -> tuple[float, float]:
    """Return the weighted sums of the log-likelihoods and of the posteriors' entropies."""

def gaussian_colour(form: _Form, mean: _Floats, factor: _Floats, noise: _Floats) -> _Floats:
    """Turn standard normal ``noise`` (n, d) into draws from one Gaussian with this one factor."""

def affine_predict(
    rows: _Rows, centre: _Floats, slopes: _Floats, intercepts: _Floats, output: _Output
) -> NDArray[Any]:
    """Score each row by ``slopes @ (row - centre) + intercepts``, with slopes (k, d)."""

# Sparse rows

# SciPy's indptr, indices and data, and the number of columns. Bad indices are refused.
_Csr: TypeAlias = tuple[NDArray[Any], NDArray[Any], NDArray[Any], int]

def sparse_project(
    matrix: _Csr, weight: _Floats | None, centre: _Floats, vectors: _Floats, single: bool, /
) -> NDArray[Any]:
    """Return ``(rows - centre) @ vectors.T``, with zeros for rows of weight zero."""

def sparse_scatter_product(
    matrix: _Csr, weight: _Floats | None, centre: _Floats, vectors: _Floats, /
) -> _Floats: ...
def sparse_moments(matrix: _Csr, weight: _Floats | None, /) -> _Statistics:
    """Return the diagonal moments of one group."""

def sparse_doubled_moments(
    matrix: _Csr, targets: _Floats | None, weight: _Floats | None, /
) -> _Doubled:
    """Sum about zero, so that a column 10ᵖ deviations from it keeps 32 - 2p digits."""

def sparse_loss_pass(
    matrix: _Csr,
    targets: NDArray[Any],
    weight: _Floats | None,
    loss: str,
    centre: _Floats,
    coefficients: _Floats,
    /,
) -> tuple[float, _Floats, None, float]: ...
def fit_factors(
    matrix: _Csr, factors: _Floats, offsets: _Floats, weights: _Floats | None, penalties: _Floats, /
) -> _Floats:
    """Return, for each row, the ridge regression (n, r) of its stored cells on their factors.

    ``factors`` (d, r), ``offsets`` and ``weights`` belong to the columns, and ``penalties`` is
    (1, r) or (n, r). A row with no cell gets zeros.
    """

def cell_products(
    rows: NDArray[np.int64], columns: NDArray[np.int64], left: _Floats, right: _Floats, /
) -> _Floats:
    """Return ``left[rows[i]] @ right[columns[i]]`` for each i."""

# Starts

def draw_rows(
    rows: _Rows,
    weight: _Floats | None,
    count: int,
    seed: int,
    first_row: int,
    centres: _Floats | None = None,
    scales: _Floats | None = None,
) -> tuple[_Floats, _Indices, _Floats, float]:
    """Draw up to ``count`` distinct rows with chance in proportion to their mass.

    A row's mass is its weight, times its squared distance to the nearest of ``centres`` if given
    (a k-means++ step), on columns multiplied by ``scales``.
    Returns ascending keys, the rows' indices in this chunk, their masses, and the chunk's
    total mass. Keys depend on ``seed`` and ``first_row + index``, so the smallest
    ``count`` keys of all chunks are the same draw however the rows are cut.
    """

def kmeans_plus_plus(rows: _Rows, weight: _Floats | None, count: int, seed: int) -> _Indices:
    """Pick ``count`` rows by greedy k-means++. Keeps a few numbers a row: give it a sample."""

def nearest_centres(
    rows: _Rows,
    weight: _Floats | None,
    centres: _Floats,
    scales: _Floats | None = None,
    labels: _Codes | None = None,
) -> tuple[tuple[_Floats, _Floats, float], _Codes]:
    """Give each row to its nearest centre over its observed cells, or to the one that it names.

    Distances are on columns multiplied by ``scales``. Returns sums that add up over chunks, and
    each row's centre. The sums are the observed weight (k, d), the weighted ``row - centre``
    (k, d), and the weighted squared distances.
    """

def kmeans(
    points: _Rows,
    weight: _Floats | None,
    labels: _Codes | None,
    centres: _Floats,
    repair_seed: int | None,
) -> tuple[_Floats, _Codes]:
    """Run Lloyd's steps on a centred sample and, with a seed, split-and-merge repairs."""

def regroup(
    points: _Rows,
    weight: _Floats | None,
    labels: _Codes | None,
    codes: _Codes,
    count: int,
    seed: int,
) -> _Codes | None:
    """Merge groups that look like one Gaussian and split as many that look like two, if any do."""

def column_spacings(rows: _Rows) -> tuple[_Floats, _Floats]:
    """Return each column's least gap between unequal finite values, and its grid's step, or 0."""

# Dense algebra
#
# A _Stack is an aligned, native float32 or float64 array (..., m, n) with any strides. The arrays
# of one call share their dtype and their leading shape, and so do the results. These functions
# check shapes, finiteness and symmetry, and word their own errors and warnings for users.

_Stack: TypeAlias = NDArray[np.floating[Any]]
# Sign and log of the magnitude, as float64 arrays of the leading shape.
_LogDeterminant: TypeAlias = tuple[_Floats, _Floats]
# A (q, p) matrix: dense, or compressed rows as (row starts, columns, values). Duplicates add up.
_Coupling: TypeAlias = _Stack | tuple[_Indices, _Indices, _Stack]
# A (p, p), B.T, C or None for B.T, and D as C-contiguous blocks (g, b, b).
_System: TypeAlias = tuple[_Stack, _Coupling, _Coupling | None, _Stack]

def matmul(a: _Stack, b: _Stack) -> _Stack: ...
def mirrored(a: _Stack, /) -> _Stack:
    """Return a copy with the lower triangle on both sides. Nothing is checked."""

def subtract_product(c: _Stack, a: _Stack, b: _Stack) -> None:
    """Do ``c -= a @ b`` on matrices. ``c`` is writable, C- or F-contiguous and overlaps neither."""

def check_mirror(
    block: _Stack, mirror: _Stack, diagonal: _Stack, first_row: int, first_column: int
) -> None:
    """Refuse a block of a symmetric matrix that is not finite, or not ``mirror.T`` to rounding.

    ``diagonal`` is the whole matrix's, contiguous; the last two place the block in that matrix.
    """

def cholesky(a: _Stack, upper: bool, fill_nan: bool, /) -> _Stack:
    """Factor. A large lower factor is F-ordered. ``fill_nan`` gives NaN for a failing matrix."""

def solve(a: _Stack, b: _Stack, positive: bool, fill_nan: bool, /) -> _Stack:
    """Solve. ``b`` is (..., n, r), or (n,) beside a single matrix."""

def inv(a: _Stack, fill_nan: bool, /) -> _Stack: ...
def det(a: _Stack, /) -> _Floats:
    """Return determinants, which overflow or underflow only if their true values do."""

def slogdet(a: _Stack, /) -> _LogDeterminant: ...
def lu(a: _Stack, /) -> tuple[_Stack, _Indices]:
    """Return ``L``, less its unit diagonal, and ``U`` in one array, and the order of the rows.

    They satisfy ``a[order] = L @ U``.
    """

def ldu(a: _Stack, symmetric: bool, /) -> _Stack:
    """Return ``L``, the diagonal and ``U`` in one array, without pivoting."""

def solve_triangular(a: _Stack, b: _Stack, lower: bool, unit_diagonal: bool, /) -> _Stack:
    """Solve for ``b`` (..., n, r), reading only one triangle."""

def cholesky_rcond(factor: _Stack, scaled: bool, /) -> _Floats:
    """Estimate 1 / cond(L @ L.T) in the 1-norm.

    With ``scaled`` the matrix is first given a unit diagonal, and the estimate is rough unless it
    is near the rounding unit.
    """

def cholesky_inv(factor: _Stack, /) -> _Stack: ...
def cholesky_update(factor: _Stack, x: _Stack, subtract: bool, /) -> _Stack:
    """Return the lower factor of ``L @ L.T ± x @ x.T`` for ``x`` (..., n, k)."""

def cholesky_extend(factor: _Stack, b: _Stack, d: _Stack, /) -> _Stack:
    """Return the lower factor after bordering with ``b`` (..., n, k) and ``d`` (..., k, k)."""

@final
class LU:
    """Square matrices, factored with partial pivoting. Solves are as careful as ``solve``."""

    def __new__(cls, a: _Stack, /) -> LU: ...
    def packed(self) -> tuple[_Stack, _Indices]:
        """Return what ``lu`` does."""

    def solve(self, b: _Stack, transposed: bool, /) -> _Stack:
        """Solve for ``b`` (..., n, r)."""

    def slogdet(self) -> _LogDeterminant: ...
    def rcond(self) -> _Floats: ...

@final
class Schur:
    """The elimination of ``D``. A singular complement is an error only when it is solved with."""

    def __new__(cls, system: _System, /) -> Schur: ...
    def matrix(self) -> _Stack: ...
    def solve(self, system: _System, b: _Stack, h: _Stack, /) -> tuple[_Stack, _Stack]:
        """Solve the same system for ``b`` (p, r) and ``h`` (q, r)."""

    def solve_blocks(self, h: _Stack, transposed: bool, /) -> _Stack:
        """Return ``inv(D) @ h`` or ``inv(D).T @ h`` for ``h`` (q, r)."""

    def slogdet(self) -> tuple[float, float]: ...
    def is_positive_definite(self) -> bool: ...

# Singular values and eigenvalues
#
# float32 is computed in float64 and rounded, for everything in this part.
def svd(a: _Stack, full_matrices: bool, /) -> tuple[_Stack, _Stack, _Stack]:
    """As NumPy, with the largest entry of each right vector positive."""

def svdvals(a: _Stack, /) -> _Stack: ...
def leading_svd(a: _Stack, rank: int, /) -> tuple[_Stack, _Stack, _Stack]:
    """Return the ``rank`` leading triplets of one matrix."""

def qr(a: _Stack, count: int, pivoting: bool, /) -> tuple[_Stack, _Stack, _Indices]:
    """Return ``Q``, ``R`` and ``order``, with ``a[..., order] = Q R`` and LAPACK's signs.

    ``Q`` has ``count`` columns, which is 0, ``min(m, n)`` or ``m``. ``R`` has ``min(m, n)`` rows.
    """

def reflections(a: _Stack, pivoting: bool, /) -> tuple[_Stack, _Stack, _Indices]:
    """Return the same factors packed as by LAPACK's ``geqrf``, its ``tau``, and ``order``."""

def eigh_subset(a: _Stack, low: float, high: float, by_value: bool, /) -> tuple[_Stack, _Stack]:
    """Return one matrix's eigenpairs of indices ``[low, high]``, or of values ``(low, high]``."""

def eigh(a: _Stack, /) -> tuple[_Stack, _Stack]:
    """Return ascending eigenvalues, and vectors as columns with fixed signs.

    A graded positive definite matrix gets its small eigenvalues to high relative accuracy.
    """

def eigvalsh(a: _Stack, /) -> _Stack: ...
def square_root(a: _Stack, /) -> tuple[_Stack, bool]:
    """Return the symmetric roots, and whether any negative eigenvalue was taken as zero."""

def residual_squares(a: _Stack, x: _Stack, b: _Stack, /) -> _Stack:
    """Return the sum of squares of each column of ``b - a @ x``."""

# The columns that could be mere rounding and were kept, and those that were dropped as such.
_Doubts: TypeAlias = list[list[int]]

def least_squares(
    a: _Stack, b: _Stack | None, cutoff: _Floats | None, epsilon: float, with_values: bool, /
) -> tuple[_Stack, _Stack, tuple[_Indices, _Doubts]]:
    """Return the least-norm solutions, or pseudoinverses if ``b`` is None, values and ranks.

    ``cutoff`` is NumPy's rcond for each matrix. Without it, rank is judged on unit-length columns.
    """

def scaled_rank(a: _Stack, epsilon: float, /) -> tuple[_Indices, _Doubts]:
    """Return the ranks of unit-length columns that were once rounded to the unit ``epsilon``."""

def judge_columns(means: _Floats, deviations: _Floats, epsilon: float, /) -> list[list[int]]:
    """Return the columns that are constant but for rounding, and those that may be."""

def complete_rows(rows: _Floats, count: int, /) -> _Floats:
    """Extend orthonormal rows to ``count`` by Gram-Schmidt on the coordinate axes, in order."""

# Doubled moments and principal axes

# Of one group: weight (2,), mean (2, d), centred scatter (2, d, d), each as a high and a low part.
_Doubled: TypeAlias = tuple[_Floats, _Floats, _Floats]

def doubled_moments(rows: _Rows, targets: _Floats | None, weight: _Floats | None, /) -> _Doubled:
    """Gather the moments of the rows, with ``targets`` (n, t) as further columns.

    A large, well-conditioned chunk takes one plain pass, and any other the doubled one.
    """

def merge_doubled(first: _Doubled, second: _Doubled, /) -> _Doubled: ...
def leading_moments(moments: _Doubled, columns: int, /) -> _Doubled:
    """Return the moments of the first columns alone."""

def principal_axes(
    moments: _Doubled, centred: bool, epsilon: float, /
) -> tuple[_Floats, _Floats, list[int]]:
    """Return the singular values (r,) and right vectors (r, d) of the weighted rows.

    Directions that could be rounding to the unit ``epsilon`` are left out. The list has the
    columns that were thus taken for dependent, though they are not quite.
    """

def scatter_product(
    rows: _Rows, weight: _Floats | None, centre: _Floats, axes: _Floats, /
) -> _Floats:
    """Return ``axes @ Z.T @ diag(weight) @ Z`` for Z = rows - centre. Chunks add up."""

def softmax(scores: _Rows, centre: _Floats, output: _Output, /) -> NDArray[Any]:
    """Do what ``affine_predict`` does with its scores, given them as ``scores - centre``."""

def project(rows: _Rows, centre: _Floats, axes: _Floats, /) -> _Floats:
    """Return ``(rows - centre) @ axes.T`` in float64, by the multiply: for wide rows."""

# Missing cells

def gaussian_impute(
    rows: _Rows, gaussians: _Gaussians, /, df: _Floats | None = None
) -> tuple[_Floats, _Floats]:
    """Return the rows with conditional means for NaN, and the conditional deviations."""

def observed_moments(rows: _Rows, weight: _Floats | None, /) -> tuple[_Floats, _Floats, _Floats]:
    """Return each column's weight, mean and centred squares over the cells that are not NaN."""

def merge_observed(
    first: tuple[_Floats, _Floats, _Floats], second: tuple[_Floats, _Floats, _Floats], /
) -> tuple[_Floats, _Floats, _Floats]: ...

# Binomials

# Of k products of binomials: log weights (k,) and probabilities (k, d), which may be 0 or 1.
_Binomials: TypeAlias = tuple[_Floats, _Floats]

# `trials` is float64 (n, d) with any strides: use np.broadcast_to. A NaN count is missing. A count
# that is negative, fractional or above its trials, or trials that are not whole and non-negative,
# raise CellError (value = the count). A row that is impossible under every component has likelihood
# -inf and the prior as its posterior.
def binomial_pass(
    rows: _Rows,
    trials: _Floats,
    weight: _Floats | None,
    binomials: _Binomials,
    *,
    hard: bool = False,
    labels: _Codes | None = None,
) -> tuple[tuple[_Floats, _Floats, _Floats], float]:
    """Do the E and M steps.

    Returns each component's weight (k,), successes (k, d) and failures (k, d), which add up over
    chunks, and the weighted sum of the log-likelihoods, coefficients included.
    """

def binomial_predict(
    rows: _Rows, trials: _Floats, binomials: _Binomials, output: _Output
) -> NDArray[Any]: ...
def binomial_score(
    rows: _Rows, trials: _Floats, weight: _Floats | None, binomials: _Binomials
) -> tuple[float, float]: ...

# Poissons

# Of k products of Poissons: log weights (k,) and rates (k, d), which may be 0.
_Poissons: TypeAlias = tuple[_Floats, _Floats]

# `exposure` is float64 (n, 1) or (n, d), or None for ones. Sparse counts need it, C-ordered (n, 1),
# and give float64. NaN, CellError and impossible rows are as for the binomials.
def poisson_pass(
    counts: _Rows | _Csr,
    exposure: _Floats | None,
    weight: _Floats | None,
    poissons: _Poissons,
    terms: Literal["all", "varying", "constant"],
    *,
    hard: bool = False,
    labels: _Codes | None = None,
) -> tuple[tuple[_Floats, _Floats, _Floats], float]:
    """Return each component's weight (k,), counts (k, d) and exposures (k, d), and the likelihood.

    That has all its terms, those with the parameters in them, or the others.
    """

def poisson_predict(
    counts: _Rows | _Csr, exposure: _Floats | None, poissons: _Poissons, output: _Output
) -> NDArray[Any]: ...
def poisson_score(
    counts: _Rows | _Csr, exposure: _Floats | None, weight: _Floats | None, poissons: _Poissons
) -> tuple[float, float]: ...

# Categoricals

# Of k latent classes: log weights (k,), the probabilities (k, m) of one column's levels after
# another's, and each column's number of levels.
_Categoricals: TypeAlias = tuple[_Floats, _Floats, list[int]]

# A cell is the number of its level, or NaN. Any other raises CellError.
def categorical_pass(
    rows: _Rows,
    weight: _Floats | None,
    categoricals: _Categoricals,
    *,
    hard: bool = False,
    labels: _Codes | None = None,
) -> tuple[tuple[_Floats, _Floats], float]:
    """Return each component's weight (k,), its weight of each level (k, m), and the likelihood."""

def categorical_predict(
    rows: _Rows, categoricals: _Categoricals, output: _Output
) -> NDArray[Any]: ...
def categorical_score(
    rows: _Rows, weight: _Floats | None, categoricals: _Categoricals
) -> tuple[float, float]: ...

# Penalties

# Columns as the rows of a (d, n) matrix, or as the int64 indptr, int32 indices and data of CSC.
_Columns: TypeAlias = _Floats | tuple[_Indices, _Codes, _Floats]
# A matrix, or X with weights w (k, n), probabilities p (k, n) and offsets o (d,). One score has
# ``X.T @ diag(w) @ X - outer(o, o)``. Block (a, b) of a softmax has the weights w[a] (δ - p[b]).
_Hessian: TypeAlias = _Floats | tuple[_Columns, _Floats, _Floats | None, _Floats | None]

def lasso_paths(
    problems: list[tuple[_Hessian, _Floats, float, _Floats]],
    alphas: _Floats,
    l1: _Floats,
    l2: _Floats,
    slack: _Floats,
    positive: bool,
    gap: float,
    most_iterations: int,
    is_about_start: bool,
    /,
) -> list[tuple[_Indices, _Floats, _Floats, list[int], bool]]:
    """Minimise ``x @ H @ x / 2 - c @ x + alpha * (l1 @ abs(x) + l2 @ x**2 / 2)`` for each alpha.

    A problem is H, c, the target's sum of squares and a start. With ``is_about_start``, c is given
    less ``H @ start``. A solve ends when the optimality conditions hold to ``alpha * slack`` and
    rounding, or the duality gap is ``gap`` times those squares. Returns the coordinates that are
    ever nonzero, their values (alphas, m), the gaps, the iterations, and whether all converged.
    """

def centred_columns(rows: _Rows, weight: _Floats | None, centre: _Floats, /) -> _Floats:
    """Return ``(rows - centre).T``, with zeros for rows of weight zero. Cells are not checked."""

def plain_moments(rows: _Rows, targets: _Floats, weight: _Floats | None, /) -> _Doubled:
    """Do what ``doubled_moments`` does, always by the plain pass."""

def leave_one_out(
    rows: _Rows,
    targets: _Floats,
    weight: _Floats | None,
    centre: _Floats,
    axes: _Floats,
    gains: _Floats,
    loadings: _Floats,
    base: float,
    keeps: bool,
    /,
) -> tuple[_Floats, _Floats]:
    """Return the weighted squares (t, a) of ridge's leave-one-out residuals, and those (n, t, a).

    ``centre`` is (d + t,). With z the centred row on the ``axes`` (r, d), its fitted values are
    ``loadings @ z`` (t a,) and its leverages ``weight * (base + gains @ z**2)`` (a,).
    """

# Regression

def regress(
    moments: _Doubled,
    penalties: _Floats,
    intercept: bool,
    tolerance: float,
    epsilon: float,
    rows: int,
    /,
) -> tuple[_Floats, _Floats, int, _Floats, _Floats, _Doubts]:
    """Solve for the last t = len(penalties) columns, each with its ridge penalty.

    Returns coefficients (t, d) of least norm, intercepts (t,), the rank, residual sums of squares
    (t,), and the diagonal of the inverse Gram matrix with the intercept's entry last: inf for what
    the data do not determine, and zero under a penalty. A column is dependent if its part outside
    the others is under ``tolerance`` of its length, or could be rounding to the unit ``epsilon``.
    """

def polyfit(x: _Floats, y: _Floats, weight: _Floats | None, degree: int, /) -> tuple[_Floats, int]:
    """Fit ``y`` (n, t). Return coefficients (t, degree + 1) from the constant up, and the rank."""

def group_sums(
    rows: _Rows, weight: _Floats | None, codes: _Codes, groups: int, /
) -> tuple[_Floats, _Floats]:
    """Return each group's weight (g,) and weighted sum (g, d). Chunks add up."""

def subtract_effects(rows: _Rows, effects: list[tuple[_Codes, _Floats]], /) -> _Floats:
    """Return ``rows - table[codes]`` for each pair in turn. Code -1 subtracts nothing."""

def connected_groups(
    first: _Codes, second: _Codes, first_levels: int, second_levels: int, /
) -> _Indices:
    """Return the connected component of each level of the first factor, then of the second."""

# "squared": targets (n, t) float64, half the squared error, t scores. "logistic": targets are int32
# codes, one score (class 1 against 0). "softmax": codes, one score a class. Scores are slopes (k,
# d) @ (row - centre) + intercepts. `coefficients` and the gradient are (k, d + 1), the intercept
# last. Everything is a weighted sum over rows, without penalty.
_Loss: TypeAlias = Literal["squared", "logistic", "softmax"]

def regression_whitener(
    moments: _Doubled,
    penalties: _Floats,
    intercept: bool,
    tolerance: float,
    epsilon: float,
    rows: int,
    /,
) -> _Floats:
    """Return W (rank, d) with ``W @ gram @ W.T = I``, at the rank that ``regress`` finds."""

def robust_meat(
    rows: _Rows,
    targets: NDArray[Any],
    weight: _Floats | None,
    model: tuple[_Loss, _Floats, _Floats],
    effects: list[tuple[_Codes, _Floats]],
    is_frequency: bool,
    whitener: _Floats | None,
    leverage: tuple[int, _Floats | None, float] | None,
    /,
) -> tuple[_Floats, _Floats]:
    """Sum the outer products of the rows' terms of the gradient, whitened if there is a whitener.

    ``model`` is the loss, centre and coefficients. ``effects`` are taken from the centred rows, as
    by ``subtract_effects``. ``leverage`` is the power of 1 - h to divide by, what the effects add
    to h for a unit of weight, and how near to 1 an h counts as 1. Returns a matrix for each target,
    or one for all classes, and the whitened rows whose h is 1.
    """

def cluster_sums(
    rows: _Rows,
    targets: NDArray[Any],
    weight: _Floats | None,
    model: tuple[_Loss, _Floats, _Floats],
    effects: list[tuple[_Codes, _Floats]],
    codes: _Codes,
    clusters: int,
    /,
) -> _Floats:
    """Return each cluster's gradient, (clusters, k (d + 1)). Code -1 is in no cluster."""

def conjugate_gradients(
    scatter: tuple[_Csr, _Floats | None, _Floats] | Callable[[_Floats], _Floats],
    right: _Floats,
    diagonal: _Floats,
    penalties: _Floats,
    least_scaled: float,
    tolerance: float,
    most: int,
    /,
) -> tuple[_Floats, int, bool]:
    """Solve ``x (A + penalty I) = right`` for each row, given the diagonal of A.

    ``scatter`` is the rows, weights and centre whose scatter matrix A is, or multiplies by A.
    Columns are scaled under a penalty over ``least_scaled``. Also returns the iterations, and
    whether they were enough.
    """

def cell_leverages(matrix: _Csr, inverse: _Floats, /) -> _Floats:
    """Return the leverage of a unit of weight in each stored cell of two crossed factors.

    ``inverse`` is that of the Schur complement on the columns' factor, with zeros for fixed levels.
    """

def secant_step(
    secants: tuple[tuple[_Floats, _Floats, float], ...],
    gradient: _Floats,
    diagonal: _Floats | None,
    /,
) -> _Floats:
    """Return the L-BFGS step from steps, changes of the gradient and their products, oldest first.

    The inverse Hessian is built on a multiple of ``diagonal``, repeated, or of the identity.
    """

def loss_pass(
    rows: _Rows,
    targets: NDArray[Any],
    weight: _Floats | None,
    loss: _Loss,
    centre: _Floats,
    coefficients: _Floats,
    hessian: bool,
    /,
) -> tuple[float, _Floats, _Floats | None, float]:
    """Return the loss, its gradient, its Hessian if asked for, and the misclassified weight.

    Only classes have a Hessian. Chunks add up.
    """

def descend(
    rows: _Rows,
    targets: NDArray[Any],
    weight: _Floats | None,
    loss: _Loss,
    centre: _Floats,
    coefficients: _Floats,
    anchor: _Floats,
    drift: _Floats,
    steps: _Floats,
    decay: _Floats,
    batch: int,
    seed: int,
    /,
) -> _Floats:
    """Run one epoch of variance-reduced stochastic descent, and return the new coefficients.

    Each batch subtracts ``steps * (change + drift + decay * (coefficients - anchor))``. There
    ``change`` is the batch's mean weighted gradient less that at ``anchor``, and ``drift`` the
    whole objective's mean gradient at ``anchor``. ``steps`` and ``decay`` are (d + 1,).
    """
