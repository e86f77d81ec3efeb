//! One-sided Jacobi across the lanes.

use num_traits::Float;

use super::{Flags, Grid, flags, unless_less};
use crate::Real;
use crate::simd::{Native, Rotation, Vector};

const MOST_COLS: usize = 32;
/// Random matrices take under ten. One that needs more is better off after a pivoted QR.
const MOST_SWEEPS: usize = 16;

#[inline(always)]
pub(crate) fn svd<V: Native>(z: &mut [V::Elem], m: usize, values: &mut [V::Elem]) -> Flags {
    let n = values.len() / V::LANES;
    // Each row of the grid is a column of the matrix, and then of the rotations so far.
    let (z, values) = (Grid::<V>::new(z, n), Grid::<V>::new(values, n));
    assert!(n <= MOST_COLS && m <= z.cols);
    let tolerance = V::of((V::Elem::epsilon().widen() * (m as f64).sqrt().max(3.0)).powi(2));
    let one = V::of(1.0);
    // SAFETY: every index is within its grid.
    unsafe {
        let (mut largest, mut marks) = (V::splat(V::Elem::min_positive_value()), V::zero());
        for col in 0..n {
            for row in 0..m {
                largest = z.get(col, row).abs().max(largest);
            }
        }
        marks = marks + unless_less(largest, V::splat(V::Elem::max_value() / V::Elem::of(1024.0)));
        let exponent = largest.exponent();
        let scale = one.scale(V::zero() - exponent);
        for col in 0..n {
            for row in 0..m {
                z.set(col, row, z.get(col, row) * scale);
            }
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

        // The rotations have nearly sorted the columns already.
        for end in (1..n).rev() {
            let mut moved = false;
            for col in 0..end {
                let mask = values.get(col, 0).less(values.get(col + 1, 0));
                if V::any(mask) {
                    moved = true;
                    z.swap_rows(mask, col, col + 1);
                    values.swap_rows(mask, col, col + 1);
                }
            }
            if !moved {
                break;
            }
        }
        flags(marks)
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
                // A quarter turn more puts the longer column first, which saves sweeps (de Rijk).
                let turned = Rotation { cos: V::zero() - inner.sin, sin: inner.cos };
                rotations[first - lowest] = Rotation::select(
                    is_oblique,
                    Rotation::select(xx.less(yy), turned, inner),
                    Rotation::identity(),
                );
                most_sine =
                    V::select(is_oblique, V::select(xx.less(yy), V::of(1.0), most_sine), most_sine);
            }
            while needed != 0 {
                let place = needed.trailing_zeros() as usize;
                needed &= needed - 1;
                let (first, second, rotation) =
                    (lowest + place, sum - lowest - place, rotations[place]);
                for row in 0..z.cols {
                    let (x, y) = rotation.apply(z.get(first, row), z.get(second, row));
                    z.set(first, row, x);
                    z.set(second, row, y);
                }
            }
        }
    }
    // What a sweep leaves is of the order of its cosines times its sines. All three are squared.
    let left = most_cosine * most_cosine.max(most_sine) * V::of((n * n) as f64);
    V::select(tolerance.less(left), V::of(1.0), V::zero())
}
