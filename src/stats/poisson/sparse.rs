//! Poissons on sparse rows, in which an absent entry is a count of zero and a stored NaN is missing.
//!
//! The tile loop reads the column of exposures, and each tile's counts are read beside it.

use std::ops::Range;

use gramian_kernels::{Aligned, Csr, Indices, Lookahead, Tile, Values};

use super::{Cell, Components, HUGE, Scorer, Tally, Terms, is_allowed, is_exposure};
use crate::error::require;
use crate::linalg::doubled::Doubled;
use crate::stats::discrete::{self, Discrete, Mixture};
use crate::stats::em::Current;
use crate::stats::sparse::SparseRows;
use crate::stats::sparse::products::{Panel, entry_cost};
use crate::stats::{Assignment, Output, Predictions, Rows};
use crate::{Error, MatMut, MatRef, Real, Result};

/// Weighted products of Poissons, and the sparse rows of counts that they are to score.
#[derive(Debug)]
pub struct SparsePoissons<'a> {
    scorer: Scorer<'a>,
    counts: SparseRows<'a>,
    log_rates: Panel,
    /// Each component's rates, summed so that huge ones can be taken out again.
    total_rates: Vec<Doubled>,
}

#[derive(Default)]
pub(in crate::stats) struct Scratch {
    /// The tile's scores, and then its shares, by rows.
    block: Vec<f64>,
    /// The tile's entries less the missing ones, if it has any that are out of the ordinary.
    copy: Option<Entries>,
    /// The place in the tile, and the column, of each missing count.
    missing: Vec<(usize, usize)>,
}

#[derive(Default)]
struct Entries {
    starts: Vec<i64>,
    columns: Vec<i64>,
    counts: Vec<f64>,
}

pub(in crate::stats) struct Sums {
    /// A row for each column.
    counts: Aligned<f64>,
    /// Each component's weight, its exposure, and what of that was missing in each column.
    others: Vec<f64>,
}

impl<'a> SparsePoissons<'a> {
    /// Checks the parameters. There is an exposure for each row.
    pub fn new(
        counts: SparseRows<'a>,
        exposure: &'a [f64],
        components: Components<'a>,
        terms: Terms,
    ) -> Result<Self> {
        let (n, d) = counts.shape();
        require!(exposure.len() == n, "there must be an exposure for each row");
        let rows = Rows::of(MatRef::col_major(exposure, n, 1))?;
        let rows = counts.weight.map_or(Ok(rows), |weight| rows.weighted(weight))?;
        let scorer = Scorer::new(rows, 1.0, d, components, terms)?;
        let log_rates =
            Panel::new(MatRef::row_major(&scorer.log_rates, scorer.components(), d), &[])?;
        let total = |rates: &[f64]| rates.iter().map(|&rate| Doubled::from(rate)).sum();
        let total_rates = scorer.rates.chunks_exact(d).map(total).collect();
        Ok(SparsePoissons { scorer, counts, log_rates, total_rates })
    }

    /// Does what [`Poissons::predict`](super::Poissons::predict) does.
    pub fn predict(&self, output: Output, predictions: Predictions) -> Result<()> {
        discrete::predict(self, output, predictions)
    }

    /// Does what [`Poissons::summarise`](super::Poissons::summarise) does.
    pub fn summarise(&self) -> Result<(f64, f64)> {
        discrete::summarise(self)
    }

    /// Does what [`Poissons::pass`](super::Poissons::pass) does.
    pub fn pass(&self, assignment: Assignment) -> Result<(Tally, f64)> {
        let (totals, likelihood) = discrete::pass(self, assignment)?;
        Ok((Tally::of(&totals, self.scorer.columns), likelihood))
    }

    /// Whether these rows' entries are all small counts, and their exposures positive.
    fn are_ordinary(&self, range: Range<usize>, exposures: &[f64]) -> bool {
        fn are_small<T: Real>(values: Option<&[T]>) -> bool {
            values.is_some_and(|values| {
                let cells = MatRef::col_major(values, values.len(), 1);
                let found = T::kernels().summarise_counts(cells);
                found.are_whole && !found.has_missing && found.largest <= HUGE
            })
        }
        let matrix = self.counts.matrix;
        let stored = matrix.start(range.start)..matrix.start(range.end);
        exposures.iter().all(|&exposure| is_exposure(exposure))
            && match matrix.values {
                Values::Single(values) => are_small(values.get(stored)),
                Values::Double(values) => are_small(values.get(stored)),
            }
    }

    /// Checks the rows that have weight, and copies their entries, apart from the missing ones.
    fn sift(&self, range: Range<usize>, exposures: &[f64], scratch: &mut Scratch) -> Result<()> {
        let (copy, mut entries) = (scratch.copy.insert(Entries::default()), Vec::new());
        copy.starts.push(0);
        for ((place, row), &exposure) in range.enumerate().zip(exposures) {
            entries.clear();
            if self.counts.weight_of(row) != 0.0 {
                self.counts.read(row, &mut entries)?;
            }
            if !is_allowed(0.0, exposure) {
                return Err(Error::Cell { row, column: 0, value: 0.0 });
            }
            for &(column, value) in &entries {
                if !is_allowed(value, exposure) {
                    return Err(Error::Cell { row, column, value });
                } else if value.is_nan() {
                    scratch.missing.push((place, column));
                } else {
                    copy.columns.push(column as i64);
                    copy.counts.push(value);
                }
            }
            copy.starts.push(copy.counts.len() as i64);
        }
        Ok(())
    }

    /// The matrix that holds the tile's counts, and its rows that do.
    fn tile<'s>(
        &'s self,
        range: Range<usize>,
        copy: &'s Option<Entries>,
    ) -> (Csr<'s>, Range<usize>) {
        let Some(Entries { starts, columns, counts }) = copy else {
            return (self.counts.matrix, range);
        };
        let (starts, columns) = (Indices::Wide(starts), Indices::Wide(columns));
        (Csr { starts, columns, values: Values::Double(counts) }, 0..range.len())
    }

    /// A component's total rate in all but these columns.
    fn rate_without(&self, component: usize, columns: impl Iterator<Item = usize>) -> f64 {
        let rates = &self.scorer.rates[component * self.scorer.columns..];
        let left_out: Doubled = columns.map(|column| Doubled::from(rates[column])).sum();
        (self.total_rates[component] - left_out).high.max(0.0)
    }
}

impl Discrete for SparsePoissons<'_> {
    type Scratch = Scratch;
    type Sums = Sums;

    fn mixture(&self) -> &Mixture<'_> {
        &self.scorer.mixture
    }

    fn row_cost(&self) -> f64 {
        self.counts.cost(entry_cost(self.log_rates.width)) / self.counts.shape().0.max(1) as f64
    }

    fn least_rows(&self) -> usize {
        (1000.0 * self.scorer.rates.len() as f64 / self.row_cost().max(1.0)) as usize + 256
    }

    fn scratch(&self, tile_rows: usize) -> Scratch {
        Scratch { block: vec![0.0; tile_rows * self.log_rates.width], ..Scratch::default() }
    }

    fn finite_scores(
        &self,
        range: Range<usize>,
        tile: &Tile<f64>,
        scores: &mut Tile<f64>,
        common: &mut [f64],
        scratch: &mut Scratch,
        _: &mut Lookahead,
    ) -> Result<()> {
        let (kernels, scorer, width) = (f64::kernels(), &self.scorer, self.log_rates.width);
        let (len, k) = (range.len(), scorer.components());
        let exposures = &tile.col(0)[..len];

        // 1. Check, and set missing counts aside.
        scratch.copy = None;
        scratch.missing.clear();
        if !self.are_ordinary(range.clone(), exposures) {
            self.sift(range.clone(), exposures, scratch)?;
        }
        let Scratch { block, copy, missing } = scratch;
        let (matrix, rows) = self.tile(range, copy);
        let missing_in = |place: usize| {
            let later = &missing[missing.partition_point(|&(row, _)| row < place)..];
            later.iter().take_while(move |&&(row, _)| row == place).map(|&(_, column)| column)
        };

        // 2. The linear terms.
        let table = &self.log_rates.entries;
        let is_read = kernels.sparse_multiply(block, matrix, rows.clone(), table, width);
        self.counts.require_sound(is_read)?;
        scorer.write_prior(scores);
        for component in 0..if scorer.terms == Terms::Constant { 0 } else { k } {
            for (place, score) in scores.col_mut(component)[..len].iter_mut().enumerate() {
                let rate = match missing.is_empty() {
                    true => self.total_rates[component].high,
                    false => self.rate_without(component, missing_in(place)),
                };
                *score += block[place * width + component] - exposures[place] * rate;
            }
        }

        // 3. The constants, and rows in which the terms cancel.
        if scorer.terms == Terms::Varying && copy.is_none() {
            return Ok(());
        }
        let mut entries = Vec::new();
        for ((place, row), &exposure) in rows.enumerate().zip(exposures) {
            self.counts.require_sound(matrix.read_row(row, scorer.columns, &mut entries))?;
            if entries.iter().any(|&(_, count)| count > HUGE) {
                let cells: Vec<Cell> = entries
                    .iter()
                    .map(|&(column, count)| Cell { column, count, exposure })
                    .collect();
                let listed = || cells.iter().map(|cell| cell.column).chain(missing_in(place));
                let rest = |component| exposure * self.rate_without(component, listed());
                common[place] = scorer.rescore(place, &cells, rest, scores);
            } else if scorer.terms != Terms::Varying && exposure > 0.0 {
                let log = exposure.ln();
                let term =
                    |&(_, count): &(usize, f64)| count * log - scorer.log_factorials.of(count);
                common[place] = entries.iter().map(term).sum();
            }
        }
        Ok(())
    }

    fn sums(&self) -> Sums {
        let (k, d) = (self.scorer.components(), self.scorer.columns);
        Sums { counts: Aligned::zeros(d * self.log_rates.width), others: vec![0.0; k * (d + 2)] }
    }

    fn gather(&self, sums: &mut Sums, scratch: &mut Scratch, current: &Current<f64>) {
        let (kernels, width, len) = (f64::kernels(), self.log_rates.width, current.range.len());
        let (shares, exposures) = (current.scores.view().row_range(0..len), current.tile.col(0));
        let by_rows = MatMut::row_major(&mut scratch.block, len, width);
        kernels.copy(by_rows.col_range(0..shares.cols()), shares);
        let (matrix, rows) = self.tile(current.range.clone(), &scratch.copy);
        // Scoring has checked the indices.
        kernels.sparse_add_transposed(&mut sums.counts, matrix, rows, &scratch.block, width);
        for (component, sums) in sums.others.chunks_exact_mut(self.scorer.columns + 2).enumerate() {
            let shares = shares.col(component);
            sums[0] += shares.iter().sum::<f64>();
            sums[1] += kernels.dot(shares, &exposures[..len]);
            for &(place, column) in &scratch.missing {
                sums[2 + column] += shares[place] * exposures[place];
            }
        }
    }

    fn totals(&self, sums: Sums) -> Vec<f64> {
        let (k, d) = (self.scorer.components(), self.scorer.columns);
        let mut totals = vec![0.0; k * (2 * d + 1)];
        let counts = MatRef::row_major(&sums.counts, d, self.log_rates.width).col_range(0..k);
        let to = MatMut::row_major(&mut totals, k, 2 * d + 1).col_range(1..d + 1);
        f64::kernels().copy(to, counts.t());
        for (total, sums) in totals.chunks_exact_mut(2 * d + 1).zip(sums.others.chunks_exact(d + 2))
        {
            total[0] = sums[0];
            for (exposure, missing) in total[d + 1..].iter_mut().zip(&sums[2..]) {
                // What is left of a column that is all missing is rounding.
                *exposure =
                    Some(sums[1] - missing).filter(|left| *left > 1e-12 * sums[1]).unwrap_or(0.0);
            }
        }
        totals
    }
}
