//! Jacobi's sweeps across the lanes. They make the rows of one grid orthogonal, and the rows of a
//! second follow. Tolerances bound squared cosines.

use num_traits::Float;

use super::eigen::MOST as MOST_COLS;
use super::products::products;
use super::{Grid, unless_less};
use crate::simd::{Native, Rotation, Vector};

/// Rotates each pair once in the lanes that are `active`, and returns those that need another sweep.
///
/// # Safety
/// Both grids have `n` rows.
#[inline(always)]
pub(super) unsafe fn sweep<V: Vector>(
    [z, right]: [Grid<V>; 2],
    n: usize,
    tolerance: V,
    active: V,
) -> V {
    let (mut most_cosine, mut most_sine) = (V::zero(), V::zero());
    let mut rotations = [Rotation::<V>::identity(); MOST_COLS / 2];
    // SAFETY: the caller's promise.
    unsafe {
        // Pairs of one sum are disjoint, so their long chains of latency overlap.
        for sum in 1..(2 * n).saturating_sub(2) {
            let (lowest, mut needed) = (sum.saturating_sub(n - 1), 0u32);
            for first in lowest..sum.div_ceil(2) {
                let (mut xx, mut yy, mut xy) = (V::zero(), V::zero(), V::zero());
                for row in 0..z.cols {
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
                z.rotate_rows(rotation, first, second);
                right.rotate_rows(rotation, first, second);
            }
        }
    }
    // What a sweep leaves is of the order of its cosines times its sines. All three are squared.
    let left = most_cosine * most_cosine.max(most_sine) * V::of((n * n) as f64);
    V::select(tolerance.less(left), V::of(1.0), V::zero())
}

/// Rotates all pairs at once, to first order, in the lanes whose angles and cosines are so small that
/// their squares are lost in rounding. Returns one in the other lanes, which are left as they were.
///
/// # Safety
/// The grids have `n` rows, `angles` is square, and `change` has room for either of the pair.
#[inline(always)]
pub(super) unsafe fn sweep_to_first_order<V: Native>(
    pair: [Grid<V>; 2],
    n: usize,
    tolerance: V,
    [angles, change]: [Grid<V>; 2],
) -> V {
    let small = V::splat(V::Elem::epsilon()) / V::of(2.0 * n as f64);
    let mut faults = V::zero();
    // SAFETY: the caller's promise.
    unsafe {
        products(angles, pair[0].rows(n), pair[0].rows(n), pair[0].cols);
        for row in 0..n {
            for col in 0..row {
                let (xx, yy, xy) =
                    (angles.get(row, row), angles.get(col, col), angles.get(row, col));
                let angle =
                    V::select((xx * yy * tolerance).less(xy * xy), xy / (xx - yy), V::zero());
                faults = faults
                    + unless_less(angle * angle, small)
                    + unless_less(xy * xy, xx * yy * small);
                angles.set(row, col, angle);
            }
        }
        let is_settled = faults.equal(V::zero());
        if V::any(is_settled) {
            for row in 0..n {
                for col in 0..row {
                    let angle = V::select(is_settled, angles.get(row, col), V::zero());
                    angles.set(row, col, angle);
                    angles.set(col, row, V::zero() - angle);
                }
                angles.set(row, row, V::zero());
            }
            for grid in pair {
                let change = Grid { cols: grid.cols, ..change };
                products(change, angles.rows(n), grid.columns(), n);
                for entry in 0..n * grid.cols {
                    grid.set(0, entry, grid.get(0, entry) + change.get(0, entry));
                }
            }
        }
        V::select(is_settled, V::zero(), V::of(1.0))
    }
}
