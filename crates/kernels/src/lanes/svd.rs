//! One-sided Jacobi across the lanes.

use num_traits::Float;

use super::eigen::{MOST as MOST_COLS, rotate_to_eigenvectors};
use super::{Flags, Grid, flags, unless_less};
use crate::Real;
use crate::simd::{Native, Rotation, Vector};

/// With fewer columns the sweeps are quicker than a start from eigenvectors.
const LEAST_FOR_EIGEN: usize = 5;
/// Random matrices take under ten. One that needs more is better off after a pivoted QR.
const MOST_SWEEPS: usize = 16;

#[inline(always)]
pub(crate) fn svd<V: Native>(
    a: &mut [V::Elem],
    z: &mut [V::Elem],
    values: &mut [V::Elem],
    scratch: &mut [V::Elem],
) -> Flags {
    let n = values.len() / V::LANES;
    // Each row of the grid is a column of the matrix, and then of the rotations so far.
    let (z, values) = (Grid::<V>::new(z, n), Grid::<V>::new(values, n));
    let m = a.len() / (n * V::LANES);
    let (a, scratch) = (Grid::<V>::new(a, m), Grid::<V>::square(scratch, n));
    assert!(n <= MOST_COLS && a.cols == n && (z.cols == m || z.cols == m + n));
    let tolerance = V::of((V::Elem::epsilon().widen() * (m as f64).sqrt().max(3.0)).powi(2));
    let one = V::of(1.0);
    // SAFETY: every index is within its grid.
    unsafe {
        let (mut largest, mut marks) = (V::splat(V::Elem::min_positive_value()), V::zero());
        for col in 0..n {
            for row in 0..m {
                largest = a.get(row, col).abs().max(largest);
            }
        }
        marks = marks + unless_less(largest, V::splat(V::Elem::max_value() / V::Elem::of(1024.0)));
        let exponent = largest.exponent();
        let scale = one.scale(V::zero() - exponent);
        for col in 0..n {
            for row in 0..m {
                a.set(row, col, a.get(row, col) * scale);
                z.set(col, row, a.get(row, col));
            }
            for row in m..z.cols {
                z.set(col, row, V::of(f64::from(row - m == col)));
            }
        }
        if n >= LEAST_FOR_EIGEN {
            start_from_eigenvectors(a, z, scratch, m);
        }

        let mut unsettled = one;
        for _ in 0..MOST_SWEEPS {
            if !V::any(V::zero().less(unsettled)) {
                break;
            }
            unsettled = sweep(z, m, n, tolerance, unsettled);
        }
        marks = marks + unsettled;

        for col in 0..n {
            let mut squares = V::zero();
            for row in 0..m {
                squares = z.get(col, row).mul_add(z.get(col, row), squares);
            }
            // The sweeps square these squares.
            marks = marks
                + unless_less(
                    V::splat(V::Elem::min_positive_value().powf(V::Elem::of(0.4))),
                    squares,
                );
            let length = squares.sqrt();
            values.set(col, 0, length.scale(exponent));
            let scale = one / length;
            for row in 0..m {
                z.set(col, row, z.get(col, row) * scale);
            }
        }

        // A selection sort, which moves each column once or so in each lane.
        for place in 0..n - 1 {
            let (mut best, mut best_col) = (values.get(place, 0), V::zero());
            for col in place + 1..n {
                best_col = V::select(best.less(values.get(col, 0)), V::of(col as f64), best_col);
                best = values.get(col, 0).max(best);
            }
            for col in place + 1..n {
                let mask = best_col.equal(V::of(col as f64));
                if V::any(mask) {
                    z.swap_rows(mask, place, col);
                    values.swap_rows(mask, place, col);
                }
            }
        }
        flags(marks)
    }
}

/// Multiplies by the Gram matrix's eigenvectors in the lanes whose columns are of like length,
/// where that costs no accuracy and leaves one or two sweeps in place of eight.
///
/// # Safety
/// `a` is `m × n`, `z` holds its columns as rows, and `gram` is `n × n`.
#[inline(always)]
unsafe fn start_from_eigenvectors<V: Vector>(a: Grid<V>, z: Grid<V>, gram: Grid<V>, m: usize) {
    let n = a.cols;
    let mut storage = std::mem::MaybeUninit::<[V; MOST_COLS * MOST_COLS]>::uninit();
    let vectors = Grid::<V> { origin: storage.as_mut_ptr().cast(), cols: n };
    let (mut longest, mut shortest, mut overlap) = (V::zero(), V::of(f64::NEG_INFINITY), V::zero());
    // SAFETY: the caller's promise; the storage holds `n × n` vectors, each written before it is read.
    unsafe {
        for row in 0..n {
            for col in 0..row + 1 {
                let mut product = V::zero();
                for at in 0..m {
                    product = z.get(row, at).mul_add(z.get(col, at), product);
                }
                for (row, col) in [(row, col), (col, row)] {
                    gram.set(row, col, product);
                    vectors.set(row, col, V::of(f64::from(row == col)));
                }
                overlap = if col < row { product.abs().max(overlap) } else { overlap };
            }
            (longest, shortest) =
                (gram.get(row, row).max(longest), (V::zero() - gram.get(row, row)).max(shortest));
        }
        // Columns that are nearly orthogonal already are better left as they are.
        let is_alike = longest.less(shortest * V::of(-256.0));
        let is_worthwhile = (longest * V::of(1e-8)).less(V::select(is_alike, overlap, V::zero()));
        if !V::any(is_worthwhile) {
            return;
        }
        rotate_to_eigenvectors(gram, vectors, n);
        // The eigenvalues come out roughly rising, and the sweeps want them falling.
        for col in 0..n {
            for row in 0..m {
                let mut product = V::zero();
                for at in 0..n {
                    product = a.get(row, at).mul_add(vectors.get(n - 1 - col, at), product);
                }
                z.set(col, row, V::select(is_worthwhile, product, z.get(col, row)));
            }
            for row in m..z.cols {
                z.set(
                    col,
                    row,
                    V::select(is_worthwhile, vectors.get(n - 1 - col, row - m), z.get(col, row)),
                );
            }
        }
    }
}

/// Rotates each pair once in the lanes that are `active`, and returns those that need another sweep.
///
/// # Safety
/// The grid has `n` rows of at least `m` entries.
#[inline(always)]
unsafe fn sweep<V: Vector>(z: Grid<V>, m: usize, n: usize, tolerance: V, active: V) -> V {
    let (mut most_cosine, mut most_sine) = (V::zero(), V::zero());
    let mut rotations = [Rotation::<V>::identity(); MOST_COLS / 2];
    // SAFETY: the caller's promise.
    unsafe {
        // Pairs of one sum are disjoint, so their long chains of latency overlap.
        for sum in 1..(2 * n).saturating_sub(2) {
            let (lowest, mut needed) = (sum.saturating_sub(n - 1), 0u32);
            for first in lowest..sum.div_ceil(2) {
                let (mut xx, mut yy, mut xy) = (V::zero(), V::zero(), V::zero());
                for row in 0..m {
                    let (x, y) = (z.get(first, row), z.get(sum - first, row));
                    (xx, yy, xy) = (x.mul_add(x, xx), y.mul_add(y, yy), x.mul_add(y, xy));
                }
                let overlap = xy * xy * active;
                let is_oblique = (xx * yy * tolerance).less(overlap);
                if !V::any(is_oblique) {
                    continue;
                }
                needed |= 1 << (first - lowest);
                let inner = Rotation::jacobi(xx, yy, xy);
                most_cosine =
                    V::select(is_oblique, overlap / (xx * yy), V::zero()).max(most_cosine);
                most_sine = V::select(is_oblique, inner.sin * inner.sin, V::zero()).max(most_sine);
                // While angles are large, a quarter turn more puts the longer column first, which
                // saves sweeps (de Rijk).
                let turned = Rotation { cos: V::zero() - inner.sin, sin: inner.cos };
                let is_misplaced =
                    V::select((xx * yy * V::of(1e-6)).less(overlap), xx, yy).less(yy);
                rotations[first - lowest] = Rotation::select(
                    is_oblique,
                    Rotation::select(is_misplaced, turned, inner),
                    Rotation::identity(),
                );
            }
            while needed != 0 {
                let place = needed.trailing_zeros() as usize;
                needed &= needed - 1;
                let (first, second, rotation) =
                    (lowest + place, sum - lowest - place, rotations[place]);
                z.rotate_rows(rotation, first, second, z.cols);
            }
        }
    }
    // What a sweep leaves is of the order of its cosines times its sines. All three are squared.
    let left = most_cosine * most_cosine.max(most_sine) * V::of((n * n) as f64);
    V::select(tolerance.less(left), V::of(1.0), V::zero())
}
