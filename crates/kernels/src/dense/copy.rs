//! Copying between any two layouts.

use crate::simd::Native;
use crate::{MatMut, MatRef, Real};

/// Rows transposed together: both their lines and their columns' lines stay in the first-level cache.
const BAND: usize = 32;

#[inline(always)]
pub(crate) fn copy<V: Native>(to: MatMut<V::Elem>, from: MatRef<V::Elem>) {
    assert_eq!(to.shape(), from.shape());
    let by_cols = to.has_contiguous_cols() && (to.rows() > 1 || !to.has_contiguous_rows());
    let (to, from) = if by_cols { (to, from) } else { (to.t(), from.t()) };
    let (rows, cols) = to.shape();
    if to.has_contiguous_cols() && from.has_contiguous_cols() {
        let whole = rows - rows % V::LANES;
        for col in 0..cols {
            let (to, from) = (to.at(0, col), from.at(0, col));
            // SAFETY: both columns have `rows` contiguous entries.
            unsafe {
                for vector in 0..rows / V::LANES {
                    V::load(from.add(vector * V::LANES)).store(to.add(vector * V::LANES));
                }
                if whole < rows {
                    V::load_first(from.add(whole), rows - whole)
                        .store_first(to.add(whole), rows - whole);
                }
            }
        }
    } else if to.has_contiguous_cols() && from.has_contiguous_rows() && rows >= 4 && cols >= 4 {
        transpose::<V>(to, from);
    } else {
        let is_zip = from.has_contiguous_rows() && to.view().t().as_row_major().is_some();
        match from.as_row_major() {
            Some(cells) if cols == 2 && to.has_contiguous_cols() => unzip2(to, cells),
            Some(cells) if cols == 3 && to.has_contiguous_cols() => unzip3(to, cells),
            _ if rows == 2 && is_zip => zip::<_, 2>(to, from),
            _ if rows == 3 && is_zip => zip::<_, 3>(to, from),
            _ => {
                for col in 0..cols {
                    for row in 0..rows {
                        // SAFETY: both indices are within the common shape.
                        unsafe { *to.at(row, col) = *from.at(row, col) };
                    }
                }
            }
        }
    }
}

#[inline(always)]
pub(crate) fn widen<V: Native>(to: &mut [V::Elem], from: &[f32]) {
    assert_eq!(to.len(), from.len());
    for (to, &from) in to.iter_mut().zip(from) {
        *to = V::Elem::of(from.into());
    }
}

/// Copies contiguous rows to contiguous columns, of which there are at least four each.
#[inline(always)]
pub(super) fn transpose<V: Native>(to: MatMut<V::Elem>, from: MatRef<V::Elem>) {
    let (rows, cols) = to.shape();
    if rows >= 8 && cols >= 8 {
        transpose_blocks::<V, 8>(to, from);
    } else {
        transpose_blocks::<V, 4>(to, from);
    }
}

#[inline(always)]
fn transpose_blocks<V: Native, const N: usize>(to: MatMut<V::Elem>, from: MatRef<V::Elem>) {
    let (rows, cols) = to.shape();
    assert!(rows >= N && cols >= N && from.shape() == (rows, cols));
    assert!(to.has_contiguous_cols() && from.has_contiguous_rows());
    let (to_step, from_step) = (to.col_stride(), from.t().col_stride());
    let (to, from) = (to.at(0, 0), from.at(0, 0));
    let mut band = 0;
    while band < rows {
        let end = (band + BAND).min(rows);
        for col in 0..cols.div_ceil(N) {
            // A ragged edge is covered by a block that overlaps the one before.
            let col = (N * col).min(cols - N) as isize;
            for row in band / N..end.div_ceil(N) {
                let row = (N * row).min(rows - N) as isize;
                // SAFETY: the block lies within both matrices.
                unsafe {
                    let (to, from) =
                        (to.offset(col * to_step + row), from.offset(row * from_step + col));
                    match N {
                        8 => V::transpose8(to, to_step, from, from_step),
                        _ => V::transpose4(to, to_step, from, from_step),
                    }
                }
            }
        }
        band = end;
    }
}

// The compiler turns these into shuffles.

/// For `N` contiguous rows, and columns that lie end to end.
#[inline(always)]
fn zip<T: Copy, const N: usize>(to: MatMut<T>, from: MatRef<T>) {
    let (rows, to) = (std::array::from_fn::<_, N, _>(|row| from.row(row).as_ptr()), to.at(0, 0));
    for col in 0..from.cols() {
        for row in 0..N {
            // SAFETY: `copy` checked the shapes and the layouts.
            unsafe { *to.add(col * N + row) = *rows[row].add(col) };
        }
    }
}

#[inline(always)]
fn unzip2<T: Copy>(mut to: MatMut<T>, cells: &[T]) {
    let (first, second) = to.two_cols_mut(0, 1);
    for ((a, b), row) in first.iter_mut().zip(second).zip(cells.as_chunks::<2>().0) {
        [*a, *b] = *row;
    }
}

#[inline(always)]
fn unzip3<T: Copy>(to: MatMut<T>, cells: &[T]) {
    let (mut left, mut right) = to.split_cols(2);
    let ((first, second), third) = (left.two_cols_mut(0, 1), right.col_mut(0));
    for (((a, b), c), row) in first.iter_mut().zip(second).zip(third).zip(cells.as_chunks::<3>().0)
    {
        [*a, *b, *c] = *row;
    }
}
