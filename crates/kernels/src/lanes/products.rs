//! Matrix products across the lanes, in register blocks.

use super::Grid;
use crate::simd::{Native, Vector};

/// Some rows or some columns of a grid.
#[derive(Clone, Copy)]
pub(super) struct Lines<V: Vector> {
    origin: *const V::Elem,
    count: usize,
    /// From one line to the next, and from one entry to the next, in vectors.
    steps: (usize, usize),
}

impl<V: Vector> Grid<V> {
    #[inline(always)]
    pub(super) fn rows(self, count: usize) -> Lines<V> {
        Lines { origin: self.origin, count, steps: (self.cols, 1) }
    }

    #[inline(always)]
    pub(super) fn columns(self) -> Lines<V> {
        Lines { origin: self.origin, count: self.cols, steps: (1, self.cols) }
    }
}

impl<V: Vector> Lines<V> {
    /// Where `N` lines start, and which they are. Past the end the last is taken again.
    #[inline(always)]
    fn block<const N: usize>(self, first: usize) -> [(usize, *const V::Elem); N] {
        let mut block = [(0, self.origin); N];
        for i in 0..N {
            let line = (first + i).min(self.count - 1);
            block[i] = (line, self.origin.wrapping_add(line * self.steps.0 * V::LANES));
        }
        block
    }
}

/// Sets each entry of `to` to the inner product of a left and a right line, each `depth` long.
/// If those are the same lines, only the lower triangle is sure to be set.
///
/// # Safety
/// The lines and the entries exist, and do not overlap.
#[inline(always)]
pub(super) unsafe fn products<V: Native>(
    to: Grid<V>,
    left: Lines<V>,
    right: Lines<V>,
    depth: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match V::ROOMY {
            true => blocks::<V, 4>(to, left, right, depth),
            false => blocks::<V, 2>(to, left, right, depth),
        }
    }
}

/// # Safety
/// As [`products`].
#[inline(always)]
unsafe fn blocks<V: Vector, const N: usize>(
    to: Grid<V>,
    left: Lines<V>,
    right: Lines<V>,
    depth: usize,
) {
    let is_symmetric = left.origin == right.origin && left.steps == right.steps;
    for top in (0..left.count).step_by(4) {
        let rows = left.block::<4>(top);
        for first in
            (0..if is_symmetric { right.count.min(top + 4) } else { right.count }).step_by(N)
        {
            let (cols, mut sums) = (right.block::<N>(first), [[V::zero(); N]; 4]);
            // SAFETY: the caller's promise.
            unsafe {
                for term in 0..depth {
                    let mut factors = [V::zero(); N];
                    for j in 0..N {
                        factors[j] = V::load(cols[j].1.add(term * right.steps.1 * V::LANES));
                    }
                    for i in 0..4 {
                        let entry = V::load(rows[i].1.add(term * left.steps.1 * V::LANES));
                        for j in 0..N {
                            sums[i][j] = entry.mul_add(factors[j], sums[i][j]);
                        }
                    }
                }
                for i in 0..4 {
                    for j in 0..N {
                        to.set(rows[i].0, cols[j].0, sums[i][j]);
                    }
                }
            }
        }
    }
}
