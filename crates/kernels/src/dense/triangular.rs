//! The leaves of a triangular solve: for many right-hand sides across the lanes, and for one.

use num_traits::{Float, One};

use super::copy::copy;
use super::{LEAF, LeafScratch};
use crate::simd::{Native, Vector};
use crate::{MatMut, MatRef};

/// Whether a triangular matrix's diagonal is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Diagonal {
    /// It is read from the matrix.
    Stored,
    /// It is taken to be ones.
    Unit,
}

/// Which half of a square matrix is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triangle {
    /// The diagonal and below.
    Lower,
    /// The diagonal and above.
    Upper,
}

#[inline(always)]
pub(crate) fn solve_vector<V: Native>(
    a: MatRef<V::Elem>,
    triangle: Triangle,
    diagonal: Diagonal,
    mut b: MatMut<V::Elem>,
) {
    let n = a.rows();
    assert!(n <= LEAF && a.cols() == n && b.shape() == (n, 1));
    let mut scratch = LeafScratch::new();
    let a = scratch.by_columns::<V>(a);
    let mut rest = [V::Elem::default(); LEAF];
    (0..n).for_each(|row| rest[row] = b[(row, 0)]);
    // The next equation stays in a register, so that no step waits for the last one's stores.
    let mut next = rest[if triangle == Triangle::Lower { 0 } else { n.saturating_sub(1) }];
    for step in 0..n {
        let (col, after, rows) = match triangle {
            Triangle::Lower => (step, step + 1, step + 1..n),
            Triangle::Upper => (n - 1 - step, (n - step).wrapping_sub(2), 0..n - 1 - step),
        };
        let column = a.col(col);
        let known = if diagonal == Diagonal::Stored { next / column[col] } else { next };
        b[(col, 0)] = known;
        if after < n {
            next = rest[after] - column[after] * known;
        }
        // The other triangle reaches only unknowns that are done with.
        for vector in rows.start / V::LANES..rows.end.div_ceil(V::LANES) {
            let rest = &mut rest[vector * V::LANES..][..V::LANES];
            V::read(&column[vector * V::LANES..])
                .mul_neg_add(V::splat(known), V::read(rest))
                .write(rest);
        }
    }
}

#[inline(always)]
pub(crate) fn solve_leaf<V: Native>(
    l: MatRef<V::Elem>,
    diagonal: Diagonal,
    mut b: MatMut<V::Elem>,
) {
    let n = l.rows();
    assert!(n <= LEAF && l.cols() == n && b.cols() == n);

    // Coefficients in the order of use, four equations at a time. Padding solves 0 = 0.
    let mut packed = LeafScratch::<V::Elem>::new();
    let packed = packed.origin();
    let mut pivots = [V::Elem::one(); LEAF];
    let mut next = packed;
    for first in (0..n).step_by(4) {
        let unguarded = if first + 4 <= n { first } else { 0 };
        for known in 0..unguarded {
            for row in 0..4 {
                // SAFETY: as below.
                unsafe { *next.add(4 * known + row) = *l.at(first + row, known) };
            }
        }
        next = next.wrapping_add(4 * unguarded);
        for known in unguarded..first + 4 {
            for row in first..first + 4 {
                // SAFETY: entries are read within `l`, and fewer than LEAF² are written.
                unsafe {
                    *next =
                        if row < n && known < row { *l.at(row, known) } else { Default::default() };
                    next = next.add(1);
                }
            }
        }
    }
    if diagonal == Diagonal::Stored {
        (0..n).for_each(|i| pivots[i] = l[(i, i)]);
    }
    // Multiplying is far quicker than dividing, but a reciprocal can leave the range.
    let divide = pivots[..n].iter().any(|pivot| !pivot.recip().is_normal());
    if !divide {
        pivots[..n].iter_mut().for_each(|pivot| *pivot = pivot.recip());
    }

    let lanes = <V::Strip>::LANES;
    let mut scratch = LeafScratch::<V::Elem>::new();
    let x = scratch.origin();
    let padded = n.next_multiple_of(4);
    for start in (0..b.rows()).step_by(lanes) {
        let rows = start..b.rows().min(start + lanes);
        let count = rows.len();
        // SAFETY: the scratch holds LEAF columns of a strip, and each is written before it is read.
        unsafe {
            for col in if count < lanes { 0 } else { n }..padded {
                <V::Strip>::zero().store(x.add(col * lanes));
            }
            let mut strip = MatMut::from_raw(x, (count, n), (1, lanes as isize));
            copy::<V>(strip.lend(), b.view().row_range(rows.clone()));
            if count <= V::LANES {
                substitute::<V>(x, lanes, padded, packed, &pivots, divide);
            } else {
                substitute::<V::Strip>(x, lanes, padded, packed, &pivots, divide);
            }
            copy::<V>(b.lend().row_range(rows), strip.view());
        }
    }
}

/// # Safety
/// `x` holds `n` vectors, `stride` apart, and `packed` their coefficients; `n` is a multiple of 4.
#[inline(always)]
unsafe fn substitute<V: Vector>(
    x: *mut V::Elem,
    stride: usize,
    n: usize,
    mut packed: *const V::Elem,
    pivots: &[V::Elem; LEAF],
    divide: bool,
) {
    // SAFETY: the caller's promise.
    unsafe {
        for first in (0..n).step_by(4) {
            let mut sums = [V::zero(); 4];
            for i in 0..4 {
                sums[i] = V::load(x.add((first + i) * stride));
            }
            for known in 0..first {
                let known = V::load(x.add(known * stride));
                for i in 0..4 {
                    sums[i] = known.mul_neg_add(V::splat(*packed.add(i)), sums[i]);
                }
                packed = packed.add(4);
            }
            for j in 0..4 {
                let pivot = V::splat(*pivots.get_unchecked(first + j));
                let known = if divide { sums[j] / pivot } else { sums[j] * pivot };
                known.store(x.add((first + j) * stride));
                for i in j + 1..4 {
                    sums[i] = known.mul_neg_add(V::splat(*packed.add(i)), sums[i]);
                }
                packed = packed.add(4);
            }
        }
    }
}
