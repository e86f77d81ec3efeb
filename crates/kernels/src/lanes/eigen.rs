//! Approximate eigenvectors across the lanes, as a start for Jacobi's sweeps.
//!
//! Every lane takes the same steps, with no test of convergence. The result is orthogonal to
//! rounding whatever happens, and the sweeps mend the rest.

use super::Grid;
use crate::simd::{Rotation, Vector};

pub(super) const MOST: usize = 32;

/// Applies to the rows of `vectors` the transformations that nearly diagonalise the symmetric `g`,
/// whose entries are at most about one.
///
/// # Safety
/// Both grids are `n × n`, and `n` is from 2 to [`MOST`].
#[inline(always)]
pub(super) unsafe fn rotate_to_eigenvectors<V: Vector>(g: Grid<V>, vectors: Grid<V>, n: usize) {
    let (mut diagonal, mut beside) = ([V::zero(); MOST], [V::zero(); MOST]);
    // SAFETY: the caller's promise.
    unsafe {
        for step in 0..n - 2 {
            beside[step] = reflect(g, vectors, n, step);
        }
        beside[n - 2] = g.get(n - 2, n - 1);
        for i in 0..n {
            diagonal[i] = g.get(i, i);
        }
        for top in 0..n - 1 {
            // Convergence is cubic, and the sweeps for one eigenvalue start the next ones off.
            for _ in 0..if top == 0 { 5 } else { 3 } {
                chase(&mut diagonal[top..n], &mut beside[top..n], vectors, top, n);
            }
        }
    }
}

/// `size` with the sign of `sign`.
#[inline(always)]
fn signed<V: Vector>(size: V, sign: V) -> V {
    V::select(sign.less(V::zero()), V::zero() - size, size)
}

/// Clears row `step` past the entry beside the diagonal, by a Householder reflection of the later
/// rows and columns, and returns that entry.
///
/// # Safety
/// As [`rotate_to_eigenvectors`], and `step + 2 < n`.
#[inline(always)]
unsafe fn reflect<V: Vector>(g: Grid<V>, vectors: Grid<V>, n: usize, step: usize) -> V {
    let (first, mut w) = (step + 1, [V::zero(); MOST]);
    // SAFETY: the caller's promise.
    unsafe {
        let mut squares = V::zero();
        for col in first..n {
            squares = g.get(step, col).mul_add(g.get(step, col), squares);
        }
        let (lead, length) = (g.get(step, first), signed(squares.sqrt(), g.get(step, first)));
        let tau = V::select(
            V::of(1e-30).less(squares),
            V::of(1.0) / lead.mul_add(length, squares),
            V::zero(),
        );
        // The row becomes the reflection's vector v.
        g.set(step, first, lead + length);

        let mut overlap = V::zero();
        for row in first..n {
            for col in first..n {
                w[row] = g.get(row, col).mul_add(g.get(step, col), w[row]);
            }
            w[row] = w[row] * tau;
            overlap = w[row].mul_add(g.get(step, row), overlap);
        }
        for row in first..n {
            w[row] = (overlap * tau * V::of(0.5)).mul_neg_add(g.get(step, row), w[row]);
        }
        for row in first..n {
            let (v_row, w_row) = (g.get(step, row), w[row]);
            for col in first..n {
                g.set(
                    row,
                    col,
                    w_row.mul_neg_add(g.get(step, col), v_row.mul_neg_add(w[col], g.get(row, col))),
                );
            }
        }
        for col in 1..n {
            let mut along = V::zero();
            for row in first..n {
                along = vectors.get(row, col).mul_add(g.get(step, row), along);
            }
            let along = along * tau;
            for row in first..n {
                vectors.set(row, col, along.mul_neg_add(g.get(step, row), vectors.get(row, col)));
            }
        }
        V::zero() - length
    }
}

/// One implicit QL sweep with Wilkinson's shift, on the part from row `top` on.
///
/// # Safety
/// `vectors` has `n` columns, and a row for each of `top` and the diagonal's entries.
#[inline(always)]
unsafe fn chase<V: Vector>(
    diagonal: &mut [V],
    beside: &mut [V],
    vectors: Grid<V>,
    top: usize,
    n: usize,
) {
    let (last, one, tiny) = (diagonal.len() - 1, V::of(1.0), V::of(1e-36));
    let (half_gap, square) = ((diagonal[1] - diagonal[0]) * V::of(0.5), beside[0] * beside[0]);
    let reach = half_gap + signed((half_gap.mul_add(half_gap, square) + tiny).sqrt(), half_gap);
    let mut lead = diagonal[last] - diagonal[0] + square / reach;
    let (mut rotation, mut moved) = (Rotation { cos: one, sin: one }, V::zero());
    for i in (0..last).rev() {
        let (bulge, kept) = (rotation.sin * beside[i], rotation.cos * beside[i]);
        let squares = bulge.mul_add(bulge, lead * lead);
        let scale = squares.recip_sqrt();
        let is_sound = tiny.less(squares);
        rotation = Rotation::select(
            is_sound,
            Rotation { cos: lead * scale, sin: bulge * scale },
            Rotation::identity(),
        );
        beside[i + 1] = V::select(is_sound, squares * scale, V::zero());
        let lower = diagonal[i + 1] - moved;
        let mixed = (diagonal[i] - lower).mul_add(rotation.sin, rotation.cos * (kept + kept));
        moved = rotation.sin * mixed;
        diagonal[i + 1] = lower + moved;
        lead = rotation.cos * mixed - kept;
        // SAFETY: the caller's promise.
        unsafe { vectors.rotate_rows(rotation.trued(), top + i + 1, top + i, n) };
    }
    diagonal[0] = diagonal[0] - moved;
    // What has converged must not go on to become subnormal, which is slow.
    beside[0] = V::select(lead.abs().less(V::of(1e-18)), V::zero(), lead);
}
