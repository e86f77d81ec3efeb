//! The leaf of the LU factorization: a narrow panel, left-looking, on a copy stored by columns.

use num_traits::{Float, Zero};

use super::copy::copy;
use super::vector::greatest_lane;
use crate::simd::{Native, Vector};
use crate::{Aligned, MatMut, Real};

/// How an elimination chooses its pivots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pivoting {
    /// The first largest entry of the column.
    Partial,
    /// The diagonal entry.
    None,
}

const MOST_COLS: usize = 32;

#[inline(always)]
pub(crate) fn lu_leaf<V: Native>(
    mut a: MatMut<V::Elem>,
    pivoting: Pivoting,
    swaps: &mut [usize],
    scratch: &mut Aligned<V::Elem>,
) {
    let (rows, cols) = a.shape();
    assert!(cols <= MOST_COLS && cols <= rows && swaps.len() == cols);
    // Zeros pad each column to whole vectors. The entries of U wait in `upper`, so that vectors may
    // run over their places.
    let height = rows.next_multiple_of(V::LANES);
    let stride = height | V::LANES;
    scratch.reserve(stride * cols);
    for col in 0..cols {
        V::zero().write(&mut scratch[col * stride + height - V::LANES..]);
    }
    let mut panel = MatMut::col_major(scratch, stride, cols).row_range(0..rows);
    copy::<V>(panel.lend(), a.view());
    let mut upper = [[V::Elem::zero(); MOST_COLS]; MOST_COLS];
    let origin = panel.at(0, 0);

    for col in 0..cols {
        // SAFETY: every access is within `cols` columns of `height` numbers.
        unsafe {
            let (column, known) = (origin.add(col * stride), &mut upper[col]);
            // 1. This column of U, above the diagonal.
            for row in 0..col {
                let mut entry = *column.add(row);
                for left in 0..row {
                    entry -= *origin.add(left * stride + row) * known[left];
                }
                known[row] = entry;
            }

            // 2. What is left of the rest, and its largest magnitude.
            let mut row = col - col % V::LANES;
            let mut lanes = [V::Elem::zero(); 16];
            for lane in 0..V::LANES {
                lanes[lane] = V::Elem::of((row + lane) as f64);
            }
            let above = V::read(&lanes).less(V::of(col as f64));
            let top =
                V::select(above, V::zero(), reduce::<V>(origin.add(row), stride, &known[..col]));
            top.store(column.add(row));
            let mut largest = top.abs();
            row += V::LANES;
            while row + <V::Strip>::LANES <= height {
                reduce::<V::Strip>(origin.add(row), stride, &known[..col]).store(column.add(row));
                for _ in 0..<V::Strip>::LANES / V::LANES {
                    largest = largest.max(V::load(column.add(row)).abs());
                    row += V::LANES;
                }
            }
            while row < height {
                let rest = reduce::<V>(origin.add(row), stride, &known[..col]);
                rest.store(column.add(row));
                largest = largest.max(rest.abs());
                row += V::LANES;
            }

            // 3. The pivot's row moves up.
            let mut pivot_row = col;
            if pivoting == Pivoting::Partial {
                let largest = greatest_lane(largest);
                let mut row = col - col % V::LANES;
                while row < height
                    && !V::any(V::load(column.add(row)).abs().equal(V::splat(largest)))
                {
                    row += V::LANES;
                }
                pivot_row = (row.max(col)..rows)
                    .find(|&row| (*column.add(row)).abs() == largest)
                    .unwrap_or(col);
            }
            swaps[col] = pivot_row;
            for other in 0..cols {
                std::ptr::swap(
                    origin.add(other * stride + col),
                    origin.add(other * stride + pivot_row),
                );
            }

            // 4. The multipliers. Dividing makes those of equal rows exactly one.
            let pivot = *column.add(col);
            known[col] = pivot;
            if pivot != V::Elem::zero() {
                let reciprocal = pivot.recip();
                for row in (col - col % V::LANES..height).step_by(V::LANES) {
                    divide(V::load(column.add(row)), pivot, reciprocal).store(column.add(row));
                }
            }
        }
    }
    for col in 0..cols {
        panel.col_mut(col)[..=col].copy_from_slice(&upper[col][..=col]);
    }
    copy::<V>(a.lend(), panel.view());
}

/// The column after `known.len()` others, less their multiples.
///
/// # Safety
/// One vector of each of those columns is readable.
#[inline(always)]
unsafe fn reduce<V: Vector>(mut at: *const V::Elem, stride: usize, known: &[V::Elem]) -> V {
    // SAFETY: the caller's promise.
    unsafe {
        let mut rest = V::load(at.add(known.len() * stride));
        for &factor in known {
            rest = V::load(at).mul_neg_add(V::splat(factor), rest);
            at = at.add(stride);
        }
        rest
    }
}

/// `x / divisor`, by its reciprocal and one correction where that is in range.
#[inline(always)]
fn divide<V: Vector>(x: V, divisor: V::Elem, reciprocal: V::Elem) -> V {
    if !reciprocal.is_normal() {
        return x / V::splat(divisor);
    }
    let quotient = x * V::splat(reciprocal);
    quotient.mul_neg_add(V::splat(divisor), x).mul_add(V::splat(reciprocal), quotient)
}
