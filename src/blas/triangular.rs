//! Solves, inverses and products of triangular matrices, by halving down to a leaf.

use gramian_kernels::{Diagonal, LEAF, Triangle, Update};

use super::{ENTRY_COST, halfway, mirror_lower, multiply, multiply_lower};
use crate::{MatMut, MatRef, Real, exec};

/// `b ← l⁻¹ b`. Only the lower triangle of `l` is read.
pub fn solve_lower<T: Real>(l: MatRef<T>, diagonal: Diagonal, b: MatMut<T>) {
    solve(l, Triangle::Lower, diagonal, b);
}

/// `b ← u⁻¹ b`. Only the upper triangle of `u` is read.
pub fn solve_upper<T: Real>(u: MatRef<T>, diagonal: Diagonal, b: MatMut<T>) {
    solve(u, Triangle::Upper, diagonal, b);
}

fn solve<T: Real>(a: MatRef<T>, triangle: Triangle, diagonal: Diagonal, b: MatMut<T>) {
    let (n, count) = b.shape();
    assert_eq!(a.shape(), (n, n));
    let cost =
        (n * n) as f64 * (count as f64 + ENTRY_COST / 4.0) + (n * count) as f64 * ENTRY_COST / 4.0;
    exec::run(cost, || {
        // Right-hand sides are independent: each thread takes some, and waits for no other.
        let tasks = exec::width().min((cost / exec::WORTH_A_TASK) as usize).max(1);
        let share = count.div_ceil(tasks).next_multiple_of(32).max(32);
        // A lone column takes another route, whose bits differ.
        let share = if count % share == 1 { share + 32 } else { share };
        if share >= count || count % share == 1 {
            return substitute(a, triangle, diagonal, b);
        }
        exec::for_each(b.t().row_bands(share), |(_, b)| substitute(a, triangle, diagonal, b.t()));
    });
}

fn substitute<T: Real>(a: MatRef<T>, triangle: Triangle, diagonal: Diagonal, b: MatMut<T>) {
    let n = a.rows();
    if n <= LEAF {
        return match triangle {
            _ if b.cols() == 1 => T::kernels().solve_vector(a, triangle, diagonal, b),
            Triangle::Lower => T::kernels().solve_leaf(a, diagonal, b.t()),
            Triangle::Upper => T::kernels().solve_leaf(
                a.reversed_rows().reversed_cols(),
                diagonal,
                b.reversed_rows().t(),
            ),
        };
    }
    let (a11, a12, a21, a22) = a.quarters(halfway(n));
    let (top, bottom) = b.split_rows(a11.rows());
    let (first, coupling, second, mut known, mut rest) = match triangle {
        Triangle::Lower => (a11, a21, a22, top, bottom),
        Triangle::Upper => (a22, a12, a11, bottom, top),
    };
    substitute(first, triangle, diagonal, known.lend());
    multiply(rest.lend(), coupling, known.view(), Update::Subtract);
    substitute(second, triangle, diagonal, rest);
}

/// Inverts a lower triangular matrix in place. Its upper triangle must be zero, and stays so.
pub fn invert_lower<T: Real>(mut l: MatMut<T>) {
    let n = l.rows();
    if n <= LEAF {
        let mut inverse = vec![T::zero(); n * n];
        inverse.iter_mut().step_by(n + 1).for_each(|entry| *entry = T::one());
        let mut inverse = MatMut::row_major(&mut inverse, n, n);
        substitute(l.view(), Triangle::Lower, Diagonal::Stored, inverse.lend());
        return T::kernels().copy(l.lend(), inverse.view());
    }
    // The block below the diagonal is -L₂₂⁻¹ L₂₁ L₁₁⁻¹.
    let (l11, _, mut l21, l22) = l.quarters(halfway(n));
    exec::run((n as f64).powi(3) / 3.0, || {
        solve_lower(l22.view(), Diagonal::Stored, l21.lend());
        solve_upper(l11.view().t(), Diagonal::Stored, l21.lend().t());
        let mut l21 = if l21.has_contiguous_cols() { l21 } else { l21.t() };
        for col in 0..l21.cols() {
            l21.col_mut(col).iter_mut().for_each(|entry| *entry = -*entry);
        }
        exec::join(|| invert_lower(l11), || invert_lower(l22));
    });
}

/// Sets `c` to `lᵀ l`, exactly symmetric, for a lower triangular `l` with zeros above.
pub fn lower_gram<T: Real>(c: MatMut<T>, l: MatRef<T>) {
    let n = l.rows();
    let mut c = if c.has_contiguous_cols() { c } else { c.t() };
    exec::run((n as f64).powi(3) / 3.0, || {
        for rows in exec::pieces(0..n, 256).rev() {
            let (band, update) = (
                l.block(rows.clone(), 0..rows.end),
                if rows.end == n { Update::Set } else { Update::Add },
            );
            multiply_lower(c.lend().block(0..rows.end, 0..rows.end), band.t(), band, update);
        }
        mirror_lower(c);
    });
}
