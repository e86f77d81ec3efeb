//! Moments in doubled precision, for PCA and least squares.
//!
//! A chunk whose own scatter is well conditioned takes the plain pass: its rounding is then small
//! in every direction, beside itself and so beside any sum that it joins. Any other chunk is read
//! again while it is at hand, so that no source needs a second pass.

use std::ops::Range;

use super::{Form, Moments};
use crate::error::require;
use crate::exec::{self, pieces};
use crate::linalg::cholesky;
use crate::linalg::doubled::{Doubled, Doubles, Root, two_sum};
use crate::linalg::matrix::{length, view, view_mut, zeros};
use crate::linalg::rounding::{Verdict, judge_columns};
use crate::stats::Rows;
use crate::stats::reader::Reader;
use crate::{MatMut, MatRef, Real, Result, blas};

/// Products, padding included, up to which the doubled pass is too quick to be worth avoiding.
const ALWAYS_DOUBLED: usize = 1 << 20;
/// The variance inflation up to which the plain pass keeps about twelve digits of a solution.
const MOST_INFLATION: f64 = 1e3;
/// The share of a target's variance that must be left for its residual to keep eight digits.
const LEAST_RESIDUAL: f64 = 1e-7;
const BLOCK: usize = 128;

/// The weight, mean and centred scatter of some rows, in doubled precision.
#[derive(Clone, Debug, PartialEq)]
pub struct DoubledMoments {
    /// The total weight.
    pub weight: Doubled,
    /// The mean.
    pub mean: Doubles,
    /// The weighted sums of products about the mean.
    pub scatter: Doubles,
}

impl DoubledMoments {
    /// Gathers the moments of the rows, whose appended columns are the targets of a regression.
    pub fn new(rows: Rows) -> Result<Self> {
        let (d, plain) = (rows.columns(), Moments::of_groups(rows, None, 1, Form::Full)?);
        if plain.weight[0] == 0.0
            || rows.len() * (d + 8) * (d + 8) > ALWAYS_DOUBLED
                && is_well_conditioned(&plain, rows.appended_columns())?
        {
            return Self::widened(plain);
        }
        let centre = &plain.mean;
        let mut moments = Self::of_features(rows, d, |cells, high, low| {
            for (((high, low), &cell), centre) in high.iter_mut().zip(low).zip(cells).zip(centre) {
                (*high, *low) = two_sum(cell, -centre);
            }
        })?;
        moments.mean =
            moments.mean.iter().zip(centre).map(|(mean, &centre)| mean + centre.into()).collect();
        Ok(moments)
    }

    /// Gathers them in plain precision, however the rows are conditioned. Merges are still doubled.
    pub fn plain(rows: Rows) -> Result<Self> {
        Self::widened(Moments::of_groups(rows, None, 1, Form::Full)?)
    }

    fn widened(plain: Moments) -> Result<Self> {
        let low = crate::memory::zeros(&[plain.columns, plain.columns])?;
        Ok(DoubledMoments {
            weight: plain.weight[0].into(),
            mean: Doubles { high: plain.mean, low: plain.mean_low },
            scatter: Doubles { high: plain.scatter, low },
        })
    }

    /// The moments of `count` features, whose high and low parts `write` makes from a row. They
    /// should be near zero on average.
    pub(in crate::stats) fn of_features(
        rows: Rows,
        count: usize,
        write: impl Fn(&[f64], &mut [f64], &mut [f64]) + Sync,
    ) -> Result<Self> {
        // A last feature of ones gathers the sums and the weight.
        let width = (count + 1).next_multiple_of(8);
        let gather = |segment: Range<usize>| {
            let (mut sums, mut block) =
                (Doubles::zeros(&[width, count + 1])?, Doubles::zeros(&[BLOCK, width])?);
            let (mut reader, mut weights) = (Reader::<f64>::new(rows), Vec::new());
            for range in pieces(segment, BLOCK) {
                exec::checkpoint();
                let cells = reader.by_rows(range.clone());
                weights.clear();
                for (place, row) in range.enumerate().filter(|&(_, row)| rows.weight_of(row) != 0.0)
                {
                    let start = weights.len() * width;
                    write(
                        cells.row(place),
                        &mut block.high[start..start + count],
                        &mut block.low[start..start + count],
                    );
                    block.high[start + count] = 1.0;
                    weights.push(rows.weight_of(row));
                }
                let sums = [&mut sums.high, &mut sums.low]
                    .map(|part| MatMut::col_major(part, width, count + 1));
                f64::kernels().doubled_gram(
                    sums,
                    [&block.high, &block.low]
                        .map(|part| MatRef::row_major(part, weights.len(), width)),
                    &weights,
                );
            }
            Ok(sums)
        };
        let add = |total: &mut Doubles, part: Doubles| {
            total.add_multiple(0, 1.0.into(), &part, 0..part.len())
        };
        let sums = rows.reduce((12 * width * width) as f64, 2 * BLOCK, gather, add)?;

        Ok(Self::of_sums(count, |row, col| sums.get(col * width + row)))
    }

    /// The moments of `count` columns, from the lower triangle of the sums of products of those and
    /// a last one of ones.
    pub(in crate::stats) fn of_sums(count: usize, sum: impl Fn(usize, usize) -> Doubled) -> Self {
        let weight = sum(count, count);
        let mean: Doubles = (0..count).map(|col| sum(count, col) / weight).collect();
        let entry = |index: usize| {
            if index.is_multiple_of(1 << 16) {
                exec::checkpoint();
            }
            let (first, second) = (index / count, index % count);
            sum(first.max(second), first.min(second))
        };
        let mut scatter: Doubles = (0..count * count).map(entry).collect();
        scatter.add_outer(-weight, &mean);
        DoubledMoments { weight, mean, scatter }
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.mean.len()
    }

    /// Checks that the fields' lengths agree.
    pub fn validate(&self) -> Result<()> {
        let d = self.columns();
        require!(
            self.mean.low.len() == d
                && self.scatter.len() == d * d
                && self.scatter.low.len() == d * d,
            "the mean and the scatter have shapes that do not agree"
        );
        require!(
            self.scatter.high.iter().chain(&self.mean.high).all(|value| value.is_finite()),
            "the moments overflow; rescale the columns"
        );
        Ok(())
    }

    /// Adds the moments of other rows.
    pub fn merge(&mut self, other: &DoubledMoments) -> Result<()> {
        let d = self.columns();
        require!(other.columns() == d, "only statistics of one shape can be merged");
        if other.weight.high == 0.0 {
            return Ok(());
        }
        let total = self.weight + other.weight;
        let gap: Doubles =
            other.mean.iter().zip(self.mean.iter()).map(|(other, own)| other - own).collect();
        self.scatter.add_multiple(0, 1.0.into(), &other.scatter, 0..d * d);
        self.scatter.add_outer(self.weight * (other.weight / total), &gap);
        self.mean.add_multiple(0, other.weight / total, &gap, 0..d);
        self.weight = total;
        self.validate()
    }

    /// The moments of the first columns alone.
    pub fn leading(&self, columns: usize) -> Result<Self> {
        let d = self.columns();
        require!(columns <= d, "the moments have only {d} columns");
        let scatter = (0..columns * columns)
            .map(|index| self.scatter.get(index / columns * d + index % columns))
            .collect();
        Ok(DoubledMoments {
            weight: self.weight,
            mean: self.mean.iter().take(columns).collect(),
            scatter,
        })
    }

    /// The same with the products taken about zero, as if the mean were zero.
    pub fn uncentred(mut self) -> Self {
        self.scatter.add_outer(self.weight, &self.mean);
        self.mean.high.fill(0.0);
        self.mean.low.fill(0.0);
        self
    }

    /// What the sizes of the first columns say of them.
    pub(in crate::stats) fn verdicts(&self, columns: usize, epsilon: f64) -> Vec<Verdict> {
        let squares = self.scatter.high.iter().step_by(self.columns() + 1).take(columns);
        let deviations: Vec<f64> =
            squares.map(|square| (square.max(0.0) / self.weight.high).sqrt()).collect();
        judge_columns(&self.mean.high, &deviations, epsilon)
    }

    /// Takes these columns for constants.
    pub(in crate::stats) fn make_constant(&mut self, columns: &[usize]) {
        let d = self.columns();
        for (col, other) in columns.iter().flat_map(|&col| (0..d).map(move |other| (col, other))) {
            self.scatter.set(col * d + other, Doubled::default());
            self.scatter.set(other * d + col, Doubled::default());
        }
    }

    /// Factors the scatter. A column is dependent if its part outside the others is under
    /// `tolerance` of its length, or could be the rounding of data whose unit is `epsilon`.
    pub(in crate::stats) fn root(&self, tolerance: f64, epsilon: f64) -> Result<Root> {
        let d = self.columns();
        self.validate()?;
        let tolerance = tolerance.max(16.0 * f64::EPSILON * (d as f64).sqrt()).max(2.0 * epsilon);
        let noise = |col: usize| {
            let length = self.scatter.high[col * (d + 1)].max(0.0).sqrt();
            // An offset makes the rounding coarser, but a column must not be lost to its offset alone.
            let ulps = epsilon * self.mean.high[col].abs() * self.weight.high.sqrt();
            (tolerance * length).max((2.0 * ulps).min(1e-3 * length)).max(0.5 * ulps)
        };
        Root::new(&self.scatter, &(0..d).map(noise).collect::<Vec<_>>())
    }
}

fn is_well_conditioned(plain: &Moments, targets: usize) -> Result<bool> {
    let (d, scatter) = (plain.columns, &plain.scatter);
    let predictors = d - targets;
    // A constant column is exactly zero.
    let varying: Vec<usize> = (0..predictors).filter(|&col| scatter[col * (d + 1)] > 0.0).collect();
    let n = varying.len();
    let mut l = zeros(n, n)?;
    for col in 0..n {
        (col..n).for_each(|row| l[(row, col)] = scatter[varying[col] * d + varying[row]]);
    }
    if cholesky::factor_in_place(view_mut(&mut l)).is_err() {
        return Ok(false);
    }
    let leaves_residual = |target: usize| {
        let mut explained: Vec<f64> =
            varying.iter().map(|&row| scatter[target * d + row]).collect();
        blas::solve_lower(
            view(&l),
            blas::Diagonal::Stored,
            MatMut::col_major(&mut explained, n, 1),
        );
        length(&explained).powi(2) <= (1.0 - LEAST_RESIDUAL) * scatter[target * (d + 1)]
    };
    if !(predictors..d).all(leaves_residual) {
        return Ok(false);
    }
    blas::invert_lower(view_mut(&mut l));
    Ok((0..n).all(|col| {
        length(view(&l).col(col)).powi(2) * scatter[varying[col] * (d + 1)] <= MOST_INFLATION
    }))
}
