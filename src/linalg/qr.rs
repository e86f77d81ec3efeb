//! Householder reflections, and the QR factorization with pivoting on both sides.

use nalgebra::DMatrix;

use super::matrix::{divide, falling_order, length, owned, product, view, view_mut, zeros};
use crate::blas::{self, Diagonal, Update};
use crate::exec::{self, pieces};
use crate::{MatMut, MatRef, Real, Result};

/// Reflections applied together, as two multiplies.
const BLOCK: usize = 64;

/// Finds the reflection `I - τ v vᵀ` that takes `x` to `(β, 0, …)`. Returns `τ`, and leaves `β` in
/// `x` followed by the entries of `v` after its leading one.
pub(super) fn reflect(x: &mut [f64]) -> f64 {
    let rest = length(&x[1..]);
    if rest == 0.0 {
        return 0.0;
    }
    // Subnormal entries would make a reflection that is not orthogonal.
    let boost = if rest.max(x[0].abs()) < 1e-290 { 2f64.powi(200) } else { 1.0 };
    if boost > 1.0 {
        f64::kernels().scale(x, boost);
    }
    let (first, rest) = (x[0], if boost > 1.0 { length(&x[1..]) } else { rest });
    let beta = -first.hypot(rest).copysign(first);
    divide(&mut x[1..], first - beta);
    x[0] = beta / boost;
    (beta - first) / beta
}

/// `c ← H₁ H₂ ⋯ c`, for reflections stored as [`reflect`] leaves them, from the diagonal down.
pub(super) fn apply_reflections(
    stored: MatRef<f64>,
    taus: &[f64],
    mut c: MatMut<f64>,
) -> Result<()> {
    let m = stored.rows();
    for block in pieces(0..taus.len(), BLOCK).rev() {
        let mut v = owned(stored.block(block.start..m, block.clone()))?;
        let taus = &taus[block.clone()];
        v.fill_upper_triangle(0.0, 1);
        taus.iter().enumerate().for_each(|(index, &tau)| v[(index, index)] = f64::from(tau != 0.0));
        // The product is I - V T⁻¹ Vᵀ, where T has VᵀV above its diagonal and 1/τ on it (Puglisi).
        let mut t = product(view(&v).t(), view(&v))?;
        taus.iter().enumerate().for_each(|(index, &tau)| {
            t[(index, index)] = if tau == 0.0 { 1.0 } else { tau.recip() }
        });
        let c = c.lend().row_range(block.start..m);
        let mut weights = product(view(&v).t(), c.view())?;
        blas::solve_upper(view(&t), Diagonal::Stored, view_mut(&mut weights));
        blas::multiply(c, view(&v), view(&weights), Update::Subtract);
    }
    Ok(())
}

/// `A[row_order, col_order] = Q R`. Sorting the rows and pivoting the columns makes the error small
/// beside every row and every column, however they are graded (Cox and Higham).
pub(super) struct PivotedQr {
    /// `R`, and the reflections below it.
    pub packed: DMatrix<f64>,
    taus: Vec<f64>,
    row_order: Vec<usize>,
    pub col_order: Vec<usize>,
}

impl PivotedQr {
    /// Factors `a` times `scale`.
    pub fn new(a: MatRef<f64>, scale: f64) -> Result<Self> {
        let ((m, n), kernels) = (a.shape(), f64::kernels());
        let mut packed = owned(a)?;
        crate::memory::ensure_room::<[f64; 4]>(&[m + n])?;
        let mut sizes = vec![0.0f64; m];
        for column in packed.as_mut_slice().chunks_exact_mut(m.max(1)) {
            kernels.scale(column, scale);
            sizes.iter_mut().zip(column).for_each(|(size, entry)| {
                *size = if entry.abs() > *size { entry.abs() } else { *size }
            });
        }
        let row_order = falling_order(&sizes);
        let (mut col_order, mut taus, mut lengths): (Vec<usize>, _, _) =
            ((0..n).collect(), Vec::new(), vec![0.0; n]);
        exec::run(8.0 * (m * n) as f64 * m.min(n) as f64, || {
            exec::for_each(
                packed.as_mut_slice().chunks_exact_mut(m.max(1)).zip(&mut lengths),
                |(column, size)| {
                    let sorted: Vec<f64> = row_order.iter().map(|&row| column[row]).collect();
                    column.copy_from_slice(&sorted);
                    *size = length(column);
                },
            );
            for step in 0..m.min(n) {
                let longest = (step..n)
                    .fold(step, |best, col| if lengths[col] > lengths[best] { col } else { best });
                packed.swap_columns(step, longest);
                col_order.swap(step, longest);
                lengths.swap(step, longest);
                let (done, rest) = packed.as_mut_slice().split_at_mut((step + 1) * m);
                let pivot = &mut done[step * m + step..];
                let (tau, v) = (reflect(pivot), &pivot[1..]);
                taus.push(tau);
                // Each column is reflected and measured anew while it is in the cache.
                let run = (1 << 15) / (m - step) + 1;
                exec::for_each(
                    rest.chunks_mut(run * m).zip(lengths[step + 1..].chunks_mut(run)),
                    |(columns, lengths)| {
                        for (column, size) in columns.chunks_exact_mut(m).zip(lengths) {
                            let (head, tail) = column[step..].split_at_mut(1);
                            let weight = tau * (head[0] + kernels.dot(v, tail));
                            head[0] -= weight;
                            kernels.axpy(tail, -weight, v);
                            *size = length(tail);
                        }
                    },
                );
            }
        });
        Ok(PivotedQr { packed, taus, row_order, col_order })
    }

    /// `Q [top 0; 0 I]`, cut to `cols` columns, with its rows in the matrix's own order.
    pub fn q_times(&self, top: MatRef<f64>, cols: usize) -> Result<DMatrix<f64>> {
        let (m, size) = (self.packed.nrows(), top.rows());
        let mut sorted = zeros(m, cols)?;
        blas::copy(view_mut(&mut sorted).block(0..size, 0..size), top);
        (size..cols).for_each(|index| sorted[(index, index)] = 1.0);
        exec::run(4.0 * (m * cols) as f64 * self.taus.len() as f64, || {
            apply_reflections(view(&self.packed), &self.taus, view_mut(&mut sorted))
        })?;
        restore_rows(&mut sorted, &self.row_order);
        Ok(sorted)
    }
}

/// Moves each row to the place that `order` gives for it.
pub(crate) fn restore_rows(matrix: &mut DMatrix<f64>, order: &[usize]) {
    let mut sorted = vec![0.0; order.len()];
    for column in matrix.as_mut_slice().chunks_exact_mut(order.len().max(1)) {
        sorted.copy_from_slice(column);
        order.iter().zip(&sorted).for_each(|(&row, &entry)| column[row] = entry);
    }
}
