//! Cholesky, LU and substitution across the lanes.

use num_traits::Float;

use super::{Flags, Grid, flags, unless_less};
use crate::Lookahead;
use crate::dense::agree::disagreement;
use crate::simd::{Native, Vector};

/// Which triangle a substitution uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Substitution {
    /// The lower, with its diagonal.
    Lower,
    /// The lower, with ones on its diagonal.
    UnitLower,
    /// The transpose of the lower.
    LowerTransposed,
    /// The upper, with its diagonal.
    Upper,
}

/// The most rows of a matrix that is pivoted.
const MOST: usize = 32;

#[inline(always)]
pub(crate) fn cholesky<V: Native>(a: &mut [V::Elem], n: usize, mut lookahead: Lookahead) -> Flags {
    let a = Grid::<V>::square(a, n);
    let mut marks = V::zero();
    // SAFETY: every index is below `n`.
    unsafe {
        for row in 0..n {
            for col in 0..row {
                // The lesser diagonal entry stands in for the mean of the two, without a root.
                let (first, second) = (a.get(row, row), a.get(col, col));
                let scale = V::select(first.less(second), first, second);
                marks = marks + disagreement(a.get(row, col), a.get(col, row), scale);
                a.set(col, row, V::zero());
                lookahead.advance(size_of::<V>());
            }
        }
        for col in 0..n {
            let mut pivot = a.get(col, col);
            for left in 0..col {
                pivot = a.get(col, left).mul_neg_add(a.get(col, left), pivot);
            }
            marks = marks
                + unless_less(V::splat(V::Elem::min_positive_value()), pivot)
                + pivot * V::zero();
            lookahead.advance((n + 2) / 2 * size_of::<V>());
            let root = pivot.sqrt();
            a.set(col, col, root);
            let scale = V::of(1.0) / root;
            let mut row = col + 1;
            while row + 4 <= n {
                below::<V, 4>(a, row, col, scale);
                row += 4;
            }
            for row in row..n {
                below::<V, 1>(a, row, col, scale);
            }
        }
    }
    flags(marks)
}

/// Finishes `N` entries of a column of the Cholesky factor.
///
/// # Safety
/// The entries exist, below the diagonal.
#[inline(always)]
unsafe fn below<V: Vector, const N: usize>(a: Grid<V>, row: usize, col: usize, scale: V) {
    let mut entries = [V::zero(); N];
    // SAFETY: the caller's promise.
    unsafe {
        for i in 0..N {
            entries[i] = a.get(row + i, col);
        }
        for left in 0..col {
            let factor = a.get(col, left);
            for i in 0..N {
                entries[i] = a.get(row + i, left).mul_neg_add(factor, entries[i]);
            }
        }
        for i in 0..N {
            a.set(row + i, col, entries[i] * scale);
        }
    }
}

#[inline(always)]
pub(crate) fn equilibrate<V: Native>(
    a: &mut [V::Elem],
    n: usize,
    b: &mut [V::Elem],
    least_column: V::Elem,
) -> Flags {
    let mut marks = V::zero();
    let (a, b) = (Grid::<V>::square(a, n), Grid::<V>::new(b, n));
    let (least, most) =
        (V::splat(V::Elem::min_positive_value()), V::splat(V::Elem::min_positive_value().recip()));
    // SAFETY: every index is within its grid.
    unsafe {
        for row in 0..n {
            let mut largest = least;
            for col in 0..n {
                largest = a.get(row, col).abs().max(largest);
            }
            let largest = V::select(largest.less(most), largest, most);
            let scale = V::of(1.0).scale(V::zero() - largest.exponent());
            for grid in [a, b] {
                for col in 0..grid.cols {
                    grid.set(row, col, grid.get(row, col) * scale);
                }
            }
        }
        for col in 0..n {
            let mut largest = V::zero();
            for row in 0..n {
                largest = a.get(row, col).abs().max(largest);
            }
            marks = marks + unless_less(V::splat(least_column), largest);
        }
    }
    flags(marks)
}

#[inline(always)]
pub(crate) fn lu<V: Native>(
    a: &mut [V::Elem],
    n: usize,
    b: &mut [V::Elem],
    signs: &mut [V::Elem],
    bound: V::Elem,
    mut lookahead: Lookahead,
) -> Flags {
    assert!(n <= MOST);
    let (a, b) = (Grid::<V>::square(a, n), Grid::<V>::new(b, n));
    let (mut marks, mut sign, mut largest) = (V::zero(), V::of(1.0), V::zero());
    // SAFETY: every index is within its grid.
    unsafe {
        // Crout's order: each entry is one sum in a register, and is stored once.
        for step in 0..n {
            lookahead.advance(n * size_of::<V>());
            // 1. The column, and in each lane its first largest entry.
            let mut row = step;
            while row + 4 <= n {
                reduce::<V, 4, true>(a, row, step);
                row += 4;
            }
            for row in row..n {
                reduce::<V, 1, true>(a, row, step);
            }
            let (mut best, mut best_row) = (a.get(step, step).abs(), V::of(step as f64));
            for row in step + 1..n {
                let size = a.get(row, step).abs();
                best_row = V::select(best.less(size), V::of(row as f64), best_row);
                best = size.max(best);
            }

            // 2. Each row that some lane chose trades places with this one, in those lanes.
            sign = V::select(best_row.equal(V::of(step as f64)), sign, V::zero() - sign);
            let mut chosen = 0u32;
            for row in step + 1..n {
                chosen |= u32::from(V::any(best_row.equal(V::of(row as f64)))) << row;
            }
            while chosen != 0 {
                let row = chosen.trailing_zeros() as usize;
                chosen &= chosen - 1;
                let mask = best_row.equal(V::of(row as f64));
                a.swap_rows(mask, step, row);
                b.swap_rows(mask, step, row);
            }

            // 3. The row of U, and the multipliers.
            let pivot = a.get(step, step);
            let reciprocal = V::of(1.0) / pivot;
            let mut col = step + 1;
            while col + 4 <= n {
                reduce::<V, 4, false>(a, col, step);
                col += 4;
            }
            for col in col..n {
                reduce::<V, 1, false>(a, col, step);
            }
            marks = marks
                + (pivot * reciprocal) * V::zero()
                + unless_less(V::splat(V::Elem::min_positive_value()), reciprocal.abs());
            largest = largest.max(best);
            for other in step + 1..n {
                let entry = a.get(other, step);
                let quotient = entry * reciprocal;
                a.set(
                    other,
                    step,
                    quotient.mul_neg_add(pivot, entry).mul_add(reciprocal, quotient),
                );
                largest = largest.max(a.get(step, other).abs());
            }
        }
    }
    sign.write(signs);
    flags(marks + unless_less(largest, V::splat(bound)))
}

/// Subtracts the earlier steps from `N` entries of column `step`, or else of row `step`.
///
/// # Safety
/// The entries from `first` on exist.
#[inline(always)]
unsafe fn reduce<V: Vector, const N: usize, const COLUMN: bool>(
    a: Grid<V>,
    first: usize,
    step: usize,
) {
    let mut entries = [V::zero(); N];
    // SAFETY: the caller's promise.
    unsafe {
        for i in 0..N {
            entries[i] = if COLUMN { a.get(first + i, step) } else { a.get(step, first + i) };
        }
        for earlier in 0..step {
            let factor = if COLUMN { a.get(earlier, step) } else { a.get(step, earlier) };
            for i in 0..N {
                let other =
                    if COLUMN { a.get(first + i, earlier) } else { a.get(earlier, first + i) };
                entries[i] = other.mul_neg_add(factor, entries[i]);
            }
        }
        for i in 0..N {
            if COLUMN {
                a.set(first + i, step, entries[i])
            } else {
                a.set(step, first + i, entries[i])
            }
        }
    }
}

#[inline(always)]
pub(crate) fn substitute<V: Native>(
    a: &[V::Elem],
    n: usize,
    triangle: Substitution,
    b: &mut [V::Elem],
) {
    let (a, b) = (Grid::<V>::square(std::ptr::from_ref(a).cast_mut(), n), Grid::<V>::new(b, n));
    let is_forward = matches!(triangle, Substitution::Lower | Substitution::UnitLower);
    // SAFETY: every index is within its grid, and `a` is only read.
    unsafe {
        for step in 0..n {
            let (row, known) =
                if is_forward { (step, 0..step) } else { (n - 1 - step, n - step..n) };
            for side in 0..b.cols {
                let mut entry = b.get(row, side);
                for col in known.clone() {
                    let factor = if triangle == Substitution::LowerTransposed {
                        a.get(col, row)
                    } else {
                        a.get(row, col)
                    };
                    entry = factor.mul_neg_add(b.get(col, side), entry);
                }
                b.set(
                    row,
                    side,
                    if triangle == Substitution::UnitLower {
                        entry
                    } else {
                        entry / a.get(row, row)
                    },
                );
            }
        }
    }
}
