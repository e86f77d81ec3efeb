//! Threaded copies.

use super::halfway;
use crate::{MatMut, MatRef, Real, exec};

/// Entries in the largest piece that one task copies.
const PIECE: usize = 1 << 17;
/// What moving an entry through memory costs, in floating-point operations.
pub(crate) const ENTRY_COST: f64 = 40.0;

/// Copies `from` into `to`, whatever their layouts.
pub fn copy<T: Real>(to: MatMut<T>, from: MatRef<T>) {
    let (rows, cols) = to.shape();
    if rows * cols <= PIECE {
        return T::kernels().copy(to, from);
    }
    exec::checkpoint();
    // Keep the runs that are written long, unless the matrix is thin.
    let by_cols = if to.has_contiguous_cols() { 8 * cols >= rows } else { cols > 8 * rows };
    let (to, from) = if by_cols { (to, from) } else { (to.t(), from.t()) };
    let middle = halfway(to.cols());
    let ((to_left, to_right), (left, right)) = (to.split_cols(middle), from.split_cols(middle));
    exec::run(ENTRY_COST * (rows * cols) as f64, || {
        exec::join(|| copy(to_left, left), || copy(to_right, right));
    });
}

/// Copies a square matrix's lower triangle onto its upper one.
pub fn mirror_lower<T: Real>(mut a: MatMut<T>) {
    let n = a.rows();
    if n <= 16 {
        for col in 0..n {
            for row in col + 1..n {
                a[(col, row)] = a[(row, col)];
            }
        }
        return;
    }
    let (a11, a12, a21, a22) = a.quarters(halfway(n));
    copy(a12, a21.view().t());
    mirror_lower(a11);
    mirror_lower(a22);
}

/// Copies between types and layouts. `stage` is scratch.
pub(crate) fn convert<T: Real, S: Real>(to: MatMut<T>, from: MatRef<S>, stage: &mut Vec<S>) {
    let by_cols = to.has_contiguous_cols() && (to.rows() > 1 || !to.has_contiguous_rows());
    let (mut to, mut from) = if by_cols { (to, from) } else { (to.t(), from.t()) };
    let (rows, cols) = to.shape();
    if !from.has_contiguous_cols() {
        stage.resize(rows * cols, S::zero());
        S::kernels().copy(MatMut::col_major(stage, rows, cols), from);
        from = MatRef::col_major(stage, rows, cols);
    }
    for col in 0..cols {
        to.col_mut(col)
            .iter_mut()
            .zip(from.col(col))
            .for_each(|(to, from)| *to = T::of(from.widen()));
    }
}
