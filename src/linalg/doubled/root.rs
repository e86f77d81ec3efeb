//! The pivoted Cholesky factor of a doubled Gram matrix, which reveals its rank.

use nalgebra::DMatrix;

use super::{Doubled, Doubles};
use crate::linalg::cholesky;
use crate::linalg::matrix::{owned, view, view_mut};
use crate::linalg::rounding::{Cancellation, cancellation_limit, first_under_gap};
use crate::{MatRef, Result, blas, exec};

/// From this order a well-conditioned matrix is factored in plain precision, and solves are refined.
const LEAST_FOR_PLAIN: usize = 48;
const LEAST_PLAIN_RCOND: f64 = 1e-7;

/// `G[order, order] = L Lᵀ`, where `L` has a column for each of the first `rank` of `order`.
pub(crate) struct Root {
    pub order: Vec<usize>,
    pub rank: usize,
    /// `L`, by columns.
    l: Doubles,
    is_plain: bool,
}

impl Root {
    /// Factors `G`, of order `n`. A column is dependent when the length of its part outside the
    /// others is no more than its `noise`.
    pub fn new(gram: &Doubles, noise: &[f64]) -> Result<Self> {
        let n = noise.len();
        if let Some(root) =
            (n >= LEAST_FOR_PLAIN).then(|| Self::plain(gram, noise)).transpose()?.flatten()
        {
            return Ok(root);
        }
        let (mut order, mut l): (Vec<usize>, _) = ((0..n).collect(), Doubles::zeros(&[n, n])?);
        let mut left: Doubles = (0..n).map(|col| gram.get(col * (n + 1))).collect();
        for step in 0..n {
            exec::checkpoint();
            let clearance = |place: &usize| {
                left.high[order[*place]].max(0.0).sqrt()
                    / noise[order[*place]].max(f64::MIN_POSITIVE)
            };
            let best = (step..n)
                .rev()
                .max_by(|first, second| clearance(first).total_cmp(&clearance(second)))
                .unwrap_or(step);
            if clearance(&best) <= 1.0 {
                return Ok(Root { order, rank: step, l, is_plain: false });
            }
            order.swap(step, best);
            for earlier in 0..step {
                l.high.swap(earlier * n + step, earlier * n + best);
                l.low.swap(earlier * n + step, earlier * n + best);
            }
            let mut column: Doubles =
                order[step..].iter().map(|&row| gram.get(order[step] * n + row)).collect();
            for earlier in (0..step).map(|earlier| earlier * n) {
                column.add_multiple(0, -l.get(earlier + step), &l, earlier + step..earlier + n);
            }
            let root = left.get(order[step]).sqrt();
            l.add_multiple(step * (n + 1), Doubled::from(1.0) / root, &column, 0..n - step);
            l.set(step * (n + 1), root);
            for row in step + 1..n {
                left.set(
                    order[row],
                    left.get(order[row]) - l.get(step * n + row) * l.get(step * n + row),
                );
            }
        }
        Ok(Root { order, rank: n, l, is_plain: false })
    }

    fn plain(gram: &Doubles, noise: &[f64]) -> Result<Option<Self>> {
        let n = noise.len();
        // A column of zeros is dependent, and no reason for the slow way.
        let (mut order, zero): (Vec<usize>, Vec<usize>) =
            (0..n).partition(|&col| gram.high[col * (n + 1)] > 0.0);
        let (rank, mut l) = (order.len(), Doubles::zeros(&[n, n])?);
        for col in 0..rank {
            (col..rank)
                .for_each(|row| l.high[col * n + row] = gram.high[order[col] * n + order[row]]);
        }
        let mut factor = crate::MatMut::col_major(&mut l.high, n, n).block(0..rank, 0..rank);
        if cholesky::factor_in_place(factor.lend()).is_err() {
            return Ok(None);
        }
        let rcond = cholesky::scaled_rcond(factor.view()) * rank as f64;
        let is_clear =
            |&col: &usize| gram.high[col * (n + 1)] * rcond.min(1.0) > noise[col].powi(2);
        let is_fit = rcond > LEAST_PLAIN_RCOND && order.iter().all(is_clear);
        order.extend(zero);
        Ok(is_fit.then_some(Root { order, rank, l, is_plain: true }))
    }

    fn n(&self) -> usize {
        self.order.len()
    }

    /// The columns whose parts outside the earlier ones could be rounding that was magnified.
    pub fn cancellation(&self, gram: &Doubles, epsilon: f64) -> Option<Cancellation> {
        let diagonal = self.n() + 1;
        let share = |(place, &col): (usize, &usize)| {
            (self.l.high[place * diagonal] / gram.high[col * diagonal].sqrt(), col)
        };
        let mut parts: Vec<_> = self.order[..self.rank].iter().enumerate().map(share).collect();
        parts.sort_by(|first, second| second.0.total_cmp(&first.0));
        let (shares, mut columns): (Vec<f64>, Vec<usize>) = parts.into_iter().unzip();
        let place = first_under_gap(&shares, cancellation_limit(epsilon))?;
        Some(Cancellation {
            share: shares[place],
            columns: columns.split_off(place),
            is_plain: false,
        })
    }

    /// `L`, rounded.
    pub fn rounded(&self) -> MatRef<'_, f64> {
        MatRef::col_major(&self.l.high, self.n(), self.rank)
    }

    /// `x ← L₁⁻¹ x`, where `L₁` is the top square of `L`.
    pub fn forward(&self, x: &mut Doubles) {
        let (n, rank) = (self.n(), self.rank);
        for col in 0..rank {
            if x.high[col] != 0.0 {
                let known = x.get(col) / self.l.get(col * (n + 1));
                x.set(col, known);
                x.add_multiple(col + 1, -known, &self.l, col * (n + 1) + 1..col * n + rank);
            }
        }
    }

    /// `x ← L₁⁻ᵀ x`.
    fn backward(&self, x: &mut Doubles) {
        let (n, rank) = (self.n(), self.rank);
        for col in (0..rank).rev() {
            let known: Doubled =
                (col + 1..rank).map(|row| self.l.get(col * n + row) * x.get(row)).sum();
            x.set(col, (x.get(col) - known) / self.l.get(col * (n + 1)));
        }
    }

    /// Solves `G x = b` with zeros for the dependent unknowns.
    pub fn solve(&self, gram: &Doubles, b: &Doubles) -> Result<Doubles> {
        let (n, independent) = (self.n(), &self.order[..self.rank]);
        let (mut x, mut residual) = (Doubles::zeros(&[n])?, b.clone());
        for _ in 0..if self.is_plain { 3 } else { 1 } {
            let mut step: Doubles = independent.iter().map(|&row| residual.get(row)).collect();
            if self.is_plain {
                let factor = self.rounded().row_range(0..self.rank);
                cholesky::solve_in_place(factor, crate::linalg::matrix::column(&mut step.high));
                step.low.fill(0.0);
            } else {
                self.forward(&mut step);
                self.backward(&mut step);
            }
            for (&col, change) in independent.iter().zip(step.iter()) {
                x.set(col, x.get(col) + change);
                residual.add_multiple(0, -change, gram, col * n..(col + 1) * n);
            }
        }
        Ok(x)
    }

    /// Each dependent column as a combination of the others: `L₁⁻ᵀ L₂ᵀ`.
    pub fn dependence(&self) -> DMatrix<f64> {
        let (n, rank) = (self.n(), self.rank);
        // All at once, so that the sums run along the dependent columns.
        let (free, mut rows) = (n - rank, vec![Doubles::default(); rank]);
        for col in (0..if free > 0 { rank } else { 0 }).rev() {
            exec::checkpoint();
            let mut sum: Doubles = (rank..n).map(|row| self.l.get(col * n + row)).collect();
            (col + 1..rank).for_each(|row| {
                sum.add_multiple(0, -self.l.get(col * n + row), &rows[row], 0..free)
            });
            rows[col] = sum.iter().map(|entry| entry / self.l.get(col * (n + 1))).collect();
        }
        DMatrix::from_fn(rank, free, |row, col| rows[row].high[col])
    }

    /// `L₁⁻¹`, rounded.
    pub fn inverse(&self) -> Result<DMatrix<f64>> {
        let rank = self.rank;
        let mut inverse = owned(self.rounded().row_range(0..rank))?;
        if self.is_plain {
            blas::invert_lower(view_mut(&mut inverse));
            return Ok(inverse);
        }
        for col in 0..rank {
            exec::checkpoint();
            let mut unit = Doubles::zeros(&[rank])?;
            unit.high[col] = 1.0;
            self.forward(&mut unit);
            inverse.column_mut(col).copy_from_slice(&unit.high);
        }
        Ok(inverse)
    }

    /// The diagonal of `(L₁ L₁ᵀ)⁻¹`.
    pub fn inverse_diagonal(&self) -> Result<Vec<f64>> {
        let inverse = self.inverse()?;
        let length = |col| crate::linalg::matrix::length(view(&inverse).col(col));
        Ok((0..self.rank).map(|col| length(col).powi(2)).collect())
    }
}
