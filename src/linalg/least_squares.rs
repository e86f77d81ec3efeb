//! Least squares, with the solution of least norm when there are many.

use nalgebra::DMatrix;

use super::matrix::{
    divide, identity, length, owned, product, require_rows, scale_rows, view, view_mut,
    with_widened, zeros,
};
use super::qr::{PivotedQr, restore_rows};
use super::svd::{Svd, Vectors};
use super::{check, cholesky};
use crate::blas::{self, Diagonal, Update};
use crate::{MatRef, Real, Result, exec};

/// How the rank is judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cutoff {
    /// By rounding, on columns of unit length, so that their units do not matter.
    Scaled,
    /// Singular values up to this share of the largest are zero.
    Relative(f64),
}

/// The SVD that decides a matrix's rank.
struct Judged {
    svd: Svd<f64>,
    rank: usize,
    /// What each column was divided by.
    lengths: Vec<f64>,
    tolerance: f64,
}

fn judge<T: Real>(a: MatRef<T>, cutoff: Cutoff, vectors: Vectors) -> Result<Judged> {
    let ((m, n), mut lengths) = (a.shape(), crate::memory::zeros(&[a.cols()])?);
    lengths.fill(1.0);
    check::finite("a", a)?;
    let (svd, tolerance) = with_widened(a, |a| match cutoff {
        Cutoff::Relative(share) => Ok((Svd::new(a, vectors)?, share)),
        Cutoff::Scaled => {
            let mut scaled = owned(a)?;
            for (column, size) in scaled.as_mut_slice().chunks_exact_mut(m.max(1)).zip(&mut lengths)
            {
                *size =
                    Some(length(column).min(f64::MAX)).filter(|&size| size > 0.0).unwrap_or(1.0);
                divide(column, *size);
            }
            // The arithmetic's rounding grows with the size. That of `f32` entries does not.
            Ok((
                Svd::new(&scaled, vectors)?,
                (f64::EPSILON * m.max(n) as f64).max(2.0 * T::epsilon().widen()),
            ))
        }
    })?;
    let rank = svd.values.iter().take_while(|&&value| value > tolerance * svd.values[0]).count();
    Ok(Judged { svd, rank, lengths, tolerance })
}

/// The number of singular values above the cutoff.
pub fn rank<T: Real>(a: MatRef<T>, cutoff: Cutoff) -> Result<usize> {
    Ok(judge(a, cutoff, Vectors::None)?.rank)
}

/// The `x` of least norm that minimises `‖a x - b‖`, or without `b` the pseudoinverse; and the rank.
pub fn solve<T: Real>(
    a: MatRef<T>,
    b: Option<MatRef<T>>,
    cutoff: Cutoff,
) -> Result<(DMatrix<f64>, usize)> {
    b.map_or(Ok(()), |b| require_rows(a.rows(), b.shape()).and(check::finite("b", b)))?;
    let Judged { svd, rank, lengths, tolerance } = judge(a, cutoff, Vectors::Thin)?;
    let (u, v) = (view(&svd.u).col_range(0..rank), view(&svd.v).col_range(0..rank));
    let mut weights = b.map_or_else(|| owned(u.t()), |b| with_widened(b, |b| product(u.t(), b)))?;
    divide_rows(&mut weights, &svd.values[..rank]);
    let are_alike = lengths.iter().all(|&length| length == lengths[0]);
    if rank == a.cols() || are_alike {
        let mut x = product(v, view(&weights))?;
        divide_rows(&mut x, &lengths);
        return Ok((x, rank));
    }
    // The solutions are those of Vᵀ (lengths ∘ x) = weights. Solve that for some of the unknowns.
    let qr = PivotedQr::new(v.t(), 1.0)?;
    let (r11, r12) = view(&qr.packed).split_cols(rank);
    let q = qr.q_times(view(&identity(0, 0)?), rank)?;
    let (mut dependence, mut basic) = (owned(r12)?, product(view(&q).t(), view(&weights))?);
    blas::solve_upper(r11, Diagonal::Stored, view_mut(&mut dependence));
    blas::solve_upper(r11, Diagonal::Stored, view_mut(&mut basic));
    let noise = tolerance.max(32.0 * f64::EPSILON);
    Ok((Solutions { dependence, basic, order: qr.col_order }.least_norm(&lengths, noise)?, rank))
}

fn divide_rows(matrix: &mut DMatrix<f64>, divisors: &[f64]) {
    for column in matrix.as_mut_slice().chunks_exact_mut(divisors.len().max(1)) {
        column.iter_mut().zip(divisors).for_each(|(entry, divisor)| *entry /= divisor);
    }
}

/// The solutions of `z₁ + dependence z₂ = basic`, for unknowns `z` on scaled columns.
pub(crate) struct Solutions {
    pub dependence: DMatrix<f64>,
    pub basic: DMatrix<f64>,
    /// Which unknowns are `z₁`, and then which are `z₂`.
    pub order: Vec<usize>,
}

impl Solutions {
    /// The `x = z / lengths` of least norm. Dependences up to `noise` are taken to be none: between
    /// columns of very different units, such a one would otherwise outweigh everything real.
    pub fn least_norm(mut self, lengths: &[f64], noise: f64) -> Result<DMatrix<f64>> {
        let (rank, free) = self.dependence.shape();
        // 1. Solve for the longest columns, so that the dependences are small in the real units too.
        for _ in 0..4 * (rank + free) + 1 {
            exec::checkpoint();
            let sizes: Vec<f64> = self.order.iter().map(|&col| lengths[col]).collect();
            let mut largest = (16.0, None);
            for (col, column) in
                self.dependence.as_mut_slice().chunks_exact_mut(rank.max(1)).enumerate()
            {
                for (row, entry) in column.iter_mut().enumerate() {
                    *entry = if entry.abs() > noise { *entry } else { 0.0 };
                    if entry.abs() * sizes[rank + col] > largest.0 * sizes[row] {
                        largest = (entry.abs() * sizes[rank + col] / sizes[row], Some((row, col)));
                    }
                }
            }
            let Some((row, col)) = largest.1 else { break };
            self.exchange(row, col);
        }

        // 2. With K in the real units, x₁ = (I + K Kᵀ)⁻¹ basic and x₂ = Kᵀ x₁.
        let Solutions { mut dependence, mut basic, order } = self;
        let sizes: Vec<f64> = order.iter().map(|&col| lengths[col]).collect();
        scale_rows(view_mut(&mut dependence).t(), &sizes[rank..]);
        divide_rows(&mut dependence, &sizes[..rank]);
        divide_rows(&mut basic, &sizes[..rank]);
        let (k, mut gram) = (view(&dependence), identity(rank, rank)?);
        blas::multiply_lower(view_mut(&mut gram), k, k.t(), Update::Add);
        cholesky::factor_in_place(view_mut(&mut gram))?;
        let mut x = zeros(rank + free, basic.ncols())?;
        // The second round refines the first.
        for _ in 0..2 {
            let mut step = basic.clone();
            let (mut solved, others) = view_mut(&mut x).split_rows(rank);
            blas::multiply(view_mut(&mut step), k, others.view(), Update::Subtract);
            let entries =
                || (0..basic.ncols()).flat_map(|col| (0..rank).map(move |row| (row, col)));
            entries().for_each(|entry| step[entry] -= solved[entry]);
            cholesky::solve_in_place(view(&gram), view_mut(&mut step));
            entries().for_each(|entry| solved[entry] += step[entry]);
            blas::multiply(others, k.t(), view(&step), Update::Add);
        }
        restore_rows(&mut x, &order);
        Ok(x)
    }

    /// Solves equation `row` for the free unknown `col`, and frees its own.
    fn exchange(&mut self, row: usize, col: usize) {
        let rank = self.dependence.nrows();
        let mut pivots = view(&self.dependence).col(col).to_vec();
        let pivot = std::mem::take(&mut pivots[row]);
        self.dependence.column_mut(col).fill(0.0);
        self.dependence[(row, col)] = 1.0;
        for matrix in [&mut self.dependence, &mut self.basic] {
            for column in matrix.as_mut_slice().chunks_exact_mut(rank) {
                column[row] /= pivot;
                let factor = -column[row];
                f64::kernels().axpy(column, factor, &pivots);
            }
        }
        self.order.swap(row, rank + col);
    }
}
