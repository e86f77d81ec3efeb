//! The LU factors of a square matrix, with the measurements by which a solve is judged.

use gramian_kernels::Pivoting;

use super::{LIKE_COLUMNS, factor_in_place};
use crate::blas::{self, Diagonal};
use crate::linalg::condition::{Side, scaled_norm};
use crate::linalg::matrix::{column, normaliser, require_square, scale_rows, swap_rows};
use crate::linalg::{Determinant, check};
use crate::{MatMut, MatRef, Real, Result, exec, memory};

/// The rows that one task copies and measures.
const BAND: usize = 64;
/// The rows copied at a time, to be measured while they are in the cache.
const CACHED_ROWS: usize = 8;

/// The distance between rows. A multiple of a large power of two would put a column's entries in a
/// few cache sets.
fn stride(n: usize) -> usize {
    if n >= 128 { n.next_multiple_of(16) | 16 } else { n }
}

/// How the rows are scaled before pivoting. Scaling columns would change nothing.
#[derive(Clone, Copy)]
pub(super) enum Scaling<'a, T> {
    /// They are not.
    None,
    /// Each to a largest entry near one.
    Largest,
    /// By these powers of two.
    Given(&'a [T]),
}

#[derive(Clone, Debug)]
pub(super) struct Factors<T> {
    /// `L` and `U`, by rows.
    packed: Vec<T>,
    pub swaps: Vec<usize>,
    /// Powers of two that bring the rows to like sizes.
    pub row_scales: Vec<T>,
    /// Whether the factors are those of the scaled rows.
    is_scaled: bool,
    /// The 1-norm of each column of the scaled rows.
    pub col_sizes: Vec<T>,
    /// The matrix's 1-norm, if the factors are not scaled.
    pub norm: f64,
}

impl<T: Real> Factors<T> {
    pub fn new(a: MatRef<T>, scaling: Scaling<T>) -> Result<Self> {
        let (n, kernels) = (require_square(a.shape())?, T::kernels());
        let is_scaled = !matches!(scaling, Scaling::None);
        let (mut packed, mut row_scales) = (memory::zeros(&[n, stride(n)])?, vec![T::one(); n]);
        // For each band, the columns' 1-norms with and without scaling.
        let mut sums = vec![T::zero(); n.div_ceil(BAND).max(1) * 2 * n];
        let bands = MatMut::row_major(&mut packed, n, stride(n)).col_range(0..n).row_bands(BAND);
        let bands = bands.zip(row_scales.chunks_mut(BAND)).zip(sums.chunks_mut(2 * n.max(1)));
        exec::run(blas::ENTRY_COST * (n * n) as f64, || {
            exec::for_each(bands, |(((first, mut band), scales), sums)| {
                for (index, scale) in scales.iter_mut().enumerate() {
                    if index % CACHED_ROWS == 0 {
                        let end = band.rows().min(index + CACHED_ROWS);
                        kernels.copy(
                            band.lend().row_range(index..end),
                            a.row_range(first + index..first + end),
                        );
                    }
                    let row = band.row_mut(index);
                    *scale = match scaling {
                        Scaling::Given(scales) => scales[first + index],
                        _ => normaliser(kernels.largest(row).max(T::zero())),
                    };
                    kernels.add_magnitudes(&mut sums[..n], *scale, row);
                    if is_scaled {
                        kernels.scale(row, *scale);
                    } else {
                        kernels.add_magnitudes(&mut sums[n..], T::one(), row);
                    }
                }
            });
        });
        let (total, others) = sums.split_at_mut(2 * n);
        others.chunks(2 * n.max(1)).for_each(|band| kernels.axpy(total, T::one(), band));
        let (col_sizes, norm) = (total[..n].to_vec(), kernels.largest(&total[n..]).widen());
        if !kernels.largest(&col_sizes).is_finite() {
            check::finite("a", a)?;
        }
        let swaps = factor_in_place(
            MatMut::row_major(&mut packed, n, stride(n)).col_range(0..n),
            Pivoting::Partial,
        );
        Ok(Factors { packed, swaps, row_scales, is_scaled, col_sizes, norm })
    }

    pub fn order(&self) -> usize {
        self.swaps.len()
    }

    pub fn packed(&self) -> MatRef<'_, T> {
        let n = self.order();
        MatRef::row_major(&self.packed, n, stride(n)).col_range(0..n)
    }

    fn pivots(&self) -> impl Iterator<Item = T> {
        self.packed.iter().step_by(stride(self.order()) + 1).copied()
    }

    pub fn zero_pivot(&self) -> Option<usize> {
        self.pivots().position(|pivot| pivot == T::zero())
    }

    /// The first pivot that is no more than the rounding in its column.
    pub fn lost_pivot(&self) -> Option<usize> {
        let noise = T::epsilon() * T::of(4.0);
        self.pivots().zip(&self.col_sizes).position(|(pivot, &size)| pivot.abs() <= noise * size)
    }

    pub fn determinant(&self) -> Determinant {
        let flips = self.swaps.iter().enumerate().filter(|&(row, &other)| row != other).count();
        let sign = if flips % 2 == 0 { 1.0 } else { -1.0 };
        let scales = self.row_scales.iter().filter(|_| self.is_scaled).map(|scale| scale.widen());
        self.pivots().map(T::widen).chain([sign]).product::<Determinant>()
            * scales.product::<Determinant>().recip()
    }

    /// `b ← A⁻¹ b`, or `A⁻ᵀ b`.
    pub fn solve(&self, mut b: MatMut<T>, side: Side) {
        let (packed, swaps) = (self.packed(), self.swaps.iter().copied().enumerate());
        if side == Side::Plain {
            if self.is_scaled {
                scale_rows(b.lend(), &self.row_scales);
            }
            swap_rows(b.lend(), swaps);
            blas::solve_lower(packed, Diagonal::Unit, b.lend());
            blas::solve_upper(packed, Diagonal::Stored, b);
        } else {
            blas::solve_lower(packed.t(), Diagonal::Stored, b.lend());
            blas::solve_upper(packed.t(), Diagonal::Unit, b.lend());
            swap_rows(b.lend(), swaps.rev());
            if self.is_scaled {
                scale_rows(b, &self.row_scales);
            }
        }
    }

    /// An estimate of `‖diag(left) A⁻¹ diag(right)‖₁`.
    pub fn inverse_norm(&self, left: &[T], right: &[T]) -> f64 {
        let cost = 10.0 * blas::ENTRY_COST * self.packed.len() as f64;
        exec::run_in_steps(cost, || scaled_norm(left, right, |x, side| self.solve(column(x), side)))
    }

    /// The reciprocal condition of the matrix with scaled rows, and then columns of unit 1-norm.
    pub fn scaled_rcond(&self) -> f64 {
        // Halved, so that the estimate's vectors stay in range beside the largest rows.
        let row_sizes: Vec<T> =
            self.row_scales.iter().map(|scale| scale.recip() / T::of(2.0)).collect();
        (2.0 * self.inverse_norm(&self.col_sizes, &row_sizes)).recip()
    }

    /// Whether the columns are of like sizes. If not, the rows' largest entries may have misled the
    /// scaling, and so the pivoting; a step of refinement mends that (Skeel).
    pub fn has_like_columns(&self) -> bool {
        let largest = T::kernels().largest(&self.col_sizes);
        self.col_sizes.iter().all(|&size| size * T::of(LIKE_COLUMNS) >= largest)
    }

    /// Whether `|L| |U|` stayed near `|A|`, once the rows are scaled: then a solve is backward stable.
    pub fn is_stable(&self) -> bool {
        let (n, kernels, packed) = (self.order(), T::kernels(), self.packed());
        let mut scales = vec![T::one(); n];
        if !self.is_scaled {
            scales.copy_from_slice(&self.row_scales);
            swap_rows(column(&mut scales), self.swaps.iter().copied().enumerate());
        }
        // Weigh each row of U by the size of its column of L, which pivoting bounds if the rows are alike.
        let mut lower_sums: Vec<T> = scales.clone();
        let least = scales.iter().fold(T::infinity(), |least, &scale| least.min(scale));
        // Between rows so far apart, a multiplier may have underflowed.
        if kernels.largest(&scales) * T::min_positive_value() > least * T::epsilon() {
            return false;
        }
        if kernels.largest(&scales) > least * T::of(8.0) {
            (0..n).for_each(|row| {
                kernels.add_magnitudes(
                    &mut lower_sums[..row],
                    scales[row] / T::of(n as f64),
                    &packed.row(row)[..row],
                )
            });
        }
        let mut sums = vec![T::zero(); n];
        (0..n).for_each(|row| {
            kernels.add_magnitudes(&mut sums[row..], lower_sums[row], &packed.row(row)[row..])
        });
        // Random matrices reach about √n / 2.
        let most = T::of(16.0 + 2.0 * (n as f64).sqrt());
        sums.iter().zip(&self.col_sizes).all(|(&sum, &size)| sum <= most * size)
    }
}
