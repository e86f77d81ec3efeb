//! The normal equations of sparse rows: the product with one vector, and a whole iterative solve.

use std::ops::Range;

use super::{Indices, SparseRows, Values};
use crate::exec::{self, pieces};
use crate::stats::regression::{NormalEquations, Solved};
use crate::{Real, Result};

/// What an entry costs in that product, in the operations of a dense multiply (sparse-ridge).
const ENTRY_COST: f64 = 30.0;
/// The iterations over which a solve repays waking the pool.
const FEW_ITERATIONS: f64 = 16.0;

impl SparseRows<'_> {
    /// Solves the equations of `Zᵀ diag(weight) Z` for `Z = rows - centre`.
    pub fn solve_normal(
        &self,
        centre: &[f64],
        equations: NormalEquations,
        tolerance: f64,
        most_iterations: usize,
    ) -> Result<Solved> {
        exec::run(FEW_ITERATIONS * self.cost(ENTRY_COST), || {
            equations.solve(tolerance, most_iterations, |steps, images| {
                self.scatter_product(centre, steps, images)
            })
        })
    }

    /// Does what `scatter_product` does for one vector, reading each row once.
    pub(super) fn scatter_vector(&self, centre: &[f64], x: &[f64], y: &mut [f64]) -> Result<()> {
        let (kernels, d) = (f64::kernels(), self.columns);
        let offset = kernels.dot(centre, x);
        let sums = self.sum(ENTRY_COST, d + 1, |segment, sums| {
            pieces(segment, 4096).try_for_each(|rows| {
                exec::checkpoint();
                let read = match (self.matrix.columns, self.matrix.values) {
                    (Indices::Narrow(c), Values::Single(v)) => {
                        self.add(rows, c, v, x, offset, sums)
                    }
                    (Indices::Narrow(c), Values::Double(v)) => {
                        self.add(rows, c, v, x, offset, sums)
                    }
                    (Indices::Wide(c), Values::Single(v)) => self.add(rows, c, v, x, offset, sums),
                    (Indices::Wide(c), Values::Double(v)) => self.add(rows, c, v, x, offset, sums),
                };
                self.require_sound(read.is_some())
            })
        })?;
        y.copy_from_slice(&sums[..d]);
        kernels.axpy(y, -sums[d], centre);
        self.require_sound(kernels.largest(y).is_finite())
    }

    /// Adds each row times its weighted score to `sums`, and the score to their last. Fails on an index
    /// that is out of range.
    fn add<I: Copy + Into<i64>, S: Real>(
        &self,
        rows: Range<usize>,
        columns: &[I],
        values: &[S],
        x: &[f64],
        offset: f64,
        sums: &mut [f64],
    ) -> Option<()> {
        let (sums, last) = sums.split_at_mut(x.len());
        let mut total = 0.0;
        for row in rows.filter(|&row| self.weight_of(row) != 0.0) {
            let span = self.matrix.start(row)..self.matrix.start(row + 1);
            let (columns, values) = (columns.get(span.clone())?, values.get(span)?);
            let ((column_runs, last_columns), (value_runs, last_values)) =
                (columns.as_chunks::<4>(), values.as_chunks::<4>());
            // Several sums, so that each addition need not wait for the last.
            let mut parts = [0.0; 4];
            for (columns, values) in column_runs.iter().zip(value_runs) {
                for lane in 0..4 {
                    parts[lane] += values[lane].widen() * x.get(columns[lane].into() as usize)?;
                }
            }
            let mut score = (parts[0] + parts[1]) + (parts[2] + parts[3]) - offset;
            for (&col, value) in last_columns.iter().zip(last_values) {
                score += value.widen() * x.get(col.into() as usize)?;
            }
            score *= self.weight_of(row);
            total += score;
            for (&col, value) in columns.iter().zip(values) {
                *sums.get_mut(col.into() as usize)? += score * value.widen();
            }
        }
        last[0] += total;
        Some(())
    }
}
