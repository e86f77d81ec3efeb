//! `P A = L U`, in `2n³/3` operations, by halving the columns:
//!
//! ```text
//! [A₁₁ A₁₂]   [L₁₁    ] [U₁₁ U₁₂]
//! [A₂₁ A₂₂] = [L₂₁ L₂₂] [    U₂₂]
//! ```

use gramian_kernels::{Aligned, Pivoting};

use crate::blas::{self, Diagonal, Update, halfway};
use crate::linalg::matrix::swap_rows;
use crate::{MatMut, Real, exec};

/// The widest panel that the leaf takes. Set by the `LU` benchmarks.
const LEAF_COLS: usize = 16;

/// Overwrites `a` with `L`, less its unit diagonal, and `U`, and returns the row that each step
/// swapped in. It is quickest if the rows are contiguous. A zero pivot is left in `U`.
pub fn factor_in_place<T: Real>(a: MatMut<T>, pivoting: Pivoting) -> Vec<usize> {
    let (rows, cols) = a.shape();
    let steps = rows.min(cols);
    let mut swaps = vec![0; steps];
    let (mut left, mut right) = a.split_cols(steps);
    exec::run_in_steps((rows * cols) as f64 * steps as f64 * 2.0 / 3.0, || {
        if steps > 0 {
            factor(left.lend(), pivoting, &mut swaps, &mut Aligned::default());
        }
        if right.cols() > 0 {
            swap(right.lend(), &swaps);
            blas::solve_lower(left.view(), Diagonal::Unit, right);
        }
    });
    swaps
}

fn factor<T: Real>(
    a: MatMut<T>,
    pivoting: Pivoting,
    swaps: &mut [usize],
    scratch: &mut Aligned<T>,
) {
    if a.cols() <= LEAF_COLS {
        return T::kernels().lu_leaf(a, pivoting, swaps, scratch);
    }
    let half = halfway(a.cols());
    let (first_swaps, later_swaps) = swaps.split_at_mut(half);
    let (mut left, mut right) = a.split_cols(half);
    // 1. The left half, whose swaps the right half follows.
    factor(left.lend(), pivoting, first_swaps, scratch);
    swap(right.lend(), first_swaps);
    let ((l11, l21), (mut a12, mut a22)) = (left.split_rows(half), right.split_rows(half));
    // 2. U₁₂ = L₁₁⁻¹ A₁₂
    blas::solve_lower(l11.view(), Diagonal::Unit, a12.lend());
    // 3. L₂₂ U₂₂ = A₂₂ - L₂₁ U₁₂, whose swaps the left half follows.
    blas::multiply(a22.lend(), l21.view(), a12.view(), Update::Subtract);
    factor(a22, pivoting, later_swaps, scratch);
    swap(l21, later_swaps);
    later_swaps.iter_mut().for_each(|row| *row += half);
}

fn swap<T: Real>(a: MatMut<T>, swaps: &[usize]) {
    if a.cols() < 256 {
        return swap_rows(a, swaps.iter().copied().enumerate());
    }
    let half = halfway(a.cols());
    let (left, right) = a.split_cols(half);
    exec::join(
        || swap_rows(left, swaps.iter().copied().enumerate()),
        || swap_rows(right, swaps.iter().copied().enumerate()),
    );
}

/// The order in which the swaps leave the rows: `A[order] = L U`.
pub fn row_order(swaps: &[usize], rows: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows).collect();
    swaps.iter().enumerate().for_each(|(row, &other)| order.swap(row, other));
    order
}
